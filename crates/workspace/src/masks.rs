//! The files that a jar has had stand-ins for. They stay masked, wherever they are moved.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use belljar_sys::files::AtPath;
use rustix::fs::FileType;

use crate::disk::Status;
use crate::snapshot::Hash;
use crate::{Project, Result, state};

/// What a rename and a hard link both keep.
type Identity = (u64, u64, i64);

/// Each masked path, and the file that was last seen there.
#[derive(Debug)]
pub struct Masks {
    files: BTreeMap<OsString, Option<Identity>>,
    identities: Vec<Identity>,
    pub digest: Hash,
}

impl Project {
    /// Keeps these files masked in later sessions and out of every snapshot. A relative path is
    /// taken from the root.
    pub fn remember_masked(&self, paths: &[PathBuf]) -> Result<()> {
        let paths: Vec<_> = paths.iter().map(|path| self.root().join(path)).collect();
        if Masks::load(self)?.updated(self, &paths).is_none() {
            return Ok(());
        }
        // Another session may be adding its own.
        let lock_path = self.state_dir().join("masks.lock");
        let lock = state::open_log(&lock_path)?;
        lock.lock().at("lock", &lock_path)?;
        let files = Masks::load(self)?.updated(self, &paths);
        files.map_or(Ok(()), |files| state::save(&self.state_dir().join("masks"), &files))
    }
}

impl Masks {
    pub fn load(project: &Project) -> Result<Self> {
        let files: BTreeMap<_, Option<Identity>> =
            state::load(&project.state_dir().join("masks"))?.unwrap_or_default();
        let mut identities: Vec<_> = files.values().flatten().copied().collect();
        identities.sort_unstable();
        Ok(Self { digest: Hash::of(&state::encode(&files)), files, identities })
    }

    pub fn covers(&self, path: &Path, status: &Status) -> bool {
        self.files.contains_key(path.as_os_str())
            || self.identities.binary_search(&identity(status)).is_ok()
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(Path::new)
    }

    /// Whether a masked file is no longer where it was: replaced, deleted or moved.
    pub fn has_missing(&self, project: &Project) -> bool {
        self.files.iter().any(|(path, old)| {
            old.is_some_and(|(inode, ..)| current(project, path).is_none_or(|now| now.0 != inode))
        })
    }

    fn updated(
        self,
        project: &Project,
        added: &[PathBuf],
    ) -> Option<BTreeMap<OsString, Option<Identity>>> {
        let mut files = self.files.clone();
        files.extend(added.iter().map(|path| (path.into(), current(project, &path.into()))));
        (files != self.files).then_some(files)
    }
}

fn current(project: &Project, path: &OsString) -> Option<Identity> {
    let status = project.disk.status(path.as_ref()).ok()?;
    (status.kind() == FileType::RegularFile).then(|| identity(&status))
}

fn identity(status: &Status) -> Identity {
    (status.inode, status.size, status.modified)
}
