//! The whole of a small file or a link.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use belljar_sys::files::if_exists;
use rustix::fs::{FileType, RenameFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::disk::{Disk, SETTINGS_LIMIT, Status, path_from};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blob {
    /// With the bits that give its type.
    pub mode: u32,
    /// A file's contents, or a link's target.
    pub bytes: Vec<u8>,
}

/// What is at a path.
pub enum Found {
    /// Or a directory, or something beyond a link.
    Nothing,
    /// A file comes with its descriptor, which outlives its name.
    Blob(Blob, Option<File>),
    /// Too large to keep, or neither a file nor a link.
    Other,
}

impl Blob {
    pub fn file(permissions: u32, bytes: Vec<u8>) -> Self {
        Self { mode: belljar_sys::tree::REGULAR | permissions, bytes }
    }

    /// `None` if it is too large.
    pub fn read(mut file: &File) -> io::Result<Option<Self>> {
        let status = file.metadata()?;
        let mut bytes = Vec::new();
        if status.len() <= SETTINGS_LIMIT {
            file.rewind()?;
            file.take(SETTINGS_LIMIT + 1).read_to_end(&mut bytes)?;
        }
        let fits = status.len().max(bytes.len() as u64) <= SETTINGS_LIMIT;
        Ok(fits.then(|| Self { mode: status.mode(), bytes }))
    }

    pub fn is_link(&self) -> bool {
        belljar_sys::tree::kind_of(self.mode).is_symlink()
    }

    /// Equal in all that decides what runs.
    pub fn acts_like(&self, other: &Self) -> bool {
        let kind = |blob: &Self| (blob.is_link(), blob.mode & 0o100);
        kind(self) == kind(other) && self.bytes == other.bytes
    }
}

impl Found {
    pub fn at(disk: &Disk, path: &Path) -> io::Result<Self> {
        let look = || {
            let status = disk.status(path)?;
            Ok(match status.kind() {
                FileType::Directory => Self::Nothing,
                FileType::Symlink => {
                    let bytes = disk.read_link(path)?.as_os_str().as_bytes().to_vec();
                    Self::Blob(Blob { mode: status.mode, bytes }, None)
                }
                // A program runs without being readable.
                FileType::RegularFile if status.mode & 0o400 != 0 => {
                    let file = disk.file(path)?;
                    Blob::read(&file)?.map_or(Self::Other, |blob| Self::Blob(blob, Some(file)))
                }
                _ => Self::Other,
            })
        };
        let error: io::Error = match look() {
            Ok(found) => return Ok(found),
            Err(error) => error,
        };
        match Errno::from_io_error(&error) {
            // What belljar cannot reach, nothing else on the host can.
            Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::ACCESS) => Ok(Self::Nothing),
            // It became another kind of file between two calls.
            None => Err(io::ErrorKind::Interrupted.into()),
            _ => Err(error),
        }
    }

    pub fn blob(&self) -> Option<&Blob> {
        if let Self::Blob(blob, _) = self { Some(blob) } else { None }
    }
}

/// Makes `path` hold `blob`, or nothing.
pub fn put(disk: &Disk, path: &Path, blob: Option<&Blob>) -> io::Result<()> {
    if_exists(disk.unlock_dir(path.parent().unwrap_or(path)))?;
    match blob {
        None => disk.remove_file(path),
        Some(link) if link.is_link() => disk.replace_with_link(path, &path_from(&link.bytes)),
        Some(file) => disk.replace_with(path, file.mode & 0o777, |to| to.write_all(&file.bytes)),
    }
}

/// Like [`put`], but a file that has been saved there since `seen` stays, and the error is
/// `Interrupted`. The old file is swapped out first and checked second, so no save falls between.
pub fn put_over(disk: &Disk, path: &Path, blob: Option<&Blob>, seen: &Status) -> io::Result<()> {
    let spare = path.with_file_name(format!(".belljar-swap-{}", std::process::id()));
    put(disk, &spare, blob)?;
    let how = if blob.is_some() { RenameFlags::EXCHANGE } else { RenameFlags::NOREPLACE };
    let is_seen = |now: Status| Status { changed: seen.changed, ..now } == *seen;
    let swap = || match disk.rename(path, &spare, how) {
        Ok(()) if disk.status(&spare).is_ok_and(is_seen) => Ok(()),
        Ok(()) => disk.rename(&spare, path, how).and(Err(io::ErrorKind::Interrupted.into())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err(io::ErrorKind::Interrupted.into())
        }
        // Network file systems cannot swap.
        Err(_) => put(disk, path, blob),
    };
    swap().and(disk.remove_file(&spare))
}
