//! What a tool call attempts, whichever agent made it, and the guard's answer.

use serde::{Deserialize, Serialize};

use crate::is_default;

/// Paths are as the agent gave them: they may be relative or begin with `~`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    Shell {
        command: String,
        /// Where it runs, when the call names a directory of its own.
        #[serde(default, skip_serializing_if = "is_default")]
        cwd: Option<String>,
    },
    Read {
        path: String,
    },
    /// Creates or replaces a file.
    Write {
        path: String,
        content: String,
    },
    /// Replaces some text in a file. Each hunk of a patch is one of these.
    Edit {
        path: String,
        old: String,
        new: String,
    },
    Delete {
        path: String,
    },
    /// Reads the contents of the files under a path.
    Search {
        path: String,
        pattern: String,
        #[serde(default, skip_serializing_if = "is_default")]
        glob: Option<String>,
    },
    /// Reads only names.
    List {
        path: String,
    },
    Fetch {
        url: String,
    },
    /// An MCP tool, or any other whose meaning is unknown. It is judged by its arguments.
    Tool {
        #[serde(default, skip_serializing_if = "is_default")]
        server: Option<String>,
        name: String,
        arguments: serde_json::Value,
    },
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    #[default]
    Allow,
    Ask,
    Deny,
}

/// Where a setting came from.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Layer {
    #[default]
    BuiltIn,
    User,
    Project,
    Flags,
    System,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub verdict: Verdict,
    /// Every rule that matched, strictest first. One that is only observed leaves the verdict at allow.
    #[serde(default, skip_serializing_if = "is_default")]
    pub matches: Vec<RuleMatch>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuleMatch {
    pub rule: String,
    pub verdict: Verdict,
    /// The path, host, variable or command that matched.
    pub subject: String,
    /// One plain sentence that names the subject.
    pub reason: String,
    pub layer: Layer,
}
