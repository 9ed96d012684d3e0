//! The session's copy of what a native jar would take from the project's state: its home, and its
//! private copies of guarded files. Package caches are too large to copy, and stay in the store.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use belljar_catalog::toolchains::CACHE_DIRECTORIES;
use belljar_container::STORE;
use belljar_container::mirror::Mirror;
use belljar_jar::{Access, Mount, Source};
use belljar_sys::Tree;
use belljar_sys::files::remove_tree;

use crate::image::wire::Brief;

pub(super) struct Workspace {
    pub(super) mirror: Mirror,
    path: PathBuf,
    /// Locked for as long as the session lasts.
    _claim: File,
}

impl Workspace {
    pub(super) fn new() -> io::Result<Self> {
        let sessions = Path::new(STORE).join("sessions");
        fs::create_dir_all(&sessions)?;
        let turn = File::open(&sessions)?;
        turn.lock()?;
        for left in fs::read_dir(&sessions)?.flatten().map(|entry| entry.path()) {
            if File::open(&left).is_ok_and(|claim| claim.try_lock().is_ok()) {
                remove_tree(&left).map_err(io::Error::other)?;
            }
        }
        let path = tempfile::tempdir_in(&sessions)?.keep();
        let claim = File::open(&path)?;
        claim.lock()?;
        Ok(Self { mirror: Mirror::new(&path)?, path, _claim: claim })
    }

    /// Points the plan at the copies.
    pub(super) fn take_over(&self, Brief { blueprint, state, .. }: &mut Brief) -> io::Result<()> {
        for mount in &mut blueprint.plan.mounts {
            if let Source::Host(path, _) = &mut mount.source
                && let Ok(inside) = Path::new(path).strip_prefix(&state)
            {
                *path = self.path.join(inside).into();
            }
        }
        let store = Tree::open(Path::new(STORE))?;
        let (home, mounts) = (&blueprint.duties.home, blueprint.plan.mounts.clone());
        // What the user passed in stays as it is.
        let is_free = |cache: &&&str| {
            let holds = |mount: &Mount| {
                mount.target() != home && home.join(cache).starts_with(mount.target())
            };
            !mounts.iter().any(holds)
        };
        for cache in CACHE_DIRECTORIES.iter().filter(is_free) {
            let kept = Path::new("caches").join(cache);
            store.create_dir(&kept)?;
            let source = Source::Host(Path::new(STORE).join(kept).into(), Access::Writable);
            blueprint.plan.mounts.insert(0, Mount::place(home.join(cache), source));
        }
        Ok(())
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // The next session removes what is left.
        remove_tree(&self.path).ok();
    }
}
