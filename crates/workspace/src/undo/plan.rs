//! Decides, path by path, what an undo does and what it leaves.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use belljar_catalog::code_paths;
use belljar_event::Moment;
use belljar_sys::tree::is_draft;

use super::{Action, Left, Operation, Preview, Reason, Request, Step};
use crate::snapshot::{Difference, Entry, Point, Stage, Trees, are_alike};
use crate::{Project, Result, Unsaved};

pub struct Plan {
    pub preview: Preview,
    /// Sorted by path.
    pub operations: Vec<Operation>,
    /// Contents that operations want and no snapshot has.
    pub new_contents: Vec<Vec<u8>>,
}

pub struct Planner<'a> {
    pub project: &'a Project,
    pub trees: &'a Trees<'a>,
    pub request: &'a Request,
    start: &'a Point,
    pub before: &'a Point,
    pub end: &'a Point,
    pub now: &'a Point,
    /// What changed while the agent was not at work, or where it could not write.
    pub probably_yours: HashSet<PathBuf>,
    pub operations: BTreeMap<PathBuf, Operation>,
    pub new_contents: Vec<Vec<u8>>,
    pub preview: Preview,
}

impl<'a> Planner<'a> {
    /// `session` is all of the session's snapshots. `points` runs from the state to restore to the
    /// end of what is being undone.
    pub fn new(
        project: &'a Project,
        trees: &'a Trees<'a>,
        request: &'a Request,
        session: &'a [Point],
        points: &[&'a Point],
        now: &'a Point,
    ) -> Result<Self> {
        let mut probably_yours = HashSet::new();
        for pair in points.windows(2).filter(|_| !request.all && !request.redo) {
            if pair[0].is(Moment::Idle) || pair[1].stage == Stage::BeforeUndo {
                let differences = trees.compare(pair[0].tree(), pair[1].tree())?;
                // Putting back a deleted file loses nothing, whoever deleted it.
                let written = differences.into_iter().filter(|found| found.after.is_some());
                probably_yours.extend(written.map(|found| found.path));
            }
        }
        if request.redo && !request.all {
            probably_yours.extend(not_by_undo(trees, session, points)?);
        }
        Ok(Self {
            project,
            trees,
            request,
            start: &session[0],
            before: points[0],
            end: points[points.len() - 1],
            now,
            probably_yours,
            operations: BTreeMap::new(),
            new_contents: Vec::new(),
            preview: Preview { root: project.root().display().to_string(), ..Preview::default() },
        })
    }

    /// With `resumed`, an earlier attempt began at `self.now` and got as far as that.
    pub fn plan(mut self, resumed: Option<&'a Point>) -> Result<Plan> {
        let mut differences = self.trees.compare(self.before.tree(), self.end.tree())?;
        differences.retain(|found| self.is_asked_for(found));
        self.set_hooks_apart(&differences)?;
        let (in_git, files): (Vec<_>, Vec<_>) =
            differences.into_iter().partition(|found| found.git_dir.is_some());
        for found in &files {
            self.consider(found)?;
        }
        let mut files = self.operations.keys().cloned().collect();
        self.plan_git(&in_git)?;
        if let Some(now) = resumed {
            self.resume(now, &mut files)?;
        }
        self.preview.steps = self.steps(&files);
        let config = self.project.git_or_default().common.join("config");
        if self.operations.get(&config).is_some_and(|it| it.found.is_some() && it.wanted.is_some())
        {
            self.preview
                .steps
                .push(Step { path: self.project.name_of(&config), action: Action::Restore });
        }
        self.preview.git_files =
            self.operations.keys().filter(|path| !files.contains(*path)).count() as u64;
        self.preview.not_covered = self.not_covered()?;
        let operations = self.operations.into_values().collect();
        Ok(Plan { preview: self.preview, operations, new_contents: self.new_contents })
    }

    /// Plans to take back one difference, or says why not.
    pub fn consider(&mut self, found: &Difference) -> Result<()> {
        let now = self.current(&found.path)?;
        if are_alike(now.as_ref(), found.before.as_ref()) {
            return Ok(());
        }
        match self.objection(found, now.as_ref())? {
            Some(Reason::Unsaved(Unsaved::Special)) => {}
            Some(_) if found.is_dir() => {}
            Some(reason) => self.leave(&found.path, found.git_dir.is_some(), reason),
            None => self.put(&found.path, found.before.clone())?,
        }
        Ok(())
    }

    pub fn put(&mut self, path: &Path, wanted: Option<Entry>) -> Result<()> {
        let operation = Operation { path: path.to_owned(), found: self.current(path)?, wanted };
        self.operations.insert(path.to_owned(), operation);
        Ok(())
    }

    pub fn leave(&mut self, path: &Path, in_git: bool, reason: Reason) {
        // Nobody needs to hear that a reflog has grown.
        let is_noted = |name| path.ends_with(name) && !path.ends_with("logs/HEAD");
        if !in_git
            || reason != Reason::ChangedSince
            || ["HEAD", "index", "config"].into_iter().any(is_noted)
        {
            self.preview.left.push(Left { path: self.project.name_of(path), reason });
        }
    }

    pub fn current(&self, path: &Path) -> Result<Option<Entry>> {
        self.trees.entry(self.now.tree(), path)
    }

    pub fn covers(&self, path: &Path) -> bool {
        let holds = |dirs: &[PathBuf]| dirs.iter().any(|dir| path.starts_with(dir));
        !holds(&self.request.keep) && (self.request.only.is_empty() || holds(&self.request.only))
    }

    /// The jar had only a copy of the hooks directory, so what was written there is the user's.
    fn set_hooks_apart(&mut self, differences: &[Difference]) -> Result<()> {
        let hooks = self.project.git_or_default().common.join("hooks");
        if !self.request.all
            && !self.request.redo
            && self.trees.entry(self.start.tree(), &hooks)?.is_some()
        {
            let written = differences
                .iter()
                .filter(|found| found.path.starts_with(&hooks) && found.after.is_some());
            self.probably_yours.extend(written.map(|found| found.path.clone()));
        }
        Ok(())
    }

    /// The directories above a path that was asked for come back with it.
    fn is_asked_for(&self, found: &Difference) -> bool {
        self.covers(&found.path)
            || found.before.as_ref().is_some_and(|before| before.dir().is_some())
                && self.request.only.iter().any(|path| path.starts_with(&found.path))
    }

    fn objection(&self, found: &Difference, now: Option<&Entry>) -> Result<Option<Reason>> {
        let (before, after) = (found.before.as_ref(), found.after.as_ref());
        if let Some(why) = before.and_then(Entry::unsaved) {
            return Ok(Some(Reason::Unsaved(why)));
        }
        // A pipe in a file's place holds nothing, and `chmod 0` changes no contents.
        let loses_nothing = |now: &Entry| match (now.unsaved(), before) {
            (Some(Unsaved::Special), Some(_)) => true,
            (Some(Unsaved::Unreadable), Some(before)) => {
                before.saved().is_some() && now.is_same_file(before)
            }
            _ => false,
        };
        if let Some(why) = now.filter(|now| !loses_nothing(now)).and_then(Entry::unsaved) {
            return Ok(Some(Reason::Unsaved(why)));
        }
        // Deleting what could not be saved is how the user clears the way.
        let was_cleared = now.is_none() && after.and_then(Entry::unsaved).is_some();
        Ok(if !are_alike(now, after) && !was_cleared || self.is_blocked(&found.path)? {
            Some(Reason::ChangedSince)
        } else if self.probably_yours.contains(&found.path) {
            Some(Reason::ProbablyYours)
        } else if self.may_be_planted(found)? {
            Some(Reason::RunsCode)
        } else {
            None
        })
    }

    /// Whether something that stays, and is not a directory, stands where a parent should be.
    pub fn is_blocked(&self, path: &Path) -> Result<bool> {
        for parent in path.ancestors().skip(1) {
            if self.operations.contains_key(parent) {
                break;
            }
            if let Some(entry) = self.current(parent)? {
                return Ok(entry.dir().is_none());
            }
        }
        Ok(false)
    }

    fn may_be_planted(&self, found: &Difference) -> Result<bool> {
        if !self.before.is(Moment::Prompt) || found.before.is_none() || found.is_dir() {
            return Ok(false);
        }
        let in_git = found.git_dir.as_ref().and_then(|dir| found.path.strip_prefix(dir).ok());
        let code = match in_git {
            Some(path) => code_paths::in_git_directory(&path.to_string_lossy()),
            None => code_paths::in_project(&self.project.name_of(&found.path)),
        };
        let at_start = self.trees.entry(self.start.tree(), &found.path)?;
        Ok(code.is_some() && !are_alike(at_start.as_ref(), found.before.as_ref()))
    }

    /// A directory is listed only where no file inside it already says as much.
    fn steps(&self, files: &BTreeSet<PathBuf>) -> Vec<Step> {
        let mut operations = files.iter().filter_map(|path| self.operations.get(path)).peekable();
        let mut steps = Vec::new();
        while let Some(Operation { path, found, wanted }) = operations.next() {
            let action = match (found, wanted) {
                (None, _) => Action::Recreate,
                (_, None) => Action::Remove,
                _ => Action::Restore,
            };
            let is_dir = found.iter().chain(wanted).all(|entry| entry.dir().is_some());
            let has_steps_inside =
                operations.peek().is_some_and(|next| next.path.starts_with(path));
            if !is_dir || action == Action::Restore || !has_steps_inside {
                let slash = if is_dir { "/" } else { "" };
                steps.push(Step { path: self.project.name_of(path) + slash, action });
            }
        }
        steps
    }

    fn not_covered(&self) -> Result<Vec<Left>> {
        let listed: HashSet<_> = self.preview.left.iter().map(|left| &left.path).collect();
        let mut found = BTreeMap::new();
        for point in [self.before, self.end] {
            for place in self.project.places() {
                self.trees.visit(point.tree(), &place, &mut |path, entry| {
                    let why = entry.unsaved().filter(|&why| why != Unsaved::Special);
                    if let Some(why) =
                        why.filter(|_| self.covers(path) && !self.operations.contains_key(path))
                    {
                        found.insert(self.project.name_of(path), Reason::Unsaved(why));
                    }
                })?;
            }
        }
        let unlisted = found.into_iter().filter(|(path, _)| !listed.contains(path));
        Ok(unlisted.map(|(path, reason)| Left { path, reason }).collect())
    }
}

/// The files that were written between an undo's two snapshots to contents that the session never
/// had. The user may have worked there for long, if the undo was interrupted.
fn not_by_undo(trees: &Trees, session: &[Point], undo: &[&Point]) -> Result<Vec<PathBuf>> {
    let mut written = trees.compare(undo[0].tree(), undo[undo.len() - 1].tree())?;
    written.retain(|it| it.after.is_some() && it.git_dir.is_none() && !is_draft(&it.path));
    for point in session.iter().filter(|point| matches!(point.stage, Stage::Session(_))) {
        for found in std::mem::take(&mut written) {
            let had = trees.entry(point.tree(), &found.path)?;
            let is_dir = found.after.as_ref().is_some_and(|after| after.dir().is_some());
            written.extend(
                (!is_dir && !are_alike(had.as_ref(), found.after.as_ref())).then_some(found),
            );
        }
    }
    Ok(written.into_iter().map(|found| found.path).collect())
}
