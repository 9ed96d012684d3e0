//! The changes that wait for review, one file each.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use belljar_event::{Change, Held};
use belljar_sys::files::{self, AtPath, create_private_dir};
use serde::{Deserialize, Serialize};

use super::blob::Blob;
use crate::git::Setting;
use crate::snapshot::Hash;
use crate::state::{self, RawPath};
use crate::{Error, Project, Result};

const MAX_ITEMS: usize = 2000;
const MAX_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub session: String,
    pub path: RawPath,
    /// What the host had, or was given instead.
    pub before: Option<Blob>,
    pub after: Option<Blob>,
    /// Where it was moved, if it could not be stored. Then `after` is empty.
    pub aside: Option<RawPath>,
    pub what: String,
    pub keys: Vec<String>,
    /// For a git config file, the settings that were taken out of it.
    pub settings: Vec<Setting>,
    pub everyday: bool,
    pub prevented: bool,
    /// The next session gets it back for as long as it runs.
    pub is_lent: bool,
}

/// Used under the lock on held changes.
pub struct Shelf {
    dir: PathBuf,
}

/// A file's name, `ID-PATH-CONTENTS-KIND`, which answers most questions without reading it.
pub struct Label {
    pub id: u64,
    name: String,
}

impl Item {
    pub fn event(&self, project: &Project, id: u64) -> Held {
        let in_home =
            self.path.strip_prefix(&project.home).ok().filter(|_| !project.contains(&self.path));
        Held {
            id: id.to_string(),
            path: in_home.map_or_else(
                || project.name_of(&self.path),
                |rest| format!("~/{}", rest.display()),
            ),
            change: Change::between(
                self.before.is_some(),
                self.after.is_some() || self.aside.is_some(),
            ),
            what: self.what.clone(),
            keys: self.keys.iter().take(50).cloned().collect(),
            everyday: self.everyday,
            prevented: self.prevented,
        }
    }

    fn name(&self) -> String {
        // Git can write the same settings again, along with harmless ones.
        let after = self.after.as_ref().filter(|_| self.settings.is_empty());
        let contents = (after.map(|after| &after.bytes), &self.settings, &self.aside);
        let kind = if self.is_lent { "lent" } else { "held" };
        format!(
            "{}-{}-{kind}",
            digest(self.path.as_os_str().as_bytes()),
            digest(&state::encode(&contents))
        )
    }

    /// Whether an earlier item for the same path was only a step toward this one.
    fn supersedes(&self, earlier: &Self) -> bool {
        let has_its_keys = earlier.keys.iter().all(|key| self.keys.contains(key));
        let has_its_settings =
            earlier.settings.iter().all(|setting| self.settings.contains(setting));
        self.is_lent && earlier.is_lent && self.before == earlier.before
            || self.prevented
                && earlier.prevented
                && self.session == earlier.session
                && has_its_keys
            || !earlier.settings.is_empty() && has_its_settings
    }
}

impl Shelf {
    pub fn of(project: &Project) -> Self {
        Self { dir: project.state_dir().join("held/items") }
    }

    /// Oldest first.
    pub fn labels(&self) -> Result<Vec<Label>> {
        let mut labels = Vec::new();
        for name in files::list(&self.dir)? {
            let name = name.to_string_lossy().into_owned();
            let id = name.split_once('-').and_then(|(id, _)| id.parse().ok());
            labels.extend(id.map(|id| Label { id, name }));
        }
        labels.sort_by_key(|label| label.id);
        Ok(labels)
    }

    pub fn load(&self, label: &Label) -> Result<Item> {
        let path = self.dir.join(&label.name);
        state::load(&path)?.ok_or(Error::Unreadable(path))
    }

    /// Returns the item's id, and whether it is news to its session. Other contents always get
    /// another id, so that what the user accepts is what they were shown.
    pub fn add(&self, item: &Item) -> Result<(u64, bool)> {
        let (labels, name) = (self.labels()?, item.name());
        if let Some(same) = labels.iter().find(|label| label.name.ends_with(&name)) {
            let earlier = self.load(same)?;
            if earlier != *item {
                state::save(&self.dir.join(&same.name), item)?;
            }
            return Ok((same.id, earlier.session != item.session));
        }
        let size =
            |label: &Label| fs::metadata(self.dir.join(&label.name)).map_or(0, |file| file.len());
        if labels.len() >= MAX_ITEMS || labels.iter().map(size).sum::<u64>() > MAX_BYTES {
            return Err(Error::ShelfFull);
        }
        create_private_dir(&self.dir)?;
        let counter = self.dir.join("count");
        let id =
            state::load::<u64>(&counter)?.unwrap_or(0).max(labels.last().map_or(0, |last| last.id))
                + 1;
        state::save(&counter, &id)?;
        state::save(&self.dir.join(format!("{id}-{name}")), item)?;
        for label in labels.iter().filter(|label| label.is_for(&item.path)) {
            if item.supersedes(&self.load(label)?) {
                self.remove(label)?;
            }
        }
        Ok((id, true))
    }

    pub fn remove(&self, label: &Label) -> Result<()> {
        let path = self.dir.join(&label.name);
        Ok(fs::remove_file(&path).at("remove", &path)?)
    }
}

impl Label {
    pub fn is_lent(&self) -> bool {
        self.name.ends_with("-lent")
    }

    fn is_for(&self, path: &Path) -> bool {
        self.name.split('-').nth(1) == Some(&digest(path.as_os_str().as_bytes()))
    }
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(&Hash::of(bytes).0[..16])
}
