//! The seam in a session. On one side is what must run beside the jar, on its kernel: the warden.
//! On the other is the supervisor, with the policy, the gateway and the record. They are one
//! process, unless the jar is in a container.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use belljar_event::{Body, Ecosystem, PackageScript, Process};
use belljar_gateway::Intent;
use belljar_jar::terminal::Size;
use belljar_jar::{Mount, Notice, Plan};
use belljar_sys::Tree;
use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::layout::Watch;
use crate::sync::Shared;

/// More than the gateway's backlog, so only connections that were never made are forgotten.
const MAX_INTENTS: usize = 16 * 1024;

/// All that a warden is told. It holds no real secret.
#[derive(Serialize, Deserialize)]
pub(crate) struct Blueprint {
    pub(crate) plan: Plan,
    /// Files for the session's tmpfs, to which the plan's mounts refer.
    pub(crate) staged: Vec<(PathBuf, Vec<u8>)>,
    pub(crate) watches: Vec<Watch>,
    pub(crate) masks: Vec<Mount>,
    pub(crate) duties: Duties,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Duties {
    pub(crate) home: PathBuf,
    /// The project's root, and then its other directories.
    pub(crate) places: Vec<PathBuf>,
    /// The host's Unix sockets that the jar may connect to, by their paths in the jar.
    pub(crate) sockets: Vec<PathBuf>,
    /// The agent's name, and the file that starts it.
    pub(crate) agent: Option<(String, PathBuf)>,
    pub(crate) published: Vec<u16>,
    pub(crate) memory_limit: Option<u64>,
    /// Whether opening a decoy cuts the network.
    pub(crate) contains: bool,
    pub(crate) vets_scripts: bool,
    /// A file has one lease, which falls to the first of a project's sessions.
    pub(crate) leases_login: bool,
    /// The host's saves may raise no event where the jar is.
    pub(crate) polls_masks: bool,
}

/// A jar that is being built.
pub(crate) struct Built {
    pub(crate) enclosure: Arc<dyn Enclosure>,
    /// The process that ends when the jar is gone.
    pub(crate) pid: u32,
    pub(crate) own_directory: Tree,
    pub(crate) guarantees: Guarantees,
}

impl Built {
    /// A socket of the supervisor's that the jar finds in belljar's own directory.
    pub(crate) fn own_socket(&self, name: &str) -> io::Result<UnixListener> {
        belljar_sys::os::by_path(&self.own_directory, name.as_ref(), |path| {
            UnixListener::bind(path)
        })
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Guarantees {
    /// Whether seccomp reports each exec and connect.
    pub(crate) watched: bool,
    /// Protections that depend on the host, each with why it does not hold, if it does not.
    pub(crate) others: Vec<(String, Option<String>)>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Whom {
    Command,
    CommandsGroup,
    Everyone,
}

/// What is known of the run behind a connection.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Running {
    pub(crate) manager: Option<Ecosystem>,
    pub(crate) command_line: String,
    pub(crate) cwd: std::ffi::OsString,
    /// It is the agent's own doing, such as its check for updates.
    pub(crate) is_outside_calls: bool,
}

/// What the jar itself has done with a port of its loopback.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum PortUse {
    Never,
    Earlier,
    Now,
}

/// The warden, as the supervisor sees it. Dropping it ends the jar.
pub(crate) trait Enclosure: Send + Sync {
    /// Waits until the jar is whole. Returns the command's terminal, if it has one.
    fn seal(self: Arc<Self>, outside: Weak<dyn Outside>) -> Result<Option<OwnedFd>>;
    fn start(self: Arc<Self>) -> Result<()>;
    /// Once the jar is empty: reports all that it did. Returns what the user should be told.
    fn finish(&self) -> Result<Vec<String>>;

    /// Readable when there is news of the command.
    fn notices(&self) -> BorrowedFd<'_>;
    fn notice(&self) -> io::Result<Notice>;
    fn signal(&self, signal: Signal, whom: Whom) -> io::Result<()>;
    fn resize(&self, size: Size) -> io::Result<()>;

    /// The gate. It accounts for every decoy that the bytes read from the jar so far could hold.
    fn is_contained(&self) -> bool;
    /// Lifts containment. Returns whether there was any.
    fn release(&self) -> bool;
    /// While nobody here can answer a lease, an opener in another session would wait for it.
    fn mind_login(&self, minded: bool);
    /// Makes these files of the jar's home the same inside and on the host, if they are copies.
    fn exchange(&self, _files: &[&str]) {}

    fn call_began(&self, id: &str, command: Option<&str>);
    fn call_ended(&self, id: &str);
    fn running(&self, process: &Process) -> Option<Running>;
    /// Writes a line to a package manager's standard error.
    fn tell(&self, process: &Process, line: &str);

    fn intent(&self, peer: SocketAddr, local: SocketAddr) -> Option<Intent>;
    /// The process behind a connection to one of belljar's own sockets.
    fn client(&self, pid: u32) -> Option<Process>;
    /// Connects to a server on the jar's loopback.
    fn dial(&self, address: SocketAddr) -> io::Result<TcpStream>;
    /// In a jar that is not watched, makes connections to this address reach the gateway.
    fn open_port(&self, address: SocketAddr);
    /// The last close of an inotify descriptor takes milliseconds, which nobody need wait for.
    fn close_last(&self, _fd: BorrowedFd) -> Result<()> {
        Ok(())
    }
}

/// The supervisor, as the warden sees it. No method may wait for the warden, except `resolve`,
/// `datagram` and `knocked`.
pub(crate) trait Outside: Send + Sync {
    fn witnessed(&self, body: Body);
    /// Returns once no more bytes can leave.
    fn set_contained(&self, contained: bool);
    /// The warden can no longer do its work, and ends the jar.
    fn failed(&self, cause: String);
    /// What a masked file should show, now that the host has saved it.
    fn stand_in(&self, path: &Path) -> Option<Vec<u8>>;
    fn manager_starts(&self, ecosystem: Ecosystem);
    fn skips_script(&self, script: &PackageScript, cwd: &Path) -> bool;

    /// Connections to the outside arrive here.
    fn entrance(&self, listener: TcpListener) -> io::Result<()>;
    /// Whether a connection to this port of the jar's loopback goes to the host's.
    fn leads_to_host(&self, process: &Process, port: u16, used: PortUse) -> bool;
    /// Whether a Unix socket that the jar did not make, and was not given, is the host's.
    fn refuses_socket(&self, process: &Process, path: &Path) -> bool;
    /// The reply to a DNS query.
    fn resolve(&self, query: &[u8], process: Option<Process>) -> Option<Vec<u8>>;
    fn datagram(&self, destination: SocketAddr, process: Option<Process>);
    /// A connection failed because its port was not open.
    fn knocked(&self, destination: SocketAddr);
}

/// What each connection that is on its way to the gateway asked for.
#[derive(Default)]
pub(crate) struct Intents(Shared<HashMap<(u16, IpAddr), Intent>>);

impl Intents {
    /// `connect` returns the two ends as the gateway will see them.
    pub(crate) fn note(&self, intent: Intent, connect: impl FnOnce() -> Option<[SocketAddr; 2]>) {
        // Held meanwhile, since the gateway may accept before `connect` returns.
        let mut intents = self.0.lock();
        if intents.len() >= MAX_INTENTS {
            intents.clear();
        }
        if let Some([client, gateway]) = connect() {
            intents.insert((client.port(), gateway.ip()), intent);
        }
    }

    pub(crate) fn take(&self, peer: SocketAddr, local: SocketAddr) -> Option<Intent> {
        self.0.lock().remove(&(peer.port(), local.ip()))
    }
}
