//! Follows names that come to mean another file: a save on the host drops the mask over it.

use std::ffi::OsStr;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use belljar_catalog::credentials::project_file;
use belljar_event::{Body, Contained, Gap, Watched};
use belljar_jar::Mount;
use rustix::fs::{AtFlags, StatxAttributes, StatxFlags};

use super::{State, Watch, Wire};
use crate::warden::Warden;

/// The jar can create such files at will, and each takes one of the user's inotify watches.
const MAX_WIRES: usize = 4096;

impl Warden {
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
        self.record(Body::Gap(Gap { reason: reason.to_owned(), lost: None }));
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

    /// For where a save on the host raises no event.
    pub(in crate::warden) fn look_at_masks(&self) {
        let state = &mut self.tripwires.state.lock();
        let mut dropped = Vec::new();
        for (descriptor, directory) in &state.directories {
            let masks = directory.masks.iter().filter(|(_, mask)| !self.is_in_place(mask));
            dropped.extend(masks.map(|(name, _)| (*descriptor, name.clone())));
        }
        dropped
            .into_iter()
            .for_each(|(directory, name)| self.changed(state, directory, &name, true));
    }

    fn is_in_place(&self, mask: &Mount) -> bool {
        self.tripwires.handle(mask.target()).is_ok_and(|file| {
            let status = rustix::fs::statx(file, "", AtFlags::EMPTY_PATH, StatxFlags::empty());
            status.is_ok_and(|status| status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
        })
    }

    fn restore_mask(&self, state: &mut State, mask: Mount) {
        if !self.is_in_place(&mask)
            && let Err(error) = self.jar.mount(mask)
        {
            self.set_contained(state, true);
            self.fail(format_args!("a secret file could not be hidden again: {error}"));
        }
    }

    /// Gives the jar the settings that the user has just saved, still without their secrets.
    fn refresh_stand_in(&self, Wire { watch, staged, .. }: &Wire) -> io::Result<()> {
        let (Watched::StandIn, Some(file)) = (watch.watched, staged) else { return Ok(()) };
        let Some(content) = self.outside().and_then(|outside| outside.stand_in(&watch.path)) else {
            return Ok(());
        };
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
        (is_file
            && self.duties.places.iter().any(|place| path.starts_with(place))
            && state.wires.len() < MAX_WIRES)
            .then(|| {
                let watch = Watch {
                    path: path.to_owned(),
                    watched: Watched::Secret,
                    holds: kind.holds.to_owned(),
                    staged: None,
                    decoy: None,
                };
                state.wires.push(Wire::new(watch));
                state.wires.len() - 1
            })
    }
}
