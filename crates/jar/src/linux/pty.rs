//! The command's own terminal.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::pty::{self, OpenptFlags};
use rustix::stdio::{self, stdin};
use rustix::termios::{self, InputModes, OptionalActions};

use crate::terminal::Screen;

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
