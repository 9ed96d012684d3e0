//! Follows HTTP/1 framing, so that the host of every request on a connection is checked.

use std::mem::MaybeUninit;

use belljar_event::Refusal;
use httparse::{Request, Status};

use super::{Destination, Stage, Step, malformed};
use crate::protocol::Protocol;

pub const MAX_HEADERS: usize = 256;
pub const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2";

pub struct Requests {
    destination: Destination,
    absolute_form: Option<AbsoluteForm>,
    expecting: Part,
    passed_one: bool,
    /// The last request asked to leave HTTP. Whether the server agreed shows in what comes next.
    upgrading: bool,
}

/// Requests are rewritten for a web proxy.
pub struct AbsoluteForm {
    /// The `Proxy-Authorization` line, or nothing.
    pub authorization: String,
}

/// How a connection starts, as far as a proxy cares.
#[derive(Clone, Copy, PartialEq)]
pub enum Opening {
    Request,
    /// A request that asks to leave HTTP, and so needs a tunnel.
    Upgrade,
    Other,
}

#[derive(Clone, Copy)]
enum Part {
    Head,
    Body(u64),
    ChunkSize,
    Chunk(u64),
    ChunkEnd,
    Trailer,
}

impl Opening {
    /// `None` while more bytes could change the answer.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        if Protocol::of(bytes)? != Protocol::Http {
            return Some(Self::Other);
        }
        let kind = |head: &Request, _| match upgrades(head) {
            true => Ok(Self::Upgrade),
            false => Ok(Self::Request),
        };
        with_head(bytes, kind).unwrap_or(Some(Self::Other))
    }
}

impl Requests {
    pub(super) fn new(destination: Destination, absolute_form: Option<AbsoluteForm>) -> Self {
        Self {
            destination,
            absolute_form,
            expecting: Part::Head,
            passed_one: false,
            upgrading: false,
        }
    }

    pub(super) fn passed_one(&self) -> bool {
        self.passed_one
    }

    pub(super) fn step(&mut self, bytes: &[u8]) -> Result<Step, Refusal> {
        let some_of = |left: u64| left.min(bytes.len() as u64);
        let (length, next) = match self.expecting {
            Part::Head => return self.head(bytes),
            Part::Body(0) => (0, Part::Head),
            Part::Chunk(0) => (0, Part::ChunkEnd),
            Part::Body(left) => (some_of(left) as usize, Part::Body(left - some_of(left))),
            Part::Chunk(left) => (some_of(left) as usize, Part::Chunk(left - some_of(left))),
            Part::ChunkSize | Part::ChunkEnd | Part::Trailer => {
                let Some(end) = memchr::memchr(b'\n', bytes) else { return Ok(Step::Hold) };
                let next = self.after_line(&bytes[..=end]);
                (end + 1, next.ok_or_else(|| malformed("its chunked body is not well formed"))?)
            }
        };
        self.expecting = next;
        Ok(Step::Pass(length))
    }

    fn after_line(&self, line: &[u8]) -> Option<Part> {
        let text = line.strip_suffix(b"\r\n").filter(|text| !text.contains(&b'\r'))?;
        match (self.expecting, text) {
            (Part::ChunkSize, [first, ..]) if first.is_ascii_hexdigit() => {
                match httparse::parse_chunk_size(line).ok()? {
                    Status::Complete((_, 0)) => Some(Part::Trailer),
                    Status::Complete((_, size)) => Some(Part::Chunk(size)),
                    Status::Partial => None,
                }
            }
            (Part::ChunkEnd, []) => Some(Part::ChunkSize),
            (Part::Trailer, []) => Some(Part::Head),
            (Part::Trailer, _) => {
                let name = &text[..memchr::memchr(b':', text)?];
                name.iter().all(u8::is_ascii_graphic).then_some(Part::Trailer)
            }
            _ => None,
        }
    }

    fn head(&mut self, bytes: &[u8]) -> Result<Step, Refusal> {
        if self.absolute_form.is_none() {
            if self.upgrading {
                return Ok(Step::Enter(Stage::Unknown(self.destination.clone())));
            }
            // Its names are compressed. That matters on the ports where sites share servers.
            if bytes.starts_with(HTTP2_PREFACE) && !self.passed_one {
                return match self.destination.port {
                    80 | 443 => Err(malformed("it is HTTP/2 without TLS")),
                    _ => Ok(Step::Enter(Stage::Opaque)),
                };
            }
        }
        let step = with_head(bytes, |head, length| {
            let path = self.check_names(head)?;
            self.expecting = body(head)?;
            self.upgrading = upgrades(head);
            let step = match &self.absolute_form {
                Some(form) => Step::Replace(length, form.rewrite(head, &self.destination, path)?),
                None => Step::Pass(length),
            };
            self.passed_one = true;
            Ok(step)
        })?;
        Ok(step.unwrap_or(Step::Hold))
    }

    /// Returns the target without its host.
    fn check_names<'a>(&self, head: &Request<'_, 'a>) -> Result<&'a str, Refusal> {
        values(head, "host").try_for_each(|host| self.destination.agrees(host))?;
        let target = head.path.unwrap_or_default();
        if target.starts_with('/') || target == "*" {
            return Ok(target);
        }
        let rest = target.split_once("://").map_or(target, |(_, rest)| rest);
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        self.destination.agrees(authority.as_bytes())?;
        // The scheme must not hide an earlier host.
        match &target[..target.len() - rest.len()].to_ascii_lowercase()[..] {
            "" | "http://" | "https://" | "ws://" => Ok(path),
            _ => Err(malformed("its target is not a path or a web address")),
        }
    }
}

impl AbsoluteForm {
    fn rewrite(&self, head: &Request, to: &Destination, path: &str) -> Result<Vec<u8>, Refusal> {
        let (method, version) = (head.method.unwrap_or_default(), head.version.unwrap_or(1));
        // The first would open a tunnel, and the second echo the proxy's password.
        if ["CONNECT", "TRACE"].iter().any(|refused| method.eq_ignore_ascii_case(refused)) {
            return Err(malformed(format!("{method} cannot go through your proxy")));
        }
        let host = &to.host;
        let port = if to.port == 80 { String::new() } else { format!(":{}", to.port) };
        let path = if path == "*" { "" } else { path };
        let line = format!("{method} http://{host}{port}{path} HTTP/1.{version}\r\n");
        let mut bytes = (line + &self.authorization).into_bytes();
        for header in head.headers.iter() {
            if !header.name.eq_ignore_ascii_case("proxy-authorization") {
                bytes.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
            }
        }
        bytes.extend(b"\r\n");
        Ok(bytes)
    }
}

/// Calls `read` with the request's head and its length, once that is complete.
fn with_head<T>(
    bytes: &[u8],
    read: impl FnOnce(&Request, usize) -> Result<T, Refusal>,
) -> Result<Option<T>, Refusal> {
    let mut headers = [const { MaybeUninit::uninit() }; MAX_HEADERS];
    let mut head = Request::new(&mut []);
    match head.parse_with_uninit_headers(bytes, &mut headers) {
        Ok(Status::Complete(length)) => read(&head, length).map(Some),
        Ok(Status::Partial) => Ok(None),
        Err(fault) => Err(malformed(format!("its HTTP head: {fault}"))),
    }
}

/// Refuses any framing that a server could read differently.
fn body(head: &Request) -> Result<Part, Refusal> {
    let mut lengths = values(head, "content-length");
    let mut codings = values(head, "transfer-encoding");
    let part = match (lengths.next(), codings.next()) {
        (None, None) => Some(Part::Head),
        (Some(length), None) if length.iter().all(u8::is_ascii_digit) => str::from_utf8(length)
            .ok()
            .and_then(|digits| digits.parse().ok())
            .filter(|_| lengths.all(|other| other == length))
            .map(Part::Body),
        (None, Some(coding)) if head.version == Some(1) && codings.next().is_none() => {
            let last = coding.rsplit(|byte| *byte == b',').next().unwrap_or_default();
            last.trim_ascii().eq_ignore_ascii_case(b"chunked").then_some(Part::ChunkSize)
        }
        _ => None,
    };
    part.ok_or_else(|| malformed("the length of its body is ambiguous"))
}

fn upgrades(head: &Request) -> bool {
    head.method == Some("CONNECT") || values(head, "upgrade").next().is_some()
}

fn values<'a>(head: &'a Request, name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    let named = head.headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name));
    named.map(|header| header.value.trim_ascii())
}
