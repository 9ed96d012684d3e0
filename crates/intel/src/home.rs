//! Where threat data is kept, and the lock under which it changes.

use std::fs::File;
use std::path::{Path, PathBuf};

use belljar_sys::Dirs;
use belljar_sys::files::{self, FileError, create_private_dir};
use belljar_sys::lock::Lock;

#[derive(Clone, Debug)]
pub(crate) struct Home(PathBuf);

/// Proof that no other process is writing.
pub(crate) struct Writing<'a> {
    pub home: &'a Home,
    _lock: Lock,
}

/// Every change to the feeds or the rulings replaces a file here.
pub fn directory(dirs: &Dirs) -> PathBuf {
    dirs.state.join("intel")
}

impl Home {
    pub fn of(dirs: &Dirs) -> Self {
        Self(directory(dirs))
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn create(&self) -> Result<&Path, FileError> {
        create_private_dir(&self.0).map(|()| self.0.as_path())
    }

    pub fn names(&self) -> Result<Vec<String>, FileError> {
        Ok(files::list(&self.0)?.iter().map(|name| name.to_string_lossy().into_owned()).collect())
    }

    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>, FileError> {
        files::read(&self.file(name))
    }

    pub fn lock_file(&self, name: &str) -> Result<File, FileError> {
        files::open_log(&self.create()?.join(name))
    }

    pub fn write(&self) -> Result<Writing<'_>, FileError> {
        let lock = Lock::creating(&self.create()?.join("write.lock"))?;
        let writing = Writing { home: self, _lock: lock };
        // What a killed writer left.
        for name in self.names()?.iter().filter(|name| name.starts_with(".tmp")) {
            writing.remove(name)?;
        }
        Ok(writing)
    }
}

impl Writing<'_> {
    pub fn replace(&self, name: &str, contents: &[u8]) -> Result<(), FileError> {
        files::replace(&self.home.file(name), contents)
    }

    pub fn remove(&self, name: &str) -> Result<(), FileError> {
        files::remove(&self.home.file(name)).map(drop)
    }
}
