//! The start of a TLS connection to `a.test`. The first byte says how it is cut into reads.

use std::net::IpAddr;
use std::sync::Arc;

use belljar_gateway::parsers::Inspector;
use rustls::{ClientConfig, ClientConnection, RootCertStore, version};

use crate::inspection::{destination, inspect};

const HANDSHAKE: u8 = 0x16;

/// Returns whether a hello was passed on.
pub fn check(input: &[u8]) -> bool {
    let [cuts, stream @ ..] = input else { return false };
    if !matches!(stream, [0x14..=0x17, 3, ..]) {
        return false;
    }
    let inspected = inspect(|| Inspector::new(destination(443)), stream, *cuts);
    // One byte alone does not show that this is TLS.
    if inspected.passed.len() <= 1 {
        return false;
    }
    assert!(inspected.passed == stream && !inspected.is_refused);
    let mut names = Vec::new();
    read_names(&handshake(stream), &mut names);
    for name in names.into_iter().map(|name| String::from_utf8(name).unwrap().to_lowercase()) {
        // An address names no site, and servers pass over it.
        let is_address = name.parse::<IpAddr>().is_ok();
        assert!(is_address || name == "a.test" || name == "a.test.", "{name} passes");
    }
    true
}

/// The contents of the handshake's records, joined.
fn handshake(mut stream: &[u8]) -> Vec<u8> {
    let mut joined = Vec::new();
    while let Some((&[kind, ..], record)) = take(&mut stream, 3).zip(sized(&mut stream, 2)) {
        joined.extend(if kind == HANDSHAKE { record } else { &[] });
    }
    joined
}

/// Every host name that a lenient server could find, read without rustls.
fn read_names(mut handshake: &[u8], names: &mut Vec<Vec<u8>>) -> Option<()> {
    take(&mut handshake, 1)?;
    let hello = &mut sized(&mut handshake, 3)?;
    // The version and the random, then the session, the ciphers and the compressions.
    take(hello, 34)?;
    [1, 2, 1].into_iter().try_for_each(|width| sized(hello, width).map(drop))?;
    let extensions = &mut sized(hello, 2)?;
    loop {
        if let ([0, 0], mut extension) = (take(extensions, 2)?, sized(extensions, 2)?) {
            let list = &mut sized(&mut extension, 2)?;
            while let Some((kind, name)) = take(list, 1).zip(sized(list, 2)) {
                names.extend((kind == [0]).then(|| name.to_vec()));
            }
        }
    }
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Option<&'a [u8]> {
    bytes.split_off(..count)
}

/// The bytes that follow their length, which is `width` bytes wide.
fn sized<'a>(bytes: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let length = take(bytes, width)?.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte));
    take(bytes, length)
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for name in ["a.test", "b.test", "192.0.2.1", "www.a.test"] {
        for (version, record) in [(&version::TLS12, None), (&version::TLS13, Some(128))] {
            let provider = Arc::new(belljar_gateway::client::provider());
            let mut config = (ClientConfig::builder_with_provider(provider))
                .with_protocol_versions(&[version])
                .unwrap()
                .with_root_certificates(RootCertStore::empty())
                .with_no_client_auth();
            (config.max_fragment_size, config.alpn_protocols) = (record, vec![b"h2".to_vec()]);
            let mut client =
                ClientConnection::new(config.into(), name.try_into().unwrap()).unwrap();
            let mut seed = vec![0x41];
            client.write_tls(&mut seed).unwrap();
            seeds.push([&seed[..], b"\x14\x03\x03\0\x01\x01\x17\x03\x03\0\x01x"].concat());
            seeds.push(seed);
        }
    }
    seeds
}
