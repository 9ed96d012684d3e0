//! What became of the project's files and history.
//!
//! A path is relative to the project's root, unless it lies in git data kept elsewhere.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::is_default;

/// The project at one moment, compared with the session's previous snapshot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub moment: Moment,
    /// How many prompts the session has had, this one included.
    pub turn: u32,
    /// Files and links outside git's own directories, ignored ones last. Empty at the start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Vec<FileChange>,
    /// How many more changed than `files` lists.
    #[serde(default, skip_serializing_if = "is_default")]
    pub more_files: u64,
    /// The branch that is checked out, or the commit when there is none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub head: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub refs: Vec<RefChange>,
    /// Commits that the moved refs reach and no ref reached before, newest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub commits: Vec<Commit>,
    /// At exit: the dependency directories in which anything changed during the session.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dependency_dirs: Vec<String>,
    /// The directories whose files are not compared, such as `node_modules`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_compared: Vec<String>,
    /// At the start: the SHA-256 of each manifest and lockfile.
    #[serde(default, skip_serializing_if = "is_default")]
    pub manifests: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Moment {
    #[default]
    Start,
    /// Before the agent acts on a prompt.
    Prompt,
    /// The agent has finished a turn and waits for the user.
    Idle,
    /// The agent takes up its work again without a prompt.
    Resume,
    Exit,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    pub change: Change,
    /// The SHA-256 of the contents, or of a link's target. Absent for secret and unsaved files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub before: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: Option<String>,
    /// Git ignores it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignored: bool,
    /// Its code runs when the project is installed, built or tested.
    #[serde(default, skip_serializing_if = "is_default")]
    pub build_script: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Created,
    Modified,
    Deleted,
}

impl Change {
    pub fn name(self) -> &'static str {
        ["created", "modified", "deleted"][self as usize]
    }

    pub fn between(existed: bool, exists: bool) -> Self {
        match (existed, exists) {
            (false, _) => Self::Created,
            (true, true) => Self::Modified,
            (true, false) => Self::Deleted,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RefChange {
    /// In full, as in `refs/heads/main`. `HEAD` appears when the checked-out commit changes.
    pub name: String,
    pub from: Option<String>,
    pub to: Option<String>,
    /// It had commits that it no longer reaches: a reset, rebase, amend or forced update.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rewritten: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    pub author: String,
    pub subject: String,
}

/// A change that could run code on the host was kept from it, until the user reviews it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Held {
    /// What `belljar review` calls it.
    pub id: String,
    /// Agent settings in the home begin with `~`.
    pub path: String,
    pub change: Change,
    /// What such a file is, in plain words: "a git hook".
    pub what: String,
    /// The settings that changed, where the file has settings: `core.fsmonitor`, `mcpServers`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keys: Vec<String>,
    /// Honest work makes this change: a saved permission, husky's install step, a new repository's
    /// copy of a tracked file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub everyday: bool,
    /// It never reached the host. Otherwise it was there until belljar took it off, and it may be
    /// the user's own edit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prevented: bool,
}
