//! Starting processes in namespaces, and looking into them.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::panic::{self, AssertUnwindSafe};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};
pub use rustix::thread::UnshareFlags as Namespaces;

use crate::checked;

/// A forked process. Dropping it kills it.
#[derive(Debug)]
pub struct Child {
    pub pid: Pid,
    /// Readable once the process has ended.
    pub pidfd: OwnedFd,
}

impl Child {
    pub fn kill(&self) {
        // The only failure is that it has ended already.
        rustix::process::pidfd_send_signal(&self.pidfd, Signal::KILL).ok();
    }

    pub fn kill_and_reap(&self) -> io::Result<()> {
        self.kill();
        let id = || WaitId::PidFd(std::os::fd::AsFd::as_fd(&self.pidfd));
        rustix::io::retry_on_intr(|| rustix::process::waitid(id(), WaitIdOptions::EXITED))?;
        Ok(())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Runs `body` in a copy of this process that has only the standard streams and `keep` open.
/// Fails if this process has other threads, whose locks the copy could never take.
pub fn fork(
    namespaces: Namespaces,
    keep: &[BorrowedFd],
    body: impl FnOnce() -> i32,
) -> io::Result<Child> {
    // SAFETY: unsharing the thread group changes nothing; it fails if there are other threads.
    let alone = checked(unsafe { libc::unshare(libc::CLONE_THREAD) });
    // A container's filter may refuse the call itself; the clone below says so if it matters.
    if alone.is_err_and(|error| error.raw_os_error() == Some(libc::EINVAL)) {
        return Err(io::Error::other("a jar must be started before any thread"));
    }
    let flags = namespaces.bits() as libc::c_int | libc::CLONE_PIDFD | libc::SIGCHLD;
    let mut pidfd: libc::c_int = -1;
    // SAFETY: with no stack and no shared memory this is a fork of a single thread. The pidfd
    // pointer is the third argument on both supported architectures. libc's fork takes no flags.
    let pid = checked(unsafe { libc::syscall(libc::SYS_clone, flags, 0, &raw mut pidfd, 0, 0) })?;
    let Some(pid) = Pid::from_raw(pid as i32) else {
        let run = || close_all_but(keep).map(|()| body());
        let status = panic::catch_unwind(AssertUnwindSafe(run)).ok().and_then(Result::ok);
        // SAFETY: ends the copy without running the original's destructors a second time.
        unsafe { libc::_exit(status.unwrap_or(125)) }
    };
    // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
    Ok(Child { pid, pidfd: unsafe { OwnedFd::from_raw_fd(pidfd) } })
}

pub fn unshare(namespaces: Namespaces) -> io::Result<()> {
    let namespaces = namespaces - Namespaces::FILES;
    // SAFETY: only unsharing the descriptor table can invalidate a descriptor.
    Ok(unsafe { rustix::thread::unshare_unsafe(namespaces) }?)
}

/// Copies another process's memory, up to the first page that is not mapped.
pub fn read_memory(pid: u32, address: u64, buffer: &mut [u8]) -> io::Result<usize> {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
    // SAFETY: `local` is a live buffer of that length; only the kernel follows `remote`.
    checked(unsafe { libc::process_vm_readv(pid as i32, &local, 1, &remote, 1, 0) })
        .map(isize::cast_unsigned)
}

/// Ends the C string at `address` in another process before its first byte.
pub fn empty_string(pid: u32, address: u64) -> io::Result<()> {
    let mut end = 0u8;
    let local = libc::iovec { iov_base: (&raw mut end).cast(), iov_len: 1 };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: 1 };
    // SAFETY: `local` is one live byte; only the kernel follows `remote`, in the other process.
    checked(unsafe { libc::process_vm_writev(pid as i32, &local, 1, &remote, 1, 0) }).map(drop)
}

fn close_all_but(keep: &[BorrowedFd]) -> io::Result<()> {
    let mut kept: Vec<u32> = keep.iter().map(|fd| fd.as_raw_fd().cast_unsigned()).collect();
    kept.sort_unstable();
    let mut first = 3;
    for next in kept.into_iter().chain([u32::MAX]) {
        if first < next {
            // SAFETY: the owners of these descriptors are in frames to which the copy never returns.
            checked(unsafe { libc::syscall(libc::SYS_close_range, first, next - 1, 0) })?;
        }
        first = first.max(next.saturating_add(1));
    }
    Ok(())
}
