//! The session's copy of what a native jar would take from the project's state: its home, and its
//! private copies of guarded files.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use belljar_container::STORE;
use belljar_container::mirror::Mirror;
use belljar_jar::Source;
use belljar_sys::files::remove_tree;

use crate::image::wire::Brief;

pub(super) struct Workspace {
    pub(super) mirror: Mirror,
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
        Ok(Self { mirror: Mirror::new(&path)?, _claim: claim })
    }

    /// Points the plan at the copies.
    pub(super) fn take_over(&self, Brief { blueprint, state, .. }: &mut Brief) {
        for mount in &mut blueprint.plan.mounts {
            if let Source::Host(path, _) = &mut mount.source
                && let Ok(inside) = Path::new(path).strip_prefix(&state)
            {
                *path = self.mirror.root().join(inside).into();
            }
        }
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // The next session removes what is left.
        remove_tree(self.mirror.root()).ok();
    }
}
