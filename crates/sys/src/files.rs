//! Reading and writing files that belljar or the user owns.

use std::borrow::Cow;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::Stat;
use serde::{Deserialize, Serialize};

use crate::tree::{Tree, split};

/// A failed file operation, in words that name the file.
#[derive(Debug, thiserror::Error)]
#[error("cannot {verb} {}: {cause}", path.display())]
pub struct FileError {
    pub verb: &'static str,
    pub path: PathBuf,
    pub cause: io::Error,
}

pub trait AtPath<T> {
    /// Completes "cannot `verb` `path`".
    fn at(self, verb: &'static str, path: impl AsRef<Path>) -> Result<T, FileError>;
}

impl<T, E: Into<io::Error>> AtPath<T> for Result<T, E> {
    fn at(self, verb: &'static str, path: impl AsRef<Path>) -> Result<T, FileError> {
        self.map_err(|cause| FileError {
            verb,
            path: path.as_ref().to_owned(),
            cause: cause.into(),
        })
    }
}

/// Turns "no such file" into `None`.
pub fn if_exists<T>(result: Result<T, impl Into<io::Error>>) -> io::Result<Option<T>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match result.map_err(Into::into) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>, FileError> {
    if_exists(fs::read(path)).at("read", path)
}

/// Reads to the end, unless that is more than `limit` bytes away.
pub fn read_limited(from: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    // Most files fit, and are then read in one call.
    let mut bytes = Vec::with_capacity(4096);
    if from.take(limit.saturating_add(1)).read_to_end(&mut bytes)? as u64 > limit {
        let message = match limit % (1 << 20) {
            0 => format!("larger than the limit of {} MiB", limit >> 20),
            _ => format!("larger than the limit of {limit} bytes"),
        };
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

/// Some editors begin a UTF-8 file with a byte order mark.
pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// The names in a directory, sorted. One that does not exist has none.
pub fn list(directory: &Path) -> Result<Vec<OsString>, FileError> {
    let entries = if_exists(fs::read_dir(directory)).at("list", directory)?.into_iter().flatten();
    let names = entries.map(|entry| entry.map(|entry| entry.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>().at("list", directory)?;
    names.sort_unstable();
    Ok(names)
}

/// Opens a private file to read, append to or lock, creating it if need be.
pub fn open_log(path: &Path) -> Result<File, FileError> {
    File::options().read(true).append(true).create(true).mode(0o600).open(path).at("open", path)
}

/// The text of a file that a person may have saved: UTF-8, or UTF-16 with a byte order mark.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Whether a disk, or the user's share of it, is full.
pub fn is_out_of_room(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

/// How far a file's time is from the clock's. One that lies ahead was written before the clock
/// was set back, and must not count as new until the clock has caught up.
pub fn time_apart(written: SystemTime) -> Duration {
    written.elapsed().unwrap_or_else(|ahead| ahead.duration())
}

/// Creates a directory and its parents, readable by the user alone.
pub fn create_private_dir(path: &Path) -> Result<(), FileError> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).at("create", path)
}

/// Replaces a file's contents in one step. An existing file keeps its mode; a new one is private.
pub fn replace(path: &Path, contents: &[u8]) -> Result<(), FileError> {
    let write = || -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
        file.write_all(contents)?;
        if let Some(old) = if_exists(fs::metadata(path))? {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.persist(path)?;
        Ok(())
    };
    write().at("write", path)
}

/// As [`replace`], creating the directories on the way.
pub fn write_private(path: &Path, contents: &[u8]) -> Result<(), FileError> {
    path.parent().map_or(Ok(()), create_private_dir)?;
    replace(path, contents)
}

pub fn replace_json(path: &Path, value: &impl Serialize) -> Result<(), FileError> {
    replace(path, &serde_json::to_vec(value).at("write", path)?)
}

/// Removes a file or a link. Returns whether there was one.
pub fn remove(path: &Path) -> Result<bool, FileError> {
    Ok(if_exists(fs::remove_file(path)).at("remove", path)?.is_some())
}

/// Removes whatever is at an absolute path, if anything, as [`Tree::remove`] does.
pub fn remove_tree(path: &Path) -> Result<(), FileError> {
    let removed = split(path).and_then(|(parent, name)| Tree::open(parent)?.remove(name));
    if_exists(removed).at("remove", path).map(drop)
}

/// Whether a file is executable and named as commands are, with no extension.
pub fn is_program(file: &Path) -> bool {
    let is_bare = file.file_name().is_some_and(|name| !name.as_encoded_bytes().contains(&b'.'));
    is_bare && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok()
}

/// Changes whenever a file does: its inode, size and change time, which cannot be set back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp(u64, u64, i64, u32);

impl Stamp {
    pub fn of(stat: &Stat) -> Self {
        Self(stat.st_ino, stat.st_size as _, stat.st_ctime, stat.st_ctime_nsec as _)
    }

    /// Follows links. `None` if the file cannot be reached.
    pub fn at(path: &Path) -> Option<Self> {
        rustix::fs::stat(path).ok().map(|stat| Self::of(&stat))
    }

    pub fn size(self) -> u64 {
        self.1
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn removal_enters_read_only_directories_and_follows_no_link() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |name| scratch.path().join(name);
        for directory in ["kept", "cache/module"] {
            write_private(&at(directory).join("file"), b"").unwrap();
        }
        for link in ["link", "cache/module/link"] {
            symlink(at("kept"), at(link)).unwrap();
        }
        for (directory, mode) in [("kept", 0o755), ("cache/module", 0), ("cache", 0o555)] {
            fs::set_permissions(at(directory), fs::Permissions::from_mode(mode)).unwrap();
        }
        for name in ["link", "cache", "absent", "absent/too"] {
            remove_tree(&at(name)).unwrap();
        }
        assert_eq!(list(scratch.path()).unwrap(), ["kept"]);
        assert_eq!(list(&at("kept")).unwrap(), ["file"]);
        assert_eq!(at("kept").metadata().unwrap().permissions().mode() & 0o777, 0o755);
    }

    #[test]
    fn reading_stops_at_the_limit() {
        assert_eq!(read_limited(&b"abc"[..], 3).unwrap(), b"abc");
        assert_eq!(read_limited(io::repeat(0), 3).unwrap_err().kind(), io::ErrorKind::FileTooLarge);
    }
}
