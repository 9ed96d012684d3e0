use std::cell::Cell;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::panic::{self, AssertUnwindSafe};
use std::{fs, io};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use crate::checked;

/// Until it is reaped, its id can be no other process's.
#[derive(Debug)]
pub struct Forked(Cell<Option<Pid>>);

impl Forked {
    pub fn kill(&self) {
        // The only failure is that it has ended already.
        self.0.get().map(|pid| kill_process(pid, Signal::KILL));
    }

    pub fn kill_and_reap(&self) -> io::Result<()> {
        self.kill();
        let Some(pid) = self.0.take() else { return Ok(()) };
        Ok(rustix::io::retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty())).map(drop)?)
    }
}

impl Drop for Forked {
    fn drop(&mut self) {
        self.kill();
    }
}

pub fn fork(keep: &[BorrowedFd], body: impl FnOnce() -> i32) -> io::Result<Forked> {
    unsafe extern "C" {
        /// Whether this process has ever started a thread.
        safe fn pthread_is_threaded_np() -> std::ffi::c_int;
    }
    if pthread_is_threaded_np() != 0 {
        return Err(io::Error::other("a jar must be started before any thread"));
    }
    let names = fs::read_dir("/dev/fd")?.flatten().map(|entry| entry.file_name());
    let mut others: Vec<RawFd> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    others.retain(|fd| *fd > 2 && keep.iter().all(|kept| kept.as_raw_fd() != *fd));
    // SAFETY: there is no other thread, whose locks the copy could never take.
    let Some(pid) = Pid::from_raw(checked(unsafe { libc::fork() })?) else {
        for fd in others {
            // SAFETY: the owners of these descriptors are in frames to which the copy never returns.
            unsafe { libc::close(fd) };
        }
        let status = panic::catch_unwind(AssertUnwindSafe(body));
        // SAFETY: ends the copy without running the original's destructors a second time.
        unsafe { libc::_exit(status.unwrap_or(125)) }
    };
    Ok(Forked(Cell::new(Some(pid))))
}
