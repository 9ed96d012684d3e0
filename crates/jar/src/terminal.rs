//! The command's own terminal, and the user's, which the jar never holds.
//!
//! With a terminal of its own the command has job control and `/dev/tty`, and cannot type into
//! the user's shell or read from it later.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::pty::{self, OpenptFlags};
use rustix::stdio::{self, stderr, stdin, stdout};
use rustix::termios::{self, OptionalActions, QueueSelector, Termios};

pub(crate) struct Pty {
    controller: OwnedFd,
    follower: OwnedFd,
}

impl Pty {
    /// Makes a terminal like the user's, as the controlling terminal of this session.
    pub(crate) fn open() -> io::Result<Self> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let controller = pty::openpt(flags)?;
        pty::unlockpt(&controller)?;
        let follower = pty::ioctl_tiocgptpeer(&controller, flags)?;
        termios::tcsetattr(&follower, OptionalActions::Now, &termios::tcgetattr(stdin())?)?;
        copy_size(follower.as_fd())?;
        rustix::process::ioctl_tiocsctty(&follower)?;
        Ok(Self { controller, follower })
    }

    /// The controlling side first.
    pub(crate) fn ends(&self) -> [BorrowedFd<'_>; 2] {
        [self.controller.as_fd(), self.follower.as_fd()]
    }

    /// Puts this process in the foreground, with the new terminal wherever it had the user's.
    pub(crate) fn adopt(&self) -> io::Result<()> {
        belljar_sys::signals::block(&[rustix::process::Signal::TTOU])?;
        termios::tcsetpgrp(&self.follower, rustix::process::getpid())?;
        if termios::isatty(stderr()) {
            stdio::dup2_stderr(&self.follower)?;
        }
        stdio::dup2_stdin(&self.follower)?;
        Ok(stdio::dup2_stdout(&self.follower)?)
    }
}

/// The terminal that belljar was started from, with the modes that it had then.
#[derive(Clone, Debug)]
pub struct UserTerminal {
    usual: Termios,
}

impl UserTerminal {
    /// `None` in a pipeline or in the background, where the terminal is not ours to take over.
    pub fn find() -> Option<Self> {
        let usual = termios::tcgetattr(stdin()).ok()?;
        (termios::isatty(stdout()) && in_foreground()).then_some(Self { usual })
    }

    /// Passes every key through, so that the jar's terminal interprets them.
    pub fn take_over(&self) -> io::Result<()> {
        Ok(termios::tcsetattr(stdin(), OptionalActions::Now, &self.raw())?)
    }

    /// Restores the modes, unless a shell has set its own since.
    pub fn give_back(&self) -> io::Result<()> {
        let (now, raw) = (termios::tcgetattr(stdin())?, self.raw());
        if (now.local_modes, now.output_modes) != (raw.local_modes, raw.output_modes) {
            return Ok(());
        }
        termios::tcsetattr(stdin(), OptionalActions::Drain, &self.usual)?;
        // The terminal's answers to the jar's last queries must not reach the shell as typing.
        Ok(termios::tcflush(stdin(), QueueSelector::IFlush)?)
    }

    fn raw(&self) -> Termios {
        let mut raw = self.usual.clone();
        raw.make_raw();
        raw
    }
}

/// Also true of a terminal that is not our controlling one, as no job control applies to it.
pub fn in_foreground() -> bool {
    termios::tcgetpgrp(stdin()).map_or(true, |group| group == rustix::process::getpgrp())
}

/// Gives the jar's terminal the size of the user's, which signals its foreground job.
pub fn copy_size(jar_terminal: BorrowedFd) -> io::Result<()> {
    Ok(termios::tcsetwinsize(jar_terminal, termios::tcgetwinsize(stdin())?)?)
}
