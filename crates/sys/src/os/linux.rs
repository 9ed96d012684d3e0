use std::ffi::{OsStr, OsString, c_char, c_int};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::ops::ControlFlow;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::{Path, PathBuf};
use std::sync::Once;

pub(crate) use rustix::event::poll;
use rustix::event::{EventfdFlags, eventfd};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::fs::{self, FileType, MemfdFlags, Mode, OFlags, RawDir, ResolveFlags};
use rustix::net::{AddressFamily, RecvFlags, SocketAddrAny, SocketFlags, SocketType};
use rustix::process::{Pid, PidfdFlags, Signal};
use rustix::time::ClockId;

use super::DirEvent;
pub use crate::process::Child as Forked;
use crate::process::{self, Namespaces};
use crate::tree::path_of;
use crate::{Tree, checked};

/// The clock that stamps files.
pub const FILE_CLOCK: ClockId = ClockId::RealtimeCoarse;
/// How many files a process may ask to have open, if its hard limit does not say.
pub const MOST_FILES: u64 = u64::MAX;
/// Opens a directory only to reach what is in it.
pub(crate) const SEARCH: OFlags = OFlags::PATH.union(OFlags::DIRECTORY);
/// For receiving descriptors that no child may inherit.
pub(crate) const RECEIVE_PRIVATELY: RecvFlags = RecvFlags::CMSG_CLOEXEC;

/// Follows no link, and never leaves `dir`.
pub(crate) fn open_beneath(
    dir: BorrowedFd,
    path: &Path,
    flags: OFlags,
    mode: Mode,
) -> io::Result<OwnedFd> {
    Ok(fs::openat2(dir, path, flags, mode, ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS)?)
}

pub(crate) fn handle(tree: &Tree, path: &Path) -> io::Result<OwnedFd> {
    tree.open_with(path, OFlags::PATH | OFlags::NOFOLLOW, Mode::empty())
}

/// Opens a regular file's [`handle`] for reading.
pub(crate) fn reopen(handle: File) -> io::Result<File> {
    File::open(path_of(&handle))
}

pub(crate) fn set_mode(tree: &Tree, path: &Path, mode: Mode) -> io::Result<()> {
    // `fchmod` needs a file that can be opened, which a mode of 0 forbids.
    let file = tree.open_with(path, OFlags::PATH, Mode::empty())?;
    Ok(fs::chmod(path_of(&file), mode)?)
}

/// Makes an empty file, a FIFO or the like.
pub fn make_node(dir: impl AsFd, name: &Path, kind: FileType, mode: Mode) -> io::Result<()> {
    Ok(fs::mknodat(dir, name, kind, mode, 0)?)
}

/// The names in a directory that is open for reading, `.` and `..` too.
pub(crate) fn list(dir: BorrowedFd) -> io::Result<Vec<(OsString, FileType)>> {
    let mut buffer = Vec::with_capacity(32 << 10);
    let mut entries = RawDir::new(dir, buffer.spare_capacity_mut());
    let mut names = Vec::new();
    while let Some(entry) = entries.next() {
        let entry = entry?;
        names.push((OsStr::from_bytes(entry.file_name().to_bytes()).into(), entry.file_type()));
    }
    Ok(names)
}

/// Calls `open` with a path to `name` in `dir`, for the calls that take no descriptor. It is short
/// enough for a socket's address, and holds only in this thread until `open` returns.
pub fn by_path<T>(
    dir: impl AsFd,
    name: &Path,
    open: impl FnOnce(&Path) -> io::Result<T>,
) -> io::Result<T> {
    open(&path_of(&dir).join(name))
}

/// Returns once all that was written to this file's file system would outlast a power cut.
pub fn sync_file_system(file: impl AsFd) -> io::Result<()> {
    Ok(fs::syncfs(file)?)
}

/// An empty file with no name.
pub fn scratch_file() -> io::Result<File> {
    Ok(fs::memfd_create("scratch", MemfdFlags::CLOEXEC)?.into())
}

pub(crate) fn thread_id() -> u64 {
    rustix::thread::gettid().as_raw_nonzero().get().unsigned_abs().into()
}

/// Starts the running program again, even if an upgrade has replaced its file.
pub(crate) fn own_binary() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Readable once the process has ended. It must not have been reaped.
pub(crate) fn exit_of(pid: Pid) -> io::Result<OwnedFd> {
    Ok(rustix::process::pidfd_open(pid, PidfdFlags::empty())?)
}

/// As [`process::fork`], in the same namespaces.
pub fn fork(keep: &[BorrowedFd], body: impl FnOnce() -> i32) -> io::Result<Forked> {
    process::fork(Namespaces::empty(), keep, body)
}

/// Eight bytes that are written to it make it readable. Neither blocks. The second descriptor, if
/// there is one, is the end to write to.
pub fn bell() -> io::Result<(OwnedFd, Option<OwnedFd>)> {
    Ok((eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?, None))
}

/// Safe between fork and exec.
pub(crate) fn end_with_parent() -> io::Result<()> {
    Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)
}

/// Readable while one of these signals, which the caller blocks, is waiting.
pub(crate) fn signal_queue(signals: &[Signal]) -> io::Result<OwnedFd> {
    let set = crate::signals::set_of(signals)?;
    // SAFETY: `set` is initialised, and nothing else owns the new descriptor.
    unsafe {
        let fd = checked(libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK))?;
        Ok(OwnedFd::from_raw_fd(fd))
    }
}

pub(crate) fn next_signal(queue: BorrowedFd) -> Option<Signal> {
    let mut info = [0; size_of::<libc::signalfd_siginfo>()];
    rustix::io::read(queue, &mut info).ok()?;
    Signal::from_named_raw(i32::from_ne_bytes(*info.first_chunk()?))
}

/// One that no child inherits.
pub fn stream_socket(family: AddressFamily) -> io::Result<OwnedFd> {
    Ok(rustix::net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)?)
}

/// Returns a connection that does not block, and its peer's address even if the peer has gone.
pub fn accept(listener: &OwnedFd) -> io::Result<(OwnedFd, Option<SocketAddrAny>)> {
    Ok(rustix::net::acceptfrom_with(listener, SocketFlags::NONBLOCK | SocketFlags::CLOEXEC)?)
}

/// Call before any lookup. Every service but `files` and `dns` is a plug-in built for the host's
/// libc, which can crash a static binary.
pub fn prepare_resolver() {
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    static BUILT_IN_SERVICES: Once = Once::new();
    BUILT_IN_SERVICES.call_once(|| {
        // SAFETY: both arguments are C strings that outlive the call.
        unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
    });
}

/// Holds a name that every user can see, for as long as the result lives. Like a port, an abstract
/// socket belongs to the network namespace.
pub(crate) fn claim(name: &str) -> io::Result<OwnedFd> {
    UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(name)?).map(OwnedFd::from)
}

/// In doubt, it is.
pub(crate) fn is_claimed(name: &str) -> bool {
    let probe = || UnixDatagram::unbound()?.connect_addr(&SocketAddr::from_abstract_name(name)?);
    !probe().is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}

/// For a [`DirWatch`]. It is readable when there are events, and closing it takes milliseconds.
pub fn watch_queue() -> io::Result<OwnedFd> {
    Ok(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?)
}

/// Tells of what is written in some directories.
pub struct DirWatch<'a>(BorrowedFd<'a>);

impl<'a> DirWatch<'a> {
    pub fn on(queue: BorrowedFd<'a>) -> Self {
        Self(queue)
    }

    /// A directory that is watched already keeps its number.
    pub fn add(&mut self, dir: impl AsFd) -> Option<i32> {
        let events = WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::CLOSE_WRITE;
        inotify::add_watch(self.0, path_of(&dir), events | WatchFlags::ONLYDIR).ok()
    }

    /// Passes on one batch of events, without waiting. Breaks if there was none.
    pub fn read(&mut self, mut see: impl FnMut(DirEvent)) -> ControlFlow<()> {
        let mut buffer = [MaybeUninit::uninit(); 8192];
        let mut events = inotify::Reader::new(self.0, &mut buffer);
        while let Ok(event) = events.next() {
            let has = |flag| event.events().contains(flag);
            if has(ReadFlags::QUEUE_OVERFLOW) {
                see(DirEvent::Overflow);
            } else if has(ReadFlags::IGNORED) {
                see(DirEvent::Gone(event.wd()));
            } else if let Some(name) = event.file_name() {
                see(DirEvent::Written {
                    watch: event.wd(),
                    name: OsStr::from_bytes(name.to_bytes()),
                    is_dir: has(ReadFlags::ISDIR),
                    may_be_open: has(ReadFlags::CREATE),
                });
            }
            if events.is_buffer_empty() {
                return ControlFlow::Continue(());
            }
        }
        ControlFlow::Break(())
    }
}

/// Unmaps the pages of this program's own code. Those that are still needed come back as they run.
pub fn release_code() {
    unsafe extern "C" {
        static __executable_start: u8;
        static etext: u8;
    }
    let (start, end) = (&raw const __executable_start, &raw const etext);
    let length = (end.addr() - start.addr()) & !(rustix::param::page_size() - 1);
    // SAFETY: the linker puts only the file's read-only pages there, which read the same again.
    unsafe { libc::madvise(start.cast_mut().cast(), length, libc::MADV_DONTNEED) };
}
