//! A warden in a container, as the supervisor sees it.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use belljar_container::mirror::{Mirror, Scope};
use belljar_container::{Container, Stream, tunnel};
use belljar_event::Process;
use belljar_gateway::Intent;
use belljar_jar::Notice;
use belljar_jar::terminal::Size;
use belljar_sys::channel::Channel;
use rustix::process::Signal;
use serde::de::DeserializeOwned;

use super::ends::{Ends, Singles, tcp_pair};
use super::hearing;
use super::wire::{self, Label, Line, Order, Outcome};
use crate::enclosure::{Enclosure, Outside, Running, Whom};
use crate::error::During;
use crate::sync::Shared;
use crate::{Error, Result};

/// How often the private copies of guarded files are compared.
const EXCHANGE: Duration = Duration::from_secs(1);

pub(super) struct Remote {
    /// Dropped first: the warden ends when its orders do.
    pub(super) orders: Line,
    notices: Channel,
    ends: Arc<Ends>,
    /// The lines on which the warden speaks, and the terminal, until the jar is sealed.
    unsealed: Shared<Option<([UnixStream; 2], Option<UnixStream>)>>,
    /// Also set for good once the warden is lost.
    contained: Arc<AtomicBool>,
    outputs: Shared<Vec<JoinHandle<()>>>,
    dials: AtomicU64,
    mirror: Shared<Mirror>,
    scope: Scope,
    /// The jar's home, within the mirror.
    home: PathBuf,
    problems: Shared<Vec<String>>,
    is_finished: Shared<bool>,
    container: Shared<Container>,
}

impl Remote {
    pub(super) fn new(
        container: Container,
        stream: Stream,
        mirror: Mirror,
        scope: Scope,
        home: PathBuf,
        has_terminal: bool,
    ) -> io::Result<Self> {
        let (ends, mut singles) = (Arc::new(Ends::new()?), Singles::default());
        let (orders, far) = Line::new()?;
        singles.add(Label::Orders, far);
        let words = [singles.pair(Label::Words)?, singles.pair(Label::Packets)?];
        let terminal = has_terminal.then(|| singles.pair(Label::Terminal)).transpose()?;
        let notices = singles.pair(Label::Notices)?.into();
        let outputs = singles.add_streams(has_terminal)?;
        let shared = Arc::downgrade(&ends);
        tunnel::accept(stream, move |label| {
            shared.upgrade().ok_or(io::ErrorKind::NotConnected)?.lead(label, &mut singles)
        })?;
        let (contained, dials, problems, is_finished) = Default::default();
        Ok(Self {
            unsealed: Shared::new(Some((words, terminal))),
            outputs: Shared::new(outputs),
            mirror: Shared::new(mirror),
            container: Shared::new(container),
            orders,
            notices,
            ends,
            contained,
            dials,
            scope,
            home,
            problems,
            is_finished,
        })
    }

    pub(super) fn own_directory(&self) -> &Path {
        self.ends.own_directory.path()
    }

    /// When the line fails, the engine knows why.
    pub(super) fn reached<T>(&self, answer: io::Result<T>) -> Result<T> {
        answer.map_err(|cause| match self.container.lock().stop() {
            Some(error) => Error::Container(error),
            None => Error::Step { step: "reach the container", cause },
        })
    }

    pub(super) fn send_home(&self) -> Result<()> {
        self.reached(self.send(&self.scope))
    }

    fn send(&self, scope: &Scope) -> io::Result<()> {
        let problems = self.orders.converse(|channel| {
            wire::say(channel, &Order::Take)?;
            wire::send_changes(channel, &mut self.mirror.lock(), scope)
        })?;
        self.problems.lock().extend(problems);
        Ok(())
    }

    fn fetch(&self, scope: &Scope) -> io::Result<()> {
        let problems = self.orders.converse(|channel| {
            wire::say(channel, &Order::Give(scope.clone()))?;
            wire::take_changes(channel, &mut self.mirror.lock())
        })?;
        self.problems.lock().extend(problems);
        Ok(())
    }

    /// The last exchange is that of `finish`, after which the host's files are judged.
    fn swap(&self, scope: &Scope) -> io::Result<()> {
        let is_finished = self.is_finished.lock();
        if *is_finished {
            return Err(io::ErrorKind::NotConnected.into());
        }
        self.fetch(scope).and_then(|()| self.send(scope))
    }

    fn step(&self, order: &Order) -> Result<()> {
        self.reached(self.orders.ask::<Outcome<()>>(order))?.map_err(Error::Warden)
    }

    fn attempt(&self, order: &Order) -> io::Result<()> {
        self.orders.ask::<Outcome<()>>(order)?.map_err(io::Error::other)
    }

    /// A warden that is lost ends the session, which then says so.
    fn ask<T: DeserializeOwned + Default>(&self, order: &Order) -> T {
        self.orders.ask(order).unwrap_or_default()
    }
}

impl Enclosure for Remote {
    fn seal(self: Arc<Self>, outside: Weak<dyn Outside>) -> Result<Option<OwnedFd>> {
        let unsealed = self.unsealed.lock().take();
        let (lines, terminal) =
            unsealed.ok_or(io::ErrorKind::AlreadyExists).during("seal the jar")?;
        for line in lines {
            let (outside, contained) = (outside.clone(), self.contained.clone());
            let state = self.mirror.lock().root().to_owned();
            let listen = move || {
                hearing::listen(&line.into(), &outside, &contained, &state).ok();
                // Without the gate, nothing may leave.
                contained.store(true, Ordering::SeqCst);
                outside.upgrade().inspect(|outside| outside.set_contained(true));
            };
            thread::Builder::new().name("hearing".into()).spawn(listen).during("start a thread")?;
        }
        let entrance = self.ends.entrance.try_clone();
        let entered =
            entrance.and_then(|it| outside.upgrade().map_or(Ok(()), |to| to.entrance(it)));
        entered.during("start the gateway")?;
        // The agent's state has been put in the home since.
        self.send_home()?;
        self.step(&Order::Seal)?;
        Ok(terminal.map(OwnedFd::from))
    }

    fn start(self: Arc<Self>) -> Result<()> {
        let guarded = self.scope.within.iter().filter(|path| **path != self.home).cloned();
        let (scope, own) =
            (Scope { within: guarded.collect(), ..self.scope.clone() }, Arc::downgrade(&self));
        let keep_alike = move || {
            // Not held while it sleeps, so that the container ends with the session.
            while own.upgrade().is_some_and(|it| it.swap(&scope).is_ok()) {
                thread::sleep(EXCHANGE);
            }
        };
        thread::Builder::new().name("mirror".into()).spawn(keep_alike).during("start a thread")?;
        self.step(&Order::Start)
    }

    fn finish(&self) -> Result<Vec<String>> {
        *self.is_finished.lock() = true;
        self.step(&Order::Finish)?;
        self.reached(self.fetch(&self.scope))?;
        let outputs = std::mem::take(&mut *self.outputs.lock());
        outputs.into_iter().for_each(|thread| drop(thread.join()));
        let problems = std::mem::take(&mut *self.problems.lock());
        Ok(problems.iter().map(|it| format!("not copied to or from the container: {it}")).collect())
    }

    fn notices(&self) -> BorrowedFd<'_> {
        self.notices.as_fd()
    }

    fn notice(&self) -> io::Result<Notice> {
        Ok(self.notices.receive()?.0)
    }

    fn signal(&self, signal: Signal, whom: Whom) -> io::Result<()> {
        let place = wire::signals().iter().position(|known| *known == signal);
        self.attempt(&Order::Signal(place.ok_or(io::ErrorKind::InvalidInput)?, whom))
    }

    fn resize(&self, size: Size) -> io::Result<()> {
        self.attempt(&Order::Resize(size))
    }

    /// The warden sends no byte until this side knows of every decoy that was opened before it.
    fn is_contained(&self) -> bool {
        self.contained.load(Ordering::SeqCst)
    }

    fn release(&self) -> bool {
        self.ask(&Order::Release)
    }

    /// The container has a copy of its own.
    fn mind_login(&self, _minded: bool) {}

    fn exchange(&self, files: &[&str]) {
        let within = files.iter().map(|file| self.home.join(file)).collect();
        self.swap(&Scope { within, ..Scope::default() }).ok();
    }

    fn call_began(&self, id: &str, command: Option<&str>) {
        self.ask(&Order::CallBegan(id.to_owned(), command.map(str::to_owned)))
    }

    fn call_ended(&self, id: &str) {
        self.ask(&Order::CallEnded(id.to_owned()))
    }

    fn running(&self, process: &Process) -> Option<Running> {
        self.ask(&Order::Running(process.clone()))
    }

    fn tell(&self, process: &Process, line: &str) {
        self.ask(&Order::Tell(process.clone(), line.to_owned()))
    }

    fn intent(&self, peer: SocketAddr, local: SocketAddr) -> Option<Intent> {
        self.ends.intents.take(peer, local)
    }

    fn client(&self, _pid: u32) -> Option<Process> {
        self.ends.last_client.lock().clone()
    }

    fn dial(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let ((near, far), number) = (tcp_pair()?, self.dials.fetch_add(1, Ordering::Relaxed));
        self.ends.dialled.lock().insert(number, far);
        let dialled = self.attempt(&Order::Dial(address, number));
        dialled.map(|()| near).inspect_err(|_| drop(self.ends.dialled.lock().remove(&number)))
    }

    fn open_port(&self, address: SocketAddr) {
        self.ask(&Order::OpenPort(address))
    }
}
