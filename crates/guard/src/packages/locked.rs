//! Which versions got into a project's lockfiles outside any session.
//!
//! The lockfiles are read when a session begins and when it ends, if they have changed. What is
//! new is put down to a session or to the user by the file's change time, which no program can set.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use std::path::{Path, PathBuf};

use belljar_catalog::build_files::is_generated_directory;
use belljar_catalog::packages::{compare_versions, fold_name};
use belljar_event::{Ecosystem, Package};
use belljar_intel::installed::Disk;
use belljar_intel::lockfiles::{Files, Format, Role};
use belljar_record::{Session, SessionId, Store};
use belljar_sys::Dirs;
use belljar_sys::files::{AtPath, FileError};
use belljar_workspace::file_clock;
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use crate::config::project_key;
use crate::memo::Memo;

/// By the clock that stamps files, in nanoseconds since 1970.
type Time = i64;

pub(super) const DIRECTORY: &str = "locked";
const SECOND: Time = 1_000_000_000;
/// Some agents never report their end. One that has been silent this long has ended.
const SILENCE: Time = 3600 * SECOND;
/// How many directories are searched for lockfiles, nearest the top first.
const SEARCHED: usize = 200;

/// The versions that the user locked.
#[derive(Debug, Default)]
pub struct Locked(BTreeMap<(Ecosystem, String), Vec<String>>);

/// The small part, which every session reads and writes.
#[derive(Default, Serialize, Deserialize)]
struct Presence {
    /// From the beginning of the first session to the end of the latest that has ended.
    span: Option<(Time, Time)>,
    /// When each session that has not ended was last heard of.
    active: BTreeMap<SessionId, Time>,
    /// Since when there have been such, without a break.
    active_since: Time,
    /// Each lockfile's inode, size and change time when it was last read.
    stamps: BTreeMap<String, (u64, i64, Time)>,
}

#[derive(Default, Serialize, Deserialize)]
struct Origins {
    /// By lockfile.
    outside: BTreeMap<String, BTreeSet<Package>>,
    sessions: BTreeSet<Package>,
}

/// The account that is kept of one project's lockfiles.
pub struct Account<'a> {
    project: &'a Path,
    presence: Memo<Presence>,
    origins: PathBuf,
}

impl Locked {
    /// Nothing counts as locked if the account cannot be read.
    pub fn load(dirs: &Dirs, project: &Path) -> Self {
        let mut locked = Self::default();
        let origins = Account::open(dirs, project).and_then(|mut account| {
            let changed = account.changed(lockfiles_in(project))?;
            account.origins_after(changed)
        });
        for package in origins.into_iter().flat_map(|it| it.value.outside.into_values()).flatten() {
            locked.0.entry(key(&package)).or_default().extend(package.version);
        }
        locked
    }

    pub fn has(&self, package: &Package) -> bool {
        let (Some(wanted), Some(versions)) = (&package.version, self.0.get(&key(package))) else {
            return false;
        };
        versions.iter().any(|version| compare_versions(package.ecosystem, version, wanted).is_eq())
    }
}

impl<'a> Account<'a> {
    pub fn open(dirs: &Dirs, project: &'a Path) -> Result<Self, FileError> {
        let (directory, name) =
            (dirs.state.join(DIRECTORY), format!("{}.v1", project_key(project)));
        let presence = Memo::open_in(&directory, &name)?;
        Ok(Self { project, presence, origins: directory.join(name + ".origins") })
    }

    /// Before a session acts. `files` are paths in the project, which need not all be lockfiles.
    pub fn begin(mut self, session: &Session, files: Vec<String>) -> Result<(), FileError> {
        let now = file_clock();
        self.forget_silent(session.store(), now);
        self.note(files)?;
        self.activate(session, now);
        self.presence.save()
    }

    /// For a session that began in another project, and may have changed this one from there.
    pub fn join(self, session: &Session) -> Result<(), FileError> {
        if self.has(session) {
            return Ok(());
        }
        let files = lockfiles_in(self.project);
        self.pause(session, files)
    }

    /// When a session has acted, and may act again.
    pub fn pause(mut self, session: &Session, files: Vec<String>) -> Result<(), FileError> {
        let began = session.id().started().map_or(0, |time| time.as_nanosecond() as Time);
        self.activate(session, if self.has(session) { Time::MAX } else { began });
        self.note(files)?;
        self.presence.save()
    }

    /// A session that could not write has not begun here, and leaves no trace.
    pub fn end(mut self, session: &Session, files: Vec<String>) -> Result<(), FileError> {
        if !self.has(session) {
            return Ok(());
        }
        self.note(files)?;
        let Presence { span, active, active_since, .. } = &mut self.presence.value;
        active.remove(session.id());
        *span = span.map(|(first, _)| (first.min(*active_since), file_clock()));
        self.presence.save()
    }

    fn has(&self, session: &Session) -> bool {
        self.presence.value.active.contains_key(session.id())
    }

    fn forget_silent(&mut self, store: &Store, now: Time) {
        let Presence { span: Some((_, ended)), active, .. } = &mut self.presence.value else {
            return;
        };
        active.retain(|id, heard| {
            let is_active =
                now < *heard + SILENCE || store.session(id.clone()).is_running().unwrap_or(true);
            if !is_active {
                *ended = (*heard + SILENCE).max(*ended);
            }
            is_active
        });
    }

    /// It may have been writing since `since`.
    fn activate(&mut self, session: &Session, since: Time) {
        let Presence { span, active, active_since, .. } = &mut self.presence.value;
        span.get_or_insert((since, since));
        *active_since = if active.is_empty() { since } else { since.min(*active_since) };
        active.insert(session.id().clone(), file_clock());
    }

    fn may_be_a_session_s(&self, change: Time) -> bool {
        let Presence { span, active, active_since, .. } = &self.presence.value;
        let was_set_back = file_clock() < *active_since;
        span.is_some_and(|(first, ended)| (first..ended).contains(&change))
            || (!active.is_empty() && (change >= *active_since || was_set_back))
    }

    fn note(&mut self, files: Vec<String>) -> Result<(), FileError> {
        match self.changed(files)? {
            changed if changed.is_empty() => Ok(()),
            changed => self.origins_after(changed)?.save(),
        }
    }

    /// The lockfiles that differ from when they were last read, each with its time and versions.
    fn changed(
        &mut self,
        mut files: Vec<String>,
    ) -> Result<Vec<(String, Time, BTreeSet<Package>)>, FileError> {
        let stamps = &mut self.presence.value.stamps;
        files.retain(|file| format_of(file).is_some() && !stamps.contains_key(file));
        files.extend(stamps.keys().cloned());
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let disk = Disk::new(self.project).at("open", self.project)?;
        let changed = files.into_iter().filter_map(|file| {
            let path = self.project.join(&file);
            let stamp = || {
                // A link's own time says nothing of its contents.
                let status = disk
                    .stat(&path)
                    .ok()
                    .filter(|it| FileType::from_raw_mode(it.st_mode).is_file())?;
                Some((
                    status.st_ino,
                    status.st_size,
                    status.st_ctime * SECOND + status.st_ctime_nsec as Time,
                ))
            };
            stamp().filter(|stamp| stamps.get(&file) != Some(stamp))?;
            let wanted = format_of(&file)?.parse(&disk.read(&path).ok()?).wanted;
            // Taken again, since a session could have written in between.
            let stamp = stamp()?;
            stamps.insert(file.clone(), stamp);
            let pinned = wanted.into_iter().map(|it| it.package).filter(|it| it.version.is_some());
            Some((file, stamp.2, pinned.collect()))
        });
        Ok(changed.collect())
    }

    fn origins_after(
        &self,
        changed: Vec<(String, Time, BTreeSet<Package>)>,
    ) -> Result<Memo<Origins>, FileError> {
        let mut memo = Memo::<Origins>::open(self.origins.clone())?;
        let Origins { outside, sessions } = &mut memo.value;
        for (file, time, mut packages) in changed {
            if self.may_be_a_session_s(time) {
                packages.retain(|package| !outside.values().any(|known| known.contains(package)));
                sessions.append(&mut packages);
            } else {
                // Saving the file again does not vouch for what a session put in it.
                outside.insert(file, &packages - sessions);
            }
        }
        Ok(memo)
    }
}

/// The lockfiles near the top of a project, by their paths in it.
pub fn lockfiles_in(project: &Path) -> Vec<String> {
    let Ok(disk) = Disk::new(project) else { return Vec::new() };
    let (mut pending, mut found) = (VecDeque::from([String::new()]), Vec::new());
    for _ in 0..SEARCHED {
        let Some(directory) = pending.pop_front() else { break };
        for (name, kind) in disk.list(&project.join(&directory)).unwrap_or_default() {
            let name = name.to_string_lossy();
            let path = format!("{directory}{name}");
            if kind.is_dir() && !name.starts_with('.') && !is_generated_directory(&name) {
                pending.push_back(path + "/");
            } else if kind.is_file() && format_of(&path).is_some() {
                found.push(path);
            }
        }
    }
    found
}

fn format_of(path: &str) -> Option<Format> {
    Format::of(path).filter(|format| format.role != Role::Manifest)
}

fn key(package: &Package) -> (Ecosystem, String) {
    (package.ecosystem, fold_name(package.ecosystem, &package.name).into_owned())
}
