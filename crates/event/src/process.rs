//! Processes, as the kernel saw them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::is_default;

/// One run of a program. A fork that has not called exec counts as its parent's run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Process {
    /// Unique in the session, unlike a pid. The `exec` event with this id has the details.
    pub id: u64,
    /// As the host numbers it.
    pub pid: u32,
    /// The file name of the program.
    pub name: String,
    /// Whether this is the agent itself rather than something that it started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: bool,
    /// Set when the kernel did not name the process and this is the likeliest one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inferred: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exec {
    pub process: Process,
    pub program: String,
    pub args: Vec<String>,
    pub cwd: String,
    /// The runs that led to this one, nearest first.
    pub parents: Vec<Process>,
    /// Variables that can hijack a program and whose values differ from the parent's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub variables: BTreeMap<String, String>,
    /// Set when a package manager started this as a package's script.
    #[serde(default, skip_serializing_if = "is_default")]
    pub package_script: Option<PackageScript>,
    /// The id of the tool call that caused it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub call: Option<String>,
    /// Set when the arguments were longer than the record keeps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub truncated: bool,
}

/// A script that a package manager runs for a package, such as npm's `postinstall`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PackageScript {
    pub package: String,
    pub script: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listen {
    pub port: u16,
    pub process: Option<Process>,
    /// Whether the host can reach it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub published: bool,
}

/// One process attached to another, or read or wrote its memory, without being its parent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemoryAccess {
    pub process: Process,
    pub target: Process,
}
