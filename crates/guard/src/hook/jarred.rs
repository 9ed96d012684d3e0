//! A hook in a jar. It judges there, with the jar's view of the files and the supervisor's rules.

use std::os::unix::net::UnixStream;
use std::path::Path;

use belljar_agents::{Hook, Reply};
use belljar_event::Verdict;
use belljar_policy::config::Config;
use belljar_sys::Dirs;
use belljar_sys::files::FileError;
use belljar_sys::last_words::Note;

use super::Desk;
use crate::transcript::Reading;
use crate::wire::{Line, Submission};
use crate::{Briefing, Receipt, Report};

pub struct Jarred<'a> {
    dirs: &'a Dirs,
    line: Line,
    reply: Reply,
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
