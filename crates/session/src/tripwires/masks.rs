//! Follows names that come to mean another file: a save on the host drops the mask over it.

use std::ffi::OsStr;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use belljar_catalog::credentials::project_file;
use belljar_event::{Body, Contained, Gap, Watched, Witness};
use belljar_jar::Mount;
use belljar_secrets::stand_in_file;
use belljar_sys::Tree;
use rustix::fs::{AtFlags, StatxAttributes, StatxFlags};

use super::{State, Watch, Wire};
use crate::broker::baits_in;
use crate::layout::{MAX_SECRET_FILE, real_values};
use crate::supervisor::Supervisor;

/// The jar can create such files at will, and each takes one of the user's inotify watches.
const MAX_WIRES: usize = 4096;

impl Supervisor {
    /// A name in a watched directory was written or, if `is_new`, created or replaced.
    pub(super) fn changed(&self, state: &mut State, directory: i32, name: &OsStr, is_new: bool) {
        let Some(directory) = state.directories.get(&directory) else { return };
        let (path, mask) = (directory.path.join(name), directory.masks.get(name).cloned());
        let wire = state.wires.iter().position(|wire| wire.watch.path == path);
        if let Some(mask) = mask {
            self.restore_mask(state, mask);
            if let Some(wire) = wire.map(|index| &state.wires[index]) {
                // If the new contents cannot be read, the old stand-in stays.
                self.refresh_stand_in(wire).ok();
            }
        } else if let Some(index) = wire.or_else(|| self.add_new_secret(state, &path))
            && is_new
            && state.wires[index].watch.staged.is_none()
        {
            // It may be gone again, or be something that cannot be watched.
            self.tripwires.follow(state, index).ok();
        }
    }

    /// Any of the events that were lost could have been a decoy's.
    pub(super) fn lost_track(&self, state: &mut State) {
        let reason = "the jar opened and changed watched files faster than they could be followed";
        self.recorder
            .record(Witness::Kernel, Body::Gap(Gap { reason: reason.to_owned(), lost: None }));
        let masks = state.directories.values().flat_map(|directory| directory.masks.values());
        for mask in masks.cloned().collect::<Vec<_>>() {
            self.restore_mask(state, mask);
        }
        // A lease that is still held proves that its decoy was not opened.
        let is_in_doubt =
            |wire: &Wire| wire.watch.watched == Watched::Decoy && !wire.is_untouched();
        if state.wires.iter().any(is_in_doubt) {
            self.contain(state, Contained { reason: reason.to_owned(), path: None, process: None });
        }
    }

    fn restore_mask(&self, state: &mut State, mask: Mount) {
        let is_mounted = |file| {
            let status = rustix::fs::statx(file, "", AtFlags::EMPTY_PATH, StatxFlags::empty());
            status.is_ok_and(|status| status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
        };
        if !self.tripwires.handle(mask.target()).is_ok_and(is_mounted)
            && let Err(error) = self.jar.mount(mask)
        {
            state.contained = true;
            self.fail(format_args!("a secret file could not be hidden again: {error}"));
        }
    }

    /// Gives the jar the settings that the user has just saved, still without their secrets.
    fn refresh_stand_in(&self, Wire { watch, staged, .. }: &Wire) -> io::Result<()> {
        let (Watched::StandIn, Some(file), None) =
            (watch.watched, staged, self.rule_for(&watch.path))
        else {
            return Ok(());
        };
        let inside = watch.path.strip_prefix("/").unwrap_or(&watch.path);
        let real = Tree::open(Path::new("/"))?.read(inside, MAX_SECRET_FILE)?;
        let stand_in = stand_in_file(&watch.path.to_string_lossy(), &real, &self.tripwires.seed);
        let secrets = stand_in.iter().flat_map(real_values);
        let store = self.recorder.session.store();
        store
            .teach(|redactor| secrets.for_each(|it| redactor.learn(&it.name, &it.value)))
            .map_err(io::Error::other)?;
        let path = self.dirs.display(&watch.path);
        self.broker.vault.plant(stand_in.iter().flat_map(|it| baits_in(path.clone(), it)));
        let content = stand_in.map_or(real, |stand_in| stand_in.content);
        file.write_all_at(&content, 0)?;
        file.set_len(content.len() as u64)
    }

    /// A secret file that appears mid-session may be the agent's own work, so it is only watched.
    fn add_new_secret(&self, state: &mut State, path: &Path) -> Option<usize> {
        let kind = project_file(&path.to_string_lossy()).filter(|kind| !kind.mostly_settings)?;
        let is_file = self
            .tripwires
            .handle(path)
            .and_then(|file| std::fs::File::from(file).metadata())
            .ok()?
            .is_file();
        (is_file && self.project.contains(path) && state.wires.len() < MAX_WIRES).then(|| {
            let watch = Watch {
                path: path.to_owned(),
                watched: Watched::Secret,
                holds: kind.holds,
                staged: None,
                decoy: None,
            };
            state.wires.push(Wire::new(watch));
            state.wires.len() - 1
        })
    }

    fn rule_for(&self, path: &Path) -> Option<belljar_policy::config::Treatment> {
        self.config.treatment(path, &self.dirs.home, self.project.root())
    }
}
