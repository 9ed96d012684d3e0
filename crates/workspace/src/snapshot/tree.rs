//! A snapshot's directories, each stored under its hash, and the differences between two snapshots.
//!
//! The top directory lists the project's places by their absolute paths.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use belljar_event::Change;
use serde::{Deserialize, Serialize};

use super::objects::{Hash, Objects};
use crate::disk::Status;
use crate::scan::Fingerprint;
use crate::{Error, Project, Result, state};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub name: OsString,
    pub content: Content,
    /// Only the mode, for a directory.
    pub status: Status,
    /// The file was older than the walk that saw it, so any later write shows in its status.
    pub settled: bool,
    pub ignored: bool,
    /// For a directory in which everything was settled.
    pub shortcut: Option<Shortcut>,
}

/// Lets the next snapshot reuse a directory without reading its entries.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shortcut {
    /// Of the walk, and of the masks that were in force.
    pub fingerprint: Fingerprint,
    /// The bytes that it holds of the work tree, ignored files and git data.
    pub used: [u64; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    File(Hash),
    Link(Hash),
    Dir(Hash),
    Unsaved(Unsaved),
}

/// Why a snapshot does not hold something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unsaved {
    Secret,
    TooLarge,
    OverBudget,
    Generated,
    Unreadable,
    Special,
}

/// One path in two snapshots. What a created or deleted directory holds is listed after it.
#[derive(Clone, Debug)]
pub struct Difference {
    pub path: PathBuf,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
    /// The outermost git directory that holds it, or that it is.
    pub git_dir: Option<PathBuf>,
}

/// Reads snapshots, keeping the directories that it has looked things up in.
pub struct Trees<'a> {
    project: &'a Project,
    pub objects: &'a Objects,
    seen: RefCell<HashMap<Hash, Rc<[Entry]>>>,
}

impl Unsaved {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Secret => "a secret file, never saved",
            Self::TooLarge => "too large to save",
            Self::OverBudget => "past the size limit of a snapshot",
            Self::Generated => "dependencies or build output, not saved",
            Self::Unreadable => "could not be read",
            Self::Special => "a socket or pipe",
        }
    }
}

impl Entry {
    pub fn permissions(&self) -> u32 {
        self.status.mode & 0o7777
    }

    /// The hash of a file's contents or a link's target.
    pub fn saved(&self) -> Option<Hash> {
        match self.content {
            Content::File(hash) | Content::Link(hash) => Some(hash),
            _ => None,
        }
    }

    pub fn dir(&self) -> Option<Hash> {
        if let Content::Dir(hash) = self.content { Some(hash) } else { None }
    }

    pub fn unsaved(&self) -> Option<Unsaved> {
        if let Content::Unsaved(why) = self.content { Some(why) } else { None }
    }

    /// Whether a user would see no difference, leaving aside what a directory holds.
    pub fn is_like(&self, other: &Self) -> bool {
        self.status.mode == other.status.mode
            && match (self.saved(), other.saved()) {
                (Some(one), Some(other)) => one == other,
                _ => self.is_same_file(other),
            }
    }

    /// Going by its status alone, and whatever its mode.
    pub fn is_same_file(&self, other: &Self) -> bool {
        let look = |entry: &Self| (entry.status.inode, entry.status.size, entry.status.modified);
        look(self) == look(other)
    }
}

pub fn are_alike(one: Option<&Entry>, other: Option<&Entry>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => one.is_like(other),
        (one, other) => one.is_none() && other.is_none(),
    }
}

impl Difference {
    pub fn change(&self) -> Change {
        Change::between(self.before.is_some(), self.after.is_some())
    }

    pub fn sides(&self) -> impl Iterator<Item = &Entry> {
        self.before.iter().chain(&self.after)
    }

    pub fn is_dir(&self) -> bool {
        self.sides().all(|entry| entry.dir().is_some())
    }

    pub fn is_ignored(&self) -> bool {
        self.sides().all(|entry| entry.ignored)
    }
}

impl<'a> Trees<'a> {
    pub fn new(project: &'a Project, objects: &'a Objects) -> Self {
        Self { project, objects, seen: RefCell::default() }
    }

    pub fn entry(&self, top: Hash, path: &Path) -> Result<Option<Entry>> {
        let places = self.cached(top)?;
        let Some((place, below)) =
            places.iter().find_map(|place| Some((place, path.strip_prefix(&place.name).ok()?)))
        else {
            return Ok(None);
        };
        let mut entry = place.clone();
        for name in below {
            let Some(dir) = entry.dir() else { return Ok(None) };
            let Some(next) = find(&self.cached(dir)?, name).cloned() else { return Ok(None) };
            entry = next;
        }
        Ok(Some(entry))
    }

    /// The contents of a file that the snapshot saved.
    pub fn read(&self, top: Hash, path: &Path) -> Result<Option<Vec<u8>>> {
        let hash = self.entry(top, path)?.and_then(|entry| entry.saved());
        hash.map(|hash| self.objects.read(&hash)).transpose()
    }

    /// Visits everything below `path`.
    pub fn visit(
        &self,
        top: Hash,
        path: &Path,
        visitor: &mut dyn FnMut(&Path, &Entry),
    ) -> Result<()> {
        let Some(dir) = self.entry(top, path)?.and_then(|entry| entry.dir()) else { return Ok(()) };
        for entry in self.cached(dir)?.iter() {
            let path = path.join(&entry.name);
            visitor(&path, entry);
            if entry.dir().is_some() {
                self.visit(top, &path, visitor)?;
            }
        }
        Ok(())
    }

    /// Sorted by path, so a directory comes before what it holds.
    pub fn compare(&self, before: Hash, after: Hash) -> Result<Vec<Difference>> {
        let mut found = Vec::new();
        self.compare_dirs(Path::new(""), [Some(before), Some(after)], None, &mut found)?;
        Ok(found)
    }

    fn compare_dirs(
        &self,
        path: &Path,
        dirs: [Option<Hash>; 2],
        git_dir: Option<&Path>,
        found: &mut Vec<Difference>,
    ) -> Result<()> {
        if dirs[0] == dirs[1] {
            return Ok(());
        }
        let load =
            |dir: Option<Hash>| dir.map_or(Ok(Vec::new()), |dir| entries(self.objects, &dir));
        let (old, new) = (load(dirs[0])?, load(dirs[1])?);
        let mut names: Vec<_> = old.iter().chain(&new).map(|entry| &entry.name).collect();
        names.sort();
        names.dedup();
        for name in names {
            let (before, after) = (find(&old, name), find(&new, name));
            if before == after {
                continue;
            }
            let path = path.join(name);
            let dirs = [before, after].map(|side| side.and_then(Entry::dir));
            let is_git_dir = dirs != [None; 2] && self.project.is_git_dir(&path);
            let git_dir = git_dir.or(is_git_dir.then_some(&path));
            if !are_alike(before, after) {
                let (before, after) = (before.cloned(), after.cloned());
                let git_dir = git_dir.map(Path::to_owned);
                found.push(Difference { path: path.clone(), before, after, git_dir });
            }
            // What a directory held cannot be compared with a side that was not walked.
            if !before.into_iter().chain(after).any(is_unwalked_dir) {
                self.compare_dirs(&path, dirs, git_dir, found)?;
            }
        }
        Ok(())
    }

    fn cached(&self, dir: Hash) -> Result<Rc<[Entry]>> {
        if let Some(known) = self.seen.borrow().get(&dir) {
            return Ok(known.clone());
        }
        let loaded: Rc<[Entry]> = entries(self.objects, &dir)?.into();
        self.seen.borrow_mut().insert(dir, loaded.clone());
        Ok(loaded)
    }
}

fn is_unwalked_dir(entry: &Entry) -> bool {
    entry.unsaved().is_some() && entry.status.kind().is_dir()
}

pub fn entries(objects: &Objects, dir: &Hash) -> Result<Vec<Entry>> {
    state::decode(&objects.read(dir)?).ok_or(Error::DamagedSnapshot)
}

pub fn find<'a>(entries: &'a [Entry], name: &OsStr) -> Option<&'a Entry> {
    entries.binary_search_by(|entry| (*entry.name).cmp(name)).ok().map(|at| &entries[at])
}
