//! Keeps changes that could run code off the host until the user has reviewed them.
//!
//! All that a sweep needs is under `held/` in the project's state: the baseline, the items that
//! wait for review, and in `open/` a file for each session whose last sweep is still to come. Its
//! supervisor holds a lock on that file, so one that is not locked was left by a crash.

mod baseline;
mod blob;
mod covers;
mod everyday;
mod judge;
mod review;
mod scope;
mod shelf;
mod sweep;
mod watch;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use belljar_event::{Held, Moment, Snapshot};
use belljar_sys::files::{self, AtPath, create_private_dir, if_exists};
use belljar_sys::lock::{Lock, is_held};

pub use covers::Bind;
pub use review::{HeldChange, Proposed};
pub use watch::Watcher;

use self::baseline::Baseline;
use self::blob::{Found, put};
use self::shelf::{Item, Label, Shelf};
use self::sweep::Sweep;
use crate::disk::Status;
use crate::git::Committed;
use crate::scan::Scan;
use crate::survey::holds_git_credentials;
use crate::{Error, Project, Result, Survey, state};

/// A baseline that is ready for a session. It holds the lock on held changes, so open it soon.
pub struct Guard<'a> {
    /// To mount in this order, over the project and under any masks.
    pub binds: Vec<Bind>,
    desk: Desk<'a>,
}

/// A session's claim on the baseline. Keep it until [`Project::finish`] has returned.
#[derive(Debug)]
pub struct Guarded {
    _open: File,
}

/// What the end of a session came to.
#[derive(Debug)]
pub struct Finished {
    pub held: Vec<Held>,
    /// Something planted may still be on the host. The next start tries again.
    pub failure: Option<Error>,
    /// `None` if the session has no first snapshot, or has its last already.
    pub snapshot: Result<Option<Snapshot>>,
}

/// The baseline and the shelf, under their lock.
struct Desk<'a> {
    project: &'a Project,
    baseline: Baseline,
    stored: Baseline,
    shelf: Shelf,
    _lock: Lock,
}

impl Project {
    /// The sessions that ended without [`Self::finish`]. Finish them before reading the project.
    pub fn unfinished_sessions(&self) -> Result<Vec<String>> {
        let sessions = open_sessions(self)?.into_iter();
        Ok(sessions.filter(|(_, is_live)| !is_live).map(|(session, _)| session).collect())
    }

    /// Takes the guarded paths as they are now to be sound, unless another session already has.
    pub fn guard(&self, survey: &Survey) -> Result<Guard<'_>> {
        let mut desk = Desk::open(self)?;
        if open_sessions(self)?.is_empty() {
            desk.baseline = Baseline::of(self, &survey.scan, &desk.stored)?;
            desk.baseline.covered = covers::choose(self, &desk.baseline)?;
            covers::refresh(self, &desk.baseline)?;
            desk.save()?;
        }
        Ok(Guard { binds: covers::binds(self, &desk.baseline), desk })
    }

    /// Gives saved permissions back for the length of a session, so that it does not ask again.
    /// Call it after the first snapshot, which must not hold them.
    pub fn lend_permissions(&self) -> Result<()> {
        let shelf = Shelf::of(self);
        if !shelf.labels()?.iter().any(Label::is_lent) {
            return Ok(());
        }
        let _desk = Desk::open(self)?;
        for label in shelf.labels()?.iter().filter(|label| label.is_lent()) {
            let Item { path, before, after, .. } = shelf.load(label)?;
            let is_as_left =
                Found::at(&self.disk, &path).is_ok_and(|found| found.blob() == before.as_ref());
            if is_as_left && path.parent().is_some_and(|dir| self.disk.listable(dir).is_ok()) {
                put(&self.disk, &path, after.as_ref()).at("write", &path)?;
            }
        }
        Ok(())
    }

    /// Claims the session of a supervisor that has died, so that nothing finishes it before its jar
    /// is gone. `None` if it needs no sweep.
    pub fn take_over(&self, session: &str) -> Result<Option<Guarded>> {
        let path = open_dir(self).join(session);
        if_exists(File::open(&path))
            .at("open", &path)?
            .map(|open| Guarded::lock(open, &path))
            .transpose()
    }

    /// Sweeps the project and takes the session's last snapshot, once its jar is dead. Any process
    /// may call it, and call it again. With `keep`, older sessions' snapshots are dropped.
    pub fn finish(&self, session: &str, keep: Option<Duration>) -> Finished {
        let (finished, scan) = self.last_sweep(session);
        Finished { snapshot: self.snapshot_of(session, Moment::Exit, scan, keep), ..finished }
    }

    /// Only sweeps. Too long may have passed for the project to be as the session left it.
    pub fn finish_late(&self, session: &str) -> Finished {
        self.last_sweep(session).0
    }

    fn last_sweep(&self, session: &str) -> (Finished, Option<Scan>) {
        let (mut held, marker) = (Vec::new(), open_dir(self).join(session));
        let mut sweep = || {
            let mut desk = Desk::open(self)?;
            let others = open_sessions(self)?;
            if !others.iter().any(|(open, _)| open == session) {
                return Ok(None);
            }
            let is_last = !others.iter().any(|(other, is_live)| other != session && *is_live);
            let mut committed = Committed::default();
            let mut sweep = Sweep::new(&mut desk, session, &mut committed, is_last);
            let scan = sweep.everything();
            let outcome = sweep.outcome;
            held = outcome.held;
            desk.save()?;
            let scan = outcome.failure.map_or(scan, Err)?;
            fs::remove_file(&marker).at("remove", &marker)?;
            if others.len() == 1 {
                // The next start reads the files afresh, so no credential need be kept until then.
                desk.baseline
                    .files
                    .retain(|path, blob| !holds_git_credentials(path, || blob.bytes.clone()));
                desk.save()?;
            }
            Ok(Some(scan))
        };
        let (scan, failure) = sweep().map_or_else(|error| (None, Some(error)), |scan| (scan, None));
        (Finished { held, failure, snapshot: Ok(None) }, scan)
    }
}

impl Guard<'_> {
    pub fn open(self, session: &str) -> Result<Guarded> {
        let path = open_dir(self.desk.project).join(session);
        Guarded::lock(files::open_log(&path)?, &path)
    }
}

impl Guarded {
    fn lock(open: File, path: &Path) -> Result<Self> {
        open.lock().at("lock", path)?;
        Ok(Self { _open: open })
    }
}

impl<'a> Desk<'a> {
    fn open(project: &'a Project) -> Result<Self> {
        let dir = open_dir(project);
        create_private_dir(&dir)?;
        let lock = Lock::on(&dir)?;
        let stored: Baseline = state::load(&baseline_file(project))?.unwrap_or_default();
        Ok(Self {
            project,
            baseline: stored.clone(),
            stored,
            shelf: Shelf::of(project),
            _lock: lock,
        })
    }

    fn save(&mut self) -> Result<()> {
        if self.baseline != self.stored {
            state::save(&baseline_file(self.project), &self.baseline)?;
            self.stored = self.baseline.clone();
        }
        Ok(())
    }

    /// When a session began, by the clock that stamps files.
    fn began(&self, session: &str) -> i64 {
        let marker = rustix::fs::stat(open_dir(self.project).join(session));
        marker.map_or(i64::MAX, |marker| Status::from(marker).changed)
    }
}

/// Each session that has not been finished, and whether its supervisor is alive.
fn open_sessions(project: &Project) -> Result<Vec<(String, bool)>> {
    let dir = open_dir(project);
    let names = if_exists(project.disk.names(&dir)).at("read", &dir)?.unwrap_or_default();
    let is_live =
        |name| File::open(dir.join(name)).is_ok_and(|file| is_held(&file).unwrap_or(true));
    Ok(names.iter().map(|name| (name.to_string_lossy().into_owned(), is_live(name))).collect())
}

fn open_dir(project: &Project) -> PathBuf {
    project.state_dir().join("held/open")
}

fn baseline_file(project: &Project) -> PathBuf {
    project.state_dir().join("held/baseline")
}
