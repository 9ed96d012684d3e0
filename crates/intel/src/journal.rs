//! How the last syncs went. It changes only under the lock that a sync holds.

use std::collections::BTreeMap;
use std::time::Duration;

use belljar_event::Timestamp;
use belljar_sys::files::{self, FileError, create_private_dir};
use serde::{Deserialize, Serialize};

use crate::home::Home;

pub(crate) const LOCK: &str = "sync.lock";
/// Apart from the stores, whose writers clear away each other's temporary files.
const DIRECTORY: &str = "sync";
const FILE: &str = "sync/journal-1.json";
const FIRST_BACK_OFF: Duration = Duration::from_mins(5);

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Journal {
    pub attempted: Option<Timestamp>,
    /// How many syncs in a row have not succeeded, counting one that has only begun.
    failures: u32,
    pub feeds: BTreeMap<String, Attempt>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub succeeded: Option<Timestamp>,
    pub failure: Option<String>,
}

impl Journal {
    /// Losing it only brings the next sync forward.
    pub fn read(home: &Home) -> Self {
        let bytes = home.read(FILE).ok().flatten();
        bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    pub fn is_due(&self, every: Duration) -> bool {
        let wait = match self.failures {
            0 => every,
            failures => every.min(FIRST_BACK_OFF * (1 << (failures - 1).min(10))),
        };
        self.attempted.is_none_or(|then| !crate::is_within(then, wait))
    }

    pub fn begin(&mut self, home: &Home) -> Result<(), FileError> {
        self.failures = self.failures.saturating_add(1);
        self.write(home)
    }

    pub fn note(&mut self, feed: &str, failures: &[String]) {
        let attempt = self.feeds.entry(feed.to_owned()).or_default();
        attempt.failure = failures.first().cloned();
        if failures.is_empty() {
            attempt.succeeded = Some(Timestamp::now());
        }
    }

    pub fn finish(&mut self, home: &Home, succeeded: bool) -> Result<(), FileError> {
        self.failures = if succeeded { 0 } else { self.failures.max(1) };
        self.write(home)
    }

    fn write(&mut self, home: &Home) -> Result<(), FileError> {
        self.attempted = Some(Timestamp::now());
        create_private_dir(&home.file(DIRECTORY))?;
        files::replace_json(&home.file(FILE), self)
    }
}
