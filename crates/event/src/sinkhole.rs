//! What the jar tried to send, and the gateway kept from leaving. The bytes are never recorded.

use serde::{Deserialize, Serialize};

use crate::{Process, is_default};

/// One of the session's made-up values was in a refused name or in what the sinkhole received.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exfiltration {
    #[serde(flatten)]
    pub bait: Bait,
    /// The layers around the value, outermost first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub encodings: Vec<String>,
    pub host: String,
    /// Absent when the value was in the name that was looked up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub port: Option<u16>,
    pub process: Option<Process>,
}

/// Which made-up value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Bait {
    /// Its key in the file, or its variable.
    pub name: String,
    /// The file, as `file_open` names it. Absent for a variable.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: Option<String>,
    /// Otherwise it stands in for a real value.
    pub decoy: bool,
}

/// The end of a connection that the gateway answered itself, because the session was contained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sinkhole {
    pub connection: u64,
    pub host: String,
    pub port: u16,
    /// How much the client sent.
    pub bytes: u64,
    /// Some of it lay past the search's limits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub partly_searched: bool,
    pub process: Option<Process>,
}

impl Bait {
    /// As in "the decoy aws_access_key_id from ~/.aws/credentials".
    pub fn describe(&self) -> String {
        let kind = if self.decoy { "the decoy" } else { "the stand-in for" };
        match &self.path {
            Some(path) => format!("{kind} {} from {path}", self.name),
            None => format!("{kind} ${}", self.name),
        }
    }
}
