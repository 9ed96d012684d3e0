//! The command's own terminal, and the user's, which the jar never holds.
//!
//! With a terminal of its own the command has job control and `/dev/tty`, and cannot type into
//! the user's shell or read from it later.

use std::io;
use std::os::fd::AsFd;

use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::{self, OptionalActions, QueueSelector, Termios, Winsize};
use serde::{Deserialize, Serialize};

/// The user's terminal, as the jar's is to be like it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Screen {
    pub(crate) size: Size,
    pub(crate) takes_errors: bool,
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
