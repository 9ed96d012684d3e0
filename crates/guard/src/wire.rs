//! What passes between a hook in a jar and its supervisor: one line of JSON each, in this order.
//!
//! The supervisor sends a [`Greeting`], the hook a [`Submission`], the supervisor a [`Receipt`].
//! Before its submission the hook may send lists of packages, each after [`INQUIRY`], and is
//! advised on each.
//!
//! [`Receipt`]: crate::Receipt

use std::io::{self, Write};
use std::os::unix::net::UnixStream;

use belljar_event::{Event, Timestamp};
use belljar_policy::config::Handover;
use serde::{Deserialize, Serialize};

use crate::Report;

pub const INQUIRY: &[u8] = b"?";

#[derive(Serialize, Deserialize)]
pub struct Greeting {
    pub project: String,
    pub user_file: String,
    pub rules: Handover,
    /// Older rows of a transcript belong to an earlier session.
    pub started: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub struct Submission {
    pub report: Report,
    /// What came before the report, by the agent's transcript.
    pub transcript: Vec<Event>,
    /// Whether the answer to this event can carry notices to the model.
    pub takes_notices: bool,
}

pub fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line)
}
