//! What one run of the hook leaves for the next.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use belljar_sys::files::{AtPath, FileError, create_private_dir};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Locked while it lives, so that two hooks at once do not both report the same news.
pub(crate) struct Memo<T> {
    pub value: T,
    file: File,
    path: PathBuf,
}

impl<T: Default + Serialize + DeserializeOwned> Memo<T> {
    /// One that is missing or damaged is the default, which at worst repeats some news.
    pub fn open(path: PathBuf) -> Result<Self, FileError> {
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(false).mode(0o600);
        let mut file = options.open(&path).at("open", &path)?;
        let mut bytes = Vec::new();
        file.lock().and_then(|()| file.read_to_end(&mut bytes)).at("read", &path)?;
        Ok(Self { value: serde_json::from_slice(&bytes).unwrap_or_default(), file, path })
    }

    /// Makes the directory if need be.
    pub fn open_in(directory: &Path, name: &str) -> Result<Self, FileError> {
        let open = || Self::open(directory.join(name));
        open().or_else(|_| create_private_dir(directory).and_then(|()| open()))
    }

    pub fn save(self) -> Result<(), FileError> {
        let bytes = serde_json::to_vec(&self.value).at("write", &self.path)?;
        let written = self.file.write_all_at(&bytes, 0);
        written.and_then(|()| self.file.set_len(bytes.len() as u64)).at("write", &self.path)
    }
}
