//! Signals, read from a descriptor instead of handled.

use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::{io, mem, ptr};

use rustix::process::Signal;

use crate::checked;

#[derive(Debug)]
pub struct Signals(OwnedFd);

impl Signals {
    /// Blocks these signals in this thread, and in the threads and processes that it starts.
    pub fn catch(signals: &[Signal]) -> io::Result<Self> {
        let set = change_mask(libc::SIG_BLOCK, signals)?;
        // SAFETY: `set` is initialised, and nothing else owns the new descriptor.
        unsafe {
            let fd = checked(libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK))?;
            Ok(Self(OwnedFd::from_raw_fd(fd)))
        }
    }

    pub fn pending(&self) -> Option<Signal> {
        let mut info = [0; size_of::<libc::signalfd_siginfo>()];
        rustix::io::read(&self.0, &mut info).ok()?;
        Signal::from_named_raw(i32::from_ne_bytes(*info.first_chunk()?))
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub fn block(signals: &[Signal]) -> io::Result<()> {
    change_mask(libc::SIG_BLOCK, signals).map(drop)
}

/// Stops this process as Ctrl-Z would, and returns once it is continued. Where no shell could
/// continue it, the kernel does not stop it.
pub fn suspend(whole_group: bool) -> io::Result<()> {
    match whole_group {
        true => rustix::process::kill_current_process_group(Signal::TSTP)?,
        false => rustix::process::kill_process(rustix::process::getpid(), Signal::TSTP)?,
    }
    change_mask(libc::SIG_UNBLOCK, &[Signal::TSTP])?;
    block(&[Signal::TSTP])
}

pub fn unblock_all() -> io::Result<()> {
    change_mask(libc::SIG_SETMASK, &[]).map(drop)
}

/// Undoes an inherited "ignore", under which the kernel would discard children's statuses.
pub fn keep_child_statuses() {
    // SAFETY: the default action runs no code of ours.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}

fn change_mask(how: libc::c_int, signals: &[Signal]) -> io::Result<libc::sigset_t> {
    // SAFETY: all zeroes is the empty set, and each call gets a pointer to that live set.
    unsafe {
        let mut set = mem::zeroed();
        for signal in signals {
            checked(libc::sigaddset(&mut set, signal.as_raw()))?;
        }
        checked(libc::sigprocmask(how, &set, ptr::null_mut()))?;
        Ok(set)
    }
}
