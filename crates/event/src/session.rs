//! A session's beginning, state and end.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Process, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionStart {
    /// The version of belljar that began the record.
    pub belljar: String,
    pub project: String,
    pub cwd: String,
    /// The user's home, by which `~` in a recorded command is understood.
    #[serde(default, skip_serializing_if = "is_default")]
    pub home: String,
    /// False when only hooks watched, so that processes, files and connections were not observed.
    pub jarred: bool,
    /// The host monitor observed them instead.
    #[serde(default, skip_serializing_if = "is_default")]
    pub monitored: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub command: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub profile: Option<String>,
}

impl SessionStart {
    /// Whether the kernel reported processes, secret files and connections.
    pub fn is_observed(&self) -> bool {
        self.jarred || self.monitored
    }
}

/// What was in force while the command ran.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Protections {
    pub held: Vec<String>,
    /// Each protection that was not in force, with the reason.
    #[serde(default, skip_serializing_if = "is_default")]
    pub missing: BTreeMap<String, String>,
    pub allowed_hosts: Vec<String>,
    /// Request rules, for hosts that are not allowed outright.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_requests: Vec<String>,
    pub host_ports: Vec<u16>,
    /// Names of the variables that were kept out of the jar.
    pub stripped_variables: Vec<String>,
    /// Names of the secret variables that were let in.
    pub passed_variables: Vec<String>,
    pub passed_files: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub brokered: Vec<Brokered>,
    /// Project files whose secret values were replaced.
    pub stand_ins: Vec<String>,
    pub decoys: Vec<String>,
}

/// A secret that the jar could use and did not hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Brokered {
    pub name: String,
    /// Who receives its value.
    pub hosts: Vec<String>,
}

/// Egress was stopped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contained {
    pub reason: String,
    /// The decoy whose opening caused it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub process: Option<Process>,
}

/// Something happened that the record does not hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub reason: String,
    /// How many events were lost, where that is known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lost: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionEnd {
    /// As a shell reports it: 128 plus the number of a fatal signal.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exit_code: Option<i32>,
    /// Why it ended, when not because the command exited.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
}
