//! Carries out what the supervisor asks.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::{Arc, Weak};
use std::time::Duration;

use belljar_event::Process;
use belljar_gateway::Intent;
use belljar_jar::terminal::Size;
use belljar_jar::{Notice, Sealed, Sockets, Task};
use belljar_sys::poll;
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::net::sockopt;
use rustix::process::Signal;

use super::Warden;
use super::packets::Packets;
use crate::Result;
use crate::enclosure::{Enclosure, Outside, PortUse, Running, Whom};
use crate::error::During;

/// On loopback, only a server with a full backlog makes a client wait.
const DIAL_LIMIT: Duration = Duration::from_secs(2);

impl Enclosure for Warden {
    fn seal(self: Arc<Self>, outside: Weak<dyn Outside>) -> Result<Option<OwnedFd>> {
        let unsealed = self.unsealed.lock().take();
        let (Sockets { network, listener, resolver, datagrams }, masks) =
            unsealed.ok_or(Errno::ALREADY).during("seal the jar")?;
        self.outside.get_or_init(|| outside);
        self.outside().map(|it| it.entrance(listener)).transpose().during("start the gateway")?;
        self.spawn("gate", Self::mind_gate)?;

        let network = self.is_watched.then_some(network);
        let Sealed { watch, terminal } = self.jar.seal(&self.tripwires.root, network)?;
        let knocks = watch.is_none().then(|| self.jar.knocks()).transpose()?;
        let packets = Packets { resolver, datagrams, knocks };
        self.spawn("resolver", |warden| packets.serve(warden))?;
        self.jar.close_last(self.tripwires.queue())?;
        self.tripwires.arm(masks, self.project()).during("watch the project's secrets")?;
        *self.unserved.lock() = watch;
        let kept = terminal.map(|terminal| self.terminal.get_or_init(|| terminal).try_clone());
        kept.transpose().during("create a descriptor")
    }

    fn start(self: Arc<Self>) -> Result<()> {
        let watch = self.unserved.lock().take();
        match watch {
            // Serving the watch lets the command's first exec through.
            Some(watch) => self.spawn("watch", move |warden| watch.serve(warden)),
            None => self.start_unwatched(),
        }
    }

    fn finish(&self) -> Result<Vec<String>> {
        // Something may be left if the session failed before its command ended.
        self.jar.signal_all(Signal::KILL).ok();
        self.stop.ring();
        let threads = std::mem::take(&mut *self.threads.lock());
        // All catch their own panics.
        threads.into_iter().for_each(|thread| drop(thread.join()));
        self.settle_opens();
        self.lease_logins(false);
        Ok(Vec::new())
    }

    fn notices(&self) -> BorrowedFd<'_> {
        self.jar.notices()
    }

    fn notice(&self) -> io::Result<Notice> {
        self.jar.notice()
    }

    fn signal(&self, signal: Signal, whom: Whom) -> io::Result<()> {
        let sent = match whom {
            Whom::Command => self.jar.signal_command(signal, false),
            Whom::CommandsGroup => self.jar.signal_command(signal, true),
            Whom::Everyone => self.jar.signal_all(signal),
        };
        sent.map_err(io::Error::other)
    }

    fn resize(&self, size: Size) -> io::Result<()> {
        self.terminal.get().map_or(Ok(()), |terminal| size.apply(terminal))
    }

    fn is_contained(&self) -> bool {
        self.hear_opens()
    }

    fn release(&self) -> bool {
        self.lift_containment()
    }

    fn mind_login(&self, minded: bool) {
        self.lease_logins(minded);
    }

    fn call_began(&self, id: &str, command: Option<&str>) {
        self.processes.lock().runs.call_began(id, command);
    }

    fn call_ended(&self, id: &str) {
        self.processes.lock().runs.call_ended(id);
    }

    fn running(&self, process: &Process) -> Option<Running> {
        let processes = self.processes.lock();
        let (task, run) = processes.find(process)?;
        Some(Running {
            manager: run.manager,
            command_line: run.command_line.clone(),
            cwd: task.link("cwd").unwrap_or_default().into(),
            is_outside_calls: processes.is_outside_calls(process),
        })
    }

    fn tell(&self, process: &Process, line: &str) {
        let found = self.processes.lock().find(process);
        // The closing summary says the same.
        found.filter(|(_, run)| run.manager.is_some()).and_then(|(task, _)| task.tell(line));
    }

    fn intent(&self, peer: SocketAddr, local: SocketAddr) -> Option<Intent> {
        match self.is_watched {
            true => self.intents.take(peer, local),
            false => Some(Intent { address: local, process: self.owner_of("tcp", peer.port()) }),
        }
    }

    fn client(&self, pid: u32) -> Option<Process> {
        Task::of(pid).map(|task| self.identify(&task))
    }

    fn dial(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let socket = self.jar.tcp_socket(address.is_ipv6()).map_err(io::Error::other)?;
        match rustix::net::connect(&socket, &address) {
            Ok(()) | Err(Errno::INPROGRESS) => {}
            Err(errno) => return Err(errno.into()),
        }
        poll::wait(&mut [PollFd::new(&socket, PollFlags::OUT)], Some(DIAL_LIMIT))?;
        sockopt::socket_error(&socket)??;
        let stream = TcpStream::from(socket);
        stream.peer_addr().map(|_| stream)
    }

    fn open_port(&self, address: SocketAddr) {
        // It is open already, or the jar's own server has it.
        self.listen_at(address).ok();
    }

    fn close_last(&self, fd: BorrowedFd) -> Result<()> {
        Ok(self.jar.close_last(fd)?)
    }
}

impl Warden {
    pub(super) fn use_of(&self, port: u16) -> PortUse {
        if !self.listened.lock().contains(&port) {
            PortUse::Never
        } else if crate::ports::is_taken(port, |ipv6| self.jar.tcp_socket(ipv6).ok()) {
            PortUse::Now
        } else {
            PortUse::Earlier
        }
    }
}
