//! Waiting for any of several descriptors.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};

/// Which of `sources` can be read, or have ended. None can, if the time ran out.
pub fn readable<const N: usize>(
    sources: [BorrowedFd; N],
    timeout: Option<Duration>,
) -> io::Result<[bool; N]> {
    let mut fds = sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
    wait(&mut fds, timeout)?;
    Ok(fds.map(|fd| !fd.revents().is_empty()))
}

pub fn wait(fds: &mut [PollFd], timeout: Option<Duration>) -> io::Result<()> {
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    rustix::io::retry_on_intr(|| crate::os::poll(fds, timeout.as_ref()))?;
    Ok(())
}
