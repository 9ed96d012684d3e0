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

use belljar_agents::{Agent, PAYLOAD_LIMIT};
use belljar_event::{Timestamp, Verdict};
use belljar_policy::config::Config;
use belljar_record::SessionId;
use belljar_sys::Dirs;
use serde::Serialize;

use self::elsewhere::Source;
use crate::{Guard, Report};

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
    time: Timestamp,
    report: Report,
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
        let unreadable = read(dirs, config, agent, input, on_bad_line, batches);
        let written = writer.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?;
        Ok(Imported { unreadable: unreadable?, ..written })
    })
}

fn read(
    dirs: &Dirs,
    config: &Config,
    agent: &'static Agent,
    mut input: impl BufRead,
    mut on_bad_line: impl FnMut(u64, String),
    batches: SyncSender<Vec<Line>>,
) -> Result<u64, ImportError> {
    let mut sources = HashMap::new();
    let (mut batch, mut bytes, mut unreadable) = (Vec::new(), 0, 0);
    let mut buffer = Vec::new();
    for number in 1.. {
        let more =
            read_line(&mut input, &mut buffer).map_err(|it| ImportError::Input(number, it))?;
        let text = buffer.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&buffer).trim_ascii();
        match (!text.is_empty()).then(|| judge(text, dirs, config, agent, &mut sources)) {
            Some(Ok(line)) => batch.push(line),
            Some(Err(cause)) => {
                unreadable += 1;
                on_bad_line(number, cause);
            }
            None => {}
        }
        bytes += text.len();
        if !more || batch.len() == BATCH_LINES || bytes > BATCH_BYTES {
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

fn judge(
    text: &[u8],
    dirs: &Dirs,
    config: &Config,
    agent: &'static Agent,
    sources: &mut HashMap<Option<String>, Arc<Source>>,
) -> Result<Line, String> {
    let hook = belljar_agents::parse(agent, text).map_err(|error| error.to_string())?;
    let source =
        sources.entry(hook.session.clone()).or_insert_with(|| Source::of(&hook, dirs).into());
    let facts = source.at(hook.cwd.as_deref());
    let mut report = Guard { config, facts: &facts, can_ask: true }.report(hook.event, hook.said);
    // belljar was not there to stop anything, so what the rules match is only observed.
    if let Report::Call(call) = &mut report {
        call.decision.verdict = Verdict::Allow;
        call.decision.matches.iter_mut().for_each(|matched| matched.verdict = Verdict::Allow);
    }
    let digest = blake3::hash(text).as_bytes().first_chunk().copied().map_or(0, u64::from_le_bytes);
    Ok(Line { source: source.clone(), digest, time: Timestamp::now(), report })
}
