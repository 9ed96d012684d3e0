//! Bodies that are kept apart from the log, so that they can be removed while their hashes stay.
//!
//! A session's blobs lie end to end in one file, since a file each would cost a disk block each.

use std::io::{self, Read};

use serde::{Deserialize, Serialize};

use crate::chain::{Hash, Line};
use crate::packed::Reader;

/// Ends a body that was pruned, is damaged or was not asked for.
pub const NOT_AVAILABLE: &str = "[body not available]";

/// Comes last in a line, where it can be found without parsing the rest.
pub(crate) const BLOBS_FIELD: &[u8] = br#","blobs":"#;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Blob {
    /// A JSON Pointer to the string that this is the whole of.
    pub field: String,
    pub sha256: Hash,
    /// Where it starts in the session's `blobs` file, uncompressed.
    pub at: u64,
    pub size: u64,
}

/// Whether a JSON Pointer leads to a file's contents or a tool's output, which is a blob whatever
/// its size.
pub(crate) fn is_contents(field: &str) -> bool {
    matches!(field.rsplit('/').next(), Some("content" | "old" | "new" | "output" | "patch"))
}

impl Blob {
    pub fn all_in(line: &Line) -> Vec<Self> {
        if !line.covered.ends_with(b"}]") {
            return Vec::new();
        }
        // A field of this name inside the event is followed by more than a list, and does not parse.
        memchr::memmem::rfind(line.covered, BLOBS_FIELD)
            .and_then(|at| serde_json::from_slice(&line.covered[at + BLOBS_FIELD.len()..]).ok())
            .unwrap_or_default()
    }
}

/// Reads a session's blobs in the order of its events.
pub(crate) struct Blobs {
    file: Option<Reader>,
    position: u64,
}

impl Blobs {
    pub fn new(file: Option<Reader>) -> Self {
        Self { file, position: 0 }
    }

    /// Whether the blob lies behind what has been read, as it does once a pruned session resumes.
    pub fn has_passed(&self, blob: &Blob) -> bool {
        blob.at < self.position
    }

    /// `None` unless the stored bytes have the blob's hash.
    pub fn read(&mut self, blob: &Blob) -> Option<Vec<u8>> {
        let skip = blob.at.checked_sub(self.position)?;
        self.position = blob.at.saturating_add(blob.size);
        let file = self.file.as_mut()?;
        io::copy(&mut file.take(skip), &mut io::sink()).ok()?;
        let mut bytes = Vec::with_capacity(blob.size.min(1 << 20) as usize);
        file.take(blob.size).read_to_end(&mut bytes).ok()?;
        (Hash::of(&[&bytes]) == blob.sha256).then_some(bytes)
    }
}
