//! Asking the index.

use std::path::PathBuf;

use belljar_event::{Timestamp, Witness};
use rusqlite::{OptionalExtension, params};
use serde::Serialize;

use super::text::{Excerpt, part_ideographs, tag};
use super::{Index, rowid};
use crate::{Error, Result, SessionId};

/// How many bytes of context to show before and after a match.
const CONTEXT: (usize, usize) = (40, 120);

#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Any text. Each word must occur, in any of its forms; "quoted words" must occur in a row;
    /// and a word that ends in `*` matches whatever begins with it.
    pub text: String,
    pub session: Option<SessionId>,
    pub agent: Option<String>,
    /// Sessions of projects in this directory.
    pub project: Option<PathBuf>,
    /// Events of any of these kinds.
    pub kinds: Vec<String>,
    pub witness: Option<String>,
    pub verdict: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub limit: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Found {
    /// The newest session's first, and in each session the latest first.
    pub hits: Vec<Hit>,
    /// Whether the limit left some out.
    pub more: bool,
    /// Sessions that could not be searched whole.
    pub damaged: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Hit {
    pub session: String,
    pub seq: u64,
    pub time: Timestamp,
    pub witness: Witness,
    pub kind: String,
    pub agent: Option<String>,
    pub project: Option<String>,
    /// The event in a few words.
    pub text: String,
    /// The text around the match, if `text` does not show it and it is near the event's beginning.
    pub context: Option<String>,
}

/// A row of `sessions`.
struct Indexed {
    key: i64,
    id: String,
    agent: Option<String>,
    project: Option<String>,
    seconds: (Option<i64>, Option<i64>),
}

impl Query {
    /// Whether there is anything to look for. Punctuation is not indexed.
    pub fn has_words(&self) -> bool {
        self.terms().next().is_some()
    }

    /// Each word or quoted run of words.
    fn terms(&self) -> impl Iterator<Item = &str> {
        let is_balanced = self.text.matches('"').count().is_multiple_of(2);
        let parts = self.text.split('"').enumerate().flat_map(move |(index, part)| {
            let is_quoted = is_balanced && index % 2 == 1;
            part.split(move |c: char| c.is_whitespace() && !is_quoted)
        });
        parts.filter(|term| term.contains(char::is_alphanumeric))
    }

    /// In FTS5's syntax, where all that the user gave is inside strings.
    fn expression(&self) -> Option<String> {
        let phrase = |term: &str| {
            let prefix = if term.ends_with('*') { "*" } else { "" };
            format!("text: \"{}\"{prefix}", part_ideographs(term.replace('\0', " ")))
        };
        let any = |field, values: &[String]| {
            let tags: Vec<_> = values.iter().map(|value| tag(field, value)).collect();
            (!tags.is_empty()).then(|| format!("tags: ({})", tags.join(" OR ")))
        };
        let filters = [
            any("kind", &self.kinds),
            any("witness", self.witness.as_slice()),
            any("verdict", self.verdict.as_slice()),
        ];
        let all: Vec<_> = self.terms().map(phrase).chain(filters.into_iter().flatten()).collect();
        (!all.is_empty()).then(|| all.join(" AND "))
    }

    fn admits(&self, session: &Indexed) -> bool {
        let second = |time: Option<Timestamp>| time.map(Timestamp::as_second);
        let project = session.project.as_deref().map(std::path::Path::new);
        (self.agent.is_none() || self.agent == session.agent)
            && self.project.as_ref().is_none_or(|dir| project.is_some_and(|it| it.starts_with(dir)))
            && second(self.since) <= session.seconds.1
            && second(self.until).is_none_or(|until| session.seconds.0 <= Some(until))
    }

    fn covers(&self, time: Timestamp) -> bool {
        self.since <= Some(time) && self.until.is_none_or(|until| time <= until)
    }

    fn context(&self, excerpt: &Excerpt) -> Option<String> {
        let word = self.terms().flat_map(|term| term.split(|c: char| !c.is_alphanumeric()));
        let word = word.max_by_key(|word| word.len())?.to_ascii_lowercase();
        // The match may be another form of the word.
        let stem = &word[..word.ceil_char_boundary(word.len().saturating_sub(4).max(3))];
        let find = |text: &str| {
            let text = text.to_ascii_lowercase();
            text.find(&word).or_else(|| text.find(stem))
        };
        let text = &excerpt.beginning;
        let at = find(text).filter(|_| find(&excerpt.description).is_none())?;
        let (start, end) = (at.saturating_sub(CONTEXT.0), at + CONTEXT.1);
        Some(text[text.floor_char_boundary(start)..text.floor_char_boundary(end)].trim().to_owned())
    }
}

impl Index<'_> {
    pub(super) fn search(&self, query: &Query) -> Result<Found> {
        let mut damaged = self.db.prepare("SELECT id FROM sessions WHERE damaged")?;
        let damaged = damaged.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let mut found = Found { damaged, ..Found::default() };

        let Some(expression) = query.expression() else { return Ok(found) };
        let mut range = (0, i64::MAX);
        if let Some(id) = &query.session {
            let select = "SELECT key FROM sessions WHERE id = ?";
            let key = self.db.query_row(select, [id.as_str()], |row| row.get(0)).optional()?;
            range = key.map_or((0, 0), |key| (rowid(key, 0), rowid(key, u64::MAX)));
        }
        let select = "SELECT rowid FROM words WHERE words MATCH ? AND rowid BETWEEN ? AND ? ORDER BY rowid DESC";
        let mut matches = self.db.prepare(select)?;
        let mut session: Option<(Indexed, bool)> = None;
        let mut excerpts = Vec::<Excerpt>::new();
        for row in matches.query_map(params![expression, range.0, range.1], |row| row.get(0))? {
            let row: i64 = row?;
            let (key, seq) = (row >> 32, u64::from(row as u32));
            let (session, is_admitted) = match &session {
                Some(current) if current.0.key == key => current,
                _ => {
                    excerpts.clear();
                    let next = self.session(key)?;
                    let is_admitted = query.admits(&next);
                    session.insert((next, is_admitted))
                }
            };
            if !is_admitted {
                continue;
            }
            if excerpts.first().is_none_or(|first| first.seq > seq) {
                excerpts = self.excerpts_around(row)?;
            }
            let Some(excerpt) = excerpts.iter().find(|it| it.seq == seq && query.covers(it.time))
            else {
                continue;
            };
            if found.hits.len() == query.limit {
                return Ok(Found { more: true, ..found });
            }
            found.hits.push(Hit {
                session: session.id.clone(),
                seq,
                time: excerpt.time,
                witness: excerpt.witness,
                kind: excerpt.kind.clone(),
                agent: session.agent.clone(),
                project: session.project.clone(),
                text: excerpt.description.clone(),
                context: query.context(excerpt),
            });
        }
        Ok(found)
    }

    fn session(&self, key: i64) -> Result<Indexed> {
        let select = "SELECT id, agent, project, earliest, latest FROM sessions WHERE key = ?";
        let (id, agent, project, earliest, latest) =
            self.db.prepare_cached(select)?.query_row([key], |row| row.try_into())?;
        Ok(Indexed { key, id, agent, project, seconds: (earliest, latest) })
    }

    fn excerpts_around(&self, row: i64) -> Result<Vec<Excerpt>> {
        let select = "SELECT packed FROM excerpts WHERE first <= ? ORDER BY first DESC LIMIT 1";
        let packed: Vec<u8> = self.db.prepare_cached(select)?.query_row([row], |row| row.get(0))?;
        let json = zstd::decode_all(&packed[..]).map_err(|_| Error::StaleIndex)?;
        serde_json::from_slice(&json).map_err(|_| Error::StaleIndex)
    }
}
