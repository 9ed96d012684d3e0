//! Serves the calls that the seccomp filter hands to the supervisor.

use std::cell::OnceCell;
use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Instant;

use belljar_sys::seccomp::{Answer, Call, Listener};
use belljar_sys::{Tree, poll};
use rustix::event::{PollFd, PollFlags};
use rustix::process::PidfdGetfdFlags;
use syscalls::Sysno;

use super::redirect::Network;
use super::{Launch, Start, Task};

/// Hears what the jar's processes attempt. No method may block for long: the caller waits.
pub trait Watcher {
    fn wants_variable(&self, name: &str) -> bool;

    /// A program is about to start, and waits for this to return.
    fn launching(&self, task: &Task, launch: Option<&Launch>) -> Start;

    /// Calls `release`, which lets the program start and says whether it was still waiting. It may
    /// act before `release` returns.
    fn launched(&self, task: &Task, launch: Launch, release: impl FnOnce() -> bool);

    /// Whether this port of the jar's loopback leads to the host's.
    fn offers_port(&self, task: &Task, port: u16) -> bool;

    /// Whether a Unix socket that is not the jar's own may be connected to.
    fn offers_socket(&self, task: &Task, path: &Path) -> bool;

    /// Calls `connect`, which returns the two ends as the gateway will see them, and notes that
    /// the client wants `destination`. The gateway may accept before `connect` returns.
    fn redirect(
        &self,
        task: &Task,
        destination: SocketAddr,
        connect: &mut dyn FnMut() -> Option<[SocketAddr; 2]>,
    );

    /// A UDP socket with this source port now points outside, or at the resolver.
    fn aimed_datagrams(&self, task: &Task, source_port: u16);

    fn listening(&self, task: &Task, port: u16);

    /// `target` is a pid as the caller numbers it.
    fn reached_into(&self, task: &Task, target: u32);
}

#[derive(Debug)]
pub struct Watch {
    listener: Listener,
    network: Network,
}

impl Watch {
    pub(crate) fn new(listener: OwnedFd, root: &Tree, cookie: u64, init: u32) -> io::Result<Self> {
        let network = Network { cookie, init, root: root.dir(Path::new("."))? };
        Ok(Self { listener: Listener::new(listener), network })
    }

    /// Returns once no process is left in the jar.
    pub fn serve(&self, watcher: &impl Watcher) -> io::Result<()> {
        let mut caller = None;
        loop {
            // Before 6.11 a receive does not return when the last process ends; a poll does.
            let mut ready = [PollFd::new(&self.listener, PollFlags::IN)];
            poll::wait(&mut ready, None)?;
            if ready[0].revents().contains(PollFlags::HUP) {
                return Ok(());
            }
            if let Some(call) = self.listener.receive()? {
                caller =
                    caller.filter(|last: &Caller| last.made(&call)).or_else(|| Caller::of(&call));
                match &caller {
                    Some(caller) => self.handle(&call, caller, watcher)?,
                    None => drop(self.listener.answer(&call, Answer::Continue)?),
                }
            }
        }
    }

    fn handle(&self, call: &Call, caller: &Caller, watcher: &impl Watcher) -> io::Result<()> {
        let proceed = || self.listener.answer(call, Answer::Continue);
        let task = &caller.task;
        let socket =
            || caller.descriptor(call.args[0] as i32).filter(|_| self.listener.is_waiting(call));
        match Sysno::new(call.number as usize) {
            Some(Sysno::execve | Sysno::execveat) => {
                let mut launch = Launch::read(call, task, &self.network.root, |name| {
                    watcher.wants_variable(name)
                });
                let start = watcher.launching(task, launch.as_ref());
                let answer = match launch.as_mut().is_none_or(|launch| launch.adapt(start, call)) {
                    true => Answer::Continue,
                    false => Answer::Done(Err(rustix::io::Errno::ACCESS)),
                };
                let mut answered = Ok(false);
                let mut release = || {
                    answered = self.listener.answer(call, answer);
                    matches!(answered, Ok(true))
                };
                match launch {
                    Some(launch) => watcher.launched(task, launch, release),
                    None => _ = release(),
                }
                answered?;
            }
            Some(Sysno::connect) => {
                self.listener.answer(call, self.network.connect(call, task, socket, watcher))?;
            }
            Some(Sysno::listen) => {
                if let Some(port) = socket().and_then(|socket| self.network.port_of(&socket)) {
                    watcher.listening(task, port);
                }
                proceed()?;
            }
            other => {
                let target = call.args[usize::from(other == Some(Sysno::ptrace))];
                watcher.reached_into(task, target as u32);
                proceed()?;
            }
        }
        Ok(())
    }
}

/// Kept from one call to the next, as in a search along PATH or a run of connections.
struct Caller {
    thread: u32,
    task: Task,
    seen: Instant,
    pidfd: OnceCell<Option<OwnedFd>>,
}

impl Caller {
    fn of(call: &Call) -> Option<Self> {
        Some(Self {
            thread: call.thread,
            seen: Instant::now(),
            task: Task::of(call.thread)?,
            pidfd: OnceCell::new(),
        })
    }

    fn made(&self, call: &Call) -> bool {
        self.thread == call.thread && self.seen.elapsed() < Task::PID_HOLDS
    }

    fn descriptor(&self, number: i32) -> Option<OwnedFd> {
        let pidfd = self.pidfd.get_or_init(|| self.task.open()).as_ref()?;
        rustix::process::pidfd_getfd(pidfd, number, PidfdGetfdFlags::empty()).ok()
    }
}
