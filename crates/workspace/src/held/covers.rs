//! Private copies that a jar gets in place of guarded paths, so that its writes never reach the host.
//!
//! A mount point cannot be renamed over or deleted, which git does to tracked files and to its
//! config. So only the hooks directory, a `.git` file and ignored files are covered.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use belljar_catalog::code_paths::Runner;
use belljar_sys::files::{AtPath, if_exists};
use rustix::fs::FileType;

use super::baseline::Baseline;
use super::blob::{Found, put};
use super::everyday::holds_saved_permissions;
use super::scope::Role;
use crate::disk::{Disk, list};
use crate::git::Facts;
use crate::scan::MAX_DEPTH;
use crate::snapshot::Hash;
use crate::state::RawPath;
use crate::{Project, Result};

/// An inode and its birth, since inode numbers are reused.
pub type Identity = (u64, Option<SystemTime>);

/// A directory or file to mount writable over `target` in the jar.
#[derive(Debug, PartialEq)]
pub struct Bind {
    pub source: PathBuf,
    pub target: PathBuf,
}

pub fn choose(project: &Project, baseline: &Baseline) -> Result<BTreeMap<RawPath, Identity>> {
    let mut facts = Facts::new(project);
    let mut can_cover = |path: &Path| match baseline.scope.role(project, path, false) {
        Some(Role::GitFile) => path.parent() == Some(project.root()),
        Some(Role::Run(runner)) if !matches!(runner, Runner::GitConfig | Runner::GitHook) => {
            // Deeper ones would keep whole directories from being deleted.
            let is_near_root =
                path.strip_prefix(project.root()).is_ok_and(|below| below.iter().count() == 1);
            is_near_root
                && !holds_saved_permissions(path)
                && facts.is_ignored(path, false)
                && !facts.may_be_tracked(path)
        }
        _ => false,
    };
    let files = baseline.files.keys().filter(|path| can_cover(path)).cloned();
    let hooks = project.git().map(|git| git.common.join("hooks").into());
    let covered = files
        .chain(hooks)
        .filter_map(|path: RawPath| Some((identity(&project.disk, &path)?, path)));
    let covered = covered.map(|(identity, path)| (path, identity)).collect();
    facts.remember()?;
    Ok(covered)
}

/// Makes each private copy match the baseline.
pub fn refresh(project: &Project, baseline: &Baseline) -> Result<()> {
    let disk = &project.disk;
    for target in baseline.covered.keys() {
        let source = source_of(project, target);
        let refresh = || -> io::Result<()> {
            let is_file = baseline.files.contains_key(target);
            if if_exists(disk.status(&source))?
                .is_none_or(|status| status.kind().is_dir() == is_file)
            {
                clear(disk, &source)?;
                disk.create_dir(if is_file {
                    source.parent().unwrap_or(&source)
                } else {
                    &source
                })?;
            }
            for (path, copy) in pairs(project, baseline, target) {
                let wanted = baseline.files.get(path.as_path());
                if !matches!((Found::at(disk, &copy)?, wanted), (Found::Blob(found, _), Some(wanted)) if found == *wanted)
                {
                    clear(disk, &copy)?;
                    put(disk, &copy, wanted)?;
                }
            }
            Ok(())
        };
        refresh().at("prepare", &source)?;
    }
    Ok(())
}

pub fn binds(project: &Project, baseline: &Baseline) -> Vec<Bind> {
    // As a mount point, `.git` cannot be swapped for another directory with other hooks.
    let dot_git = project.root().join(".git");
    let is_dir = project.disk.status(&dot_git).is_ok_and(|status| status.kind().is_dir());
    let pin = is_dir.then(|| Bind { source: dot_git.clone(), target: dot_git });
    let covers =
        baseline.covered.keys().filter(|target| is_out_of_reach(project, baseline, target));
    let covers = covers
        .map(|target| Bind { source: source_of(project, target), target: target.to_path_buf() });
    pin.into_iter().chain(covers).collect()
}

/// Whether no jar can write `path`, so that a change to it came from the host.
pub fn is_out_of_reach(project: &Project, baseline: &Baseline, path: &Path) -> bool {
    let is_intact = |path: &Path| {
        baseline.covered.get(path).is_some_and(|&then| identity(&project.disk, path) == Some(then))
    };
    // A second name for a file could lie outside the cover.
    let has_one_name = || {
        project.disk.metadata(path).map_or(true, |status| status.is_dir() || status.nlink() == 1)
    };
    path.ancestors().any(is_intact) && has_one_name()
}

/// Each file of a covered path, in the baseline or in the copy: where the host has it, and the copy.
pub fn pairs(project: &Project, baseline: &Baseline, target: &Path) -> Vec<(PathBuf, PathBuf)> {
    let source = source_of(project, target);
    let in_baseline = baseline.files.keys().filter_map(|path| path.strip_prefix(target).ok());
    let mut below: BTreeSet<_> = in_baseline.map(Path::to_owned).collect();
    let mut dirs = vec![PathBuf::new()];
    while let Some(dir) = dirs.pop() {
        let path = source.join(&dir);
        let listing = project.disk.listable(&path).or_else(|_| {
            project.disk.unlock_dir(&path)?;
            project.disk.listable(&path)
        });
        for (name, kind) in listing.and_then(list).unwrap_or_default() {
            match kind {
                FileType::Directory if dir.iter().count() + 1 == MAX_DEPTH => {}
                FileType::Directory => dirs.push(dir.join(name)),
                _ => drop(below.insert(dir.join(name))),
            }
        }
    }
    let join = |base: &Path, rest: &Path| base.iter().chain(rest).collect();
    below.iter().map(|rest| (join(target, rest), join(&source, rest))).collect()
}

/// Where the jar's copy of `path` is, if it has one.
pub fn copy_of(project: &Project, baseline: &Baseline, path: &Path) -> Option<PathBuf> {
    let target = path.ancestors().find(|target| baseline.covered.contains_key(*target))?;
    Some(source_of(project, target).iter().chain(path.strip_prefix(target).ok()?).collect())
}

pub fn dir(project: &Project) -> PathBuf {
    project.state_dir().join("held/covers")
}

pub fn source_of(project: &Project, target: &Path) -> PathBuf {
    dir(project).join(hex::encode(&Hash::of(target.as_os_str().as_bytes()).0[..8]))
}

fn identity(disk: &Disk, path: &Path) -> Option<Identity> {
    let status = disk.metadata(path).ok().filter(|status| !status.is_symlink())?;
    Some((status.ino(), status.created().ok()))
}

/// Removes a file, or a directory whose files are gone already or about to be.
fn clear(disk: &Disk, path: &Path) -> io::Result<()> {
    match if_exists(disk.status(path))? {
        Some(status) if status.kind().is_dir() => disk.remove_tree(path),
        Some(_) => put(disk, path, None),
        None => Ok(()),
    }
}
