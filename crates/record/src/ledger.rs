//! The one chain that holds every session's start and signed heads.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use belljar_sys::files::{AtPath, if_exists};
use belljar_sys::lock::Lock;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::chain::{Head, write_fields};
use crate::keys::{self, PublicKey};
use crate::store::private;
use crate::tail::Mark;
use crate::{Result, Session, SessionId, Store};

pub(crate) const LEDGER: &str = "ledger.jsonl";
pub(crate) const WATERMARK: &str = "watermark";
pub(crate) const SIGNATURE_FIELD: &[u8] = br#","signature":""#;

/// Holds nothing of what a session did, so it can outlive the session's erasure.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub time: Timestamp,
    pub entry: Kind,
    pub session: SessionId,
    pub head: Head,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    /// The only kind with no signature of its own. The next signature covers it.
    Start,
    Checkpoint,
    Seal,
    /// A seal made after the session's supervisor had died.
    Crash,
    /// A sealed session is about to grow.
    Resume,
    /// The blobs of the events up to the head were removed.
    Prune,
    Erase,
}

impl Kind {
    /// Whether a session whose last entry is of this kind may not grow.
    pub fn is_sealed(self) -> bool {
        matches!(self, Self::Seal | Self::Crash | Self::Prune)
    }
}

/// The ledger and its watermark at one moment.
pub(crate) struct Ledger {
    pub bytes: Vec<u8>,
    pub watermark: Option<Head>,
}

/// Follows the ledger, so that work on many sessions does not read all of it for each.
#[derive(Default)]
pub struct Heads {
    last: HashMap<SessionId, Head>,
    bytes_read: u64,
}

impl Heads {
    pub(crate) fn last_of(&mut self, session: &Session) -> Result<Option<Head>> {
        let path = session.store().path(LEDGER);
        let mut news = Ledger { bytes: Vec::new(), watermark: None };
        let read = |file: Lock| {
            (&*file).seek(SeekFrom::Start(self.bytes_read))?;
            (&*file).read_to_end(&mut news.bytes)
        };
        if_exists(File::open(&path).and_then(Lock::shared).and_then(read)).at("read", &path)?;
        self.bytes_read += news.whole_size() as u64;
        self.last.extend(news.entries().map(|entry| (entry.session, entry.head)));
        Ok(self.last.get(session.id()).copied())
    }
}

impl Ledger {
    /// The entries that can be read. Finding the others is `verify`'s job.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.lines().filter_map(|line| serde_json::from_slice(line).ok())
    }

    pub fn last_head(&self, session: &SessionId) -> Option<Head> {
        let at =
            memchr::memmem::rfind(&self.bytes[..self.whole_size()], session.as_str().as_bytes())?;
        let start = memchr::memrchr(b'\n', &self.bytes[..at]).map_or(0, |newline| newline + 1);
        let mut entries = serde_json::Deserializer::from_slice(&self.bytes[start..]).into_iter();
        entries.next()?.ok().map(|entry: Entry| entry.head)
    }

    fn whole_size(&self) -> usize {
        memchr::memrchr(b'\n', &self.bytes).map_or(0, |newline| newline + 1)
    }

    /// Whole lines, with their newlines.
    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        memchr::memchr_iter(b'\n', &self.bytes)
            .map(move |end| &self.bytes[std::mem::replace(&mut start, end + 1)..=end])
    }
}

/// What an entry's signature signs: the line up to the signature, and the whole ledger before it.
pub(crate) fn message(before: Head, line: &[u8]) -> Vec<u8> {
    [b"belljar ledger ", before.hash_next(line).as_bytes()].concat()
}

impl Store {
    pub(crate) fn enter(&self, kind: Kind, session: &SessionId, head: Head) -> Result<()> {
        let key = (kind != Kind::Start).then(|| self.signing_key()).transpose()?;
        let (path, mark_path) = (self.path(LEDGER), self.path(WATERMARK));
        let ledger = private().create(true).open(&path).and_then(Lock::exclusive);
        let ledger = ledger.at("write", &path)?;
        let watermark = private().create(true).open(&mark_path).at("write", &mark_path)?;
        let mark = Mark::read(&watermark).at("read", &mark_path)?;
        let mut mark = mark.unwrap_or_else(|| Mark::new(Head::origin("ledger")));
        mark.catch_up(&ledger).at("write", &path)?;

        let mut line = Vec::with_capacity(512);
        mark.head.begin_line(&mut line);
        let entry = Entry { time: Timestamp::now(), entry: kind, session: session.clone(), head };
        write_fields(&mut line, &entry)?;
        if let Some(key) = key {
            line.extend(format!(r#","key":"{}""#, PublicKey::of(key)).bytes());
            let signature = keys::sign(key, &message(mark.head, &line));
            line.extend([SIGNATURE_FIELD, signature.as_bytes(), b"\""].concat());
        }
        mark.head.end_line(&mut line, 0);
        mark.append(&ledger, &line).at("write", &path)?;
        Ok(mark.write(&watermark).at("write", &mark_path)?)
    }

    pub(crate) fn ledger(&self) -> Result<Ledger> {
        let path = self.path(LEDGER);
        let file = if_exists(File::open(&path).and_then(Lock::shared)).at("read", &path)?;
        let mut bytes = Vec::new();
        if let Some(mut file) = file.as_deref() {
            file.read_to_end(&mut bytes).at("read", &path)?;
        }
        let watermark = self.watermark()?;
        // With no file there was no lock, and the very first entry may have been made since.
        if file.is_none() && watermark.is_some() && path.exists() {
            return self.ledger();
        }
        Ok(Ledger { bytes, watermark })
    }

    pub(crate) fn watermark(&self) -> Result<Option<Head>> {
        let path = self.path(WATERMARK);
        let mark = if_exists(File::open(&path).and_then(|it| Mark::read(&it))).at("read", &path)?;
        let head = |mark: Option<Mark>| mark.map_or(Head::origin("ledger"), |mark| mark.head);
        Ok(mark.map(head))
    }
}
