//! What the agent's transcript adds at the end of a turn.

use std::path::PathBuf;

use belljar_agents::transcript::{Cursor, follow};
use belljar_agents::{Home, Hook};
use belljar_event::{Body, Event, Gap, Timestamp, Witness};
use belljar_sys::Dirs;
use belljar_sys::files::FileError;

use crate::memo::Memo;

/// Rows that are read but not yet recorded.
pub(crate) struct Reading {
    pub events: Vec<Event>,
    cursor: Memo<Cursor>,
}

impl Reading {
    /// `cursor` is the file that remembers how far this agent's session has been read.
    pub fn take(
        dirs: &Dirs,
        hook: &Hook,
        since: Timestamp,
        cursor: PathBuf,
    ) -> Result<Self, FileError> {
        let mut cursor = Memo::open(cursor)?;
        Ok(Self { events: rows(dirs, hook, since, &mut cursor.value), cursor })
    }

    /// Call this once the rows are in the record.
    pub fn finish(self) -> Result<(), FileError> {
        self.cursor.save()
    }
}

pub(crate) fn rows(dirs: &Dirs, hook: &Hook, since: Timestamp, cursor: &mut Cursor) -> Vec<Event> {
    let rows = follow(hook, &Home::from_env(dirs), since, cursor);
    rows.unwrap_or_else(|error| vec![unreadable_transcript(error)])
}

/// What the record holds in place of its rows.
pub fn unreadable_transcript(error: impl std::fmt::Display) -> Event {
    let reason = format!("the agent's transcript could not be read: {error}");
    Event::now(Witness::Agent, Body::Gap(Gap { reason, lost: None }))
}

/// Whether this is something that a transcript can tell.
pub(crate) fn is_row(event: &Event) -> bool {
    event.witness == Witness::Agent
        && matches!(
            event.body,
            Body::Reasoning(_)
                | Body::ModelUse(_)
                | Body::TranscriptCall(_)
                | Body::Prompt(_)
                | Body::Gap(_)
        )
}
