//! The small files in which belljar remembers things about a project.

use std::borrow::Borrow;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use belljar_sys::files;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const FORMAT: u8 = 1;

pub fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = files::read(path)?;
    // A file that was replaced just before a power cut can come back empty.
    let Some(bytes) = bytes.filter(|bytes| !bytes.is_empty()) else { return Ok(None) };
    decode(&bytes).map(Some).ok_or_else(|| Error::Unreadable(path.to_owned()))
}

pub fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    Ok(files::replace(path, &encode(value))?)
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, vec![FORMAT]).expect("stored types have a known length")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes.strip_prefix(&[FORMAT])?).ok()
}

/// Stores a path as its bytes, which need not be UTF-8.
pub mod raw_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(from).map(PathBuf::from)
    }
}

/// A path that can be stored, alone or as a key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RawPath(#[serde(with = "raw_path")] PathBuf);

impl From<PathBuf> for RawPath {
    fn from(path: PathBuf) -> Self {
        Self(path)
    }
}

impl From<&Path> for RawPath {
    fn from(path: &Path) -> Self {
        Self(path.to_owned())
    }
}

impl Deref for RawPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl AsRef<Path> for RawPath {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

impl Borrow<Path> for RawPath {
    fn borrow(&self) -> &Path {
        &self.0
    }
}
