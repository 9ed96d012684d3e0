//! Finishing an undo that was killed, or that ran out of room.
//!
//! A half-restored project looks like one that the user has changed. So the plan is made again from
//! the snapshot that the first attempt began with, and then fitted to the project as it is.

use std::collections::BTreeSet;
use std::mem;
use std::path::PathBuf;

use belljar_sys::tree::is_draft;

use super::plan::Planner;
use super::{Operation, Reason};
use crate::Result;
use crate::snapshot::{Difference, Entry, Point, are_alike};

impl<'a> Planner<'a> {
    /// `files` holds the operations' paths outside git's directories, and gains any that are added.
    pub fn resume(&mut self, now: &'a Point, files: &mut BTreeSet<PathBuf>) -> Result<()> {
        let began = mem::replace(&mut self.now, now);
        let mut planned = mem::take(&mut self.operations);
        let mut is_git_in_use = false;
        for since in self.trees.compare(began.tree(), now.tree())? {
            let Difference { path, before, after, git_dir } = &since;
            let Some(Operation { wanted, .. }) = planned.remove(path) else {
                if is_left_over(&since) {
                    files.extend(git_dir.is_none().then(|| path.clone()));
                    self.put(path, before.clone())?;
                }
                continue;
            };
            if are_alike(after.as_ref(), wanted.as_ref())
                || self.is_same_index(path, after.as_ref(), wanted.as_ref())?
            {
                continue;
            }
            // The way was cleared, or a directory waits for its mode or its removal.
            let is_halfway = after.is_none()
                || is_dir(after.as_ref()) && (is_dir(before.as_ref()) || is_dir(wanted.as_ref()));
            if is_halfway || self.is_same_index(path, after.as_ref(), before.as_ref())? {
                self.put(path, wanted)?;
            } else {
                is_git_in_use |= !files.contains(path);
                self.leave(path, !files.contains(path), Reason::ChangedSince);
            }
        }
        // Git's files only make sense together, but putting back a missing one loses nothing.
        planned.retain(|path, it| !is_git_in_use || files.contains(path) || it.found.is_none());
        self.operations.append(&mut planned);
        if is_git_in_use || self.operations.keys().all(|path| files.contains(path)) {
            self.preview.refs.clear();
        }
        Ok(())
    }
}

/// A file or link that was being written, or a directory that had been made writable.
fn is_left_over(Difference { path, before, after, .. }: &Difference) -> bool {
    match (before, after) {
        (None, Some(after)) => after.dir().is_none() && is_draft(path),
        (Some(before), Some(after)) => {
            after.dir().is_some() && after.status.mode == before.status.mode | 0o700
        }
        _ => false,
    }
}

fn is_dir(entry: Option<&Entry>) -> bool {
    entry.is_some_and(|entry| entry.dir().is_some())
}
