//! Whether git tracks or ignores a path, worked out only when asked.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;
use gix_ignore::search::Ignore;

use super::sealed::SealedGit;
use crate::disk::{Status, path_from};
use crate::{GitDirs, Project, Result, state};

pub struct Facts<'a> {
    project: &'a Project,
    dirs: HashMap<PathBuf, Arc<DirFacts>>,
    /// Each git directory's tracked paths, sorted by component.
    indexes: HashMap<PathBuf, Option<Vec<PathBuf>>>,
    /// Earlier runs' answers, each good while the index keeps that status.
    answers: Option<Answers>,
    has_new_answers: bool,
}

type Answers = BTreeMap<OsString, (Status, Option<bool>)>;

struct DirFacts {
    dir: PathBuf,
    /// Absent at the top of a work tree, where the rules of outer directories stop.
    parent: Option<Arc<DirFacts>>,
    git: Option<GitDirs>,
    rules: Search,
    is_ignored: bool,
}

impl<'a> Facts<'a> {
    pub fn new(project: &'a Project) -> Self {
        let (dirs, indexes) = Default::default();
        Self { project, dirs, indexes, answers: None, has_new_answers: false }
    }

    pub fn is_ignored(&mut self, path: &Path, is_dir: bool) -> bool {
        self.around(path).is_some_and(|dir| dir.ignores(path, is_dir))
    }

    /// Whether the index lists this file, or any file below this directory. An index that cannot
    /// be read lists nothing, which errs toward masking.
    pub fn is_tracked(&mut self, path: &Path) -> bool {
        self.tracking(path) == Some(true)
    }

    /// Like [`Self::is_tracked`], but an index that cannot be read may list anything.
    pub fn may_be_tracked(&mut self, path: &Path) -> bool {
        self.tracking(path) != Some(false)
    }

    fn tracking(&mut self, path: &Path) -> Option<bool> {
        let project = self.project;
        let Some(dir) = self.around(path) else { return Some(false) };
        let top = dir.chain().last().unwrap_or(&dir);
        let (Some(git), Ok(relative)) = (&top.git, path.strip_prefix(&top.dir)) else {
            return Some(false);
        };
        let Ok(index) = project.disk.status(&git.dir.join("index")) else { return Some(false) };
        // Only a cache, so a damaged one is as good as none.
        let load = || state::load(&answers_file(project)).unwrap_or_default().unwrap_or_default();
        let answers = self.answers.get_or_insert_with(load);
        if let Some(&(_, tracked)) = answers.get(path.as_os_str()).filter(|old| old.0 == index) {
            return tracked;
        }
        let paths = self.indexes.entry(git.dir.clone()).or_insert_with(|| {
            let index = project.disk.file(&git.dir.join("index"));
            let listing = index.and_then(|index| SealedGit::list_index(project, git, index));
            listing.ok().as_deref().map(tracked_paths)
        });
        let tracked = paths.as_ref().map(|paths| {
            let next = paths.get(paths.partition_point(|tracked| tracked.as_path() < relative));
            next.is_some_and(|tracked| tracked.starts_with(relative))
        });
        answers.insert(path.into(), (index, tracked));
        self.has_new_answers = true;
        tracked
    }

    /// Keeps the answers, so that the next run needs no git unless the index has changed.
    pub fn remember(self) -> Result<()> {
        match self.answers {
            Some(mut answers) if self.has_new_answers && self.project.is_pinned => {
                answers.retain(|path, _| self.project.disk.status(path.as_ref()).is_ok());
                state::save(&answers_file(self.project), &answers)
            }
            _ => Ok(()),
        }
    }

    fn around(&mut self, path: &Path) -> Option<Arc<DirFacts>> {
        let dir = path.parent().filter(|dir| dir.starts_with(self.project.root()))?;
        if let Some(known) = self.dirs.get(dir) {
            return Some(known.clone());
        }
        let project = self.project;
        let git = match dir == project.root() {
            true => Some(project.git_or_default()),
            false => {
                GitDirs::claimed_by(&project.disk, dir).filter(|git| project.contains(&git.common))
            }
        };
        let parent = if git.is_some() { None } else { self.around(dir) };
        let mut sources = Vec::new();
        if let Some(git) = &git {
            sources.extend(fs::read(project.home.join(".config/git/ignore")));
            sources.extend(project.disk.read(&git.common.join("info/exclude")));
        }
        sources.extend(project.disk.read(&dir.join(".gitignore")));
        let mut rules = Search::default();
        for source in sources {
            let added = rules.add_patterns_buffer(&source, ".gitignore", None, Ignore::default());
            added.expect("only a path with a root can be refused");
        }
        let is_ignored = parent.as_ref().is_some_and(|parent| parent.ignores(dir, true));
        let facts = Arc::new(DirFacts { dir: dir.to_owned(), parent, git, rules, is_ignored });
        self.dirs.insert(dir.to_owned(), facts.clone());
        Some(facts)
    }
}

impl DirFacts {
    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |facts| facts.parent.as_deref())
    }

    fn ignores(&self, path: &Path, is_dir: bool) -> bool {
        let verdict = |facts: &Self| {
            let relative = path.strip_prefix(&facts.dir).ok()?.as_os_str().as_bytes().into();
            let rule = facts.rules.pattern_matching_relative_path(
                relative,
                Some(is_dir),
                Case::Sensitive,
            )?;
            Some(!rule.pattern.is_negative())
        };
        self.is_ignored || self.chain().find_map(verdict).unwrap_or(false)
    }
}

fn answers_file(project: &Project) -> PathBuf {
    project.state_dir().join("tracked")
}

fn tracked_paths(listing: &[u8]) -> Vec<PathBuf> {
    let entries = listing.split(|&byte| byte == 0);
    let names = entries.filter_map(|entry| entry.splitn(2, |&byte| byte == b'\t').nth(1));
    let mut paths: Vec<_> = names.map(path_from).collect();
    paths.sort_unstable();
    paths
}
