//! How old, how large and how sound the threat data is.

use std::collections::BTreeMap;
use std::fs::File;
use std::time::Duration;

use belljar_event::Timestamp;
use belljar_sys::Dirs;
use belljar_sys::lock::is_held;
use serde::Serialize;

use crate::home::Home;
use crate::index::REPAIRED;
use crate::journal::{self, Journal};
use crate::store::Source;
use crate::table;
use crate::{Error, Index};

const RECENT: Duration = Duration::from_hours(7 * 24);

#[derive(Debug, Serialize)]
pub struct Status {
    pub packages: u64,
    /// Of the index and the stored feeds.
    pub bytes: u64,
    /// Why no package can be checked.
    pub fault: Option<String>,
    /// When the index was found damaged and rebuilt, if that is recent.
    pub repaired: Option<Timestamp>,
    pub is_syncing: bool,
    pub feeds: Vec<FeedStatus>,
}

#[derive(Debug, Default, Serialize)]
pub struct FeedStatus {
    pub feed: String,
    pub imported: bool,
    pub records: u64,
    /// In the documents that were read last.
    pub malformed: u64,
    /// When it was imported, or last known to be current.
    pub updated: Option<Timestamp>,
    pub signed: bool,
    pub damaged: bool,
    /// Why the last sync left it as it was.
    pub failure: Option<String>,
}

/// Verifies every byte, and rebuilds the index if that is needed.
pub fn status(dirs: &Dirs) -> Result<Status, Error> {
    let home = Home::of(dirs);
    let size = |name: &str| home.file(name).metadata().map_or(0, |it| it.len());
    let packages = Index::open(dirs).and_then(|index| index.verify().map(|()| index.packages()));
    let mut bytes = size(table::FILE);
    let mut feeds = BTreeMap::<_, FeedStatus>::new();
    for source in Source::stored(&home)? {
        bytes += size(&source.file_name());
        let feed = feeds.entry((source.feed.clone(), source.is_imported())).or_default();
        feed.damaged |= !source.is_intact(&home);
        if let Some(header) = source.header(&home) {
            feed.records += header.live;
            feed.malformed += header.origin.malformed;
            feed.updated = feed.updated.max(Some(header.written));
            feed.signed = header.origin.signed.is_some();
        }
    }
    for (name, attempt) in Journal::read(&home).feeds {
        if attempt.failure.is_some() || feeds.contains_key(&(name.clone(), false)) {
            let feed = feeds.entry((name, false)).or_default();
            feed.updated = attempt.succeeded.or(feed.updated);
            feed.failure = attempt.failure;
        }
    }
    let named = |((feed, imported), status)| FeedStatus { feed, imported, ..status };
    let repaired = home.read(REPAIRED)?.and_then(|it| str::from_utf8(&it).ok()?.parse().ok());
    Ok(Status {
        bytes,
        fault: packages.as_ref().err().map(Error::to_string),
        packages: packages.unwrap_or(0),
        repaired: repaired.filter(|then| crate::is_within(*then, RECENT)),
        is_syncing: File::open(home.file(journal::LOCK))
            .is_ok_and(|it| is_held(&it).unwrap_or(true)),
        feeds: feeds.into_iter().map(named).collect(),
    })
}
