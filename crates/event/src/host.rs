//! What only the host monitor sees.

use serde::{Deserialize, Serialize};

use crate::{Process, is_default};

/// From here on, the kernel reports on this process and on what it starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Followed {
    pub process: Process,
    /// Why, in plain words: "an editor".
    pub reason: String,
    /// Set when it is a coding agent, which therefore runs outside a jar.
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: Option<String>,
}

/// A file whose contents are run later was opened for writing, or was put in place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileWrite {
    /// With the home written as `~`.
    pub path: String,
    /// What such a file is, in plain words: "a git hook".
    pub what: String,
    /// It holds settings of git, an editor or an agent, rather than something that starts by itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub settings: bool,
    pub process: Process,
    /// The program whose file it is wrote it, as git writes its settings.
    #[serde(default, skip_serializing_if = "is_default")]
    pub own_tool: bool,
}

/// A process ran a package that threat intel lists, or used an editor extension that is new.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PackageUse {
    /// With its version, where that is known.
    pub package: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub new_extension: bool,
    /// What threat intel has against it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub flagged: Option<String>,
    /// Whether that would have been enough to refuse its install.
    #[serde(default, skip_serializing_if = "is_default")]
    pub condemned: bool,
    pub process: Process,
}
