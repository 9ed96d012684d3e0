//! Locks between processes. The kernel frees them when their holder dies.

use std::fs::{File, OpenOptions};
use std::io;
use std::ops::Deref;
use std::os::unix::fs::OpenOptionsExt;

use rustix::fs::{FlockOperation, flock};
use rustix::io::{Errno, retry_on_intr};

#[derive(Debug)]
pub(crate) struct Locked(File);

impl Locked {
    pub fn exclusive(file: File) -> io::Result<Self> {
        retry_on_intr(|| flock(&file, FlockOperation::LockExclusive))?;
        Ok(Self(file))
    }

    pub fn shared(file: File) -> io::Result<Self> {
        retry_on_intr(|| flock(&file, FlockOperation::LockShared))?;
        Ok(Self(file))
    }
}

impl Deref for Locked {
    type Target = File;

    fn deref(&self) -> &File {
        &self.0
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        // Closing alone would leave the lock with a child that another thread has just forked.
        // If this fails, closing is still there to free it.
        let _ = self.0.unlock();
    }
}

/// Whether another opening of this file holds an exclusive lock on it.
pub(crate) fn is_held(file: &File) -> io::Result<bool> {
    match flock(file, FlockOperation::NonBlockingLockShared) {
        Ok(()) => file.unlock().map(|()| false),
        Err(Errno::WOULDBLOCK) => Ok(true),
        Err(error) => Err(error.into()),
    }
}

/// Opens for reading and writing. A file that it creates is the user's alone.
pub(crate) fn private() -> OpenOptions {
    let mut options = File::options();
    options.read(true).write(true).mode(0o600);
    options
}
