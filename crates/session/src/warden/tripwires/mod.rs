//! The gate: hears of every open of a watched file, contains the session when a decoy is taken,
//! and restores masks that the host has dropped.
//!
//! The kernel queues an inotify event before the open returns. So whoever has read a client's bytes
//! and then drains the queue knows of every decoy that those bytes could hold.

mod leases;
mod login;
mod masks;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use belljar_event::{Body, Contained, FileOpen, Process, Watched};
use belljar_jar::Mount;
use belljar_sys::Tree;
use belljar_sys::files::if_exists;
use belljar_sys::tree::path_of;
use leases::Lease;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::layout::Watch;
use crate::sync::Shared;
use crate::warden::Warden;

pub(crate) struct Tripwires {
    inotify: OwnedFd,
    /// The file system as the jar sees it.
    pub(crate) root: Tree,
    state: Shared<State>,
    /// Whether any file is without its lease, which every exec asks.
    leases_lent: AtomicBool,
    /// A file has one lease, which falls to the first of a project's sessions.
    leases_login: bool,
}

#[derive(Default)]
struct State {
    contained: bool,
    wires: Vec<Wire>,
    /// Indexes of `wires`, by watch descriptor.
    files: HashMap<i32, usize>,
    directories: HashMap<i32, Directory>,
}

struct Wire {
    watch: Watch,
    /// A made-up file or the login, kept open to hold its lease or to rewrite it.
    staged: Option<File>,
    lease: Lease,
    /// The latest open on record. Its count is of the repeats since.
    latest: Option<FileOpen>,
}

/// A directory in which a name may come to mean another file.
#[derive(Default)]
struct Directory {
    path: PathBuf,
    masks: HashMap<OsString, Mount>,
}

impl Tripwires {
    /// Opens and watches the made-up files, which needs only the stage.
    pub(crate) fn new(
        watches: Vec<Watch>,
        stage: &Tree,
        root: Tree,
        leases_login: bool,
    ) -> io::Result<Self> {
        let inotify =
            inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map_err(explain_limit)?;
        let mut state = State::default();
        for watch in watches {
            let mut wire = Wire::new(watch);
            if let Some(staged) = &wire.watch.staged {
                let is_decoy = wire.watch.watched == Watched::Decoy;
                let access =
                    if is_decoy { rustix::fs::OFlags::RDONLY } else { rustix::fs::OFlags::WRONLY };
                let file =
                    File::from(stage.open_with(staged, access, rustix::fs::Mode::empty())?);
                state.files.insert(watch_opens(&inotify, &file)?, state.wires.len());
                wire.lease = Lease::first(&file, is_decoy);
                wire.staged = Some(file);
            }
            state.wires.push(wire);
        }
        Ok(Self {
            inotify,
            root,
            state: Shared::new(state),
            leases_lent: false.into(),
            leases_login,
        })
    }

    /// Watches the real files and the masks, once the jar is sealed.
    pub(crate) fn arm(&self, masks: Vec<Mount>, project: &Path) -> io::Result<()> {
        let state = &mut self.state.lock();
        self.watch_directory(state, project)?;
        for index in 0..state.wires.len() {
            if state.wires[index].staged.is_none() {
                self.follow(state, index)?;
            }
        }
        for mask in masks {
            if let (Some(parent), Some(name)) = (mask.target().parent(), mask.target().file_name())
                && let Some(directory) = self.watch_directory(state, parent)?
            {
                directory.masks.insert(name.to_owned(), mask.clone());
            }
        }
        Ok(())
    }

    /// Whether the kernel will name whoever opens a decoy.
    pub(crate) fn can_name_openers(&self) -> bool {
        let is_named =
            |wire: &Wire| wire.watch.watched != Watched::Decoy || wire.lease == Lease::Held;
        self.state.lock().wires.iter().all(is_named)
    }

    /// Readable when the gate has something to hear.
    pub(crate) fn queue(&self) -> BorrowedFd<'_> {
        self.inotify.as_fd()
    }

    /// Watches the real file that the jar now has at a wire's path, and its directory for the next.
    fn follow(&self, state: &mut State, index: usize) -> io::Result<()> {
        let path = state.wires[index].watch.path.clone();
        self.watch_directory(state, path.parent().unwrap_or(&path))?;
        if state.wires[index].watch.watched == Watched::Login {
            self.lease_login(&mut state.wires[index]);
        }
        if let Some(file) = if_exists(self.handle(&path))? {
            state.files.insert(watch_opens(&self.inotify, &file)?, index);
        }
        Ok(())
    }

    fn watch_directory<'s>(
        &self,
        state: &'s mut State,
        path: &Path,
    ) -> io::Result<Option<&'s mut Directory>> {
        let Some(directory) = if_exists(self.handle(path))? else { return Ok(None) };
        let flags = WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::CLOSE_WRITE;
        let descriptor = match inotify::add_watch(&self.inotify, path_of(&directory), flags) {
            // What cannot be listed holds nothing that the user saves.
            Err(Errno::ACCESS) => return Ok(None),
            added => added.map_err(explain_limit)?,
        };
        let new = || Directory { path: path.to_owned(), ..Directory::default() };
        Ok(Some(state.directories.entry(descriptor).or_insert_with(new)))
    }

    fn handle(&self, path: &Path) -> io::Result<OwnedFd> {
        self.root.handle(path.strip_prefix("/").unwrap_or(path))
    }
}

impl Wire {
    fn new(watch: Watch) -> Self {
        Self { watch, staged: None, lease: Lease::None, latest: None }
    }
}

impl Warden {
    /// Accounts for everything that the jar has opened so far.
    pub(crate) fn hear_opens(&self) -> bool {
        let mut state = self.tripwires.state.lock();
        self.drain(&mut state);
        state.contained
    }

    /// Lifts containment. Returns whether there was any.
    pub(crate) fn lift_containment(&self) -> bool {
        let mut state = self.tripwires.state.lock();
        self.drain(&mut state);
        self.set_contained(&mut state, false)
    }

    /// Records the opens that were only counted.
    pub(crate) fn settle_opens(&self) {
        self.answer_lease_breaks();
        let mut state = self.tripwires.state.lock();
        self.drain(&mut state);
        state.wires.iter_mut().for_each(|wire| self.record_repeats(wire));
    }

    fn drain(&self, state: &mut State) {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.tripwires.inotify, &mut buffer);
        loop {
            let event = match events.next() {
                Ok(event) => event,
                Err(Errno::AGAIN) => return,
                Err(Errno::INTR) => continue,
                Err(error) => {
                    self.set_contained(state, true);
                    return self.fail(format_args!("cannot watch the decoys: {error}"));
                }
            };
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                self.lost_track(state);
            } else if let Some(name) = event.file_name() {
                let is_new = !event.events().contains(ReadFlags::CLOSE_WRITE);
                self.changed(state, event.wd(), OsStr::from_bytes(name.to_bytes()), is_new);
            } else if event.events().contains(ReadFlags::IGNORED) {
                state.files.remove(&event.wd());
                state.directories.remove(&event.wd());
            } else if let Some(&index) = state.files.get(&event.wd()) {
                match event.events().contains(ReadFlags::OPEN) {
                    true => self.opened(state, index),
                    false => state.wires[index].lease.note_close(),
                }
            }
        }
    }

    /// An open for which the kernel named nobody.
    fn opened(&self, state: &mut State, index: usize) {
        let wire = &state.wires[index];
        if !wire.lease.explains_opens() {
            let process = self.likely_opener(&wire.watch.path);
            self.record_open(state, index, process, false);
        }
    }

    fn record_open(
        &self,
        state: &mut State,
        index: usize,
        process: Option<Process>,
        own_tool: bool,
    ) {
        let wire = &mut state.wires[index];
        let (watched, holds) = (wire.watch.watched, wire.watch.holds.clone());
        let path = self.display(&wire.watch.path);
        let run = |process: &Option<Process>| process.as_ref().map(|process| process.id);
        match &mut wire.latest {
            Some(latest) if run(&latest.process) == run(&process) => latest.count += 1,
            _ => {
                self.record_repeats(wire);
                let (path, process) = (path.clone(), process.clone());
                let open = FileOpen { path, watched, holds, process, own_tool, count: 1 };
                wire.latest = Some(FileOpen { count: 0, ..open.clone() });
                self.record(Body::FileOpen(open));
            }
        }
        if watched == Watched::Decoy && !own_tool {
            self.contain(
                state,
                Contained { reason: "a decoy was opened".to_owned(), path: Some(path), process },
            );
        }
    }

    fn record_repeats(&self, wire: &mut Wire) {
        if let Some(repeats) = wire.latest.take().filter(|open| open.count > 0) {
            self.record(Body::FileOpen(repeats));
        }
    }

    fn contain(&self, state: &mut State, why: Contained) {
        if self.duties.contains && !self.set_contained(state, true) {
            self.record(Body::Contained(why));
        }
    }

    /// Returns whether the session was contained before.
    fn set_contained(&self, state: &mut State, contained: bool) -> bool {
        let was = std::mem::replace(&mut state.contained, contained);
        self.outside().filter(|_| was != contained).inspect(|it| it.set_contained(contained));
        was
    }
}

fn watch_opens(inotify: &OwnedFd, file: impl AsFd) -> io::Result<i32> {
    // Closes keep the kernel from merging two opens into one event.
    inotify::add_watch(inotify, path_of(file), WatchFlags::OPEN | WatchFlags::CLOSE)
        .map_err(explain_limit)
}

fn explain_limit(errno: Errno) -> io::Error {
    let setting = match errno {
        Errno::MFILE => "max_user_instances",
        Errno::NOSPC => "max_user_watches",
        other => return other.into(),
    };
    io::Error::other(format!(
        "your inotify limit is used up; raise the sysctl fs.inotify.{setting}"
    ))
}
