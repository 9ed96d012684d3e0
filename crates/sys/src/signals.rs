//! Signals, read from a descriptor instead of handled.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::{io, mem, ptr};

use rustix::process::Signal;

use crate::{checked, os};

#[derive(Debug)]
pub struct Signals(OwnedFd);

impl Signals {
    /// Blocks these signals in this thread, and in the threads and processes that it starts.
    pub fn catch(signals: &[Signal]) -> io::Result<Self> {
        let queue = os::signal_queue(signals)?;
        block(signals).map(|()| Self(queue))
    }

    pub fn pending(&self) -> Option<Signal> {
        os::next_signal(self.0.as_fd())
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub fn block(signals: &[Signal]) -> io::Result<()> {
    change_mask(libc::SIG_BLOCK, signals)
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

/// Runs `start` with every signal blocked, so that the threads which it starts never take one.
pub fn shielded<T>(start: impl FnOnce() -> T) -> T {
    // SAFETY: all zeroes is the empty set, and each call gets pointers to these live sets.
    let usual = unsafe {
        let (mut all, mut usual) = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut usual);
        usual
    };
    let started = start();
    // SAFETY: the set is the one that the first call filled in.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &usual, ptr::null_mut()) };
    started
}

pub fn unblock_all() -> io::Result<()> {
    change_mask(libc::SIG_SETMASK, &[])
}

/// Undoes an inherited "ignore", under which the kernel would discard children's statuses.
pub fn keep_child_statuses() {
    // SAFETY: the default action runs no code of ours.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}

fn change_mask(how: libc::c_int, signals: &[Signal]) -> io::Result<()> {
    let set = set_of(signals)?;
    // SAFETY: the set is live, and the old one is not asked for.
    checked(unsafe { libc::sigprocmask(how, &set, ptr::null_mut()) }).map(drop)
}

pub(crate) fn set_of(signals: &[Signal]) -> io::Result<libc::sigset_t> {
    // SAFETY: all zeroes is the empty set, and each call gets a pointer to that live set.
    unsafe {
        let mut set = mem::zeroed();
        for signal in signals {
            checked(libc::sigaddset(&mut set, signal.as_raw()))?;
        }
        Ok(set)
    }
}
