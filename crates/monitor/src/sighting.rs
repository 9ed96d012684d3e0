//! What the monitor tells a writer.

use std::net::SocketAddr;
use std::path::Path;

use belljar_event::Timestamp;
use belljar_session::runs::Runs;
use serde::{Deserialize, Serialize};

use crate::programs::Programs;

/// The variables that say where a user's record is, and whether belljar may go online.
pub(crate) const PLACES: [&str; 5] =
    ["HOME", "BELLJAR_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "BELLJAR_OFFLINE"];

#[derive(Clone, Copy)]
pub(crate) struct Owner {
    pub uid: u32,
    pub gid: u32,
}

/// Why a tree is followed. It is a writer's first message, and a [`Batch`] is each later one.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Origin {
    Name(Programs),
    Pid,
    Cgroup(String),
    /// Its beginning was lost, or went to a writer that has died.
    Resumed,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub sightings: Vec<Sighting>,
    pub lost: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Sighting {
    pub time: Timestamp,
    pub pid: u32,
    pub parent: u32,
    /// The pid as the process itself knows it.
    pub inner: u32,
    /// The kernel's short name for it.
    pub name: String,
    pub deed: Deed,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Deed {
    Fork,
    Exec(Command),
    Exit,
    /// `paths` are the path that was given and, for an open, the one that it led to.
    File {
        paths: Vec<String>,
        reads: bool,
        writes: bool,
    },
    Connect {
        address: SocketAddr,
        errno: i32,
    },
    /// A question or an answer.
    Dns(Vec<u8>),
    /// Into the memory of the process that it knows by this pid.
    Reach(u32),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Command {
    pub program: String,
    pub args: Vec<String>,
    pub truncated: bool,
    pub cwd: String,
    /// Only those that a record holds. No other leaves the monitor.
    pub variables: Vec<(String, String)>,
    /// Those of [`PLACES`] that are set.
    pub places: Vec<(String, String)>,
}

impl Command {
    /// Takes the arguments and the environment as a process's memory has them.
    pub fn new(program: &str, cwd: String, arguments: &[u8], environment: &[u8]) -> Self {
        let (mut variables, mut places) = (Vec::new(), Vec::new());
        for entry in words(environment) {
            match entry.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())) {
                Some(set) if PLACES.contains(&&*set.0) => places.push(set),
                Some(set) if Runs::wants_variable(&set.0) => variables.push(set),
                _ => {}
            }
        }
        Self {
            program: program.to_owned(),
            args: words(arguments).collect(),
            truncated: arguments.last().is_some_and(|byte| *byte != 0),
            cwd,
            variables,
            places,
        }
    }

    pub fn home(&self) -> Option<&str> {
        let (_, home) = self.places.iter().find(|(name, _)| name == "HOME")?;
        Path::new(home).is_absolute().then_some(home)
    }
}

/// Strings that each end in a zero.
pub(crate) fn words(bytes: &[u8]) -> impl DoubleEndedIterator<Item = String> {
    let ended = bytes.split_inclusive(|byte| *byte == 0);
    ended.map(|word| String::from_utf8_lossy(word.strip_suffix(&[0]).unwrap_or(word)).into_owned())
}
