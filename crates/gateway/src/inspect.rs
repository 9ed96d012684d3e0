//! Checks that a client names no other host than the one it was connected to. Servers that share
//! an address would otherwise be reachable through any one of their names.

mod http;
#[cfg(test)]
mod tests;

use belljar_event::Refusal;
use belljar_policy::network::Host;
pub use http::{AbsoluteForm, HTTP2_PREFACE, MAX_HEADERS, Opening};
use rustls::server::Acceptor;

use crate::protocol::{MAX_HEAD, Protocol};

/// Follows one client's bytes. It does no I/O.
pub struct Inspector {
    stage: Stage,
    protocol: Option<Protocol>,
    /// Bytes that are not yet checked.
    pending: Vec<u8>,
    /// How many of `pending` were passed on while the protocol was unknown.
    passed_early: usize,
}

/// The bytes to pass on, and the reason to pass on no more.
pub struct Checked {
    pub bytes: Vec<u8>,
    pub refusal: Option<Refusal>,
}

enum Stage {
    Unknown(Destination),
    Hello(Destination),
    Requests(http::Requests),
    Opaque,
}

#[derive(Clone, PartialEq)]
pub struct Destination {
    pub host: Host,
    pub port: u16,
}

enum Step {
    Pass(usize),
    Replace(usize, Vec<u8>),
    /// Holding these bytes would stall a text protocol whose server answers half a line. They end
    /// no line, so no web server acts on them.
    PassEarly,
    Hold,
    Enter(Stage),
}

impl Inspector {
    pub fn new(destination: Destination) -> Self {
        Self::at(Stage::Unknown(destination), None)
    }

    /// For requests that go to a web proxy, which must see nothing that was not checked.
    pub fn for_proxy(destination: Destination, form: AbsoluteForm) -> Self {
        let requests = http::Requests::new(destination, Some(form));
        Self::at(Stage::Requests(requests), Some(Protocol::Http))
    }

    pub fn opaque() -> Self {
        Self::at(Stage::Opaque, None)
    }

    fn at(stage: Stage, protocol: Option<Protocol>) -> Self {
        Self { stage, protocol, pending: Vec::new(), passed_early: 0 }
    }

    pub fn protocol(&self) -> Option<Protocol> {
        self.protocol
    }

    /// Whether a request was passed on, whose response the client must get before any refusal.
    pub fn passed_a_request(&self) -> bool {
        matches!(&self.stage, Stage::Requests(requests) if requests.passed_one())
    }

    pub fn held(&self) -> usize {
        self.pending.len() - self.passed_early
    }

    pub fn check(&mut self, chunk: Vec<u8>) -> Checked {
        if matches!(self.stage, Stage::Opaque) {
            self.protocol = self.protocol.or(Protocol::of(&chunk));
            return Checked { bytes: chunk, refusal: None };
        }
        let mut input = std::mem::take(&mut self.pending);
        input.extend(chunk);
        let (mut bytes, mut checked, mut passed) = (Vec::new(), 0, self.passed_early);
        let mut pass_to = |end: usize, replacement: Option<&[u8]>| {
            let start = passed.min(end);
            bytes.extend(replacement.unwrap_or(&input[start..end]));
            passed = passed.max(end);
        };
        let refusal = loop {
            let rest = &input[checked..];
            if rest.is_empty() {
                break None;
            }
            match self.step(rest) {
                Ok(Step::Pass(length)) => {
                    checked += length;
                    pass_to(checked, None);
                }
                Ok(Step::Replace(length, replacement)) => {
                    checked += length;
                    pass_to(checked, Some(&replacement));
                }
                Ok(Step::Enter(stage)) => self.stage = stage,
                Ok(Step::PassEarly) => {
                    pass_to(input.len(), None);
                    break None;
                }
                Ok(Step::Hold) if rest.len() <= MAX_HEAD => break None,
                Ok(Step::Hold) => break Some(malformed("its head is longer than 64 KiB")),
                Err(refusal) => break Some(refusal),
            }
        };
        self.pending = input[checked..].to_vec();
        self.passed_early = passed - checked;
        Checked { bytes, refusal }
    }

    fn step(&mut self, bytes: &[u8]) -> Result<Step, Refusal> {
        match &mut self.stage {
            // Servers skip any number of blank lines before a request.
            Stage::Unknown(_) if bytes[0].is_ascii_whitespace() => {
                Ok(Step::Pass(bytes.len() - bytes.trim_ascii_start().len()))
            }
            Stage::Unknown(destination) => {
                let Some(protocol) = Protocol::of(bytes) else { return Ok(Step::PassEarly) };
                self.protocol = Some(protocol);
                let destination = destination.clone();
                Ok(Step::Enter(match protocol {
                    Protocol::Tls => Stage::Hello(destination),
                    Protocol::Http => Stage::Requests(http::Requests::new(destination, None)),
                    Protocol::Ssh | Protocol::Other => Stage::Opaque,
                }))
            }
            Stage::Hello(destination) => check_hello(bytes, destination),
            Stage::Requests(requests) => requests.step(bytes),
            Stage::Opaque => Ok(Step::Pass(bytes.len())),
        }
    }
}

impl Destination {
    /// Requires that `HOST[:PORT]` names this host.
    pub fn agrees(&self, claimed: &[u8]) -> Result<(), Refusal> {
        match str::from_utf8(claimed).map(Host::with_port) {
            Ok(Ok((host, _)))
                if host == self.host || host.is_loopback() && self.host.is_loopback() =>
            {
                Ok(())
            }
            _ => Err(Refusal::NameMismatch(
                claimed[..claimed.len().min(300)].escape_ascii().to_string(),
            )),
        }
    }
}

fn check_hello(mut bytes: &[u8], destination: &Destination) -> Result<Step, Refusal> {
    let mut acceptor = Acceptor::default();
    let invalid = |fault: &dyn std::fmt::Display| malformed(format!("its TLS hello: {fault}"));
    while acceptor.read_tls(&mut bytes).map_err(|fault| invalid(&fault))? > 0 {
        if let Some(accepted) = acceptor.accept().map_err(|(fault, _)| invalid(&fault))? {
            if let Some(name) = accepted.client_hello().server_name() {
                destination.agrees(name.as_bytes())?;
            }
            return Ok(Step::Enter(Stage::Opaque));
        }
    }
    Ok(Step::Hold)
}

pub fn malformed(fault: impl Into<String>) -> Refusal {
    Refusal::Malformed(fault.into())
}
