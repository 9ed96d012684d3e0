use super::*;

const GOOD: &str = "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n";
const OTHER: &str = "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n";
const POST: &str = "POST / HTTP/1.1\r\nHost: a.test\r\n";
const UPGRADE: &str = "GET / HTTP/1.1\r\nHost: a.test\r\nUpgrade: websocket\r\n\r\n";

fn destination(port: u16) -> Destination {
    Destination { host: "a.test".parse().unwrap(), port }
}

fn run(mut inspector: Inspector, input: &[u8], chunk: usize) -> (Vec<u8>, Option<Refusal>) {
    let mut passed = Vec::new();
    for chunk in input.chunks(chunk) {
        let Checked { bytes, refusal } = inspector.check(chunk.to_vec());
        passed.extend(bytes);
        if refusal.is_some() {
            return (passed, refusal);
        }
    }
    (passed, None)
}

/// The outcome on port 80 for each way of cutting the input into equal reads.
fn outcomes(input: &[u8]) -> impl Iterator<Item = (Vec<u8>, Option<Refusal>)> {
    (1..=input.len()).map(|chunk| run(Inspector::new(destination(80)), input, chunk))
}

fn assert_passes(input: &[u8]) {
    for outcome in outcomes(input) {
        assert_eq!(outcome, (input.to_vec(), None), "{}", input.escape_ascii());
    }
}

fn assert_mismatch(input: &[u8]) {
    for (passed, refusal) in outcomes(input) {
        let shown = input.escape_ascii();
        assert!(matches!(refusal, Some(Refusal::NameMismatch(_))), "{shown}: {refusal:?}");
        assert!(input.starts_with(&passed) && passed.len() < input.len() - 3, "{shown}");
    }
}

/// A ClientHello whose handshake message is cut into records of `record` bytes.
fn hello(name: Option<&str>, record: usize) -> Vec<u8> {
    let sized = |bytes: &[u8]| [&(bytes.len() as u16).to_be_bytes(), bytes].concat();
    let mut extensions = vec![0, 13, 0, 4, 0, 2, 4, 3];
    if let Some(name) = name {
        let entry = [&[0][..], &sized(name.as_bytes())].concat();
        extensions.extend([&[0, 0][..], &sized(&sized(&entry))].concat());
    }
    let body = [&[3, 3][..], &[7; 32], &[0, 0, 2, 0xc0, 0x2b, 1, 0], &sized(&extensions)].concat();
    let message = [&[1, 0][..], &sized(&body)].concat();
    message.chunks(record).flat_map(|part| [&[0x16, 3, 1][..], &sized(part)].concat()).collect()
}

#[test]
fn a_tls_name_must_agree_however_the_hello_is_cut() {
    for record in [1, 7, 1000] {
        assert_passes(&[hello(Some("A.test"), record), b"\x17\x03\x03\0\x01x".to_vec()].concat());
        assert_passes(&hello(None, record));
        assert_mismatch(&hello(Some("other.test"), record));
    }
}

#[test]
fn honest_requests_pass_unchanged() {
    for input in [
        format!("{GOOD}\r\n{GOOD}"),
        "GET http://A.test.:80?x HTTP/1.1\nhOsT:  a.TEST:80 \n\n".to_owned(),
        "GET /?next=http://other.test/ HTTP/1.0\r\n\r\n".to_owned(),
        format!("{POST}Content-Length: {}\r\n\r\n{OTHER}{GOOD}", OTHER.len()),
        format!("{POST}Content-Length: 0\r\n\r\n{GOOD}"),
        format!(
            "{POST}Transfer-Encoding: chunked\r\n\r\n{:x};a=b\r\n{OTHER}\r\n0\r\nSum: 1\r\n\r\n{GOOD}",
            OTHER.len()
        ),
        format!("{UPGRADE}\x01\x02 frames"),
    ] {
        assert_passes(input.as_bytes());
    }
}

#[test]
fn other_protocols_are_never_held() {
    for input in ["ping", "say hello", "EHLO other.test\r\nDATA", "\0\x01", "SSH-2.0-x\r\n", "\n"] {
        assert_passes(input.as_bytes());
    }
}

#[test]
fn every_request_must_name_the_host() {
    for input in [
        OTHER.to_owned(),
        format!("\r\n\r\n{OTHER}"),
        format!("{GOOD}{OTHER}"),
        format!("{UPGRADE}{OTHER}"),
        format!("{POST}Content-Length: 2\r\n\r\nab{OTHER}"),
        format!("{POST}Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n{OTHER}"),
        format!("{POST}Host: other.test\r\n\r\n"),
        "GET http://other.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n".to_owned(),
        "GET http://a.test@other.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n".to_owned(),
        "CONNECT other.test:443 HTTP/1.1\r\nHost: a.test\r\n\r\n".to_owned(),
    ] {
        assert_mismatch(input.as_bytes());
    }
}

#[test]
fn what_a_server_could_read_differently_is_refused() {
    for input in [
        format!("{POST}Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"),
        format!("{POST}Content-Length: 1\r\nContent-Length: 2\r\n\r\n"),
        format!("{POST}Content-Length: +1\r\n\r\n"),
        format!("{POST}Transfer-Encoding: chunked, gzip\r\n\r\n"),
        format!("{POST}Transfer-Encoding: chunked\r\n\r\n1;\nx\r\n"),
        format!("{POST}Transfer-Encoding: chunked\r\n\r\n1\r\nab\r\n"),
        format!("{POST}Host : other.test\r\n\r\n"),
        format!("{POST}X: y\r\n Host: other.test\r\n\r\n"),
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_owned(),
        "\x15\x03\x01\0\x02\x02\x28".to_owned(),
    ] {
        for (_, refusal) in outcomes(input.as_bytes()) {
            assert!(matches!(refusal, Some(Refusal::Malformed(_))), "{input:?}: {refusal:?}");
        }
    }
}

#[test]
fn an_endless_head_is_refused() {
    for start in [format!("{POST}Cookie: "), "GET /".to_owned()] {
        let input = start + &"x".repeat(2 * MAX_HEAD);
        let (_, refusal) = run(Inspector::new(destination(80)), input.as_bytes(), 4096);
        assert_eq!(refusal, Some(malformed("its head is longer than 64 KiB")));
    }
}

#[test]
fn a_proxy_gets_absolute_targets_and_nothing_unchecked() {
    let through_proxy = |input: &str| {
        let form = AbsoluteForm { authorization: "Proxy-Authorization: ours\r\n".to_owned() };
        let (passed, refusal) =
            run(Inspector::for_proxy(destination(81), form), input.as_bytes(), 5);
        (String::from_utf8(passed).unwrap(), refusal.is_some())
    };
    let request = "PUT /x HTTP/1.1\r\nProxy-Authorization: theirs\r\nContent-Length: 1\r\n\r\na";
    let rewritten = "PUT http://a.test:81/x HTTP/1.1\r\nProxy-Authorization: ours\r\nContent-Length: 1\r\n\r\na";
    assert_eq!(through_proxy(&request.repeat(2)), (rewritten.repeat(2), false));
    assert_eq!(through_proxy("CONNECT a.test:22 HTTP/1.1\r\n\r\n"), (String::new(), true));
    assert_eq!(through_proxy("TRACE / HTTP/1.1\r\n\r\n"), (String::new(), true));
    assert!(through_proxy(&format!("{UPGRADE}\x01\x02")).1);
}
