//! The files that a jar has had stand-ins for. They stay masked, wherever they are moved.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use belljar_sys::lock::Lock;

use crate::disk::Status;
use crate::snapshot::Hash;
use crate::state::{self, RawPath};
use crate::{Project, Result};

/// What a rename and a hard link both keep.
type Identity = (u64, u64, i64);
/// Each path that has been masked, and the file that was masked there last.
type Files = BTreeMap<RawPath, Option<Identity>>;

#[derive(Debug)]
pub struct Masks {
    files: Files,
    identities: Vec<Identity>,
    pub digest: Hash,
}

impl Project {
    /// Keeps these files masked in later sessions and out of every snapshot. A relative path is
    /// taken from the root.
    pub fn remember_masked(&self, paths: &[PathBuf]) -> Result<()> {
        self.change_masks(|files| {
            for path in paths.iter().map(|path| self.root().join(path)) {
                files.insert(path.as_path().into(), current(self, &path));
            }
        })
    }

    /// Those of these masked files that have been moved since they were first masked and last saved.
    pub(crate) fn moved_among(&self, paths: &[PathBuf], masks: &Masks) -> Result<Vec<PathBuf>> {
        // Kept apart, since a file's earlier path is forgotten once the new one is known.
        let file = self.state_dir().join("masks-moved");
        let known: BTreeSet<Identity> = state::load(&file)?.unwrap_or_default();
        let moved = paths.iter().filter_map(|path| {
            let now = current(self, path)?;
            let is_new_here = masks.identities.binary_search(&now).is_ok()
                && masks.files.get(path.as_path()) != Some(&Some(now));
            (is_new_here || known.contains(&now)).then(|| (path.clone(), now))
        });
        let (paths, identities): (Vec<_>, BTreeSet<_>) = moved.unzip();
        if self.is_pinned && !identities.is_subset(&known) {
            state::save(&file, &(&identities | &known))?;
        }
        Ok(paths)
    }

    /// Stops looking for the masked files that have left their paths.
    pub(crate) fn forget_missing_masked(&self) -> Result<()> {
        self.change_masks(|files| {
            for (path, identity) in files {
                identity.take_if(|old| is_missing(self, path, old));
            }
        })
    }

    fn change_masks(&self, change: impl Fn(&mut Files)) -> Result<()> {
        let changed = || -> Result<_> {
            let old = load(self)?;
            let mut new = old.clone();
            change(&mut new);
            Ok((new != old).then_some(new))
        };
        if changed()?.is_none() {
            return Ok(());
        }
        // Another session may be adding its own.
        let _lock = Lock::creating(&self.state_dir().join("masks.lock"))?;
        changed()?.map_or(Ok(()), |files| state::save(&file(self), &files))
    }
}

impl Masks {
    pub fn load(project: &Project) -> Result<Self> {
        let files = load(project)?;
        let mut identities: Vec<_> = files.values().flatten().copied().collect();
        identities.sort_unstable();
        Ok(Self { digest: Hash::of(&state::encode(&files)), files, identities })
    }

    /// Whether this very file was masked, under any name.
    pub fn has_file(&self, status: &Status) -> bool {
        self.identities.binary_search(&identity(status)).is_ok()
    }

    pub fn has_path(&self, path: &Path) -> bool {
        self.files.contains_key(path)
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(|path| &**path)
    }

    /// Whether a masked file is no longer where it was: replaced, deleted or moved.
    pub fn has_missing(&self, project: &Project) -> bool {
        self.files.iter().any(|(path, old)| old.is_some_and(|old| is_missing(project, path, &old)))
    }
}

fn file(project: &Project) -> PathBuf {
    project.state_dir().join("masks")
}

fn load(project: &Project) -> Result<Files> {
    Ok(state::load(&file(project))?.unwrap_or_default())
}

fn is_missing(project: &Project, path: &Path, (inode, ..): &Identity) -> bool {
    current(project, path).is_none_or(|now| now.0 != *inode)
}

fn current(project: &Project, path: &Path) -> Option<Identity> {
    let status = project.disk.status(path).ok()?;
    status.kind().is_file().then(|| identity(&status))
}

fn identity(status: &Status) -> Identity {
    (status.inode, status.size, status.modified)
}
