//! Reading a place that a jar may have written.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use belljar_sys::Tree;
use belljar_sys::paths::below_root;
use rustix::fs::FileType;
use rustix::io::Errno;

use crate::lockfiles::{Files, LARGEST};

/// Takes absolute paths, and follows a link only to read a file within one directory.
pub struct Disk {
    top: Tree,
    within: PathBuf,
}

impl Disk {
    /// `within` must hold no link itself.
    pub fn new(within: &Path) -> io::Result<Self> {
        Ok(Self { top: Tree::open("/".as_ref())?, within: within.to_owned() })
    }

    pub fn dir(&self, path: &Path) -> io::Result<Tree> {
        self.top.dir(below_root(path))
    }

    pub fn stat(&self, path: &Path) -> io::Result<rustix::fs::Stat> {
        self.top.stat(below_root(path))
    }

    pub(crate) fn create_dir(&self, path: &Path) -> io::Result<Tree> {
        self.top.create_dir(below_root(path))
    }

    /// The names in a directory, in order, each with what it is.
    pub fn list(&self, path: &Path) -> io::Result<Vec<(PathBuf, FileType)>> {
        let entries = self.top.list(below_root(path))?;
        Ok(entries.into_iter().map(|(name, kind)| (name.into(), kind)).collect())
    }

    /// Whether a path is below the directory. What a package lists as its own may be anywhere.
    pub(crate) fn encloses(&self, path: &Path) -> bool {
        path.starts_with(&self.within) && path != self.within
    }

    /// Where a link leads, if that is within the directory.
    pub(crate) fn follow(&self, link: &Path) -> io::Result<PathBuf> {
        let real = fs::canonicalize(link)?;
        let outside = || io::Error::other("it is a link that leads outside, and is not followed");
        real.starts_with(&self.within).then_some(real).ok_or_else(outside)
    }

    pub(crate) fn text(&self, path: &Path) -> io::Result<String> {
        Ok(belljar_sys::files::decode(&self.read(path)?).into_owned())
    }
}

impl Files for Disk {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        match self.top.read(below_root(path), LARGEST) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::LOOP) => {
                self.top.read(below_root(&self.follow(path)?), LARGEST)
            }
            read => read,
        }
    }

    fn directories(&self, path: &Path) -> Vec<String> {
        let entries = self.list(path).into_iter().flatten().filter(|(_, kind)| kind.is_dir());
        entries.map(|(name, _)| name.to_string_lossy().into_owned()).collect()
    }
}
