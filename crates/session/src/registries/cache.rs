//! Remembers what was found, since asking a tool or a registry takes far longer than a connection.

use std::fs;
use std::path::PathBuf;

use belljar_event::Timestamp;
use belljar_sys::{Dirs, files};
use serde::{Deserialize, Serialize};

use belljar_policy::network::Url;

const FORMAT: u32 = 1;
const KEEP_SECONDS: i64 = 24 * 60 * 60;
const RETRY_SECONDS: i64 = 10 * 60;

pub struct Cache(PathBuf);

#[derive(Serialize, Deserialize)]
struct Entry {
    format: u32,
    fingerprint: String,
    expires: i64,
    addresses: Vec<String>,
}

impl Cache {
    pub fn new(dirs: &Dirs) -> Self {
        Self(dirs.state.join("registries"))
    }

    /// The fresh answer under `name`, or else `find`'s. If that fails, the last answer stands.
    pub fn get(
        &self,
        name: &str,
        fingerprint: &str,
        find: impl FnOnce() -> Option<Vec<Url>>,
    ) -> Vec<Url> {
        let now = Timestamp::now().as_second();
        let last = self.entry(name, fingerprint);
        if let Some(entry) = last.as_ref().filter(|entry| entry.expires > now) {
            return entry.addresses();
        }
        let (mut addresses, keep) = match find() {
            Some(addresses) => (addresses, KEEP_SECONDS),
            None => (last.map(|entry| entry.addresses()).unwrap_or_default(), RETRY_SECONDS),
        };
        addresses.sort();
        addresses.dedup();
        let entry = Entry {
            format: FORMAT,
            fingerprint: fingerprint.to_owned(),
            expires: now + keep,
            addresses: addresses.iter().map(Url::to_string).collect(),
        };
        // An answer that cannot be saved is found again next time.
        self.save(name, &entry).unwrap_or_default();
        addresses
    }

    /// The last answer under `name`, however old.
    pub fn last(&self, name: &str, fingerprint: &str) -> Vec<Url> {
        self.entry(name, fingerprint).map(|entry| entry.addresses()).unwrap_or_default()
    }

    fn entry(&self, name: &str, fingerprint: &str) -> Option<Entry> {
        let entry: Entry = serde_json::from_slice(&fs::read(self.file(name)).ok()?).ok()?;
        (entry.format == FORMAT && entry.fingerprint == fingerprint).then_some(entry)
    }

    fn save(&self, name: &str, entry: &Entry) -> Option<()> {
        files::write_private(&self.file(name), &serde_json::to_vec(entry).ok()?).ok()
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}.json"))
    }
}

impl Entry {
    fn addresses(&self) -> Vec<Url> {
        self.addresses.iter().filter_map(|text| Url::parse(text)).collect()
    }
}
