//! What a file held before belljar was installed in it.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use belljar_sys::files::{self, FileError, create_private_dir};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    format: u32,
    pub original: Option<String>,
    /// A hash of the file as the installer left it.
    installed: String,
    /// The directories that were made for it.
    pub created: Vec<PathBuf>,
}

impl Receipt {
    pub fn new(
        original: Option<String>,
        installed: Option<&str>,
        mut created: Vec<PathBuf>,
    ) -> Self {
        created.sort();
        created.dedup();
        Self { format: FORMAT, original, installed: hash(installed.unwrap_or_default()), created }
    }

    /// Without a usable receipt, uninstalling still removes belljar's entries one by one.
    pub fn load(directory: &Path, file: &Path) -> Result<Option<Self>, FileError> {
        let bytes = files::read(&location(directory, file))?.unwrap_or_default();
        Ok(serde_json::from_slice(&bytes).ok().filter(|receipt: &Self| receipt.format == FORMAT))
    }

    pub fn save(&self, directory: &Path, file: &Path) -> Result<(), FileError> {
        create_private_dir(directory)?;
        files::replace_json(&location(directory, file), self)
    }

    /// Whether nothing else has changed the file since.
    pub fn is_for(&self, text: Option<&str>) -> bool {
        text.is_some_and(|text| hash(text) == self.installed)
    }
}

fn location(directory: &Path, file: &Path) -> PathBuf {
    directory.join(hash(file.as_os_str().as_bytes())).with_extension("json")
}

fn hash(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
