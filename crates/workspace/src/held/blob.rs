//! The whole of a small file or a link.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use belljar_sys::files::if_exists;
use rustix::fs::FileType;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::disk::{Disk, SETTINGS_LIMIT, path_from};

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
        Self { mode: FileType::RegularFile.as_raw_mode() | permissions, bytes }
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
        FileType::from_raw_mode(self.mode).is_symlink()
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
        match if_exists::<Self>(look() as io::Result<_>) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::LOOP) => Ok(Self::Nothing),
            found => Ok(found?.unwrap_or(Self::Nothing)),
        }
    }

    pub fn blob(&self) -> Option<&Blob> {
        if let Self::Blob(blob, _) = self { Some(blob) } else { None }
    }
}

/// Makes `path` hold `blob`, or nothing, unless `is_still_due` says no at the last moment.
pub fn put(
    disk: &Disk,
    path: &Path,
    blob: Option<&Blob>,
    is_still_due: impl Fn() -> bool,
) -> io::Result<()> {
    let check =
        || if is_still_due() { Ok(()) } else { Err(io::Error::from(io::ErrorKind::Interrupted)) };
    if_exists(disk.unlock_dir(path.parent().unwrap_or(path)))?;
    match blob {
        None => check().and_then(|()| disk.remove_file(path)),
        Some(link) if link.is_link() => {
            check().and_then(|()| disk.replace_with_link(path, &path_from(&link.bytes)))
        }
        Some(file) => disk.replace_with(path, file.mode & 0o777, |to| {
            to.write_all(&file.bytes).and_then(|()| check())
        }),
    }
}
