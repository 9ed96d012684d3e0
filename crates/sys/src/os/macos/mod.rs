//! macOS 13 and later.

mod fork;
mod kqueue;

use std::ffi::{CString, OsStr, OsString, c_int};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

pub use fork::{Forked, fork};
pub use kqueue::{DirWatch, watch_queue};
pub(crate) use kqueue::{exit_of, next_signal, signal_queue};
use rustix::event::{self, FdSetElement, FdSetIter, PollFd, Timespec};
use rustix::fs::{self, AtFlags, Dir, FileType, FlockOperation, Mode, OFlags};
use rustix::io::{Errno, FdFlags};
use rustix::net::{AddressFamily, RecvFlags, SocketAddrAny, SocketType};
use rustix::time::ClockId;

use crate::files::if_exists;
use crate::{Tree, checked};

pub const FILE_CLOCK: ClockId = ClockId::Realtime;
/// `OPEN_MAX`.
pub const MOST_FILES: u64 = 10_240;
pub(crate) const SEARCH: OFlags = OFlags::from_bits_retain(libc::O_SEARCH.cast_unsigned());
/// There is no such flag: they are marked once they have arrived.
pub(crate) const RECEIVE_PRIVATELY: RecvFlags = RecvFlags::empty();
/// Unlike `/tmp`, it is not cleared of files that are a few days old.
const CLAIMS: &str = "/private/var/tmp";

pub(crate) fn open_beneath(
    dir: BorrowedFd,
    path: &Path,
    flags: OFlags,
    mode: Mode,
) -> io::Result<OwnedFd> {
    if !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(Errno::XDEV.into());
    }
    // The kernel refuses the two flags together.
    Ok(fs::openat(dir, path, (flags - OFlags::NOFOLLOW) | OFlags::NOFOLLOW_ANY, mode)?)
}

/// Nothing can be held without opening it, so this fails for a socket or an unreadable file.
pub(crate) fn handle(tree: &Tree, path: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::SYMLINK | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    tree.in_parent(path, |parent, name| fs::openat(parent, name, flags, Mode::empty()))
}

pub(crate) fn reopen(handle: File) -> io::Result<File> {
    Ok(handle)
}

pub(crate) fn set_mode(tree: &Tree, path: &Path, mode: Mode) -> io::Result<()> {
    tree.in_parent(path, |parent, name| fs::chmodat(parent, name, mode, AtFlags::SYMLINK_NOFOLLOW))
}

/// Only root may use `mknod`.
pub fn make_node(dir: impl AsFd, name: &Path, kind: FileType, mode: Mode) -> io::Result<()> {
    match kind {
        FileType::RegularFile => {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            Ok(fs::openat(dir, name, flags, mode).map(drop)?)
        }
        FileType::Fifo => {
            let (dir, name) = (dir.as_fd(), CString::new(name.as_os_str().as_bytes())?);
            // SAFETY: the name is a C string that outlives the call.
            checked(unsafe { libc::mkfifoat(dir.as_raw_fd(), name.as_ptr(), mode.bits()) })
                .map(drop)
        }
        _ => Err(Errno::PERM.into()),
    }
}

pub(crate) fn list(dir: BorrowedFd) -> io::Result<Vec<(OsString, FileType)>> {
    let named = |entry: fs::DirEntry| {
        (OsStr::from_bytes(entry.file_name().to_bytes()).into(), entry.file_type())
    };
    Dir::read_from(dir)?.map(|entry| Ok(named(entry?))).collect()
}

pub fn by_path<T>(
    dir: impl AsFd,
    name: &Path,
    open: impl FnOnce(&Path) -> io::Result<T>,
) -> io::Result<T> {
    unsafe extern "C" {
        /// Gives the calling thread a working directory of its own; -1 takes it away.
        safe fn pthread_fchdir_np(dir: c_int) -> c_int;
    }
    checked(pthread_fchdir_np(dir.as_fd().as_raw_fd()))?;
    let opened = open(name);
    checked(pthread_fchdir_np(-1)).and(opened)
}

pub fn sync_file_system(file: impl AsFd) -> io::Result<()> {
    fs::sync();
    Ok(fs::fcntl_fullfsync(file)?)
}

pub fn scratch_file() -> io::Result<File> {
    tempfile::tempfile()
}

pub(crate) fn thread_id() -> u64 {
    let mut id = 0;
    // SAFETY: a null thread is the calling one, and `id` is a live u64.
    unsafe { libc::pthread_threadid_np(0, &mut id) };
    id
}

pub(crate) fn own_binary() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// macOS cannot do this. A child learns of its parent's end when its pipes close.
pub(crate) fn end_with_parent() -> io::Result<()> {
    Ok(())
}

/// By `select`, since `poll` rejects devices such as `/dev/tty` and `/dev/null`.
pub(crate) fn poll(fds: &mut [PollFd], timeout: Option<&Timespec>) -> rustix::io::Result<usize> {
    // SAFETY: a `PollFd` is a transparent wrapper of a `pollfd`, and only `revents` is written.
    let fds = unsafe { &mut *(std::ptr::from_mut(fds) as *mut [libc::pollfd]) };
    let bound = fds.iter().map(|it| it.fd + 1).max().unwrap_or(1);
    let [mut readers, mut writers] = [libc::POLLIN, libc::POLLOUT].map(|kind| {
        let mut set = vec![FdSetElement::default(); event::fd_set_num_elements(fds.len(), bound)];
        for wanted in fds.iter().filter(|it| it.events & kind != 0) {
            event::fd_set_insert(&mut set, wanted.fd);
        }
        set
    });
    // SAFETY: the descriptors are borrowed, so they stay open.
    unsafe { event::select(bound, Some(&mut readers), Some(&mut writers), None, timeout) }?;
    for it in fds.iter_mut() {
        let found = |set, kind| if FdSetIter::new(set).any(|fd| fd == it.fd) { kind } else { 0 };
        it.revents = it.events & (found(&readers, libc::POLLIN) | found(&writers, libc::POLLOUT));
    }
    Ok(fds.iter().filter(|it| it.revents != 0).count())
}

pub fn bell() -> io::Result<(OwnedFd, Option<OwnedFd>)> {
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&reader, true)?;
    rustix::io::ioctl_fionbio(&writer, true)?;
    Ok((reader.into(), Some(writer.into())))
}

pub fn stream_socket(family: AddressFamily) -> io::Result<OwnedFd> {
    let socket = rustix::net::socket(family, SocketType::STREAM, None)?;
    rustix::io::fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
    Ok(socket)
}

pub fn accept(listener: &OwnedFd) -> io::Result<(OwnedFd, Option<SocketAddrAny>)> {
    let (socket, peer) = rustix::net::acceptfrom(listener)?;
    rustix::io::fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
    rustix::io::ioctl_fionbio(&socket, true)?;
    Ok((socket, peer))
}

/// The system's resolver loads nothing into the process.
pub fn prepare_resolver() {}

/// A lock on a file that every user can read.
pub(crate) fn claim(name: &str) -> io::Result<OwnedFd> {
    let file = open_claim(name, OFlags::CREATE)?;
    // Whatever the umask. If it is another user's, they have done this.
    fs::fchmod(&file, Mode::RUSR | Mode::RGRP | Mode::ROTH).ok();
    fs::flock(&file, FlockOperation::NonBlockingLockExclusive)?;
    Ok(file)
}

pub(crate) fn is_claimed(name: &str) -> bool {
    let probe = |file| fs::flock(file, FlockOperation::NonBlockingLockShared);
    if_exists(open_claim(name, OFlags::empty()).and_then(probe)).is_err()
}

fn open_claim(name: &str, flags: OFlags) -> rustix::io::Result<OwnedFd> {
    let wary = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    fs::open(Path::new(CLAIMS).join(name), flags | wary, Mode::RUSR)
}

/// macOS does not count clean pages of a file in a process's footprint.
pub fn release_code() {}
