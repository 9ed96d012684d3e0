//! What was put into a jar's home, so that what the jar changed can be told from what the user did.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use belljar_sys::files::{self, FileError, Stamp};
use serde::{Deserialize, Serialize};

use super::differences::Difference;

/// The format's version is in the name. Without a ledger, everything is compared afresh.
const FILE: &str = "ledger-1.json";

/// Paths are relative to the home.
#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    pub documents: BTreeMap<String, Document>,
    pub copies: BTreeMap<String, Pair>,
    pub history: BTreeMap<String, Pair>,
    /// The host's transcripts that were found to be other projects'.
    pub foreign: BTreeSet<String>,
    /// Where sessions were started, since some agents file transcripts by that.
    pub directories: BTreeSet<PathBuf>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Document {
    /// The text that was made from the user's file, while the jar has it.
    pub given: Option<String>,
    /// Harmless changes that were made in the jar, and stay with the project.
    pub local: Vec<Difference>,
    /// The jar's file, when its changes were last dealt with.
    #[serde(skip)]
    pub settled: Option<Stamp>,
}

/// A file on both sides, as it was when they last agreed.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Pair {
    pub host: Stamp,
    pub jar: Stamp,
}

impl Ledger {
    pub fn load(directory: &Path) -> Result<Self, FileError> {
        let bytes = files::read(&directory.join(FILE))?.unwrap_or_default();
        // A power cut can leave it empty.
        Ok(serde_json::from_slice(&bytes).unwrap_or_default())
    }

    pub fn save(&self, directory: &Path) -> Result<(), FileError> {
        files::replace_json(&directory.join(FILE), self)
    }
}
