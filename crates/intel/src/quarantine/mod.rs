//! Installed packages that have been moved out of harm's way, and can be put back as they were.

mod transfer;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use belljar_event::{Package, Timestamp};
use belljar_sys::Tree;
use belljar_sys::files::{self, AtPath, FileError, if_exists};
use belljar_sys::tree::split;
use serde::{Deserialize, Serialize};

use crate::installed::{Disk, Installed};

const FORMAT: u32 = 1;
const ENTRY: &str = "entry.json";
/// An entry on each line, for each time that its state changed.
const HISTORY: &str = "history.jsonl";

/// A directory for each entry, which holds its description and its parts, named by number.
pub struct Quarantine {
    directory: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    format: u32,
    pub id: String,
    pub package: Package,
    pub reason: String,
    pub state: State,
    /// When it came into that state.
    pub time: Timestamp,
    /// Where it was found.
    pub path: PathBuf,
    /// Where each part came from.
    pub parts: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Quarantined,
    Restored,
    Purged,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Quarantined => "quarantined",
            Self::Restored => "restored",
            Self::Purged => "purged",
        }
    }
}

impl Quarantine {
    pub fn new(state: &Path) -> Self {
        Self { directory: state.join("quarantine") }
    }

    /// Oldest first.
    pub fn list(&self) -> Result<Vec<Entry>, FileError> {
        let mut entries = Vec::new();
        for name in files::list(&self.directory)? {
            let path = self.directory.join(name).join(ENTRY);
            let Some(bytes) = files::read(&path)? else { continue };
            let entry: Entry = serde_json::from_slice(&bytes).at("read", &path)?;
            if entry.format != FORMAT {
                return Err(io::Error::other("a newer belljar wrote it")).at("read", &path);
            }
            entries.push(entry);
        }
        entries.sort_by_key(|entry| entry.time);
        Ok(entries)
    }

    pub fn history(&self) -> Result<Vec<Entry>, FileError> {
        let path = self.directory.join(HISTORY);
        let bytes = files::read(&path)?.unwrap_or_default();
        serde_json::Deserializer::from_slice(&bytes)
            .into_iter()
            .collect::<Result<_, _>>()
            .at("read", &path)
    }

    /// The entry is written first, so that whatever has moved can be restored if this fails.
    /// Nothing outside the directory `within` is touched.
    pub fn take(
        &self,
        installed: &Installed,
        within: &Path,
        reason: &str,
    ) -> Result<Entry, FileError> {
        let Installed { package, path } = installed.clone();
        let disk = Disk::new(within).at("open", &path)?;
        let parts = installed.parts(&disk).at("list the files of", &path)?;
        let time = Timestamp::now();
        let id =
            format!("{:.8}", blake3::hash(format!("{time}{path:?}").as_bytes()).to_hex().as_str());
        let entry = Entry {
            format: FORMAT,
            id,
            package,
            reason: reason.to_owned(),
            state: State::Quarantined,
            time,
            path,
            parts,
        };
        let place = self.directory.join(&entry.id);
        let described = serde_json::to_vec_pretty(&entry).at("describe", &entry.path)?;
        files::write_private(&place.join(ENTRY), &described)?;
        let held = Tree::open(&place).at("open", &place)?;
        for (number, part) in entry.parts.iter().enumerate() {
            let moved = split(part).and_then(|(directory, name)| {
                transfer::transfer(
                    (&disk.dir(directory)?, name),
                    (&held, number.to_string().as_ref()),
                )
            });
            if moved.is_err() && number == 0 && held.stat("0".as_ref()).is_err() {
                self.remove(&entry)?;
            }
            moved.at("move", part)?;
        }
        self.record(&entry, State::Quarantined).map(|()| entry)
    }

    /// Replaces nothing: if any part's place is taken, all stay where they are.
    pub fn restore(&self, entry: &Entry) -> Result<(), FileError> {
        let place = self.directory.join(&entry.id);
        let (held, disk) =
            (Tree::open(&place).at("open", &place)?, Disk::new(&place).at("open", &place)?);
        let numbered = entry
            .parts
            .iter()
            .enumerate()
            .map(|(number, part)| (PathBuf::from(number.to_string()), part));
        let parts: Vec<_> = numbered.filter(|(number, _)| held.stat(number).is_ok()).collect();
        for (_, part) in &parts {
            let obstacle = match if_exists(disk.stat(part)) {
                Ok(None) => continue,
                Ok(Some(_)) => "something else is there now; remove it first",
                Err(error)
                    if error.raw_os_error() == Some(rustix::io::Errno::LOOP.raw_os_error()) =>
                {
                    "a link is on the way there now; remove it first"
                }
                Err(error) => return Err(error).at("restore", part),
            };
            return Err(io::Error::other(obstacle)).at("restore", part);
        }
        for (number, part) in parts {
            let moved = split(part).and_then(|(directory, name)| {
                transfer::transfer((&held, &number), (&disk.create_dir(directory)?, name))
            });
            moved.at("restore", part)?;
        }
        self.record(entry, State::Restored)?;
        self.remove(entry)
    }

    pub fn purge(&self, entry: &Entry) -> Result<(), FileError> {
        self.record(entry, State::Purged)?;
        self.remove(entry)
    }

    fn record(&self, entry: &Entry, state: State) -> Result<(), FileError> {
        let path = self.directory.join(HISTORY);
        let entry = Entry { state, time: Timestamp::now(), ..entry.clone() };
        let line = serde_json::to_string(&entry).at("write", &path)? + "\n";
        files::open_log(&path)?.write_all(line.as_bytes()).at("write", &path)
    }

    fn remove(&self, entry: &Entry) -> Result<(), FileError> {
        files::remove_tree(&self.directory.join(&entry.id))
    }
}
