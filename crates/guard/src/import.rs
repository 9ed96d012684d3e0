//! Recording saved hook payloads as sessions.
//!
//! One thread reads and judges while another redacts and writes.

mod elsewhere;
mod writer;

use std::collections::HashMap;
use std::io::{self, BufRead, Read};
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::{mem, panic, thread};

use belljar_agents::{Agent, PAYLOAD_LIMIT, PayloadError, Said};
use belljar_event::{Event, Timestamp, Verdict};
use belljar_policy::config::Config;
use belljar_record::SessionId;
use belljar_sys::Dirs;
use belljar_sys::files::without_bom;
use serde::Serialize;

use self::elsewhere::Source;
use crate::{Guard, Report, transcript};

/// A batch ends at whichever comes first.
const BATCH_LINES: usize = 2048;
const BATCH_BYTES: usize = 4 << 20;

#[derive(Debug, Default, Serialize)]
pub struct Imported {
    pub recorded: u64,
    /// Lines that an earlier import had recorded.
    pub known: u64,
    pub unreadable: u64,
    pub sessions: Vec<SessionId>,
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("cannot read line {0}: {1}")]
    Input(u64, io::Error),
    #[error(transparent)]
    Record(#[from] belljar_record::Error),
}

struct Line {
    source: Arc<Source>,
    digest: u64,
    content: Content,
}

enum Content {
    Payload(Timestamp, Report),
    /// From the transcript that a payload names.
    Row(Event),
}

/// `on_bad_line` gets the number of each line that is left out, and the reason.
pub fn import(
    dirs: &Dirs,
    config: &Config,
    agent: &'static Agent,
    input: impl BufRead,
    on_bad_line: impl FnMut(u64, String),
) -> Result<Imported, ImportError> {
    let (batches, queue) = mpsc::sync_channel(2);
    thread::scope(|scope| {
        let writer = scope.spawn(|| writer::write(dirs, config, queue));
        let judge = Judge { dirs, config, agent, sources: HashMap::new() };
        let unreadable = read(judge, input, on_bad_line, batches);
        let written = writer.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?;
        Ok(Imported { unreadable: unreadable?, ..written })
    })
}

fn read(
    mut judge: Judge,
    mut input: impl BufRead,
    mut on_bad_line: impl FnMut(u64, String),
    batches: SyncSender<Vec<Line>>,
) -> Result<u64, ImportError> {
    let (mut batch, mut bytes, mut unreadable) = (Vec::new(), 0, 0);
    let mut buffer = Vec::new();
    for number in 1.. {
        let more =
            read_line(&mut input, &mut buffer).map_err(|it| ImportError::Input(number, it))?;
        let text = without_bom(&buffer).trim_ascii();
        if !text.is_empty()
            && let Err(cause) = judge.add(text, &mut batch)
        {
            unreadable += 1;
            on_bad_line(number, cause.to_string());
        }
        bytes += text.len();
        if !more || batch.len() >= BATCH_LINES || bytes > BATCH_BYTES {
            bytes = 0;
            // A writer that has gone has an error of its own to report.
            if batches.send(mem::take(&mut batch)).is_err() || !more {
                break;
            }
        }
    }
    Ok(unreadable)
}

/// Whether there was a line. Of one that is too long, just enough is kept to tell so.
fn read_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    let read = input.take(PAYLOAD_LIMIT as u64 + 8).read_until(b'\n', line)?;
    if line.last().is_some_and(|&last| last != b'\n') {
        input.skip_until(b'\n')?;
    }
    Ok(read > 0)
}

/// Turns payloads into lines, remembering each session's beginning.
struct Judge<'a> {
    dirs: &'a Dirs,
    config: &'a Config,
    agent: &'static Agent,
    /// With each, whether its transcript has been read.
    sources: HashMap<Option<String>, (Arc<Source>, bool)>,
}

impl Judge<'_> {
    fn add(&mut self, text: &[u8], batch: &mut Vec<Line>) -> Result<(), PayloadError> {
        let hook = belljar_agents::parse(self.agent, text)?;
        let entry = self.sources.entry(hook.session.clone());
        let (source, was_read) =
            entry.or_insert_with(|| (Source::of(&hook, self.dirs).into(), false));
        let line = |bytes: &[u8], content| {
            let digest =
                blake3::hash(bytes).as_bytes().first_chunk().copied().map_or(0, u64::from_le_bytes);
            Line { source: source.clone(), digest, content }
        };
        if matches!(hook.said, Said::TurnEnd | Said::SessionEnd) && !mem::replace(was_read, true) {
            let rows =
                transcript::rows(self.dirs, &hook, Timestamp::UNIX_EPOCH, &mut Default::default());
            for row in rows {
                batch.push(line(
                    &serde_json::to_vec(&row.body).unwrap_or_default(),
                    Content::Row(row),
                ));
            }
        }
        let facts = source.at(hook.cwd.as_deref());
        let guard = Guard { config: self.config, facts: &facts, can_ask: true };
        let mut report = guard.report(hook.event, hook.said);
        // belljar was not there to stop anything, so what the rules match is only observed.
        if let Report::Call(call) = &mut report {
            call.decision.verdict = Verdict::Allow;
            call.decision.matches.iter_mut().for_each(|matched| matched.verdict = Verdict::Allow);
        }
        batch.push(line(text, Content::Payload(hook.time.unwrap_or_else(Timestamp::now), report)));
        Ok(())
    }
}
