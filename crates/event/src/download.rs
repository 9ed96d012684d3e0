//! What was fetched from package registries, and what installing it ran.

use serde::{Deserialize, Serialize};

use crate::{Package, Process, Verdict, is_default};

/// A request for a package's code. One that the registry did not serve is not recorded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Download {
    pub package: Package,
    /// Without its query, which may hold a credential.
    pub url: String,
    pub verdict: Verdict,
    /// Why it was refused or, if it was allowed, a warning.
    #[serde(default, skip_serializing_if = "is_default")]
    pub objection: Option<Objection>,
    /// It is in a scope that the user trusts this registry for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub private: bool,
    pub process: Option<Process>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Objection {
    pub cause: Cause,
    /// A sentence. In a refusal it names the package.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Malware,
    /// It came out less than the minimum age ago.
    Young,
    /// The threat index was damaged or empty.
    Unchecked,
}

/// A version that a resolver was kept from choosing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Steer {
    pub package: Package,
    pub objection: Objection,
    /// The next lower version that was left.
    pub instead: Option<String>,
    pub process: Option<Process>,
}

/// A script that a package manager started unasked, for a dependency. `process` is its `exec`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InstallScript {
    pub package: Package,
    pub script: String,
    /// `deny` if it was kept from running.
    pub verdict: Verdict,
    pub process: Process,
}
