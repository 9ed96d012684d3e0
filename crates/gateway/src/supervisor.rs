//! What the gateway asks of its caller.

use std::io;
use std::net::{SocketAddr, TcpStream};

use belljar_event::{Body, Process, Refusal};
use belljar_policy::network::{Host, Reach, Request};

use crate::{Token, Vault};

/// Every method but `discover` and `dial_jar` runs on the gateway's one thread, and so must not wait.
pub trait Supervisor: Send + Sync + 'static {
    /// What the redirected connection with these two ends asked for. Asked once per connection.
    fn intent(&self, peer: SocketAddr, local: SocketAddr) -> Option<Intent>;

    /// The process that the host numbers `pid`.
    fn process(&self, pid: u32) -> Option<Process>;

    /// Judges a connection or, without a port, a DNS query. The gateway applies containment itself.
    fn judge(
        &self,
        host: &Host,
        port: Option<u16>,
        process: Option<&Process>,
    ) -> Result<Permit, Refusal>;

    /// Whether `discover` could still find a grant for a destination that lacks one.
    fn must_discover(&self, _host: &Host, _port: Option<u16>) -> bool {
        false
    }

    /// Waits until that is settled. Runs on a helper thread, one call at a time.
    fn discover(&self, _host: &Host, _port: Option<u16>) {}

    /// Whether a destination that can be reached takes only what `judge_request` allows.
    fn limits(&self, _host: &Host, _port: u16) -> bool {
        false
    }

    fn judge_request(&self, _request: &Request) -> Result<(), Refusal> {
        Ok(())
    }

    /// Whether to terminate a connection that could also be relayed. Asked if the client speaks
    /// first, in TLS or HTTP.
    fn wants_requests(&self, _host: &Host, _port: u16, _process: Option<&Process>) -> bool {
        false
    }

    /// Without it, packages pass unchecked.
    fn packages(&self) -> Option<&dyn crate::Packages> {
        None
    }

    /// The secrets that are brokered, and the made-up values that the sinkhole looks for.
    fn vault(&self) -> Option<&Vault> {
        None
    }

    /// Whether a credential that the vault does not know is the user's own.
    fn vouches_for(&self, _credential: &str, _process: Option<&Process>) -> bool {
        false
    }

    /// Keeps a token with which a brokered login was renewed, and returns its stand-in.
    fn renewed(&self, _kind: Token, _token: &str) -> io::Result<String> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// The certificates, in DER, of the authorities that the user's machine trusts. Asked once.
    fn roots(&self) -> Vec<Vec<u8>> {
        Vec::new()
    }

    /// The gate. It is asked after the jar's bytes are read and before they are passed on, so it
    /// must account for everything that the jar did before the call.
    fn contained(&self) -> bool;

    fn record(&self, body: Body);

    /// Connects to a server on the jar's loopback. Runs on a helper thread.
    fn dial_jar(&self, address: SocketAddr) -> io::Result<TcpStream>;
}

#[derive(Clone, Debug)]
pub struct Intent {
    /// A synthetic address, a literal one, or a loopback address for a port of the host.
    pub address: SocketAddr,
    pub process: Option<Process>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Permit {
    pub reach: Reach,
    /// The agent's own line to its model, which containment leaves open.
    pub model_line: bool,
}
