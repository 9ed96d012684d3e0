//! Moving a tree, to another file system too, without following a link in it.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::Path;

use belljar_sys::{Tree, os};
use rustix::fs::{self as at, AtFlags, FileType, Mode, OFlags, RenameFlags, Timespec, Timestamps};
use rustix::io::Errno;

/// Each level keeps two directories open.
const DEEPEST: usize = 200;

/// A directory, and one name in it.
type Name<'a> = (&'a Tree, &'a Path);

pub(super) fn transfer(from: Name, to: Name) -> io::Result<()> {
    let rename = |from: Name| at::renameat_with(from.0, from.1, to.0, to.1, RenameFlags::NOREPLACE);
    match rename(from) {
        Err(Errno::XDEV) => {
            let draft = format!(".belljar-{}", std::process::id());
            let draft = (to.0, Path::new(&draft));
            if let Err(error) = copy(from, draft, 0).and_then(|()| Ok(rename(draft)?)) {
                draft.0.remove(draft.1)?;
                return Err(error);
            }
            // The copy must outlast a power cut before the original goes.
            os::sync_file_system(to.0.open_with("".as_ref(), OFlags::RDONLY, Mode::empty())?)?;
            from.0.remove(from.1)
        }
        renamed => Ok(renamed?),
    }
}

/// With modes and times.
fn copy(from: Name, to: Name, depth: usize) -> io::Result<()> {
    let status = from.0.stat(from.1)?;
    let mode = Mode::from_raw_mode(status.st_mode);
    match FileType::from_raw_mode(status.st_mode) {
        FileType::Directory => {
            at::mkdirat(to.0, to.1, Mode::RWXU)?;
            let (source, target) = (from.0.dir(from.1)?, to.0.dir(to.1)?);
            for name in names(&source, depth)? {
                copy((&source, name.as_ref()), (&target, name.as_ref()), depth + 1)?;
            }
            to.0.set_mode(to.1, mode.bits() as _)?;
        }
        FileType::RegularFile => {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
            let mut target = File::from(to.0.open_with(to.1, flags, Mode::RUSR)?);
            io::copy(&mut from.0.file(from.1)?, &mut target)?;
            at::fchmod(&target, mode)?;
        }
        FileType::Symlink => {
            at::symlinkat(at::readlinkat(from.0, from.1, Vec::new())?, to.0, to.1)?
        }
        other => os::make_node(to.0, to.1, other, mode)?,
    }
    let times = Timestamps {
        last_access: Timespec { tv_sec: status.st_atime, tv_nsec: status.st_atime_nsec as _ },
        last_modification: Timespec { tv_sec: status.st_mtime, tv_nsec: status.st_mtime_nsec as _ },
    };
    Ok(at::utimensat(to.0, to.1, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

fn names(directory: &Tree, depth: usize) -> io::Result<Vec<OsString>> {
    if depth > DEEPEST {
        return Err(io::Error::other(format!("it is more than {DEEPEST} directories deep")));
    }
    Ok(directory.list("".as_ref())?.into_iter().map(|(name, _)| name).collect())
}
