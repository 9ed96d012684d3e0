//! Stands between the user and the command: passes signals on, and relays the terminal.

mod panel;

use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};

use belljar_jar::terminal::{Size, UserTerminal};
use belljar_jar::{JarError, Notice};
use belljar_sys::poll;
use belljar_sys::signals::{self, Signals};
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::process::Signal;
use rustix::stdio::stdin;

use crate::enclosure::Whom;
use crate::supervisor::Supervisor;

pub use panel::HOTKEY;

/// A terminal sends these to a whole job, and so does belljar.
pub(crate) const GROUP_SIGNALS: [Signal; 7] = [
    Signal::HUP,
    Signal::INT,
    Signal::QUIT,
    Signal::TERM,
    Signal::TSTP,
    Signal::CONT,
    Signal::WINCH,
];
pub(crate) const PROCESS_SIGNALS: [Signal; 3] = [Signal::USR1, Signal::USR2, Signal::ALARM];
const LAST_OUTPUT: std::time::Duration = std::time::Duration::from_secs(1);
/// Undoes what a full-screen program leaves behind when it crashes: the alternate screen, a
/// hidden cursor, mouse and focus reports, bracketed paste, extended keys and colours.
const RESET: &[u8] = b"\x1b7\x1b[?1049l\x1b[?25h\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\
    \x1b[?1004l\x1b[?2004l\x1b[=0u\x1b[>4m\x1b[m";

pub(crate) struct Console<'a> {
    supervisor: &'a Supervisor,
    signals: Signals,
    relay: Option<Relay<'a>>,
    /// Whether the user asked for the stop that the command may now make.
    stopping: bool,
}

struct Relay<'a> {
    user: &'a UserTerminal,
    jar: OwnedFd,
    /// Typed, and not yet taken by the jar's terminal.
    typed: Vec<u8>,
    user_is_gone: bool,
    jar_is_silent: bool,
    on_alternate_screen: bool,
}

/// Call before starting any thread, so that none of them takes these signals.
pub(crate) fn catch_signals() -> io::Result<Signals> {
    Signals::catch(&[&GROUP_SIGNALS[..], &PROCESS_SIGNALS].concat())
}

/// Puts the terminal right after a session that did not end well.
pub(crate) fn rescue(user: &UserTerminal) -> io::Result<()> {
    show(RESET)?;
    user.give_back()
}

impl<'a> Console<'a> {
    pub(crate) fn new(
        supervisor: &'a Supervisor,
        signals: Signals,
        terminals: Option<(&'a UserTerminal, OwnedFd)>,
    ) -> Self {
        let relay = terminals.map(|(user, jar)| Relay {
            user,
            jar,
            typed: Vec::new(),
            user_is_gone: false,
            jar_is_silent: false,
            on_alternate_screen: false,
        });
        Self { supervisor, signals, relay, stopping: false }
    }

    /// Returns the command's status, or why it could not start, once the jar is empty.
    pub(crate) fn attend(mut self) -> io::Result<Result<i32, JarError>> {
        if let Some(relay) = &self.relay {
            rustix::io::ioctl_fionbio(&relay.jar, true)?;
            relay.user.take_over()?;
        }
        let ended = self.until_ended();
        if let Some(relay) = &mut self.relay {
            // From a container, the last output may arrive after the news of the end.
            while !relay.jar_is_silent && poll::readable([relay.jar.as_fd()], Some(LAST_OUTPUT))?[0]
            {
                relay.pass_output();
            }
            let restored = if matches!(ended, Ok(Ok(0))) {
                relay.user.give_back()
            } else {
                rescue(relay.user)
            };
            restored.or_else(|error| if relay.user_is_gone { Ok(()) } else { Err(error) })?;
        }
        ended
    }

    fn until_ended(&mut self) -> io::Result<Result<i32, JarError>> {
        let mut failure = None;
        loop {
            let mut fds = vec![
                PollFd::new(&self.signals, PollFlags::IN),
                PollFd::from_borrowed_fd(self.supervisor.jar.notices(), PollFlags::IN),
            ];
            fds.extend(self.relay.iter().flat_map(Relay::interests));
            poll::wait(&mut fds, None)?;
            let has_notice = !fds[1].revents().is_empty();
            while let Some(signal) = self.signals.pending() {
                self.pass_signal(signal)?;
            }
            if let Some(relay) = &mut self.relay {
                relay.pass_output();
                relay.pass_input(self.supervisor)?;
            }
            match has_notice.then(|| self.supervisor.jar.notice()).transpose()? {
                Some(Notice::Ended(status)) => return Ok(failure.map_or(Ok(status), Err)),
                Some(Notice::Failed(error)) => failure = Some(error),
                Some(Notice::Stopped { by_terminal }) => self.follow_stop(by_terminal)?,
                None => {}
            }
        }
    }

    fn pass_signal(&mut self, signal: Signal) -> io::Result<()> {
        self.stopping |= signal == Signal::TSTP;
        if signal == Signal::WINCH && self.relay.is_some() {
            // A terminal that has no size any more has hung up, and says so in other ways.
            return copy_size(self.supervisor).or(Ok(()));
        }
        let whom =
            if GROUP_SIGNALS.contains(&signal) { Whom::CommandsGroup } else { Whom::Command };
        self.supervisor.jar.signal(signal, whom)
    }

    /// When the user suspends the command, the whole jar and belljar itself stop with it.
    fn follow_stop(&mut self, by_terminal: bool) -> io::Result<()> {
        // A full-screen program reads Ctrl-Z as a key, and stops itself.
        let by_key =
            self.relay.is_some() && (by_terminal || !self.supervisor.recorder.is_failing());
        if !std::mem::take(&mut self.stopping) && !by_key {
            return Ok(());
        }
        let signal_all = |signal| self.supervisor.jar.signal(signal, Whom::Everyone);
        signal_all(Signal::STOP)?;
        // The keeper tries again once it runs, and freezes the jar if need be.
        self.supervisor.recorder.flush().ok();
        if let Some(relay) = &mut self.relay {
            while relay.pass_output() {}
            relay.user.give_back()?;
        }
        self.supervisor.jar.mind_login(false);
        signals::suspend(by_key)?;
        if let Some(relay) = &self.relay {
            // In the background, this stops belljar again until `fg`.
            relay.user.take_over()?;
            copy_size(self.supervisor)?;
        }
        // The jar is continued once, here, and not again by the signal that continued belljar.
        // macOS also reports the signal with which belljar stopped itself.
        while let Some(signal) = self.signals.pending() {
            if signal != Signal::CONT && signal != Signal::TSTP {
                self.pass_signal(signal)?;
            }
        }
        self.supervisor.jar.mind_login(true);
        signal_all(Signal::CONT)
    }
}

impl Relay<'_> {
    fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let jar_events =
            if self.typed.is_empty() { PollFlags::IN } else { PollFlags::IN | PollFlags::OUT };
        let jar = (!self.jar_is_silent).then(|| PollFd::new(&self.jar, jar_events));
        let user = (!self.user_is_gone && self.typed.is_empty())
            .then(|| PollFd::from_borrowed_fd(stdin(), PollFlags::IN));
        jar.into_iter().chain(user)
    }

    /// Returns whether there was any.
    fn pass_output(&mut self) -> bool {
        let mut buffer = [0; 16 * 1024];
        let output = match rustix::io::read(&self.jar, &mut buffer) {
            Ok(length @ 1..) => &buffer[..length],
            other => {
                self.jar_is_silent = other != Err(Errno::AGAIN);
                return false;
            }
        };
        if let Some(switch) = memchr::memmem::rfind(output, b"\x1b[?1049") {
            self.on_alternate_screen = output[switch..].starts_with(b"\x1b[?1049h");
        }
        // With the terminal gone, output is still drained, so that the command can finish.
        self.user_is_gone |= show(output).is_err();
        true
    }

    fn pass_input(&mut self, supervisor: &Supervisor) -> io::Result<()> {
        if !self.user_is_gone
            && self.typed.is_empty()
            && poll::readable([stdin()], Some(std::time::Duration::ZERO))? == [true]
        {
            match read_keys() {
                Some(keys) if panel::is_hotkey(&keys) => {
                    panel::run(supervisor, self.jar.as_fd(), self.on_alternate_screen)?
                }
                Some(keys) => self.typed = keys,
                None => {
                    self.user_is_gone = true;
                    supervisor.jar.signal(Signal::HUP, Whom::CommandsGroup)?;
                }
            }
        }
        if !self.typed.is_empty() {
            match rustix::io::write(&self.jar, &self.typed) {
                Ok(taken) => drop(self.typed.drain(..taken)),
                Err(Errno::AGAIN) if !self.jar_is_silent => {}
                Err(_) => self.typed.clear(),
            }
        }
        Ok(())
    }
}

fn copy_size(supervisor: &Supervisor) -> io::Result<()> {
    supervisor.jar.resize(Size::of_user()?)
}

/// `None` once the terminal has hung up.
fn read_keys() -> Option<Vec<u8>> {
    let mut buffer = [0; 4096];
    match rustix::io::read(stdin(), &mut buffer) {
        Ok(length @ 1..) => Some(buffer[..length].to_vec()),
        Err(Errno::AGAIN | Errno::INTR) => Some(Vec::new()),
        _ => None,
    }
}

fn show(output: &[u8]) -> io::Result<()> {
    let mut screen = io::stdout().lock();
    screen.write_all(output)?;
    screen.flush()
}
