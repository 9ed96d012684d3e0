//! Full-text search. The index is a view of the logs: it catches up by itself, and when in doubt
//! it is thrown away and made again.

mod query;
mod text;
mod update;

use std::path::PathBuf;

use belljar_sys::files::{self, AtPath, create_private_dir};
use belljar_sys::lock::Lock;
use rusqlite::{Connection, ErrorCode};

pub use self::query::{Found, Hit, Query};
use crate::store::private;
use crate::{Error, Result, Store};

const INDEX: &str = "index";
/// An index of any other version is made again.
const VERSION: i64 = 1;

/// An event's `rowid` is its session's `key` above its `seq`. `words` holds no text, and `excerpts`
/// holds the little that a list of hits shows, compressed for several events at a time.
const SCHEMA: &str = "
    PRAGMA auto_vacuum = FULL;
    BEGIN;
    CREATE TABLE ledger (hash TEXT NOT NULL);
    CREATE TABLE sessions (
        key INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        agent TEXT,
        project TEXT,
        earliest INTEGER,
        latest INTEGER,
        seq INTEGER NOT NULL DEFAULT 0,
        damaged INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX damaged_sessions ON sessions (id) WHERE damaged;
    CREATE TABLE excerpts (first INTEGER PRIMARY KEY, packed BLOB NOT NULL);
    CREATE VIRTUAL TABLE words USING fts5 (
        text, tags, content = '', columnsize = 0, tokenize = 'porter unicode61 remove_diacritics 2'
    );
";

/// The open index. One process has it at a time, so that it can be removed whole.
struct Index<'a> {
    store: &'a Store,
    db: Connection,
}

impl Store {
    /// Brings the index up to date and searches it. `progress` hears how many events are about to
    /// be indexed.
    pub fn search(&self, query: &Query, progress: impl Fn(u64)) -> Result<Found> {
        let _lock = self.lock_index()?;
        let attempt = || {
            let index = Index::open(self)?;
            index.catch_up(&progress)?;
            index.search(query)
        };
        match attempt() {
            Err(error) if needs_rebuilding(&error) => self.remove_index().and_then(|()| attempt()),
            found => found,
        }
    }

    /// The next search makes the index again.
    pub fn drop_index(&self) -> Result<()> {
        let _lock = self.lock_index()?;
        files::remove(&self.digests_path())?;
        self.remove_index()
    }

    /// Where the web pages keep a few lines on each session. It goes with the index.
    pub fn digests_path(&self) -> PathBuf {
        self.path(INDEX).join("digests.json")
    }

    fn index_path(&self) -> PathBuf {
        self.path(INDEX).join("search.sqlite")
    }

    fn lock_index(&self) -> Result<Lock> {
        let dir = self.path(INDEX);
        create_private_dir(&dir)?;
        Ok(Lock::on(&dir)?)
    }

    fn remove_index(&self) -> Result<()> {
        let path = self.index_path();
        for path in [path.with_extension("sqlite-journal"), path] {
            files::remove(&path)?;
        }
        Ok(())
    }
}

impl<'a> Index<'a> {
    fn open(store: &'a Store) -> Result<Self> {
        let path = store.index_path();
        let size = private().create(true).open(&path).and_then(|file| file.metadata());
        let is_new = size.at("write", &path)?.len() == 0;
        let db = Connection::open(path)?;
        db.pragma_update(None, "synchronous", "OFF")?;
        if is_new {
            db.execute_batch(&format!("{SCHEMA} PRAGMA user_version = {VERSION}; COMMIT;"))?;
        }
        match db.pragma_query_value(None, "user_version", |row| row.get(0))? {
            VERSION => Ok(Self { store, db }),
            _ => Err(Error::StaleIndex),
        }
    }
}

/// Anything but a failure of the disk, which a second try would only repeat.
fn needs_rebuilding(error: &Error) -> bool {
    use ErrorCode::{DiskFull, ReadOnly, SystemIoFailure};
    match error {
        Error::Index(error) => {
            !matches!(error.sqlite_error_code(), Some(DiskFull | ReadOnly | SystemIoFailure))
        }
        other => matches!(other, Error::StaleIndex),
    }
}

fn rowid(key: i64, seq: u64) -> i64 {
    key << 32 | seq.min(u32::MAX.into()) as i64
}
