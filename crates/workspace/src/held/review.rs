//! The user's side of held changes: see them, accept them or drop them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use belljar_catalog::code_paths::Runner;
use belljar_event::Held;
use belljar_sys::Dirs;
use belljar_sys::dirs::real_path;
use belljar_sys::files::{AtPath, if_exists};
use serde_json::Value;

use super::Desk;
use super::blob::{Blob, Found, put};
use super::everyday::{are_preferences, changed_keys, object};
use super::shelf::{Item, Label, Shelf};
use crate::git::SealedGit;
use crate::{Error, Project, Result};

#[derive(Debug)]
pub struct HeldChange {
    pub id: u64,
    pub session: String,
    pub path: PathBuf,
    pub summary: Held,
    /// Modes as git writes them, and a file's contents or a link's target.
    pub before: Option<(u32, Vec<u8>)>,
    pub after: Option<(u32, Vec<u8>)>,
    /// Where it is, if it was too large or too odd to store.
    pub aside: Option<PathBuf>,
}

/// A change that a jar made to its copy of an agent's settings in the home.
#[derive(Debug)]
pub struct Proposed {
    /// On the host.
    pub path: PathBuf,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
    pub executable: bool,
}

impl Project {
    /// Every project that has changes waiting for review.
    pub fn with_held_changes(dirs: &Dirs) -> Result<Vec<Self>> {
        let mut projects = Vec::new();
        for state_dir in Self::state_dirs(dirs)? {
            let project = Self::recall(&state_dir, dirs)?;
            if project.held_count()? > 0 {
                projects.push(project);
            }
        }
        Ok(projects)
    }

    /// `None` if the session has been told of it already.
    pub fn hold_proposed(&self, session: &str, proposed: Proposed) -> Result<Option<Held>> {
        let Proposed { path, before, after, executable } = proposed;
        let keys = changed_keys(
            before.as_deref().unwrap_or_default(),
            after.as_deref().unwrap_or_default(),
        );
        let item = Item {
            session: session.to_owned(),
            path: path.into(),
            everyday: are_preferences(&keys),
            keys,
            before: before.map(|bytes| Blob::file(0o600, bytes)),
            after: after.map(|bytes| Blob::file(if executable { 0o700 } else { 0o600 }, bytes)),
            aside: None,
            what: Runner::Agent.describe().to_owned(),
            settings: Vec::new(),
            prevented: true,
            is_lent: false,
        };
        let (id, is_news) = Desk::open(self)?.shelf.add(&item)?;
        Ok(is_news.then(|| item.event(self, id)))
    }

    pub fn held_count(&self) -> Result<usize> {
        Ok(Shelf::of(self).labels()?.len())
    }

    /// Oldest first.
    pub fn held_changes(&self) -> Result<Vec<HeldChange>> {
        if self.held_count()? == 0 {
            return Ok(Vec::new());
        }
        let desk = Desk::open(self)?;
        let change = |label: &Label| {
            let item = desk.shelf.load(label)?;
            Ok(HeldChange {
                id: label.id,
                summary: item.event(self, label.id),
                session: item.session,
                path: item.path.to_path_buf(),
                before: item.before.map(|blob| (blob.mode, blob.bytes)),
                after: item.after.map(|blob| (blob.mode, blob.bytes)),
                aside: item.aside.map(|aside| aside.to_path_buf()),
            })
        };
        desk.shelf.labels()?.iter().map(change).collect()
    }

    /// Makes a held change on the host. If the file has changed since, settings are merged; where
    /// they cannot be, `force` replaces it and holds the replaced version in turn.
    pub fn accept_held(&self, id: u64, force: bool) -> Result<()> {
        let mut desk = Desk::open(self)?;
        let (label, item) = desk.take(id)?;
        if let Some(aside) = item.aside {
            return Err(Error::SetAside { id, aside: aside.to_path_buf() });
        }
        let in_project = self.contains(&item.path);
        // Files in the home are often links into a repository of dotfiles.
        let is_trusted = !in_project && !self.jar_writable().contains(&item.path);
        let path = if is_trusted { real_path(&item.path) } else { item.path.to_path_buf() };
        let found = Found::at(&self.disk, &path).at("read", &path)?;
        let conflict = || Error::Conflict { id, path: path.clone() };
        if matches!(found, Found::Other) {
            return Err(conflict());
        }
        let current = found.blob();
        let is = |side: &Option<Blob>| {
            current.map(|now| &now.bytes) == side.as_ref().map(|blob| &blob.bytes)
        };
        let mut wanted = item.after.clone();
        if !is(&item.before) && !is(&item.after) {
            match current.and_then(|current| self.merge(&item, current)) {
                Some(merged) => wanted = Some(merged),
                None if force => {
                    let replaced = Item {
                        before: item.after.clone(),
                        after: current.cloned(),
                        keys: Vec::new(),
                        settings: Vec::new(),
                        prevented: false,
                        is_lent: false,
                        ..item.clone()
                    };
                    desk.shelf.add(&replaced)?;
                }
                None => return Err(conflict()),
            }
        }
        if let Some(wanted) = wanted.as_mut().filter(|_| !in_project) {
            wanted.mode |=
                current.filter(|current| !current.is_link()).map_or(0, |current| current.mode);
        }
        put(&self.disk, &path, wanted.as_ref()).at("write", &path)?;
        if in_project {
            desk.baseline.files.remove(path.as_path());
            desk.baseline.files.extend(wanted.map(|wanted| (path.into(), wanted)));
            desk.baseline.adopt(self, BTreeSet::new(), &desk.stored)?;
            desk.save()?;
        }
        desk.shelf.remove(&label)
    }

    pub fn drop_held(&self, id: u64) -> Result<()> {
        let desk = Desk::open(self)?;
        let (label, item) = desk.take(id)?;
        if let Some(aside) = &item.aside {
            if_exists(self.disk.remove_file(aside)).at("remove", aside)?;
        }
        desk.shelf.remove(&label)
    }

    fn merge(&self, item: &Item, current: &Blob) -> Option<Blob> {
        let after = item.after.as_ref().filter(|after| !after.is_link() && !current.is_link())?;
        let bytes = if !item.settings.is_empty() {
            let git = SealedGit::new(self).ok()?;
            git.with_values(&current.bytes, &item.keys, &git.settings(&after.bytes).ok()?).ok()?
        } else {
            let before = item.before.as_ref().map_or(&[][..], |before| &before.bytes);
            let [before, after, current] =
                [before, &after.bytes, &current.bytes].map(|text| object(text).map(Value::Object));
            let merged = merge_json(Some(&before?), Some(&after?), Some(&current?))??;
            format!("{merged:#}\n").into_bytes()
        };
        Some(Blob { mode: current.mode, bytes })
    }
}

impl Desk<'_> {
    fn take(&self, id: u64) -> Result<(Label, Item)> {
        let label = self
            .shelf
            .labels()?
            .into_iter()
            .find(|label| label.id == id)
            .ok_or(Error::NotHeld(id))?;
        let item = self.shelf.load(&label)?;
        Ok((label, item))
    }
}

/// Applies the step from `before` to `after` to `current`. The inner `None` is an absent key, and
/// the outer one a conflict.
fn merge_json(
    before: Option<&Value>,
    after: Option<&Value>,
    current: Option<&Value>,
) -> Option<Option<Value>> {
    if before == after || after == current {
        return Some(current.cloned());
    }
    match (after, current) {
        _ if before == current => Some(after.cloned()),
        (Some(Value::Object(new)), Some(Value::Object(current))) => {
            let (old, mut merged) = (before.and_then(Value::as_object), current.clone());
            for key in new.keys().chain(old.into_iter().flat_map(|old| old.keys())) {
                match merge_json(old.and_then(|old| old.get(key)), new.get(key), current.get(key))?
                {
                    Some(value) => merged.insert(key.clone(), value),
                    None => merged.remove(key),
                };
            }
            Some(Some(merged.into()))
        }
        _ => None,
    }
}
