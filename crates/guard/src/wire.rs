//! What passes between a hook in a jar and its supervisor: one line of JSON each, in this order.
//!
//! The supervisor sends a [`Greeting`], the hook a [`Submission`], the supervisor a [`Receipt`].
//! Before its submission the hook may send lists of packages, each after [`INQUIRY`], and is
//! advised on each.

use std::env;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use belljar_event::{Event, Timestamp};
use belljar_policy::config::Handover;
use belljar_sys::Dirs;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Briefing, Receipt, Report, SUPERVISOR_VARIABLE};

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

/// A connection to the supervisor, which is good for one report.
pub struct Line {
    stream: BufReader<UnixStream>,
    pub started: Timestamp,
    pub briefing: Briefing,
}

impl Line {
    pub fn open(dirs: &Dirs) -> Result<Self, String> {
        let socket = env::var_os(SUPERVISOR_VARIABLE).unwrap_or_default();
        let mut line = BufReader::new(UnixStream::connect(socket).map_err(silent)?);
        let Greeting { project, user_file, rules, started } = receive(&mut line).map_err(silent)?;
        let config = rules.into_config(&dirs.home)?;
        let briefing = Briefing { project: PathBuf::from(project), user_file, config, fault: None };
        Ok(Self { stream: line, started, briefing })
    }

    pub fn stream(&self) -> &UnixStream {
        self.stream.get_ref()
    }

    pub fn submit(&mut self, submission: &Submission) -> Result<Receipt, String> {
        send(self.stream.get_ref(), submission).map_err(silent)?;
        receive(&mut self.stream).map_err(silent)?
    }
}

/// In a jar: hands a report to the supervisor, which also says what the rules are.
pub fn tell_supervisor(dirs: &Dirs, report: Report) -> Result<(Briefing, Receipt), String> {
    let mut line = Line::open(dirs)?;
    let submission = Submission { report, transcript: Vec::new(), takes_notices: false };
    let receipt = line.submit(&submission)?;
    Ok((line.briefing, receipt))
}

pub fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line)
}

pub fn receive<T: DeserializeOwned>(from: &mut impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    match from.read_until(b'\n', &mut line)? {
        0 => Err(io::Error::other("it closed the connection")),
        _ => Ok(serde_json::from_slice(&line)?),
    }
}

pub fn silent(error: io::Error) -> String {
    format!("the jar's supervisor did not answer: {error}")
}
