//! Tells a client's protocol from its first bytes.

use std::time::Duration;

use tokio::net::TcpStream;

use crate::stream;

/// The most of a request's head or a TLS hello that is held while it is incomplete.
pub const MAX_HEAD: usize = 64 * 1024;
/// A client that is silent for this long is taken to be waiting for the server.
const FIRST_BYTES: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Tls,
    Http,
    Ssh,
    Other,
}

impl Protocol {
    /// `None` while more bytes could change the answer. Whatever a lenient server might take for
    /// TLS or HTTP counts as such, and so is checked.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x14..=0x17] => None,
            [0x14..=0x17, 3, ..] => Some(Self::Tls),
            // A request's method can begin as SSH's greeting does, so the whole line decides.
            _ => match Self::of_text(bytes.trim_ascii_start()) {
                Some(Self::Other) if bytes.starts_with(b"SSH-") => Some(Self::Ssh),
                found => found.or((bytes.len() > MAX_HEAD).then_some(Self::Other)),
            },
        }
    }

    fn of_text(text: &[u8]) -> Option<Self> {
        let method = text.iter().position(|byte| !byte.is_ascii_graphic())?;
        if !matches!(text[method], b' ' | b'\t') {
            return Some(Self::Other);
        }
        let starts = |word: &[u8], prefix: &[u8]| {
            word.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
        };
        let rest = &text[method..];
        let Some(end) = memchr::memchr(b'\n', rest) else {
            let target = rest.trim_ascii_start();
            let is_target = starts(target, b"/") || starts(target, b"http");
            return (is_target && text.len() > MAX_HEAD / 2).then_some(Self::Http);
        };
        let line = rest[..end].trim_ascii();
        let last = line.rsplit(u8::is_ascii_whitespace).next().unwrap_or_default();
        // HTTP/0.9 has no version, but its target can still name a host.
        let is_http =
            starts(last, b"HTTP/") || (text.starts_with(b"GET") && starts(line, b"http:"));
        Some(if is_http { Self::Http } else { Self::Other })
    }
}

/// Adds the client's first bytes to `bytes` until they are `enough`, or the client is silent.
pub async fn read_opening(client: &TcpStream, bytes: &mut Vec<u8>, enough: fn(&[u8]) -> bool) {
    while !enough(bytes) && bytes.len() <= MAX_HEAD {
        match tokio::time::timeout(FIRST_BYTES, stream::read(client)).await {
            Ok(Ok(chunk)) if !chunk.is_empty() => bytes.extend(chunk),
            _ => return,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Protocol::*;
    use super::*;

    #[test]
    fn first_bytes_name_the_protocol() {
        for (bytes, protocol) in [
            (&b"\x16\x03\x01"[..], Some(Tls)),
            (b"\x15\x03\x01", Some(Tls)),
            (b"SSH-2.0-x\r\n", Some(Ssh)),
            (b"SSH-2.0-x Debian-2\r\n", Some(Ssh)),
            (b"SSH-2.0-x / HTTP/1.1\r\n", Some(Http)),
            (b"SSH-2.0-x", None),
            (b"GET / HTTP/1.1\r\n", Some(Http)),
            (b"\r\n get\t/\xff  http/1.1 \n", Some(Http)),
            (b"GET http://a.test/\r\n", Some(Http)),
            (b"EHLO a.test\r\n", Some(Other)),
            (b"GET /key\r\n", Some(Other)),
            (b"*1\r\n$4\r\nPING\r\n", Some(Other)),
            (b"\0\0\0\x08", Some(Other)),
            (&[b'x'; MAX_HEAD + 1], Some(Other)),
            (b"", None),
            (b"\x16", None),
            (b"GET / HTTP/1.1", None),
        ] {
            assert_eq!(Protocol::of(bytes), protocol, "{}", bytes.escape_ascii());
        }
    }
}
