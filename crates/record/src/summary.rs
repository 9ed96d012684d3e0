//! What a list of sessions shows, read without going through their logs.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use belljar_event::{Body, SessionStart, Timestamp};
use belljar_sys::files::{AtPath, Stamp, if_exists};
use belljar_sys::lock::is_held;
use serde::Serialize;

use crate::ledger::{Kind, LEDGER};
use crate::store::{OPEN, SESSIONS};
use crate::tail::Mark;
use crate::{Error, Result, Session, SessionId, Store};

/// How far into a log to look for the prompt that names the session.
const TITLE_WITHIN: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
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

#[derive(Clone, Debug, Hash)]
pub struct Standing {
    pub id: SessionId,
    pub state: State,
    pub events: u64,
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
        let store = self.clone();
        Ok(self.standings()?.into_iter().filter_map(move |it| store.summary(it).transpose()))
    }

    /// How each session stands, newest first, without opening any log.
    pub fn standings(&self) -> Result<Vec<Standing>> {
        // Marks before the ledger: a session that is sealed in between is then seen in both.
        let (ids, open) = (self.ids_in(SESSIONS)?, self.open_standings()?);
        let mut known: HashMap<_, _> =
            open.into_iter().map(|it| (it.id, (it.state, it.events))).collect();
        for entry in self.ledger()?.entries() {
            let (state, events) = known.entry(entry.session).or_insert((State::Sealed, 0));
            *events = entry.head.seq.max(*events);
            if entry.entry == Kind::Crash {
                *state = State::Crashed;
            }
        }
        let standing = |id| {
            let (state, events) = known.get(&id).copied().unwrap_or((State::Sealed, 0));
            Standing { id, state, events }
        };
        Ok(ids.into_iter().map(standing).collect())
    }

    /// `None` if the session is gone, or its first process died before recording anything.
    pub fn summary(&self, standing: Standing) -> Result<Option<Summary>> {
        match self.session(standing.id).summary(standing.state, standing.events) {
            Err(Error::Gone(_)) | Ok(Summary { events: 0, start: None, .. }) => Ok(None),
            summary => summary.map(Some),
        }
    }

    /// Changes whenever anything is recorded or removed, and costs a few small reads.
    pub fn pulse(&self) -> Result<u64> {
        Ok(digest((self.ledger_pulse(), self.open_standings()?)))
    }

    /// Changes whenever the ledger is written, by belljar or by anything else.
    pub fn ledger_pulse(&self) -> u64 {
        digest([LEDGER, SESSIONS].map(|name| Stamp::at(&self.path(name))))
    }

    fn open_standings(&self) -> Result<Vec<Standing>> {
        let standing = |id: SessionId| {
            let open = self.session(id.clone()).open_state()?;
            Ok(open.map(|(state, mark)| Standing { id, state, events: mark.head.seq }))
        };
        self.ids_in(OPEN)?.into_iter().map(standing).filter_map(Result::transpose).collect()
    }
}

impl Session {
    /// Changes whenever its files are written, by belljar or by anything else, or its state changes.
    pub fn pulse(&self) -> Result<u64> {
        let files = [self.log(), self.blobs()].map(|it| it.forms().map(|path| Stamp::at(&path)));
        Ok(digest((files, self.open_state()?.map(|(state, _)| state))))
    }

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
            let state = match (is_held(&file)?, mark.supervised) {
                (true, _) => State::Running,
                (false, true) => State::Crashed,
                (false, false) => State::Open,
            };
            Ok::<_, std::io::Error>(Some((state, mark)))
        };
        Ok(read().at("read", &path)?)
    }

    fn summary(&self, state: State, events: u64) -> Result<Summary> {
        let mut summary = Summary {
            id: self.id().clone(),
            started: self.id().started(),
            state,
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

fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
