//! What an agent's transcript adds to its hooks: reasoning, models, tokens, and every call that ran.

pub(crate) mod notes;
mod store;

use std::collections::VecDeque;
use std::fs::File;
use std::path::Path;
use std::time::Duration;
use std::{io, thread};

use belljar_event::{Body, Event, Timestamp, TranscriptCall};
use belljar_sys::Tree;
use belljar_sys::dirs::real_path;
use belljar_sys::files::{AtPath, FileError, if_exists};
use serde::{Deserialize, Serialize};

pub(crate) use store::Store;

use crate::hook::shape::{Moment, moment};
use crate::{Agent, Home, Hook, adapters};
use notes::Notes;

/// The wait for the last rows of a turn.
const PAUSE: Duration = Duration::from_millis(20);
const MOST_PAUSES: u32 = 25;

/// How far a transcript has been read. Keep one for each of the agent's sessions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    /// In bytes, messages or milliseconds, as suits the store.
    position: u64,
    /// Calls whose results have yet to be read.
    pending: VecDeque<(String, TranscriptCall)>,
    /// Digests of the latest things that were noted, since some agents write a row again.
    recent: VecDeque<u64>,
}

/// What the hook's transcript has gained since the cursor. Call it at the end of a turn.
/// Whatever is older than `since` belongs to an earlier session that this one resumes.
pub fn follow(
    hook: &Hook,
    home: &Home,
    since: Timestamp,
    cursor: &mut Cursor,
) -> Result<Vec<Event>, FileError> {
    let adapter = adapters::of(hook.agent);
    let (Some(store), Some(session)) = (adapter.store(), &hook.session) else {
        return Ok(Vec::new());
    };
    let own = adapter.transcript_of(session).map(|path| home.locate(hook.agent, path));
    let Some(path) = hook.transcript.as_ref().map(Into::into).or(own) else {
        return Ok(Vec::new());
    };
    let path = real_path(&path);
    let mut notes = Notes::new(adapter, since, cursor);
    let waits = if adapter.writes_late() && moment(&hook.event) == Moment::TurnEnd {
        MOST_PAUSES
    } else {
        0
    };
    for left in (0..=waits).rev() {
        let read = match store {
            Store::Database => store::read_database(&path, session, &mut notes),
            _ => open(&path).and_then(|file| store.read(file, &mut notes)),
        };
        // The agent may be running without a transcript.
        if_exists(read).at("read", &path)?;
        if left == 0 || notes.is_answered() {
            break;
        }
        thread::sleep(PAUSE);
    }
    let mut events = notes.finish();
    events.retain(|event| !(adapter.hooks_prompts() && matches!(event.body, Body::Prompt(_))));
    Ok(events)
}

/// A whole transcript, prompts included, for a session in which no hook fired.
pub fn read(agent: &Agent, file: File, since: Timestamp) -> io::Result<Vec<Event>> {
    let (adapter, mut cursor) = (adapters::of(agent), Cursor::default());
    let mut notes = Notes::new(adapter, since, &mut cursor);
    adapter.store().map(|store| store.read(file, &mut notes)).transpose()?;
    Ok(notes.finish())
}

fn open(path: &Path) -> io::Result<File> {
    let (directory, name) = belljar_sys::tree::split(path)?;
    Tree::open(directory)?.file(name)
}
