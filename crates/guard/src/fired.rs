//! When each agent's installed hook last ran.

use std::fs;
use std::path::PathBuf;

use belljar_event::Timestamp;
use belljar_sys::Dirs;
use belljar_sys::files::{FileError, write_private};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW};

/// Hooks in a jar do not count, since they fire whether or not any are installed.
pub fn last_fired(dirs: &Dirs, agent: &str) -> Option<Timestamp> {
    fs::metadata(stamp(dirs, agent)).and_then(|status| status.modified()).ok()?.try_into().ok()
}

pub(crate) fn note(dirs: &Dirs, agent: &str) -> Result<(), FileError> {
    let path = stamp(dirs, agent);
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    let times = Timestamps { last_access: now, last_modification: now };
    rustix::fs::utimensat(CWD, &path, &times, AtFlags::empty())
        .or_else(|_| write_private(&path, b""))
}

fn stamp(dirs: &Dirs, agent: &str) -> PathBuf {
    dirs.state.join("fired").join(agent)
}
