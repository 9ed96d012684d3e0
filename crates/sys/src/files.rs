//! Reading and writing files that belljar or the user owns.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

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

/// Removes a directory, even if those in it are read-only, as Go's cache is. It follows no link, so
/// long as nothing else writes there meanwhile.
pub fn remove_tree(path: &Path) -> Result<(), FileError> {
    let mut locked = vec![path.to_owned()];
    while let Some(directory) = locked.pop() {
        // If this fails so does the removal, which reports it.
        fs::set_permissions(&directory, fs::Permissions::from_mode(0o700)).ok();
        let entries = fs::read_dir(&directory).into_iter().flatten().flatten();
        let is_dir = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
        locked.extend(entries.filter(is_dir).map(|entry| entry.path()));
    }
    if_exists(fs::remove_dir_all(path)).at("remove", path).map(drop)
}

/// Whether a file is executable and named as commands are, with no extension.
pub fn is_program(file: &Path) -> bool {
    let is_bare = file.file_name().is_some_and(|name| !name.as_encoded_bytes().contains(&b'.'));
    is_bare && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok()
}
