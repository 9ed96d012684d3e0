//! The command's own terminal, and the user's, which the jar never holds.
//!
//! With a terminal of its own the command has job control and `/dev/tty`, and cannot type into
//! the user's shell or read from it later.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::pty::{self, OpenptFlags};
use rustix::stdio::{self, stderr, stdin, stdout};
use rustix::termios::{self, InputModes, OptionalActions, QueueSelector, Termios, Winsize};
use serde::{Deserialize, Serialize};

/// The user's terminal, as the jar's is to be like it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Screen {
    size: Size,
    takes_errors: bool,
}

/// Rows and columns, and the same in pixels.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Size([u16; 4]);

impl Size {
    pub fn of_user() -> io::Result<Self> {
        let Winsize { ws_row, ws_col, ws_xpixel, ws_ypixel } = termios::tcgetwinsize(stdin())?;
        Ok(Self([ws_row, ws_col, ws_xpixel, ws_ypixel]))
    }

    pub fn narrower(mut self) -> Self {
        self.0[1] = self.0[1].saturating_sub(1);
        self
    }

    /// A change signals the terminal's foreground job.
    pub fn apply(self, terminal: impl AsFd) -> io::Result<()> {
        let [ws_row, ws_col, ws_xpixel, ws_ypixel] = self.0;
        Ok(termios::tcsetwinsize(terminal, Winsize { ws_row, ws_col, ws_xpixel, ws_ypixel })?)
    }
}

pub(crate) struct Pty {
    takes_errors: bool,
    controller: OwnedFd,
    follower: OwnedFd,
}

impl Pty {
    /// Makes a terminal like the user's, as the controlling terminal of this session.
    pub(crate) fn open(Screen { size, takes_errors }: Screen) -> io::Result<Self> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let controller = pty::openpt(flags)?;
        pty::unlockpt(&controller)?;
        let follower = pty::ioctl_tiocgptpeer(&controller, flags)?;
        // In a container the user's terminal is out of reach, and the usual modes serve.
        let modes = termios::tcgetattr(stdin()).or_else(|_| {
            let mut usual = termios::tcgetattr(&follower)?;
            usual.input_modes |= InputModes::IUTF8;
            io::Result::Ok(usual)
        })?;
        termios::tcsetattr(&follower, OptionalActions::Now, &modes)?;
        size.apply(&follower)?;
        rustix::process::ioctl_tiocsctty(&follower)?;
        Ok(Self { takes_errors, controller, follower })
    }

    /// The controlling side first.
    pub(crate) fn ends(&self) -> [BorrowedFd<'_>; 2] {
        [self.controller.as_fd(), self.follower.as_fd()]
    }

    /// Puts this process in the foreground, with the new terminal wherever it had the user's.
    pub(crate) fn adopt(&self) -> io::Result<()> {
        belljar_sys::signals::block(&[rustix::process::Signal::TTOU])?;
        termios::tcsetpgrp(&self.follower, rustix::process::getpid())?;
        if self.takes_errors {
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

    pub fn screen(&self) -> Screen {
        Screen {
            size: Size::of_user().unwrap_or_default(),
            takes_errors: termios::isatty(stderr()),
        }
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
