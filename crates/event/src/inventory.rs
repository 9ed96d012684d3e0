//! What an agent had to work with.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Commit, RefChange, is_default};

/// The first of a session describes the project, and each later one what has changed since.
/// Where a jar's snapshots tell of manifests and git, it leaves them out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inventory {
    /// What each toolchain that the project uses reports as its version.
    #[serde(default, skip_serializing_if = "is_default")]
    pub toolchains: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub mcp_servers: Vec<String>,
    /// The SHA-256 of each manifest and lockfile at the project's root. Empty for a deleted one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub manifests: BTreeMap<String, String>,
    /// The branch that is checked out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub branch: Option<String>,
    /// The commit that is checked out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub head: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub refs: Vec<RefChange>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub commits: Vec<Commit>,
}
