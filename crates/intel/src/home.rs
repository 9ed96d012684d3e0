//! Where threat data is kept, and the lock under which it changes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use belljar_sys::Dirs;
use belljar_sys::files::{AtPath, FileError, create_private_dir, if_exists};

#[derive(Clone, Debug)]
pub(crate) struct Home(PathBuf);

/// Proof that no other process is writing.
pub(crate) struct Writing<'a> {
    pub home: &'a Home,
    _lock: File,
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
        let entries = if_exists(fs::read_dir(&self.0)).at("read", &self.0)?.into_iter().flatten();
        let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names = names.collect::<std::io::Result<Vec<_>>>().at("read", &self.0)?;
        names.sort();
        Ok(names)
    }

    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>, FileError> {
        if_exists(fs::read(self.file(name))).at("read", self.file(name))
    }

    pub fn lock_file(&self, name: &str) -> Result<File, FileError> {
        let path = self.create()?.join(name);
        File::options().create(true).append(true).open(&path).at("open", path)
    }

    pub fn write(&self) -> Result<Writing<'_>, FileError> {
        let lock = self.lock_file("write.lock")?;
        lock.lock().at("lock", &self.0)?;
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
        belljar_sys::files::replace(&self.home.file(name), contents)
    }

    pub fn remove(&self, name: &str) -> Result<(), FileError> {
        let path = self.home.file(name);
        if_exists(fs::remove_file(&path)).at("remove", path).map(drop)
    }
}
