//! Where each of the container's streams leads on the host.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::thread::{self, JoinHandle};

use belljar_container::tunnel::End;
use belljar_event::Process;
use belljar_gateway::Intent;
use belljar_jar::terminal::in_foreground;
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, sockopt};
use tempfile::TempDir;

use super::wire::Label;
use crate::enclosure::Intents;
use crate::sync::Shared;

/// What the tunnel's thread shares with the others.
pub(super) struct Ends {
    pub(super) intents: Intents,
    /// The gateway's. Whoever else dials it has no intent, and gets nowhere.
    pub(super) entrance: TcpListener,
    pub(super) own_directory: TempDir,
    pub(super) last_client: Shared<Option<Process>>,
    /// Connections into the jar that the warden has yet to take up.
    pub(super) dialled: Shared<HashMap<u64, TcpStream>>,
}

/// The streams of which there is one. Dropping it tells their readers that the tunnel has closed.
#[derive(Default)]
pub(super) struct Singles(Vec<(Label, End)>);

impl Ends {
    pub(super) fn new() -> io::Result<Self> {
        let (intents, last_client, dialled) = Default::default();
        let entrance = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        // Short enough for a socket's name, and out of every jar's sight.
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let own_directory =
            tempfile::Builder::new().prefix("belljar-").permissions(private).tempdir_in("/tmp")?;
        Ok(Self { intents, entrance, own_directory, last_client, dialled })
    }

    /// Never waits: a listener whose backlog is full refuses.
    pub(super) fn lead(&self, label: Label, singles: &mut Singles) -> io::Result<End> {
        let socket = |family| -> io::Result<OwnedFd> {
            let socket = belljar_sys::os::stream_socket(family)?;
            rustix::io::ioctl_fionbio(&socket, true)?;
            Ok(socket)
        };
        match label {
            Label::Connection { address, process } => {
                let (socket, gateway) = (socket(AddressFamily::INET)?, self.entrance.local_addr()?);
                sockopt::set_tcp_nodelay(&socket, true)?;
                self.intents.note(Intent { address, process }, || {
                    let began = net::connect(&socket, &gateway);
                    let client = SocketAddr::try_from(net::getsockname(&socket).ok()?).ok()?;
                    matches!(began, Ok(()) | Err(Errno::INPROGRESS)).then_some([client, gateway])
                });
                Ok(End::Both(socket))
            }
            Label::Own { name, process } if !name.contains('/') => {
                let socket = socket(AddressFamily::UNIX)?;
                *self.last_client.lock() = process;
                net::connect(&socket, &SocketAddrUnix::new(self.own_directory.path().join(name))?)?;
                Ok(End::Both(socket))
            }
            Label::Dialled(number) => {
                Ok(End::Both(self.dialled.lock().remove(&number).ok_or(Errno::NOENT)?.into()))
            }
            label => {
                let index = singles.0.iter().position(|(own, _)| *own == label);
                Ok(singles.0.swap_remove(index.ok_or(Errno::NOENT)?).1)
            }
        }
    }
}

impl Singles {
    pub(super) fn add(&mut self, label: Label, far: UnixStream) {
        self.0.push((label, End::Both(far.into())));
    }

    /// Returns the near end.
    pub(super) fn pair(&mut self, label: Label) -> io::Result<UnixStream> {
        let (near, far) = UnixStream::pair()?;
        self.add(label, far);
        Ok(near)
    }

    /// Threads do the copying, since the user's streams may be files and must stay blocking.
    /// Returns those that pass on the command's output.
    pub(super) fn add_streams(&mut self, has_terminal: bool) -> io::Result<Vec<JoinHandle<()>>> {
        let named = |name: &str| thread::Builder::new().name(name.to_owned());
        let (near, far) = UnixStream::pair()?;
        self.0.push((Label::Input, End::Source(far.into())));
        // Reading a terminal from the background would stop belljar.
        if !has_terminal && (!io::stdin().is_terminal() || in_foreground()) {
            let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
            named("input").spawn(move || {
                copy(&mut input, &mut &near);
                near.shutdown(Shutdown::Write)
            })?;
        }
        let own = [
            io::stdout().as_fd().try_clone_to_owned()?,
            io::stderr().as_fd().try_clone_to_owned()?,
        ];
        let outputs = [Label::Output, Label::Errors].into_iter().zip(own).map(|(label, own)| {
            let (mut near, far) = UnixStream::pair()?;
            self.0.push((label, End::Sink(far.into())));
            // If the reader has gone, the command learns it as the stream closes.
            named("output").spawn(move || copy(&mut near, &mut File::from(own)))
        });
        outputs.collect()
    }
}

/// Until either side ends. Given the real types, `io::copy` would splice, which holds a pipe's lock
/// while it waits and so stops that pipe's reader.
fn copy(from: &mut dyn Read, to: &mut dyn Write) {
    io::copy(from, to).ok();
}

/// Two ends of a connection on loopback.
pub(super) fn tcp_pair() -> io::Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let near = TcpStream::connect(listener.local_addr()?)?;
    loop {
        let (far, peer) = listener.accept()?;
        if peer == near.local_addr()? {
            far.set_nodelay(true)?;
            return Ok((near, far));
        }
    }
}
