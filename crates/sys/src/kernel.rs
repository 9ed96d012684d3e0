//! Small kernel interfaces that rustix does not wrap.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use rustix::mount::MountAttrFlags;

use crate::checked;

/// Adds attributes such as read-only to a mount and, if `recursive`, to those beneath it.
pub fn restrict_mount(mount: BorrowedFd, add: MountAttrFlags, recursive: bool) -> io::Result<()> {
    let attributes =
        libc::mount_attr { attr_set: add.bits().into(), attr_clr: 0, propagation: 0, userns_fd: 0 };
    let flags = libc::AT_EMPTY_PATH | if recursive { libc::AT_RECURSIVE } else { 0 };
    let (fd, path, size) = (mount.as_raw_fd(), c"".as_ptr(), size_of_val(&attributes));
    // SAFETY: the path is a C string, and the attributes are live and of that size.
    checked(unsafe { libc::syscall(libc::SYS_mount_setattr, fd, path, flags, &attributes, size) })
        .map(drop)
}

/// Makes anyone who opens the file wait, and sends this process SIGIO. Fails while it is open
/// elsewhere.
pub fn take_lease(file: BorrowedFd) -> io::Result<()> {
    lease(file, libc::F_SETLEASE, libc::F_WRLCK).map(drop)
}

pub fn release_lease(file: BorrowedFd) -> io::Result<()> {
    lease(file, libc::F_SETLEASE, libc::F_UNLCK).map(drop)
}

/// False once somebody has tried to open the file.
pub fn lease_is_intact(file: BorrowedFd) -> bool {
    lease(file, libc::F_GETLEASE, 0).is_ok_and(|kind| kind == libc::F_WRLCK)
}

/// A number that is equal for the sockets of one network namespace.
pub fn network_of(socket: BorrowedFd) -> io::Result<u64> {
    const SO_NETNS_COOKIE: libc::c_int = 71;
    let (mut cookie, mut size) = (0_u64, size_of::<u64>() as libc::socklen_t);
    let value = (&raw mut cookie).cast();
    // SAFETY: the value is a live u64, and `size` says so.
    checked(unsafe {
        libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, SO_NETNS_COOKIE, value, &mut size)
    })?;
    Ok(cookie)
}

fn lease(file: BorrowedFd, command: libc::c_int, kind: libc::c_int) -> io::Result<libc::c_int> {
    // SAFETY: the lease commands take an integer and touch no memory.
    checked(unsafe { libc::fcntl(file.as_raw_fd(), command, kind) })
}
