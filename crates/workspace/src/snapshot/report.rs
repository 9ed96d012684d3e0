//! What a snapshot tells the record.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use belljar_catalog::build_files::{is_build_script, is_dependency_directory};
use belljar_catalog::manifests::is_manifest;
use belljar_event::{Commit, FileChange, RefChange};

use super::objects::Hash;
use super::tree::{Difference, Entry, Trees, Unsaved};
use crate::disk::{Status, list};
use crate::git::{Refs, is_ref_storage};
use crate::scan::{MAX_DEPTH, Scan, open_child};
use crate::survey::looks_secret;
use crate::{Project, Result};

const MAX_MANIFESTS: usize = 200;

/// The changes that a user thinks of as changes to files, ignored ones last.
pub fn to_files(differences: &[Difference]) -> Vec<&Difference> {
    let is_file = |found: &&Difference| found.git_dir.is_none() && !found.is_dir();
    let mut files: Vec<_> = differences.iter().filter(is_file).collect();
    files.sort_by_key(|found| found.is_ignored());
    files
}

pub fn file_change(project: &Project, found: &Difference) -> FileChange {
    // A short secret could be guessed from its hash.
    let is_public = looks_secret(&found.path).is_none();
    let hash = |side: &Option<Entry>| {
        side.as_ref()?.saved().filter(|_| is_public).map(|hash| hex::encode(hash.0))
    };
    FileChange {
        path: project.name_of(&found.path),
        change: found.change(),
        before: hash(&found.before),
        after: hash(&found.after),
        ignored: found.is_ignored(),
        build_script: is_named(&found.path, is_build_script),
    }
}

pub fn git_changes(
    project: &Project,
    trees: &Trees,
    [before, after]: [Hash; 2],
    differences: &[Difference],
) -> Result<(Vec<RefChange>, Vec<Commit>)> {
    let git = project.git_or_default();
    let head = git.dir.join("HEAD");
    if !differences.iter().any(|found| is_ref_storage(found, &git) || found.path == head) {
        return Ok(Default::default());
    }
    let later = Refs::in_snapshot(trees, after, &git)?;
    Ok(Refs::in_snapshot(trees, before, &git)?.changes_to(&later, project))
}

pub fn manifests(
    project: &Project,
    scan: &Scan,
    trees: &Trees,
    top: Hash,
) -> Result<BTreeMap<String, String>> {
    let mut paths = scan.paths(|node| node.name.to_str().is_some_and(is_manifest));
    paths.sort_by_key(|path| path.iter().count());
    let mut manifests = BTreeMap::new();
    for path in paths.iter().take(MAX_MANIFESTS) {
        let hash = trees.entry(top, path)?.and_then(|entry| entry.saved());
        manifests.extend(hash.map(|hash| (project.name_of(path), hex::encode(hash.0))));
    }
    Ok(manifests)
}

/// The dependency directories in which anything has been written, or that have gone, since a time.
pub fn changed_dependencies(
    project: &Project,
    unwalked: &[PathBuf],
    differences: &[Difference],
    since: i64,
) -> Vec<String> {
    let was_written = |path: &&PathBuf| {
        project.disk.status(path).is_ok_and(|status| status.changed >= since)
            || project.disk.listable(path).map_or(true, |dir| holds_change(&dir, since, 0))
    };
    let is_gone = |found: &&Difference| {
        found.after.is_none()
            && found.sides().all(|side| side.unsaved() == Some(Unsaved::Generated))
    };
    let is_dependencies = |path: &&PathBuf| is_named(path, is_dependency_directory);
    let written = unwalked.iter().filter(is_dependencies).filter(was_written);
    let gone = differences.iter().filter(is_gone).map(|found| &found.path).filter(is_dependencies);
    written.chain(gone).map(|path| project.name_of(path)).collect()
}

/// What cannot be looked into counts as changed.
fn holds_change(dir: &OwnedFd, since: i64, depth: usize) -> bool {
    let Some(names) = list(dir).ok().filter(|_| depth < MAX_DEPTH) else { return true };
    names.iter().any(|(name, _)| {
        Status::at(dir, name).map_or(true, |status| {
            status.changed >= since
                || status.kind().is_dir()
                    && open_child(dir, name)
                        .map_or(true, |child| holds_change(&child, since, depth + 1))
        })
    })
}

fn is_named(path: &Path, is_listed: fn(&str) -> bool) -> bool {
    path.file_name().and_then(|name| name.to_str()).is_some_and(is_listed)
}
