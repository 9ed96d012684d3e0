//! Turns a walk into a snapshot, reading only the files whose status has changed.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use belljar_secrets::{Seed, stand_in_file};

use super::objects::{Hash, Objects};
use super::tree::{Content, Entry, Shortcut, Unsaved, entries, find};
use crate::disk::Status;
use crate::git::Facts;
use crate::masks::Masks;
use crate::scan::{Kind, Node, Scan, fingerprint};
use crate::survey::{holds_git_credentials, looks_secret};
use crate::{Project, Result, state};

/// The most that is saved of one file, and of all such files in one snapshot.
const WORK_TREE: Limits = Limits { file: 256 << 20, total: 4 << 30 };
const IGNORED: Limits = Limits { file: 5 << 20, total: 512 << 20 };
const GIT_DATA: Limits = Limits { file: 4 << 30, total: 4 << 30 };

struct Limits {
    file: u64,
    total: u64,
}

/// Reported each time that a snapshot has had to read a file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub files_done: u64,
    pub files: u64,
    pub bytes_read: u64,
}

struct Saver<'a> {
    project: &'a Project,
    objects: &'a mut Objects,
    facts: Facts<'a>,
    masks: Masks,
    began: i64,
    path: PathBuf,
    /// Bytes saved so far of the work tree, ignored files and git data.
    used: [u64; 3],
    /// How many entries the next snapshot will have to look at again.
    unsettled: u64,
    progress: Progress,
    report: &'a mut dyn FnMut(Progress),
}

/// `earlier` is any snapshot of the project. It serves as the cache of statuses.
pub fn save<'a>(
    project: &'a Project,
    scan: &Scan,
    objects: &'a mut Objects,
    earlier: Option<Hash>,
    report: &'a mut dyn FnMut(Progress),
) -> Result<Hash> {
    let mut saver = Saver {
        project,
        objects,
        facts: Facts::new(project),
        masks: Masks::load(project)?,
        began: scan.began,
        path: PathBuf::new(),
        used: [0; 3],
        unsettled: 0,
        progress: Progress { files: count_files(&scan.places), ..Progress::default() },
        report,
    };
    let tree = saver.dir(&scan.places, earlier, false)?;
    saver.objects.flush()?;
    saver.facts.remember()?;
    Ok(tree)
}

impl Saver<'_> {
    fn dir(&mut self, nodes: &[Node], earlier: Option<Hash>, in_git: bool) -> Result<Hash> {
        // A cache that a crash has damaged only means more reading.
        let loaded = earlier.and_then(|dir| entries(self.objects, &dir).ok());
        let old = loaded.as_deref().unwrap_or_default();
        let mut new = Vec::with_capacity(nodes.len());
        for (position, node) in nodes.iter().enumerate() {
            let in_place = old.get(position).filter(|entry| entry.name == node.name);
            self.path.push(&node.name);
            new.extend(self.entry(node, in_place.or_else(|| find(old, &node.name)), in_git)?);
            self.path.pop();
        }
        match earlier {
            Some(same) if loaded.is_some_and(|old| old == new) => Ok(same),
            _ => self.objects.add(&state::encode(&new)),
        }
    }

    /// `None` for something that has vanished since the walk.
    fn entry(&mut self, node: &Node, old: Option<&Entry>, in_git: bool) -> Result<Option<Entry>> {
        let mut entry = Entry {
            name: node.name.clone(),
            content: Content::Unsaved(Unsaved::Special),
            status: Status { mode: node.status.mode, ..Status::default() },
            settled: false,
            ignored: false,
            shortcut: None,
        };
        match &node.kind {
            Kind::Dir(..) | Kind::LooseObjects => {
                let in_git = in_git || self.project.is_git_dir(&self.path);
                return self.subdir(node, entry, old, in_git).map(Some);
            }
            Kind::Generated | Kind::Unseen => {
                let generated = matches!(node.kind, Kind::Generated);
                let why = if generated { Unsaved::Generated } else { Unsaved::Unreadable };
                (entry.content, entry.ignored) = (Content::Unsaved(why), generated);
            }
            Kind::Special => {}
            Kind::File | Kind::Link | Kind::GitObject => {
                let file = self.file(node, entry, old, in_git)?;
                let is_final = |file: &Entry| {
                    file.settled && (file.saved().is_some() || self.masks.has_file(&file.status))
                };
                self.unsettled += u64::from(!file.as_ref().is_some_and(is_final));
                return Ok(file);
            }
        }
        Ok(Some(entry))
    }

    fn subdir(
        &mut self,
        node: &Node,
        mut entry: Entry,
        old: Option<&Entry>,
        in_git: bool,
    ) -> Result<Entry> {
        let (walked, is_listed) = match node.kind {
            Kind::Dir(_, walked) => (walked, true),
            _ => (fingerprint(std::slice::from_ref(node)), false),
        };
        let fingerprint = std::array::from_fn(|at| walked[at] ^ self.masks.digest.0[at]);
        // A directory is stored after what it holds, so a pack that has it has that too.
        let earlier = old.and_then(Entry::dir).filter(|dir| self.objects.contains(dir));
        let shortcut =
            old.and_then(|old| old.shortcut).filter(|old| old.fingerprint == fingerprint);
        if let Some((same, shortcut)) = earlier.zip(shortcut) {
            self.used = std::array::from_fn(|class| self.used[class] + shortcut.used[class]);
            self.progress.files_done += count_files(node.children());
            return Ok(Entry { content: Content::Dir(same), shortcut: Some(shortcut), ..entry });
        }
        let (used, unsettled) = (self.used, self.unsettled);
        let mut listed = None;
        if !is_listed {
            listed = Node::loose_objects(self.project, self.path.clone()).ok();
            self.unsettled += u64::from(listed.is_none() || !is_settled(&node.status, self.began));
            self.progress.files += listed.as_ref().map_or(0, |dir| count_files(dir.children()));
        }
        entry.content =
            Content::Dir(self.dir(listed.as_ref().unwrap_or(node).children(), earlier, in_git)?);
        let used = std::array::from_fn(|class| self.used[class] - used[class]);
        entry.shortcut = (self.unsettled == unsettled).then_some(Shortcut { fingerprint, used });
        Ok(entry)
    }

    fn file(
        &mut self,
        node: &Node,
        mut entry: Entry,
        old: Option<&Entry>,
        in_git: bool,
    ) -> Result<Option<Entry>> {
        self.progress.files_done += 1;
        let old = old.filter(|old| old.saved().is_some_and(|hash| self.objects.contains(&hash)));
        let is_object = matches!(node.kind, Kind::GitObject);
        let is_masked = !is_object && self.masks.has_file(&node.status);
        let unchanged = old.filter(|old| old.settled && (is_object || old.status == node.status));
        if let Some(old) = unchanged.filter(|_| !is_masked) {
            self.used[class(in_git, old.ignored)] += old.status.size;
            return Ok(Some(Entry { name: entry.name, ..*old }));
        }

        entry.status = node.status;
        if is_object {
            let Ok(status) = self.project.disk.status(&self.path) else { return Ok(None) };
            entry.status = status;
        }
        entry.settled = is_settled(&entry.status, self.began);
        // A file that was saved before stays in its class, whatever a jar adds to `.gitignore`.
        entry.ignored = !in_git
            && old.is_none_or(|old| old.ignored)
            && self.facts.is_ignored(&self.path, false);
        let class = class(in_git, entry.ignored);
        let (limits, size) = (&[WORK_TREE, IGNORED, GIT_DATA][class], entry.status.size);
        entry.content = if is_masked || self.would_be_masked(node, in_git) {
            Content::Unsaved(Unsaved::Secret)
        } else if size > limits.file {
            Content::Unsaved(Unsaved::TooLarge)
        } else if self.used[class] + size > limits.total {
            Content::Unsaved(Unsaved::OverBudget)
        } else {
            self.used[class] += size;
            match self.read(&entry.status)? {
                Ok(content) => content,
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                Err(_) => Content::Unsaved(Unsaved::Unreadable),
            }
        };
        Ok(Some(entry))
    }

    /// Whether the next session would mask it. One that it would not, a jar can delete.
    fn would_be_masked(&mut self, node: &Node, in_git: bool) -> bool {
        let path = &self.path;
        if in_git {
            return holds_git_credentials(path, || {
                self.project.disk.read(path).unwrap_or_default()
            });
        }
        let holds_secrets = |text: Vec<u8>| {
            stand_in_file(&path.to_string_lossy(), &text, &Seed::default()).is_some()
        };
        matches!(node.kind, Kind::File)
            && (self.masks.has_path(path)
                || looks_secret(path).is_some() && !self.facts.is_tracked(path))
            && self.project.disk.read(path).map_or(true, holds_secrets)
    }

    fn read(&mut self, status: &Status) -> Result<io::Result<Content>> {
        let disk = &self.project.disk;
        if status.kind().is_symlink() {
            return Ok(match disk.read_link(&self.path) {
                Ok(target) => Ok(Content::Link(self.objects.add(target.as_os_str().as_bytes())?)),
                Err(error) => Err(error),
            });
        }
        let opened = disk.file(&self.path).and_then(|file| Ok((rustix::fs::fstat(&file)?, file)));
        let (now, file) = match opened {
            Ok((stat, file)) => (Status::from(stat), file),
            Err(error) => return Ok(Err(error)),
        };
        // A jar may have moved a masked file here since the walk.
        if self.masks.has_file(&now) {
            return Ok(Ok(Content::Unsaved(Unsaved::Secret)));
        }
        let size = if now.size <= status.size.saturating_mul(2) { now.size } else { status.size };
        let hash = self.objects.add_file(file, size)?;
        self.progress.bytes_read += size;
        (self.report)(self.progress);
        Ok(hash.map(Content::File))
    }
}

fn class(in_git: bool, ignored: bool) -> usize {
    if in_git { 2 } else { ignored.into() }
}

/// A file written again within one tick of its file system's clock would keep the same status.
fn is_settled(status: &Status, began: i64) -> bool {
    let tick = match status.changed {
        time if time % 1_000_000_000 == 0 => 2_000_000_000,
        time if time % 10_000_000 == 0 => 10_000_000,
        _ => 0,
    };
    status.changed.saturating_add(tick) < began
}

fn count_files(nodes: &[Node]) -> u64 {
    let count = |node: &Node| match &node.kind {
        Kind::Dir(nodes, _) => count_files(nodes),
        kind => matches!(kind, Kind::File | Kind::Link | Kind::GitObject).into(),
    };
    nodes.iter().map(count).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_is_trusted_only_once_its_tick_has_passed() {
        let settled = |changed, began| is_settled(&Status { changed, ..Status::default() }, began);
        assert!(settled(5_000_000_123, 5_000_000_124));
        assert!(!settled(5_000_000_123, 5_000_000_123));
        assert!(!settled(5_000_000_000, 6_900_000_000));
        assert!(settled(5_000_000_000, 7_100_000_000));
    }
}
