//! The file system, reached by absolute paths in which no link is followed.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use belljar_sys::Tree;
use belljar_sys::files::{AtPath, if_exists};
use belljar_sys::paths::below_root;
pub use belljar_sys::tree::list;
use belljar_sys::tree::{kind_of, split};
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RenameFlags};
use rustix::process::geteuid;
use serde::{Deserialize, Serialize};

use crate::Result;

/// The most that is read of a file that git or an agent would read as settings.
pub const SETTINGS_LIMIT: u64 = 16 << 20;

/// A project's directories have no links in their paths, so one tree at `/` serves them all.
#[derive(Debug)]
pub struct Disk(Tree);

/// As much of a file's status as shows whether it has changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub mode: u32,
    pub size: u64,
    pub inode: u64,
    /// Nanoseconds since 1970.
    pub modified: i64,
    /// Unlike `modified`, no program can set this.
    pub changed: i64,
}

impl Disk {
    pub fn open() -> Result<Self> {
        Ok(Self(Tree::open(Path::new("/")).at("open", "/")?))
    }

    pub fn listable(&self, path: &Path) -> io::Result<OwnedFd> {
        self.0.open_with(below_root(path), OFlags::RDONLY | OFlags::DIRECTORY, Mode::empty())
    }

    pub fn file(&self, path: &Path) -> io::Result<File> {
        self.0.file(below_root(path))
    }

    pub fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.0.read(below_root(path), SETTINGS_LIMIT)
    }

    pub fn status(&self, path: &Path) -> io::Result<Status> {
        self.0.stat(below_root(path)).map(Status::from)
    }

    /// Like [`Self::status`], with its birth and its number of names.
    pub fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        File::from(self.0.handle(below_root(path))?).metadata()
    }

    /// Whether it belongs to another user, and this one cannot write it.
    pub fn is_foreign(&self, path: &Path) -> bool {
        let is_others =
            |found: fs::Stat| found.st_uid != geteuid().as_raw() && found.st_mode & 0o022 == 0;
        self.0.stat(below_root(path)).is_ok_and(is_others) && !geteuid().is_root()
    }

    pub fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        self.0.read_link(below_root(path))
    }

    pub fn names(&self, path: &Path) -> io::Result<Vec<OsString>> {
        Ok(self.0.list(below_root(path))?.into_iter().map(|(name, _)| name).collect())
    }

    /// Puts a file in place in one step, creating its parents.
    pub fn replace_with(
        &self,
        path: &Path,
        mode: u32,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<()> {
        self.0.replace_with(below_root(path), mode, fill)
    }

    pub fn replace_with_link(&self, path: &Path, target: &Path) -> io::Result<()> {
        self.0.replace_with_link(below_root(path), target)
    }

    pub fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.0.create_dir(below_root(path)).map(drop)
    }

    pub fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.unlink(path, AtFlags::empty())
    }

    pub fn remove_dir(&self, path: &Path) -> io::Result<()> {
        self.unlink(path, AtFlags::REMOVEDIR)
    }

    pub fn remove_tree(&self, path: &Path) -> io::Result<()> {
        self.0.remove(below_root(path))
    }

    pub fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        self.0.set_mode(below_root(path), mode)
    }

    /// Lets its owner list and change a directory. Returns its old mode, if that had to change.
    pub fn unlock_dir(&self, path: &Path) -> io::Result<Option<u32>> {
        let status = self.status(path)?;
        if !status.kind().is_dir() || status.mode & 0o700 == 0o700 {
            return Ok(None);
        }
        self.set_mode(path, status.mode | 0o700)?;
        Ok(Some(status.mode & 0o7777))
    }

    /// Empties a file to be written again in place.
    pub fn truncated(&self, path: &Path) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::TRUNC | OFlags::NONBLOCK;
        self.0.open_with(below_root(path), flags, Mode::empty()).map(File::from)
    }

    pub fn rename(&self, from: &Path, to: &Path, how: RenameFlags) -> io::Result<()> {
        let mut ends = Vec::new();
        for path in [from, to] {
            let (parent, name) = split(path)?;
            self.unlock_dir(parent)?;
            ends.push((self.0.dir(below_root(parent))?, name));
        }
        Ok(fs::renameat_with(&ends[0].0, ends[0].1, &ends[1].0, ends[1].1, how)?)
    }

    fn unlink(&self, path: &Path, flags: AtFlags) -> io::Result<()> {
        let (parent, name) = split(below_root(path))?;
        let removed = self.0.dir(parent).and_then(|parent| Ok(fs::unlinkat(parent, name, flags)?));
        if_exists(removed).map(drop)
    }
}

impl Status {
    pub fn at(dir: impl AsFd, name: &OsStr) -> io::Result<Self> {
        Ok(fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW)?.into())
    }

    pub fn kind(&self) -> FileType {
        kind_of(self.mode)
    }
}

impl From<fs::Stat> for Status {
    fn from(stat: fs::Stat) -> Self {
        let nanos = |seconds: i64, nanos| {
            seconds.saturating_mul(1_000_000_000).saturating_add_unsigned(nanos)
        };
        Self {
            mode: stat.st_mode as _,
            size: stat.st_size as u64,
            inode: stat.st_ino,
            modified: nanos(stat.st_mtime, stat.st_mtime_nsec as _),
            changed: nanos(stat.st_ctime, stat.st_ctime_nsec as _),
        }
    }
}

pub fn path_from(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
