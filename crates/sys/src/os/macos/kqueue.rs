//! Exits, signals and changes to directories. A kqueue is readable while it holds an event, and no
//! child inherits it.

use std::collections::{HashMap, HashSet};
use std::ffi::{CString, OsStr};
use std::io;
use std::ops::ControlFlow;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use rustix::event::kqueue::{
    Event, EventFilter, EventFlags, ProcessEvents, VnodeEvents, kevent, kqueue,
};
use rustix::fs::{self, Dir};
use rustix::io::Errno;
use rustix::process::{Pid, Resource, Signal, getrlimit};

use crate::os::DirEvent;

pub(crate) fn exit_of(pid: Pid) -> io::Result<OwnedFd> {
    let queue = kqueue()?;
    match subscribe(queue.as_fd(), EventFilter::Proc { pid, flags: ProcessEvents::EXIT }) {
        // It has ended already, and so has a pipe with no writer.
        Err(Errno::SRCH) => Ok(io::pipe()?.0.into()),
        subscribed => Ok(subscribed.map(|()| queue)?),
    }
}

/// The kernel notes a signal here before it asks whether that is blocked or ignored.
pub(crate) fn signal_queue(signals: &[Signal]) -> io::Result<OwnedFd> {
    let queue = kqueue()?;
    for &signal in signals {
        subscribe(queue.as_fd(), EventFilter::Signal { signal, times: 0 })?;
    }
    Ok(queue)
}

pub(crate) fn next_signal(queue: BorrowedFd) -> Option<Signal> {
    match next(queue)? {
        EventFilter::Signal { signal, .. } => Some(signal),
        _ => None,
    }
}

pub fn watch_queue() -> io::Result<OwnedFd> {
    Ok(kqueue()?)
}

/// The kernel says only that a directory has changed, so its names are compared with those before.
/// A write to a file that was there already raises no event.
pub struct DirWatch<'a> {
    queue: BorrowedFd<'a>,
    dirs: HashMap<i32, Watched>,
    /// By device and inode.
    numbers: HashMap<(i32, u64), i32>,
}

struct Watched {
    dir: OwnedFd,
    /// Each name, its inode, and whether it is a directory.
    entries: HashSet<(CString, u64, bool)>,
}

impl<'a> DirWatch<'a> {
    pub fn on(queue: BorrowedFd<'a>) -> Self {
        Self { queue, dirs: HashMap::new(), numbers: HashMap::new() }
    }

    pub fn add(&mut self, dir: impl AsFd) -> Option<i32> {
        let status = fs::fstat(&dir).ok()?;
        if let Some(number) = self.numbers.get(&(status.st_dev, status.st_ino)) {
            return Some(*number);
        }
        // Each watch is an open file, and connections need most of those.
        if self.dirs.len() as u64 >= getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 4 {
            return None;
        }
        let dir = dir.as_fd().try_clone_to_owned().ok()?;
        let (vnode, flags) = (dir.as_raw_fd(), VnodeEvents::WRITE | VnodeEvents::DELETE);
        subscribe(self.queue, EventFilter::Vnode { vnode, flags }).ok()?;
        self.numbers.insert((status.st_dev, status.st_ino), vnode);
        self.dirs.insert(vnode, Watched { entries: entries(&dir), dir });
        Some(vnode)
    }

    pub fn read(&mut self, mut see: impl FnMut(DirEvent)) -> ControlFlow<()> {
        let Some(EventFilter::Vnode { vnode: watch, flags }) = next(self.queue) else {
            return ControlFlow::Break(());
        };
        if flags.contains(VnodeEvents::DELETE) {
            self.dirs.remove(&watch);
            self.numbers.retain(|_, number| *number != watch);
            see(DirEvent::Gone(watch));
        } else if let Some(watched) = self.dirs.get_mut(&watch) {
            let before = std::mem::replace(&mut watched.entries, entries(&watched.dir));
            for (name, _, is_dir) in watched.entries.difference(&before) {
                let name = OsStr::from_bytes(name.to_bytes());
                see(DirEvent::Written { watch, name, is_dir: *is_dir, may_be_open: true });
            }
        }
        ControlFlow::Continue(())
    }
}

fn entries(dir: &OwnedFd) -> HashSet<(CString, u64, bool)> {
    let entries = Dir::read_from(dir).into_iter().flatten().map_while(Result::ok);
    entries
        .filter(|entry| !matches!(entry.file_name().to_bytes(), b"." | b".."))
        .map(|entry| (entry.file_name().into(), entry.ino(), entry.file_type().is_dir()))
        .collect()
}

fn subscribe(queue: BorrowedFd, filter: EventFilter) -> Result<(), Errno> {
    let change = Event::new(filter, EventFlags::ADD | EventFlags::CLEAR, std::ptr::null_mut());
    let no_room: &mut [Event] = &mut [];
    // SAFETY: a watched descriptor is owned by its watch, and closing it removes its events.
    unsafe { kevent(queue, &[change], no_room, None) }.map(drop)
}

fn next(queue: BorrowedFd) -> Option<EventFilter> {
    let mut room = [std::mem::MaybeUninit::<Event>::uninit()];
    // SAFETY: nothing is subscribed to.
    let (events, _) = unsafe { kevent(queue, &[], &mut room, Some(Duration::ZERO)) }.ok()?;
    events.first().map(Event::filter)
}
