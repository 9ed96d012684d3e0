//! A hook in a jar. It judges there, with the jar's view of the files and the supervisor's rules.

use std::env;
use std::io::{self, BufRead, BufReader};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use belljar_agents::{Hook, Reply};
use belljar_event::{Timestamp, Verdict};
use belljar_policy::config::Config;
use belljar_sys::Dirs;
use belljar_sys::files::FileError;
use belljar_sys::last_words::Note;
use serde::de::DeserializeOwned;

use super::{Briefing, Desk};
use crate::transcript::Reading;
use crate::wire::{self, Greeting, Submission};
use crate::{Receipt, Report, SUPERVISOR_VARIABLE};

pub struct Jarred<'a> {
    dirs: &'a Dirs,
    line: Line,
    reply: Reply,
}

/// A connection to the supervisor, which is good for one report.
pub struct Line {
    stream: BufReader<UnixStream>,
    started: Timestamp,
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
        wire::send(self.stream.get_ref(), submission).map_err(silent)?;
        receive(&mut self.stream).map_err(silent)?
    }
}

impl<'a> Jarred<'a> {
    pub fn connect(dirs: &'a Dirs, reply: Reply) -> Result<Self, String> {
        Ok(Self { dirs, line: Line::open(dirs)?, reply })
    }

    /// The cursor lives in the jar's own temporary directory, which ends with the session.
    fn read_transcript(&self, hook: &Hook) -> Result<Reading, FileError> {
        let key = blake3::hash(hook.session.as_deref().unwrap_or_default().as_bytes()).to_hex();
        let cursor = Path::new("/tmp").join(format!(".belljar-transcript-{key:.16}"));
        Reading::take(self.dirs, hook, self.line.started, cursor)
    }
}

impl Desk for Jarred<'_> {
    fn fails_open(&self) -> bool {
        self.line.briefing.config.guard.fail_open
    }

    fn brief(&mut self, _: &Hook, _: &Path) -> Briefing {
        self.line.briefing.clone()
    }

    fn line(&self) -> Option<&UnixStream> {
        Some(self.line.stream())
    }

    /// The supervisor sees the connection end, and notes that itself.
    fn note(&self, _: &str) -> Option<Note> {
        None
    }

    fn submit(&mut self, report: Report, hook: &Hook, _: &Config) -> Result<Receipt, String> {
        let mut reading = report.occasion().reads_transcript().then(|| self.read_transcript(hook));
        let transcript = reading.iter_mut().flatten().flat_map(|it| it.events.drain(..)).collect();
        let takes_notices = self.reply.inform("?") != self.reply.answer(Verdict::Allow, "");
        let receipt = self.line.submit(&Submission { report, transcript, takes_notices })?;
        let finished = reading.map_or(Ok(()), |reading| reading?.finish());
        Ok(Receipt { warning: finished.err().map(|error| error.to_string()), ..receipt })
    }
}

pub(crate) fn receive<T: DeserializeOwned>(from: &mut impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    match from.read_until(b'\n', &mut line)? {
        0 => Err(io::Error::other("it closed the connection")),
        _ => Ok(serde_json::from_slice(&line)?),
    }
}

pub(crate) fn silent(error: io::Error) -> String {
    format!("the jar's supervisor did not answer: {error}")
}
