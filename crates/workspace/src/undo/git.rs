//! Where git's files cannot be taken back one at a time: objects, refs, the index and other
//! worktrees.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use belljar_event::RefChange;
use belljar_sys::paths::join_lexically;

use super::plan::Planner;
use super::{Left, Reason};
use crate::disk::{Status, path_from};
use crate::git::{Refs, SealedGit, head_in, in_memory, is_ref_storage, packed_without};
use crate::snapshot::{Content, Difference, Entry, Hash, are_alike};
use crate::{GitDirs, Result};

/// Files and refs that must stay as they are, by path, with the reason.
type Kept = BTreeMap<PathBuf, Reason>;

impl Planner<'_> {
    pub fn plan_git(&mut self, differences: &[Difference]) -> Result<()> {
        let git = self.project.git_or_default();
        let since = self.trees.compare(self.end.tree(), self.now.tree())?;
        let mut dirs: BTreeSet<_> =
            differences.iter().filter_map(|found| found.git_dir.clone()).collect();
        dirs.insert(git.common.clone());
        for dir in dirs {
            let inside = |found: &&Difference| found.path.starts_with(&dir);
            let differences: Vec<_> = differences.iter().filter(inside).collect();
            let since: Vec<_> = since.iter().filter(inside).collect();
            let before = self.trees.entry(self.before.tree(), &dir)?;
            if before.is_some_and(|entry| entry.dir().is_some()) {
                self.restore_repository(&dir, &differences, &since)?;
            } else if !differences.is_empty() {
                self.remove_repository(&dir, &differences, &since)?;
            }
        }
        Ok(())
    }

    /// A repository that the session made goes whole or not at all.
    fn remove_repository(
        &mut self,
        dir: &Path,
        differences: &[&Difference],
        since: &[&Difference],
    ) -> Result<()> {
        let mut reason = None;
        for found in since.iter().filter(|found| found.after.is_some()) {
            if !self.is_same_index(&found.path, found.before.as_ref(), found.after.as_ref())? {
                reason = Some(Reason::ChangedSince);
            }
        }
        for found in differences {
            let is_yours =
                self.probably_yours.contains(&found.path) && !found.path.ends_with("index");
            let unsaved = found.after.as_ref().and_then(Entry::unsaved).map(Reason::Unsaved);
            reason = reason.or(unsaved).or(is_yours.then_some(Reason::ProbablyYours));
        }
        if let Some(reason) = reason {
            self.leave(dir, false, reason);
            return Ok(());
        }
        for found in differences {
            if !are_alike(self.current(&found.path)?.as_ref(), found.before.as_ref()) {
                self.put(&found.path, found.before.clone())?;
            }
        }
        Ok(())
    }

    fn restore_repository(
        &mut self,
        dir: &Path,
        differences: &[&Difference],
        since: &[&Difference],
    ) -> Result<()> {
        let own = self.project.git_or_default();
        let git = if own.common == dir { own } else { GitDirs::at(dir) };
        let planned = self.operations.len();
        let [before, end, now] = [self.before, self.end, self.now]
            .map(|point| Refs::in_snapshot(self.trees, point.tree(), &git));
        let (before, end, now) = (before?, end?, now?);
        let kept = self.kept(&git, &end, &now)?;
        let moves = self.plan_refs(&git, [&before, &end, &now], &kept);
        let by_file = moves.len() == before.differing(&end).count()
            && !since.iter().any(|found| is_ref_storage(found, &git));

        for &found in differences {
            let path = &found.path;
            let is_stale_lock =
                found.after.is_none() && path.extension().is_some_and(|end| end == "lock");
            if is_stale_lock
                || is_object(path, dir)
                || !by_file && is_ref_storage(found, &git) && !is_needed_dir(found)
            {
                continue;
            }
            let now = self.current(path)?;
            let reason = path.ancestors().find_map(|path| kept.get(path)).filter(|_| now.is_some());
            if self.is_same_index(path, found.before.as_ref(), now.as_ref())? {
                continue;
            } else if let Some(&reason) = reason.filter(|_| !found.is_dir()) {
                self.leave(path, true, reason);
            } else if self.is_same_index(path, found.after.as_ref(), now.as_ref())? {
                self.put(path, found.before.clone())?;
            } else {
                self.consider(found)?;
            }
        }
        if !by_file {
            self.move_refs(&git, &moves)?;
        }
        self.restore_objects(dir, self.operations.len() > planned)
    }

    fn kept(&self, git: &GitDirs, end: &Refs, now: &Refs) -> Result<Kept> {
        let mut kept = Kept::new();
        let mut keep_checkout = |dir: &Path, branch: Option<&str>, reason| {
            let files = ["HEAD", "index", "logs/HEAD"].map(|name| dir.join(name));
            let branch = branch
                .into_iter()
                .flat_map(|name| [git.common.join(name), git.common.join("logs").join(name)]);
            kept.extend(files.into_iter().chain(branch).map(|path| (path, reason)));
        };
        // These three only make sense together. A repository that was wiped has nothing to keep.
        let has_moved = now.branch() != end.branch() || now.commit("HEAD") != end.commit("HEAD");
        let head_files =
            [Some(git.dir.join("HEAD")), now.branch().map(|name| git.common.join(name))];
        if has_moved && now.commit("HEAD").is_some() {
            keep_checkout(&git.dir, now.branch(), Reason::ChangedSince);
        } else if head_files.iter().flatten().any(|path| self.probably_yours.contains(path)) {
            keep_checkout(&git.dir, now.branch(), Reason::ProbablyYours);
        }
        let others = self.other_worktrees(git);
        for dir in &others {
            let other = GitDirs { dir: dir.clone(), common: git.common.clone() };
            let head = head_in(self.trees, self.now.tree(), &other)?.unwrap_or_default();
            let branch = head.strip_prefix("ref: ").filter(|&branch| Some(branch) != now.branch());
            keep_checkout(dir, branch, Reason::OtherWorktree);
        }
        kept.extend(
            others
                .into_iter()
                .filter(|dir| *dir != git.common)
                .map(|dir| (dir, Reason::OtherWorktree)),
        );
        Ok(kept)
    }

    /// The git directories of the repository's worktrees outside the project.
    fn other_worktrees(&self, git: &GitDirs) -> Vec<PathBuf> {
        if self.request.all || self.request.redo {
            return Vec::new();
        }
        let disk = &self.project.disk;
        let is_other = |dir: &PathBuf| {
            let link = disk.read(&dir.join("gitdir")).unwrap_or_default();
            let dot_git = join_lexically(dir, &path_from(link.trim_ascii()));
            let work_tree = dot_git.parent().filter(|tree| !tree.starts_with(self.project.root()));
            work_tree
                .and_then(|tree| GitDirs::claimed_by(disk, tree))
                .is_some_and(|other| other.dir == *dir)
        };
        let worktrees = git.common.join("worktrees");
        let linked =
            disk.names(&worktrees).unwrap_or_default().into_iter().map(|name| worktrees.join(name));
        linked.filter(is_other).chain((git.dir != git.common).then(|| git.common.clone())).collect()
    }

    /// The refs to set, or with `None` to delete.
    fn plan_refs(
        &mut self,
        git: &GitDirs,
        [before, end, now]: [&Refs; 3],
        kept: &Kept,
    ) -> Vec<(String, Option<String>)> {
        let repository = match git.common == self.project.git_or_default().common {
            true => String::new(),
            false => self.project.name_of(&git.common) + "/",
        };
        let mut moves = Vec::new();
        for name in before.differing(end) {
            let (path, current) = (git.common.join(name), now.0.get(name));
            if !self.covers(&path) || current == before.0.get(name) {
                continue;
            }
            let reason = (current != end.0.get(name)).then_some(Reason::ChangedSince);
            let reason = reason.or(kept.get(&path).copied().filter(|_| current.is_some()));
            let reason =
                reason.or(self.probably_yours.contains(&path).then_some(Reason::ProbablyYours));
            let label = format!("{repository}{name}");
            if let Some(reason) = reason {
                self.preview.left.push(Left { path: label, reason });
                continue;
            }
            let [from, to] = [now, before].map(|refs| refs.commit(name).map(str::to_owned));
            self.preview.refs.push(RefChange { name: label, from, to, rewritten: false });
            moves.push((name.to_owned(), before.0.get(name).cloned()));
        }
        moves
    }

    /// Sets refs one by one, wherever git has packed them since. A loose ref outranks a packed one.
    fn move_refs(&mut self, git: &GitDirs, moves: &[(String, Option<String>)]) -> Result<()> {
        let mut deleted = Vec::new();
        for (name, value) in moves {
            let path = git.common.join(name);
            match value {
                Some(value) => self.write(&path, format!("{value}\n").into_bytes())?,
                None if self.current(&path)?.is_some() => self.put(&path, None)?,
                None => {}
            }
            deleted.extend(value.is_none().then_some(name.as_str()));
        }
        let path = git.common.join("packed-refs");
        let packed = self.trees.read(self.now.tree(), &path)?.unwrap_or_default();
        let fewer = packed_without(&packed, &deleted);
        if fewer == packed { Ok(()) } else { self.write(&path, fewer) }
    }

    /// Objects are never removed, since later work may need them. Lost ones come back; where
    /// history is being restored, so do those that git has pruned since.
    fn restore_objects(&mut self, dir: &Path, restores_history: bool) -> Result<()> {
        let mut objects = Vec::new();
        self.trees.visit(self.before.tree(), dir, &mut |path, entry| {
            if is_object(path, dir) && self.covers(path) {
                objects.push((path.to_owned(), entry.clone()));
            }
        })?;
        for (path, wanted) in objects {
            let is_lost = self.trees.entry(self.end.tree(), &path)?.is_none();
            match self.current(&path)? {
                _ if self.is_blocked(&path)? => {}
                None if !restores_history && !is_lost => {}
                None => match wanted.unsaved() {
                    Some(why) => self.leave(&path, true, Reason::Unsaved(why)),
                    None => self.put(&path, Some(wanted))?,
                },
                Some(found) if found.status.kind() != wanted.status.kind() => {
                    self.put(&path, Some(wanted))?
                }
                Some(found) => self.repair_object(&path, found, wanted)?,
            }
        }
        Ok(())
    }

    /// Snapshots read a loose object only once, so damage in place shows only here.
    fn repair_object(&mut self, path: &Path, mut found: Entry, wanted: Entry) -> Result<()> {
        let disk = &self.project.disk;
        let (Some(sound), Ok(status)) = (wanted.saved(), disk.status(path)) else { return Ok(()) };
        if !(self.before.time..=self.end.time + 1_000_000_000).contains(&status.changed) {
            return Ok(());
        }
        let actual = disk.file(path).and_then(|file| Hash::while_reading(file, |_| Ok(())));
        if let Some(damaged) = actual.ok().filter(|&actual| actual != sound) {
            (found.content, found.status) = (Content::File(damaged), status);
            self.put(path, Some(wanted))?;
            self.operations
                .entry(path.to_owned())
                .and_modify(|planned| planned.found = Some(found));
        }
        Ok(())
    }

    /// `git status` rewrites the index without changing what is staged.
    pub fn is_same_index(
        &self,
        path: &Path,
        one: Option<&Entry>,
        other: Option<&Entry>,
    ) -> Result<bool> {
        let hashes = [one, other].map(|entry| entry.and_then(Entry::saved));
        let ([Some(one), Some(other)], true) = (hashes, path.ends_with("index")) else {
            return Ok(false);
        };
        if one == other {
            return Ok(true);
        }
        let git = GitDirs::at(path.parent().unwrap_or(path));
        let git =
            Some(self.project.git_or_default()).filter(|own| own.dir == git.dir).unwrap_or(git);
        let staged = |hash| -> Result<_> {
            let index = in_memory(&self.trees.objects.read(&hash)?);
            Ok(index.and_then(|index| SealedGit::list_index(self.project, &git, index)).ok())
        };
        let one = staged(one)?;
        Ok(one.is_some() && one == staged(other)?)
    }

    fn write(&mut self, path: &Path, contents: Vec<u8>) -> Result<()> {
        let entry = Entry {
            name: path.file_name().unwrap_or_default().to_owned(),
            content: Content::File(Hash::of(&contents)),
            status: Status { mode: belljar_sys::tree::REGULAR | 0o644, ..Status::default() },
            settled: false,
            ignored: false,
            shortcut: None,
        };
        self.new_contents.push(contents);
        self.put(path, Some(entry))
    }
}

/// Git needs `refs/` even when it is empty.
fn is_needed_dir(found: &Difference) -> bool {
    found.before.as_ref().is_some_and(|before| before.dir().is_some())
}

/// Loose objects, packs, LFS files and their directories, in submodules too.
fn is_object(path: &Path, git_dir: &Path) -> bool {
    let below = path.strip_prefix(git_dir).unwrap_or(path);
    let mut names = below.iter().take_while(|&name| name != "refs" && name != "logs");
    names.any(|name| name == "objects")
        && names.next().is_some_and(|name| name != "info")
        && !path.ends_with("multi-pack-index")
}
