//! Locks between processes. The kernel frees them when their holder dies.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::path::Path;

use rustix::fs::{FlockOperation, flock};
use rustix::io::{Errno, retry_on_intr};

use crate::files::{self, AtPath, FileError};

#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Waits for the only lock on a directory or a file that exists.
    pub fn on(path: &Path) -> Result<Self, FileError> {
        File::open(path).and_then(Self::exclusive).at("lock", path)
    }

    /// The same for a file, which is created if need be.
    pub fn creating(path: &Path) -> Result<Self, FileError> {
        Self::exclusive(files::open_log(path)?).at("lock", path)
    }

    pub fn exclusive(file: File) -> io::Result<Self> {
        retry_on_intr(|| flock(&file, FlockOperation::LockExclusive))?;
        Ok(Self(file))
    }

    pub fn shared(file: File) -> io::Result<Self> {
        retry_on_intr(|| flock(&file, FlockOperation::LockShared))?;
        Ok(Self(file))
    }
}

impl Deref for Lock {
    type Target = File;

    fn deref(&self) -> &File {
        &self.0
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing alone would leave the lock with a child that another thread has just forked.
        // If this fails, closing is still there to free it.
        let _ = self.0.unlock();
    }
}

/// Whether another opening of this file holds an exclusive lock on it.
pub fn is_held(file: &File) -> io::Result<bool> {
    match flock(file, FlockOperation::NonBlockingLockShared) {
        Ok(()) => file.unlock().map(|()| false),
        Err(Errno::WOULDBLOCK) => Ok(true),
        Err(error) => Err(error.into()),
    }
}
