//! What a list of sessions shows, read without going through their logs.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;

use belljar_event::{Body, SessionStart, Timestamp};
use belljar_sys::files::{AtPath, if_exists};
use serde::Serialize;

use crate::ledger::Kind;
use crate::store::{OPEN, SESSIONS};
use crate::tail::Mark;
use crate::{Error, Result, Session, SessionId, Store, lock};

/// How far into a log to look for the prompt that names the session.
const TITLE_WITHIN: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Its supervisor is alive.
    Running,
    /// Hooks have recorded it, and have not reported its end.
    Open,
    Sealed,
    /// Its supervisor died before recording the end.
    Crashed,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Open => "open",
            Self::Sealed => "sealed",
            Self::Crashed => "crashed",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub id: SessionId,
    pub started: Option<Timestamp>,
    pub state: State,
    pub events: u64,
    /// The first prompt.
    pub prompt: Option<String>,
    /// `None` if the log's first line is damaged.
    #[serde(flatten)]
    pub start: Option<SessionStart>,
}

impl Store {
    /// How many events each session has, oldest first, without opening any log.
    pub fn lengths(&self) -> Result<Vec<(Session, u64)>> {
        let mut lengths = BTreeMap::from_iter(self.open_lengths()?);
        for entry in self.ledger()?.entries() {
            let length = lengths.entry(entry.session.clone()).or_default();
            *length = entry.head.seq.max(*length);
            if entry.entry == Kind::Erase {
                lengths.remove(&entry.session);
            }
        }
        Ok(lengths.into_iter().map(|(id, length)| (self.session(id), length)).collect())
    }

    pub(crate) fn open_lengths(&self) -> Result<Vec<(SessionId, u64)>> {
        let length = |id: SessionId| {
            let open = self.session(id.clone()).open_state()?;
            Ok((id, open.map_or(0, |(_, mark)| mark.head.seq)))
        };
        self.ids_in(OPEN)?.into_iter().map(length).collect()
    }

    /// Every session, newest first. Only as many logs are opened as summaries are taken.
    pub fn summaries(&self) -> Result<impl Iterator<Item = Result<Summary>> + use<>> {
        let (store, ids) = (self.clone(), self.ids_in(SESSIONS)?);
        let mut entered = HashMap::<SessionId, (u64, bool)>::new();
        for entry in self.ledger()?.entries() {
            let (events, crashed) = entered.entry(entry.session).or_default();
            *events = entry.head.seq;
            *crashed |= entry.entry == Kind::Crash;
        }
        Ok(ids.into_iter().filter_map(move |id| {
            let session = store.session(id);
            let (events, crashed) = entered.get(session.id()).copied().unwrap_or_default();
            match session.summary(events, crashed) {
                Err(Error::Gone(_)) => None,
                // Its first process died before recording anything.
                Ok(Summary { events: 0, start: None, .. }) => None,
                summary => Some(summary),
            }
        }))
    }
}

impl Session {
    /// Whether the session's supervisor is alive.
    pub fn is_running(&self) -> Result<bool> {
        Ok(matches!(self.open_state()?, Some((State::Running, _))))
    }

    /// The state and mark of a session that is not sealed.
    pub(crate) fn open_state(&self) -> Result<Option<(State, Mark)>> {
        let path = self.mark_path();
        let read = || {
            let Some(file) = if_exists(File::open(&path))? else { return Ok(None) };
            let mark = Mark::read(&file)?.unwrap_or_else(|| Mark::new(self.origin()));
            let state = match (lock::is_held(&file)?, mark.supervised) {
                (true, _) => State::Running,
                (false, true) => State::Crashed,
                (false, false) => State::Open,
            };
            Ok::<_, std::io::Error>(Some((state, mark)))
        };
        Ok(read().at("read", &path)?)
    }

    fn summary(&self, entered: u64, crashed: bool) -> Result<Summary> {
        let open = self.lock_shared().and_then(|_lock| self.open_state())?;
        let (state, events) = open.map_or((State::Sealed, entered), |it| (it.0, it.1.head.seq));
        let mut summary = Summary {
            id: self.id().clone(),
            started: self.id().started(),
            state: if crashed { State::Crashed } else { state },
            events,
            prompt: None,
            start: None,
        };
        // A damaged line must not hide the session from the list.
        for recorded in self.events()?.without_bodies().take(TITLE_WITHIN).flatten() {
            match recorded.event.body {
                Body::SessionStart(start) if recorded.seq == 1 => {
                    summary.started = Some(recorded.event.time);
                    summary.start = Some(start);
                }
                Body::Prompt(prompt) => {
                    return Ok(Summary { prompt: Some(prompt.text), ..summary });
                }
                _ => {}
            }
        }
        Ok(summary)
    }
}
