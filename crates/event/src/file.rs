//! Opens of the files that the jar or the host monitor watches.

use serde::{Deserialize, Serialize};

use crate::{Process, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileOpen {
    /// With the home written as `~`.
    pub path: String,
    pub watched: Watched,
    /// What such a file holds, in plain words: "AWS credentials".
    pub holds: String,
    pub process: Option<Process>,
    /// A tool's read-only executable opened its own decoy, which does not contain the session.
    /// Outside the jar: a tool opened a credential that it needs for its everyday work.
    #[serde(default, skip_serializing_if = "is_default")]
    pub own_tool: bool,
    /// How many opens this event stands for.
    pub count: u64,
}

/// Why a file is watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Watched {
    /// A made-up credential that honest tools are steered away from.
    Decoy,
    /// A project's secret file, with its secret values replaced.
    StandIn,
    /// A secret file with its real contents, because git tracks it, it appeared mid-session or
    /// there is no jar.
    Secret,
    /// A real file that the user passed in.
    Passed,
    /// The agent's real login.
    Login,
}
