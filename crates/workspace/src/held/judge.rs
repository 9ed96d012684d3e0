//! Whether a changed guarded file may stay on the host.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Component, Path};

use belljar_catalog::code_paths::{Runner, git_setting_is_harmless};
use belljar_sys::dirs::real_path;
use belljar_sys::paths::join_lexically;

use super::baseline::Baseline;
use super::blob::Blob;
use super::everyday;
use super::scope::Role;
use crate::disk::path_from;
use crate::git::{Committed, SealedGit, Setting};
use crate::state::RawPath;
use crate::{GitDirs, Project};

/// Past this, a config file is put back whole rather than key by key.
const MAX_KEYS: usize = 20;

pub enum Verdict {
    /// It becomes part of the baseline.
    Allow,
    Hold(Objection),
}

#[derive(Default)]
pub struct Objection {
    /// What the host gets instead.
    pub instead: Option<Blob>,
    pub keys: Vec<String>,
    /// The git settings among them.
    pub settings: Vec<Setting>,
    pub everyday: bool,
    /// It starts nothing by itself, and the jar needs it, so it stays until the session ends.
    pub can_wait: bool,
}

pub struct Judge<'a> {
    pub project: &'a Project,
    pub baseline: &'a Baseline,
    pub committed: &'a mut Committed,
}

impl Judge<'_> {
    pub fn judge(&mut self, path: &Path, role: Role, new: &Blob) -> Verdict {
        let old = self.baseline.files.get(path);
        let is_in_git_dir = path.ancestors().skip(1).any(|dir| self.project.is_git_dir(dir));
        let is_sound = match role {
            Role::GitFile => self.leads_to_guarded_git_dir(path, new),
            Role::CommonDir => self.is_worktree_link(path, new),
            _ if is_in_git_dir => false,
            _ => {
                self.baseline.has_had(path, new)
                    || self.committed.has(self.project, path, new.mode, &new.bytes)
            }
        };
        match role {
            _ if is_sound => Verdict::Allow,
            Role::Run(Runner::GitConfig) if !new.is_link() => {
                let whole =
                    || Verdict::Hold(Objection { instead: old.cloned(), ..Objection::default() });
                self.judge_config(path, old, new).unwrap_or_else(|_| whole())
            }
            _ => Verdict::Hold(self.objection(path, role, new)),
        }
    }

    pub fn objection(&self, path: &Path, role: Role, new: &Blob) -> Objection {
        let old = self.baseline.files.get(path);
        let before = old.map_or(&[][..], |old| &old.bytes);
        let is_plain = role == Role::Run(Runner::Editor)
            && everyday::is_plain_editor_change(before, &new.bytes);
        let can_wait = !new.is_link()
            && (everyday::is_saved_permission(path, before, &new.bytes)
                || is_plain && !path.ends_with("tasks.json"));
        let is_expected = is_plain
            || everyday::is_tool_output(path, &new.bytes)
            || self.came_with_a_directory(path, role, new);
        Objection {
            instead: old.cloned(),
            keys: everyday::changed_keys(before, &new.bytes),
            settings: Vec::new(),
            everyday: can_wait || is_expected && !new.is_link(),
            can_wait,
        }
    }

    /// Part of a repository that was cloned into the project, or of a directory that was moved.
    fn came_with_a_directory(&self, path: &Path, role: Role, new: &Blob) -> bool {
        let root = self.project.root();
        let mut dirs =
            path.ancestors().skip(1).take_while(|dir| dir.starts_with(root) && *dir != root);
        let is_new_clone = |dir: &Path| {
            !self.baseline.work_trees.contains(dir)
                && GitDirs::claimed_by(&self.project.disk, dir).is_some_and(|git| {
                    !path.starts_with(&git.dir)
                        && self.project.disk.status(&git.dir.join("refs/remotes")).is_ok()
                })
        };
        let is_copy = |(known, blob): (&RawPath, &Blob)| {
            known.file_name() == path.file_name() && blob.acts_like(new)
        };
        matches!(role, Role::Run(_))
            && (self.baseline.files.iter().any(is_copy) || dirs.any(is_new_clone))
    }

    /// Keeps the harmless settings and takes out the others.
    fn judge_config(&self, path: &Path, old: Option<&Blob>, new: &Blob) -> io::Result<Verdict> {
        let git = SealedGit::new(self.project)?;
        let settings = git.settings(&new.bytes)?;
        let is_harmless = |(key, value): &Setting| {
            git_setting_is_harmless(key, value) || self.is_own_work_tree(path, key, value)
        };
        if settings.iter().all(is_harmless) {
            return Ok(Verdict::Allow);
        }
        let old_settings = old
            .filter(|old| !old.is_link())
            .map_or(Ok(Vec::new()), |old| git.settings(&old.bytes))?;
        let known: HashSet<_> = old_settings.iter().collect();
        let is_planted = |setting: &&Setting| !known.contains(setting) && !is_harmless(setting);
        let planted: Vec<_> = settings.iter().filter(is_planted).collect();
        if planted.is_empty() {
            return Ok(Verdict::Allow);
        }
        let keys: BTreeSet<_> = planted.iter().map(|(key, _)| key.clone()).collect();
        let others = |all: &[Setting]| {
            all.iter().filter(|(key, _)| !keys.contains(key)).cloned().collect::<Vec<_>>()
        };
        let only_these_changed = others(&settings) == others(&old_settings);
        let keys = Vec::from_iter(keys);
        let mut instead = old.cloned();
        if !only_these_changed && keys.len() <= MAX_KEYS {
            let bytes = git.with_values(&new.bytes, &keys, &old_settings)?;
            if !git.settings(&bytes)?.iter().any(|setting| is_planted(&setting)) {
                instead = Some(Blob { mode: new.mode, bytes });
            }
        }
        let everyday = planted.iter().copied().all(everyday::is_husky_setting);
        let settings = planted.into_iter().cloned().collect();
        Ok(Verdict::Hold(Objection { instead, keys, settings, everyday, can_wait: false }))
    }

    /// A submodule's git directory names its work tree. Anywhere else, a checkout would write there.
    fn is_own_work_tree(&self, config: &Path, key: &str, value: &str) -> bool {
        let Some(dir) = config.parent().filter(|dir| !self.project.is_git_dir(dir)) else {
            return false;
        };
        let tree = real_path(&dir.join(value));
        key == "core.worktree"
            && tree.starts_with(self.project.root())
            && !tree.ancestors().any(|dir| self.project.is_git_dir(dir))
    }

    /// Only in the plain form that git writes, which no link made later can send elsewhere.
    fn leads_to_guarded_git_dir(&self, dot_git: &Path, new: &Blob) -> bool {
        let top = dot_git.parent().filter(|top| *top != self.project.root() && !new.is_link());
        let line = new.bytes.strip_prefix(b"gitdir: ");
        let line = line.map(|line| line.strip_suffix(b"\n").unwrap_or(line));
        let line = line.filter(|line| line.trim_ascii() == *line && !line.contains(&0));
        let Some((top, written)) = top.zip(line.map(path_from)) else { return false };
        let mut names = written.components().skip_while(|name| *name == Component::ParentDir);
        let dir = join_lexically(top, &written);
        // Git writes this file before it has filled the directory.
        names.all(|name| name != Component::ParentDir)
            && real_path(&dir) == dir
            && dir.ancestors().any(|dir| self.baseline.scope.git_dirs.contains(dir))
    }

    fn is_worktree_link(&self, path: &Path, new: &Blob) -> bool {
        let worktrees = path.ancestors().nth(2).filter(|dir| dir.ends_with("worktrees"));
        let common = worktrees.and_then(Path::parent);
        !new.is_link()
            && new.bytes == b"../..\n"
            && common.is_some_and(|common| self.baseline.scope.git_dirs.contains(common))
    }
}
