//! The records of one source, as they were last fetched or imported.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;

use belljar_event::{Ecosystem, Severity, Timestamp};
use belljar_policy::packages::Versions;
use belljar_sys::files::FileError;
use serde::{Deserialize, Serialize};

use crate::home::{Home, Writing};
use crate::seal::{Checksum, checksum, decode_each, encode, seal, unseal};

const FORMAT: u32 = 1;
const HEADER_SIZE: usize = 1024;
const EXTENSION: &str = ".feed";
const IMPORTED: &str = "imported";

/// A feed, or the part of one that is fetched on its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Source {
    pub feed: String,
    pub part: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    /// In microseconds. Of two records with one key, the later holds.
    pub modified: i64,
    pub severity: Severity,
    /// A run of encoded [`Affected`], which take a third of the memory. Empty if withdrawn.
    affected: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Affected {
    pub ecosystem: Ecosystem,
    pub name: String,
    pub versions: Versions,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Key {
    pub id: String,
    /// The package, in the feeds whose ids do not tell records apart.
    pub package: String,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Records(pub BTreeMap<Key, Record>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Header {
    format: u32,
    pub body: Checksum,
    /// How many records are not withdrawn.
    pub live: u64,
    pub written: Timestamp,
    pub origin: Origin,
}

/// How the records were got, and so where the next sync picks up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// Of the URL and the pinned key. When they change, the rest means nothing.
    pub address: Checksum,
    pub etag: Option<String>,
    /// The latest change that is included.
    pub cursor: Option<Timestamp>,
    pub fetched_whole: Option<Timestamp>,
    /// The time in the signature, if one was verified.
    pub signed: Option<Timestamp>,
    pub malformed: u64,
}

impl Source {
    pub fn new(feed: &str, part: &str) -> Self {
        Self { feed: feed.to_owned(), part: part.to_owned() }
    }

    pub fn imported(feed: &str) -> Self {
        Self::new(feed, IMPORTED)
    }

    pub fn is_imported(&self) -> bool {
        self.part == IMPORTED
    }

    /// In order of feed.
    pub fn stored(home: &Home) -> Result<Vec<Self>, FileError> {
        let parse = |name: &String| {
            name.strip_suffix(EXTENSION)?.split_once('.').map(|(feed, part)| Self::new(feed, part))
        };
        Ok(home.names()?.iter().filter_map(parse).collect())
    }

    pub fn file_name(&self) -> String {
        format!("{}.{}{EXTENSION}", self.feed, self.part)
    }

    /// `None` if the store is absent or damaged, here and below.
    pub fn header(&self, home: &Home) -> Option<Header> {
        self.open(home).map(|(header, _)| header)
    }

    pub fn is_intact(&self, home: &Home) -> bool {
        self.body(home).is_some()
    }

    pub fn load(&self, home: &Home) -> Option<(Header, Records)> {
        let (header, body) = self.body(home)?;
        Some((header, postcard::from_bytes(&body).ok()?))
    }

    pub fn save(&self, to: &Writing, origin: Origin, records: &Records) -> Result<(), FileError> {
        let mut bytes = encode(records);
        let (body, live) = (checksum(&bytes), records.live());
        let header = Header { format: FORMAT, body, live, written: Timestamp::now(), origin };
        bytes.splice(..0, seal(&header, HEADER_SIZE));
        to.replace(&self.file_name(), &bytes)
    }

    fn open(&self, home: &Home) -> Option<(Header, File)> {
        let mut file = File::open(home.file(&self.file_name())).ok()?;
        let mut bytes = [0; HEADER_SIZE];
        file.read_exact(&mut bytes).ok()?;
        Some((unseal(&bytes).filter(|header: &Header| header.format == FORMAT)?, file))
    }

    fn body(&self, home: &Home) -> Option<(Header, Vec<u8>)> {
        let (header, mut file) = self.open(home)?;
        let mut body = Vec::new();
        file.read_to_end(&mut body).ok()?;
        (checksum(&body) == header.body).then_some((header, body))
    }
}

impl Record {
    pub fn new(modified: i64, severity: Severity, affected: &[Affected]) -> Self {
        let affected = affected.iter().map(encode).collect::<Vec<_>>().concat();
        Self { modified, severity, affected }
    }

    pub fn add(&mut self, affected: &Affected) {
        self.affected.extend(encode(affected));
    }

    pub fn affected(&self) -> impl Iterator<Item = Affected> {
        decode_each(&self.affected)
    }
}

impl Records {
    /// Keeps the later of this record and the one it replaces; of two alike in age, this one.
    pub fn add(&mut self, key: Key, record: Record) {
        if self.0.get(&key).is_none_or(|old| old.modified <= record.modified) {
            self.0.insert(key, record);
        }
    }

    pub fn merge(&mut self, other: Self) {
        if self.0.is_empty() {
            *self = other;
        } else {
            other.0.into_iter().for_each(|(key, record)| self.add(key, record));
        }
    }

    pub fn live(&self) -> u64 {
        self.0.values().filter(|record| !record.affected.is_empty()).count() as u64
    }
}
