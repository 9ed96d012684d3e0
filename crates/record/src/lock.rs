//! Opening and locking the record's files.

use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;

pub(crate) use belljar_sys::lock::{Lock as Locked, is_held};

/// Opens for reading and writing. A file that it creates is the user's alone.
pub(crate) fn private() -> OpenOptions {
    let mut options = File::options();
    options.read(true).write(true).mode(0o600);
    options
}
