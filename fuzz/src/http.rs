//! Plain requests on a connection to `a.test`. What the gateway passes on is read by hyper's
//! server, which must find no other host in it. The first two bytes pick the route and the reads.

use std::pin::pin;
use std::task::{Context, Waker};

use belljar_gateway::parsers::{AbsoluteForm, Inspector, Opening};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;

use crate::inspection::{destination, inspect};

/// Returns whether anything was passed on.
pub fn check(input: &[u8]) -> bool {
    let [route, cuts, stream @ ..] = input else { return false };
    let (port, has_proxy) = *crate::pick(&[(80, false), (81, false), (81, true)], *route);
    let new = || match has_proxy {
        true => Inspector::for_proxy(destination(port), AbsoluteForm { authorization: "".into() }),
        false => Inspector::new(destination(port)),
    };
    let passed = inspect(new, stream, *cuts).passed;
    assert!(has_proxy || stream.starts_with(&passed), "the bytes were changed");
    serve(&passed, has_proxy);

    let early = Opening::of(&stream[..stream.len().min(usize::from(*cuts))]);
    assert!(early.is_none() || early == Opening::of(stream), "more bytes change the opening");
    !passed.is_empty()
}

fn serve(stream: &[u8], is_proxy: bool) {
    let service = service_fn(move |request: Request<Incoming>| async move {
        let headers = request.headers().get_all("host").iter().map(|host| host.as_bytes());
        for host in headers.chain(request.uri().host().map(str::as_bytes)) {
            assert_eq!(destination(80).agrees(host), Ok(()));
        }
        assert!(!is_proxy || request.uri().host() == Some("a.test"), "{request:?}");
        request.into_body().collect().await?;
        // A refusal, so that the connection stays HTTP whatever was asked.
        let mut response = Response::new(String::new());
        *response.status_mut() = StatusCode::FORBIDDEN;
        hyper::Result::Ok(response)
    });
    let client = TokioIo::new(tokio::io::join(stream, tokio::io::sink()));
    let mut server = http1::Builder::new();
    server.half_close(true).header_read_timeout(None);
    let mut connection = pin!(server.serve_connection(client, service));
    while connection.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {}
}

pub fn seeds() -> Vec<Vec<u8>> {
    let post = "POST /a?b HTTP/1.1\r\nHost: a.test\r\n";
    let first = [
        "GET http://A.test.:80?x HTTP/1.1\nhOsT:  a.TEST:80 \n\n".to_owned(),
        "\r\nOPTIONS * HTTP/1.0\r\nConnection: keep-alive\r\n\r\n".to_owned(),
        "CONNECT a.test:443 HTTP/1.1\r\nProxy-Authorization: a\r\n\r\n".to_owned(),
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_owned(),
        "EHLO a.test\r\n".to_owned(),
        "SSH- / HTTP/1.1\r\nHost: b.test\r\n\r\n".to_owned(),
        format!("{post}Connection: upgrade\r\nUpgrade: websocket\r\n\r\n"),
        format!("{post}Expect: 100-continue\r\nContent-Length: 2\r\n\r\nab"),
        format!("{post}Transfer-Encoding: gzip, chunked\r\n\r\n1;a=b\r\na\r\n0\r\nSum: 1\r\n\r\n"),
        format!("{post}Content-Length: 32\r\n\r\n"),
        format!("{post}Transfer-Encoding: chunked\r\n\r\n20\r\n"),
    ];
    let then = "GET / HTTP/1.1\r\nHost: b.test\r\n\r\n";
    let routed = |first| ["\0\x41", "\x01\0", "\x02\x41"].map(|it| format!("{it}{first}{then}"));
    first.into_iter().flat_map(routed).map(String::into_bytes).collect()
}
