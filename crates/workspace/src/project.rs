//! Which directories make up a project, decided so that no jar can widen them.

use std::fs::{self, File, TryLockError};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use belljar_sys::Dirs;
use belljar_sys::dirs::real_path;
use belljar_sys::files::{self, AtPath, create_private_dir};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::disk::Disk;
use crate::state::{self, raw_path};
use crate::{Error, GitDirs, JarWritable, Result};

/// All of a project's paths are absolute and hold no links.
#[derive(Debug)]
pub struct Project {
    pin: Pin,
    state_dir: PathBuf,
    /// False when belljar only looks, and so may remember nothing.
    pub(crate) is_pinned: bool,
    pub(crate) home: PathBuf,
    pub(crate) disk: Disk,
    writable: JarWritable,
}

/// Says, until it is dropped or its process dies, that a session is running in the project.
#[derive(Debug)]
pub struct Live {
    _lock: File,
}

/// What a project was when a jar was first given it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Pin {
    #[serde(with = "raw_path")]
    root: PathBuf,
    /// The root's inode and birth. A jar cannot replace its own root, so a new one is a new project.
    identity: (u64, Option<SystemTime>),
    git: Option<GitDirs>,
}

impl Project {
    /// The project around `cwd`, checked and pinned, ready to be given to a jar.
    pub fn discover(cwd: &Path, dirs: &Dirs) -> Result<Self> {
        let (mut project, pinned) = Self::locate(cwd, dirs)?;
        for place in project.places() {
            refuse_overlap(&place, real_path(cwd) != place, dirs)?;
        }
        for place in project.places() {
            project.writable.remember(&place)?;
        }
        if pinned.as_ref() != Some(&project.pin) {
            create_private_dir(&project.state_dir)?;
            state::save(&project.state_dir.join("pin"), &project.pin)?;
        }
        project.is_pinned = true;
        Ok(project)
    }

    /// The project around `cwd`, for commands that only look: nothing is created, now or by a
    /// later survey, and a project that no jar may have is not refused.
    pub fn find(cwd: &Path, dirs: &Dirs) -> Result<Self> {
        Ok(Self::locate(cwd, dirs)?.0)
    }

    /// The project that a jar has had at `root`, whatever has become of its files since.
    pub fn known_at(root: &Path, dirs: &Dirs) -> Result<Option<Self>> {
        let state_dir = state_dir(&real_path(&dirs.state).join("projects"), root);
        state_dir.join("pin").exists().then(|| Self::recall(&state_dir, dirs)).transpose()
    }

    /// The root alone, which is cheaper to find and never an error.
    pub fn root_around(cwd: &Path, dirs: &Dirs) -> PathBuf {
        let projects = dirs.state.join("projects");
        let cwd = real_path(cwd);
        // The pin keeps a root in place after a session has deleted its `.git`.
        let was_work_tree =
            |dir: &Path| matches!(Pin::current(&projects, dir), Ok(Some(Pin { git: Some(_), .. })));
        let is_root = |dir: &&Path| match fs::symlink_metadata(dir.join(".git")) {
            Ok(found) if !found.is_dir() || dir.join(".git/HEAD").is_symlink() => true,
            _ => dir.join(".git/HEAD").exists() || was_work_tree(dir),
        };
        cwd.ancestors().find(is_root).unwrap_or(&cwd).to_owned()
    }

    pub fn root(&self) -> &Path {
        &self.pin.root
    }

    pub fn git(&self) -> Option<&GitDirs> {
        self.pin.git.as_ref()
    }

    /// The directories that the jar is given: the root, then the git data if it lies elsewhere.
    pub fn places(&self) -> Vec<PathBuf> {
        self.pin.places()
    }

    pub fn contains(&self, path: &Path) -> bool {
        path.starts_with(self.root()) || self.git().is_some_and(|git| path.starts_with(&git.common))
    }

    /// Where belljar keeps what belongs to this project: `<state>/projects/<key>`.
    pub fn state_dir(&self) -> &Path {
        &self.state_dir
    }

    pub fn jar_writable(&self) -> &JarWritable {
        &self.writable
    }

    /// Waits for any undo that is under way.
    pub fn go_live(&self) -> Result<Live> {
        let path = self.state_dir.join("live");
        let lock = files::open_log(&path)?;
        lock.lock_shared().at("lock", &path)?;
        Ok(Live { _lock: lock })
    }

    /// A path as events name it: relative to the root where it can be.
    pub fn name_of(&self, path: &Path) -> String {
        let relative = path.strip_prefix(self.root()).unwrap_or(path);
        if relative == Path::new("") { ".".into() } else { relative.to_string_lossy().into() }
    }

    /// Going by its path: a jar can make any directory pass git's own test by adding two names.
    pub(crate) fn is_git_dir(&self, path: &Path) -> bool {
        path.ends_with(".git") || self.git().is_some_and(|git| git.common == path)
    }

    /// Where the git data is, or would be after `git init`.
    pub(crate) fn git_or_default(&self) -> GitDirs {
        self.git().cloned().unwrap_or_else(|| GitDirs::at(&self.root().join(".git")))
    }

    pub fn has_live_session(&self) -> Result<bool> {
        Ok(self.exclude_sessions()?.is_none())
    }

    /// Keeps sessions from starting. `None` if one is running.
    pub(crate) fn exclude_sessions(&self) -> Result<Option<File>> {
        let path = self.state_dir.join("live");
        let lock = files::open_log(&path)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            locked => Ok(locked.map(|()| Some(lock)).at("lock", &path)?),
        }
    }

    /// The state directory of every project that a jar has had.
    pub(crate) fn state_dirs(dirs: &Dirs) -> Result<Vec<PathBuf>> {
        let projects = real_path(&dirs.state).join("projects");
        let paths = files::list(&projects)?.into_iter().map(|name| projects.join(name));
        Ok(paths.filter(|path| path.join("pin").exists()).collect())
    }

    /// A project as it was pinned, whatever has become of its files.
    pub(crate) fn recall(state_dir: &Path, dirs: &Dirs) -> Result<Self> {
        let path = state_dir.join("pin");
        Ok(Self {
            pin: state::load(&path)?.ok_or(Error::Unreadable(path))?,
            state_dir: state_dir.to_owned(),
            is_pinned: true,
            home: dirs.home.clone(),
            disk: Disk::open()?,
            writable: JarWritable::load(dirs)?,
        })
    }

    fn locate(cwd: &Path, dirs: &Dirs) -> Result<(Self, Option<Pin>)> {
        let root = Self::root_around(cwd, dirs);
        let (disk, writable) = (Disk::open()?, JarWritable::load(dirs)?);
        let projects = writable.projects_dir();
        let pinned = Pin::current(projects, &root)?;
        let git = match GitDirs::claimed_by(&disk, &root) {
            Some(git) if !git.common.starts_with(&root) => {
                check_outside(&git, &root, &disk, projects)?;
                Some(git)
            }
            claimed => claimed,
        };
        // Git data outside the root stays part of the project, whatever became of `.git`.
        let git = match pinned.as_ref().and_then(|pin| pin.git.clone()) {
            Some(old) if git.is_none() && (old.common.starts_with(&root) || old.dir.is_dir()) => {
                Some(old)
            }
            _ => git,
        };
        let project = Self {
            state_dir: state_dir(projects, &root),
            pin: Pin { identity: identity(&root)?, root, git },
            is_pinned: false,
            home: dirs.home.clone(),
            disk,
            writable,
        };
        Ok((project, pinned))
    }
}

impl Pin {
    /// The pin of the directory that is now at `root`.
    fn current(projects: &Path, root: &Path) -> Result<Option<Self>> {
        let pin = state::load::<Self>(&state_dir(projects, root).join("pin"))?;
        Ok(pin.filter(|pin| identity(root).is_ok_and(|now| now == pin.identity)))
    }

    fn places(&self) -> Vec<PathBuf> {
        let common = self.git.iter().map(|git| &git.common);
        let outside = common.filter(|common| !common.starts_with(&self.root));
        [&self.root].into_iter().chain(outside).cloned().collect()
    }
}

/// Git data outside the root must link back to it. Where a jar could have written the root's `.git`,
/// it must also be data that the same jar already had.
fn check_outside(git: &GitDirs, root: &Path, disk: &Disk, projects: &Path) -> Result<()> {
    let (dot_git, target) = (root.join(".git"), git.dir.clone());
    let has = |pin: &Pin| pin.places().iter().any(|place| git.common.starts_with(place));
    if Pin::current(projects, root)?.is_some_and(|pin| pin.git.as_ref() == Some(git)) {
        return Ok(());
    }
    if !git.link_back_to(disk, root) {
        return Err(Error::NoBackLink { dot_git, target });
    }
    let mut writers = Vec::new();
    for dir in root.ancestors() {
        writers.extend(Pin::current(projects, dir)?);
    }
    match writers.first() {
        Some(nearest) if !writers.iter().any(has) => {
            let pin = state_dir(projects, &nearest.root).join("pin");
            Err(Error::Redirected { dot_git, target, pin })
        }
        _ => Ok(()),
    }
}

fn refuse_overlap(place: &Path, from_below: bool, dirs: &Dirs) -> Result<()> {
    let root = place.to_owned();
    for (what, given, may_enclose) in [
        ("your home", &dirs.home, true),
        ("belljar's record", &dirs.state, false),
        ("belljar's configuration", &dirs.config, false),
        // People link it into a repository of dotfiles.
        ("belljar's configuration", &dirs.config.join("config.toml"), false),
    ] {
        let path = real_path(given);
        // A link on the way counts too: the jar could point it elsewhere.
        let mut way = given.ancestors().skip(1);
        if path.starts_with(place) || way.any(|dir| dir == place && !path.starts_with(dir)) {
            return Err(Error::Contains { root, what, path: given.clone(), from_below });
        }
        if !may_enclose && place.starts_with(&path) {
            return Err(Error::Inside { root, what, path });
        }
    }
    Ok(())
}

fn identity(root: &Path) -> Result<(u64, Option<SystemTime>)> {
    let status = fs::metadata(root).at("open", root)?;
    Ok((status.ino(), status.created().ok()))
}

fn state_dir(projects: &Path, root: &Path) -> PathBuf {
    projects.join(hex::encode(&Sha256::digest(root.as_os_str().as_bytes())[..12]))
}
