//! The supervisor, as a warden in a container sees it.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use belljar_container::tunnel::{End, Opener};
use belljar_event::{Body, Ecosystem, PackageScript, Process};
use belljar_gateway::Intent;
use belljar_sys::poll;
use rustix::net::sockopt;
use serde::de::DeserializeOwned;

use super::caches;
use crate::downloads::caches::unchecked;
use crate::enclosure::{Built, Enclosure, Outside, PortUse};
use crate::image::wire::{Label, Line, Word, hear, say};
use crate::sync::{Bell, Shared};

/// When descriptors run out, a listener stays ready and retrying would spin.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);

pub(super) struct Host {
    own: Weak<Self>,
    enclosure: Arc<dyn Enclosure>,
    opener: Opener,
    /// The session's workspace.
    state: PathBuf,
    words: Line,
    packets: Line,
    /// Whether something was said that the host may not have heard yet.
    is_unflushed: AtomicBool,
    stop: Bell,
    acceptors: Shared<Vec<JoinHandle<()>>>,
}

impl Host {
    pub(super) fn new(
        opener: &Opener,
        built: &Built,
        sockets: Vec<String>,
        state: &Path,
    ) -> io::Result<Arc<Self>> {
        belljar_gateway::claim_capacity()?;
        let line = |label| {
            let (line, far) = Line::new()?;
            opener.carry(&label, End::Both(far.into()), None).map(|()| line)
        };
        let (words, packets, stop) = (line(Label::Words)?, line(Label::Packets)?, Bell::new()?);
        let (enclosure, opener) = (built.enclosure.clone(), opener.clone());
        let (is_unflushed, acceptors) = Default::default();
        let host = Arc::new_cyclic(|own| Self {
            own: own.clone(),
            enclosure,
            opener,
            state: state.to_owned(),
            words,
            packets,
            is_unflushed,
            stop,
            acceptors,
        });
        for name in sockets {
            host.accept(built.own_socket(&name)?, move |host, listener: &UnixListener| {
                let (client, _) = listener.accept()?;
                let pid = sockopt::socket_peercred(&client)?.pid.as_raw_pid().cast_unsigned();
                let label = Label::Own { name: name.clone(), process: host.enclosure.client(pid) };
                host.carry(&label, client.into())
            })?;
        }
        Ok(host)
    }

    /// Carries a stream whose bytes leave the jar, and so are gated.
    pub(super) fn carry(&self, label: &Label, socket: OwnedFd) -> io::Result<()> {
        let own = self.own.upgrade().ok_or(io::ErrorKind::NotConnected)?;
        own.gate();
        self.opener.carry(label, End::Both(socket), Some(Arc::new(move || own.gate())))
    }

    /// Takes up the last connections, and returns once the host has heard everything.
    pub(super) fn finish(&self) {
        self.stop.ring();
        let acceptors = std::mem::take(&mut *self.acceptors.lock());
        acceptors.into_iter().for_each(|thread| drop(thread.join()));
        self.ask::<()>(&Word::Flush);
    }

    /// Returns once the host knows all that the jar has done so far.
    fn gate(&self) {
        self.enclosure.is_contained();
        self.words.converse(|channel| {
            if self.is_unflushed.swap(false, Ordering::SeqCst) {
                let flushed = say(channel, &Word::Flush);
                or_exit::<()>(flushed.and_then(|()| hear(channel)));
            }
        });
    }

    fn accept<L: AsFd + Send + 'static>(
        &self,
        listener: L,
        take: impl Fn(&Self, &L) -> io::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        let own = self.own.upgrade().ok_or(io::ErrorKind::NotConnected)?;
        rustix::io::ioctl_fionbio(&listener, true)?;
        let acceptor = thread::Builder::new().name("acceptor".to_owned()).spawn(move || {
            while let Ok([true, stop]) = poll::readable([listener.as_fd(), own.stop.as_fd()], None)
            {
                match take(&own, &listener) {
                    Err(_) if stop => break,
                    Err(_) => thread::sleep(PAUSE_AFTER_ERROR),
                    Ok(()) => {}
                }
            }
        })?;
        self.acceptors.lock().push(acceptor);
        Ok(())
    }

    fn tell(&self, word: &Word) {
        or_exit(self.words.converse(|channel| say(channel, word)));
        self.is_unflushed.store(true, Ordering::SeqCst);
    }

    fn ask<T: DeserializeOwned>(&self, word: &Word) -> T {
        or_exit(self.words.ask(word))
    }

    fn ask_of_packet<T: DeserializeOwned>(&self, word: &Word) -> T {
        self.gate();
        or_exit(self.packets.ask(word))
    }
}

/// Nothing runs unrecorded, and the jar dies with this process.
fn or_exit<T>(result: io::Result<T>) -> T {
    result.unwrap_or_else(|error| {
        eprintln!("belljar: lost the supervisor: {error}");
        std::process::exit(crate::Error::STATUS)
    })
}

impl Outside for Host {
    fn witnessed(&self, body: Body) {
        self.tell(&Word::Witnessed(Box::new(body)));
    }

    fn set_contained(&self, contained: bool) {
        self.ask(&Word::Contained(contained))
    }

    fn failed(&self, cause: String) {
        self.tell(&Word::Failed(cause));
    }

    fn stand_in(&self, path: &Path) -> Option<Vec<u8>> {
        self.ask(&Word::StandIn(path.to_owned()))
    }

    fn manager_starts(&self, ecosystem: Ecosystem) {
        let era = self.ask(&Word::ManagerStarts(ecosystem));
        if let Err(error) = caches::renew(ecosystem, era, &self.state) {
            self.witnessed(unchecked(ecosystem, &error));
        }
    }

    fn skips_script(&self, script: &PackageScript, cwd: &Path) -> bool {
        self.ask(&Word::SkipsScript(script.clone(), cwd.into()))
    }

    fn entrance(&self, listener: TcpListener) -> io::Result<()> {
        sockopt::set_tcp_nodelay(&listener, true)?;
        self.accept(listener, |host, listener| {
            let (client, peer) = listener.accept()?;
            match host.enclosure.intent(peer, client.local_addr()?) {
                Some(Intent { address, process }) => {
                    host.carry(&Label::Connection { address, process }, client.into())
                }
                // It dialled the listener itself, and there is nowhere to go.
                None => Ok(sockopt::set_socket_linger(&client, Some(Duration::ZERO))?),
            }
        })
    }

    fn leads_to_host(&self, process: &Process, port: u16, used: PortUse) -> bool {
        self.ask(&Word::LeadsToHost(process.clone(), port, used))
    }

    fn refuses_socket(&self, process: &Process, path: &Path) -> bool {
        self.ask(&Word::RefusesSocket(process.clone(), path.into()))
    }

    fn resolve(&self, query: &[u8], process: Option<Process>) -> Option<Vec<u8>> {
        self.ask_of_packet(&Word::Resolve(query.to_vec(), process))
    }

    fn datagram(&self, destination: SocketAddr, process: Option<Process>) {
        self.ask_of_packet(&Word::Datagram(destination, process))
    }

    fn knocked(&self, destination: SocketAddr) {
        self.ask_of_packet(&Word::Knocked(destination))
    }
}
