//! A hook in a jar. It judges there, with the jar's view of the files and the supervisor's rules.

use std::env;
use std::io::{self, BufRead, BufReader};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use belljar_agents::{Hook, Reply};
use belljar_event::Verdict;
use belljar_policy::config::Config;
use belljar_sys::Dirs;
use belljar_sys::last_words::Note;
use serde::de::DeserializeOwned;

use super::{Briefing, Desk};
use crate::wire::{self, Greeting, Submission};
use crate::{Receipt, Report, SUPERVISOR_VARIABLE};

pub struct Jarred {
    line: BufReader<UnixStream>,
    briefing: Briefing,
    reply: Reply,
}

impl Jarred {
    pub fn connect(dirs: &Dirs, reply: Reply) -> Result<Self, String> {
        let socket = env::var_os(SUPERVISOR_VARIABLE).unwrap_or_default();
        let mut line = BufReader::new(UnixStream::connect(socket).map_err(silent)?);
        let Greeting { project, user_file, rules } = receive(&mut line).map_err(silent)?;
        let config = rules.into_config(&dirs.home)?;
        let briefing = Briefing { project: PathBuf::from(project), user_file, config, fault: None };
        Ok(Self { line, briefing, reply })
    }
}

impl Desk for Jarred {
    fn fails_open(&self) -> bool {
        self.briefing.config.guard.fail_open
    }

    fn brief(&mut self, _: &Hook, _: &Path) -> Briefing {
        self.briefing.clone()
    }

    /// The supervisor sees the connection end, and notes that itself.
    fn note(&self, _: &str) -> Option<Note> {
        None
    }

    fn submit(&mut self, report: Report, _: &Hook, _: &Config) -> Result<Receipt, String> {
        let takes_notices = self.reply.inform("?") != self.reply.answer(Verdict::Allow, "");
        wire::send(self.line.get_ref(), &Submission { report, takes_notices }).map_err(silent)?;
        receive::<Result<Receipt, String>>(&mut self.line).map_err(silent)?
    }
}

fn receive<T: DeserializeOwned>(from: &mut impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    match from.read_until(b'\n', &mut line)? {
        0 => Err(io::Error::other("it closed the connection")),
        _ => Ok(serde_json::from_slice(&line)?),
    }
}

fn silent(error: io::Error) -> String {
    format!("the jar's supervisor did not answer: {error}")
}
