//! What the guarded paths are allowed to hold. It lives on disk, so any process can finish a sweep.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use belljar_catalog::code_paths::Runner;
use belljar_sys::dirs::real_path;
use belljar_sys::paths::join_lexically;
use serde::{Deserialize, Serialize};

use super::blob::{Blob, Found};
use super::covers::Identity;
use super::scope::{Role, Scope};
use crate::disk::{Status, path_from};
use crate::git::{SealedGit, Setting};
use crate::masks::Masks;
use crate::scan::{Node, Scan};
use crate::snapshot::Hash;
use crate::state::RawPath;
use crate::{Project, Result};

/// As deep as git follows includes.
const MAX_INCLUDES: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub scope: Scope,
    pub files: BTreeMap<RawPath, Blob>,
    /// Versions that a checkout has replaced, and that `git stash pop` may bring back.
    pub replaced: Vec<(RawPath, Blob)>,
    /// Guarded files that could not be kept, so that only their status vouches for them.
    pub opaque: BTreeMap<RawPath, Status>,
    /// Secret files, of which the jar has only a read-only stand-in.
    pub masked: BTreeSet<RawPath>,
    /// Paths that the jar has a private copy of.
    pub covered: BTreeMap<RawPath, Identity>,
    pub work_trees: BTreeSet<RawPath>,
    /// Directories that were unreadable from the first.
    pub unseen: BTreeSet<RawPath>,
    /// The settings that name paths, by the hash of their file. They spare the next start a git.
    pointers: BTreeMap<[u8; 32], Vec<Setting>>,
}

impl Baseline {
    /// Takes the project as it is now to be sound.
    pub fn of(project: &Project, scan: &Scan, earlier: &Self) -> Result<Self> {
        let mut baseline = Self::default();
        let mut found = BTreeSet::new();
        for place in &scan.places {
            baseline.scope.search(project, place, &mut found);
        }
        let dot_gits = found
            .iter()
            .map(|path| &**path)
            .chain(baseline.scope.git_dirs.iter().map(|path| &**path));
        let tops = dot_gits.filter(|path| path.ends_with(".git")).filter_map(Path::parent);
        baseline.work_trees =
            tops.filter(|top| top.starts_with(project.root())).map(RawPath::from).collect();
        baseline.unseen = scan.unseen().into_iter().map(RawPath::from).collect();
        // A sweep may have put one back since the walk.
        found.extend(earlier.files.keys().map(|path| path.to_path_buf()));
        baseline.adopt(project, found, earlier)?;
        Ok(baseline)
    }

    pub fn allow(&mut self, path: &Path, role: Role, new: Blob) {
        let old =
            self.files.insert(path.into(), new).filter(|_| role != Role::Run(Runner::GitConfig));
        let is_first = !self.replaced.iter().any(|(known, _)| **known == *path);
        self.replaced.extend(old.filter(|_| is_first).map(|old| (path.into(), old)));
    }

    pub fn has_had(&self, path: &Path, blob: &Blob) -> bool {
        self.replaced.iter().any(|(known, old)| **known == *path && old.acts_like(blob))
    }

    /// Takes these paths to be sound, and whatever their links and settings lead to.
    pub fn adopt(
        &mut self,
        project: &Project,
        mut paths: BTreeSet<PathBuf>,
        earlier: &Self,
    ) -> Result<()> {
        let masks = Masks::load(project)?;
        for _ in 0..MAX_INCLUDES {
            let known = self.scope.aliases.clone();
            for path in std::mem::take(&mut paths) {
                self.adopt_file(project, &masks, path);
            }
            for top in self.work_trees.clone() {
                self.follow_settings(project, &top, earlier);
            }
            let new: Vec<_> =
                self.scope.aliases.difference(&known).map(|(real, _)| real.to_path_buf()).collect();
            for real in new {
                search_at(project, &mut self.scope, real, &mut paths);
            }
            if paths.is_empty() {
                break;
            }
        }
        Ok(())
    }

    fn adopt_file(&mut self, project: &Project, masks: &Masks, path: PathBuf) {
        let Ok(status) = project.disk.status(&path) else { return };
        let Some(role) = self.scope.role(project, &path, status.kind().is_symlink()) else {
            return;
        };
        if role != Role::Run(Runner::GitConfig)
            && status.kind().is_file()
            && masks.has_file(&status)
        {
            self.masked.insert(path.into());
            return;
        }
        match Found::at(&project.disk, &path) {
            Ok(Found::Nothing) => {}
            Ok(Found::Blob(blob, _)) => {
                if blob.is_link() && role != Role::GitFile {
                    self.alias(
                        project,
                        path.parent().unwrap_or(&path),
                        &path_from(&blob.bytes),
                        &path,
                    );
                }
                self.files.insert(path.into(), blob);
            }
            _ => drop(self.opaque.insert(path.into(), status)),
        }
    }

    /// Guards the hooks directory and the includes that any of a work tree's settings name.
    fn follow_settings(&mut self, project: &Project, top: &Path, earlier: &Self) {
        let Some(git) = self.scope.note_git_dirs_of(project, top) else { return };
        let own = git.common.join("config");
        let global = [".gitconfig", ".config/git/config"].map(|name| project.home.join(name));
        let files = [own.clone(), git.dir.join("config.worktree")].into_iter().chain(global);
        let (mut files, mut seen) = (Vec::from_iter(files), BTreeSet::new());
        while let Some(file) = files.pop() {
            if !seen.insert(file.clone()) || seen.len() > MAX_INCLUDES * 10 {
                continue;
            }
            for (key, value) in self.pointers_in(project, &file, earlier) {
                let named = value
                    .strip_prefix("~/")
                    .map_or(PathBuf::from(&value), |rest| project.home.join(rest));
                match key == "core.hookspath" {
                    true => drop(self.alias(project, top, &named, &git.common.join("hooks"))),
                    false => {
                        files.push(self.alias(project, file.parent().unwrap_or(top), &named, &own))
                    }
                }
            }
        }
    }

    fn pointers_in(&mut self, project: &Project, file: &Path, earlier: &Self) -> Vec<Setting> {
        let text = match project.disk.read(file) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                project.disk.read(&real_path(file))
            }
            read => read,
        };
        let text = text.unwrap_or_default();
        let lower = String::from_utf8_lossy(&text).to_ascii_lowercase();
        if !lower.contains("hookspath") && !lower.contains("include") {
            return Vec::new();
        }
        let hash = Hash::of(&text).0;
        let parse = || {
            // Settings that git cannot read make it run nothing.
            let mut settings = SealedGit::new(project).and_then(|git| git.settings(&text)).ok()?;
            settings.retain(|(key, value)| {
                !value.is_empty()
                    && (key == "core.hookspath"
                        || key.starts_with("include") && key.ends_with(".path"))
            });
            Some(settings)
        };
        let settings =
            self.pointers.get(&hash).or(earlier.pointers.get(&hash)).cloned().or_else(parse);
        self.pointers.extend(settings.clone().map(|settings| (hash, settings)));
        settings.unwrap_or_default()
    }

    /// Guards `target` as `guarded`, both as written and with its links resolved, and returns it.
    fn alias(&mut self, project: &Project, base: &Path, target: &Path, guarded: &Path) -> PathBuf {
        let written = join_lexically(base, target);
        // What `guarded` itself serves as, since a path is read through one alias only.
        let outer = self.scope.aliases.iter().find_map(|(real, outer)| {
            Some(outer.iter().chain(guarded.strip_prefix(real).ok()?).collect::<PathBuf>())
        });
        let guarded = outer.as_deref().unwrap_or(guarded);
        for real in [written.clone(), real_path(&base.join(target))] {
            // Guarding the whole project would hold every edit.
            if project.contains(&real) && real != project.root() && real != guarded {
                self.scope.aliases.insert((real.into(), guarded.into()));
            }
        }
        written
    }
}

/// Searches a path that a walk may have passed by, such as one among dependencies.
pub fn search_at(
    project: &Project,
    scope: &mut Scope,
    path: PathBuf,
    found: &mut BTreeSet<PathBuf>,
) {
    match Node::at(project, path.clone()) {
        Ok(dir) => scope.search(project, &dir, found),
        Err(_) => found
            .extend(path.ancestors().take_while(|path| project.contains(path)).map(Path::to_owned)),
    }
}
