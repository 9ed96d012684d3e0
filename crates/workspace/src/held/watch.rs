//! Watches a project while its jar runs, and sweeps each guarded path as soon as it is written.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fs::File;
use std::mem::take;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use belljar_catalog::build_files::{is_dependency_directory, is_generated_directory};
use belljar_event::Held;
use belljar_sys::files::AtPath;
use belljar_sys::os::{DirEvent, DirWatch};
use belljar_sys::poll::readable;
use rustix::fs::FileType;

use super::baseline::Baseline;
use super::shelf::Item;
use super::sweep::Sweep;
use super::{Desk, covers};
use crate::disk::{Status, list};
use crate::git::{Committed, Facts};
use crate::scan::is_git_dir;
use crate::{Error, Project, Result};

/// A jar that exits sooner than this is spared the cost of watching every directory.
const HEAD_START: Duration = Duration::from_millis(20);
/// How long a new file may stay open before it is examined anyway.
const GRACE: Duration = Duration::from_millis(50);
/// Catches writes that raise no event here: through a hard link, or to a file that stays open.
const ROUND: Duration = Duration::from_millis(500);
/// The user's editor draws on the same allowance of watches.
const MAX_DIRS: usize = 8192;
const DIRS_AT_ONCE: usize = 32;
const BATCHES_AT_ONCE: usize = 8;
const MAX_DISPLACED: usize = 16;

pub struct Watcher<'a> {
    project: &'a Project,
    session: &'a str,
    watches: DirWatch<'a>,
    /// A copy, for telling which events matter without taking the lock.
    baseline: Baseline,
    committed: Committed,
    dirs: HashMap<i32, PathBuf>,
    unwatched: VecDeque<PathBuf>,
    written: BTreeSet<PathBuf>,
    /// Created, and not yet closed.
    opened: HashMap<PathBuf, Instant>,
    statuses: HashMap<PathBuf, Option<Status>>,
    displaced: VecDeque<(File, Item, u64)>,
}

impl<'a> Watcher<'a> {
    /// Watches until `stop` is readable. Closing the `watch_queue` is left to the caller, because
    /// that takes milliseconds.
    pub fn run(
        project: &'a Project,
        session: &'a str,
        queue: BorrowedFd<'a>,
        stop: BorrowedFd,
        report: &mut dyn FnMut(Result<Held>),
    ) -> Result<()> {
        let wait = |timeout| readable([stop, queue], Some(timeout)).at("watch", project.root());
        let began = Instant::now();
        // Until something is written there, the top directories need only their watches.
        let (mut watches, mut dirs) = (DirWatch::on(queue), HashMap::new());
        let git = project.git_or_default();
        for dir in BTreeSet::from([project.root(), &git.common, &git.dir]) {
            let watch = project.disk.listable(dir).ok().and_then(|open| watches.add(&open));
            dirs.extend(watch.map(|watch| (watch, dir.to_owned())));
        }
        if wait(HEAD_START)?[0] {
            return Ok(());
        }
        let mut watcher = Self {
            project,
            session,
            watches,
            baseline: Desk::open(project)?.baseline,
            committed: Committed::default(),
            dirs,
            unwatched: VecDeque::new(),
            written: BTreeSet::new(),
            opened: HashMap::new(),
            statuses: HashMap::new(),
            displaced: VecDeque::new(),
        };
        watcher.start_over();
        let mut next_round = began + ROUND;
        loop {
            watcher.read_events();
            let now = Instant::now();
            if now >= began + HEAD_START {
                watcher.watch_more();
            }
            let is_round = now >= next_round;
            if is_round {
                next_round = now + ROUND;
                watcher.look_round();
            }
            let overdue = watcher.opened.extract_if(|_, since| now >= *since + GRACE);
            watcher.written.extend(overdue.map(|(path, _)| path));
            if !watcher.written.is_empty() || is_round && watcher.has_late_writes() {
                watcher.sweep(report);
            }
            let deadlines = watcher.opened.values().map(|since| *since + GRACE).chain([next_round]);
            let more_dirs = (!watcher.unwatched.is_empty()).then_some(began + HEAD_START);
            let next = deadlines.chain(more_dirs).min().unwrap_or(next_round);
            if wait(next.saturating_duration_since(Instant::now()))?[0] {
                if watcher.has_late_writes() {
                    watcher.sweep(report);
                }
                return Ok(());
            }
        }
    }

    fn start_over(&mut self) {
        let copies =
            self.baseline.covered.keys().map(|target| covers::source_of(self.project, target));
        let guarded =
            self.baseline.files.keys().filter_map(|path| path.parent()).map(Path::to_owned);
        let first: BTreeSet<_> = copies.chain(guarded).collect();
        self.unwatched = self.project.places().into_iter().chain(first).collect();
    }

    fn read_events(&mut self) {
        // Bounded, so that a flood of events cannot put off the sweep.
        for _ in 0..BATCHES_AT_ONCE {
            let (mut seen, mut has_overflowed) = (Vec::new(), false);
            let batch = self.watches.read(|event| match event {
                DirEvent::Overflow => has_overflowed = true,
                DirEvent::Gone(watch) => drop(self.dirs.remove(&watch)),
                DirEvent::Written { watch, name, is_dir, may_be_open } => {
                    let path = self.dirs.get(&watch).map(|dir| dir.join(name));
                    seen.extend(path.map(|path| (path, is_dir, may_be_open)));
                }
            });
            for (path, is_dir, may_be_open) in seen {
                self.saw(path, is_dir, may_be_open);
            }
            if has_overflowed {
                self.start_over();
            }
            if batch.is_break() || !self.written.is_empty() {
                break;
            }
        }
    }

    fn saw(&mut self, path: PathBuf, is_dir: bool, may_be_open: bool) {
        let name = path.file_name().unwrap_or_default();
        let completes_git_dir =
            ["HEAD", "refs", "commondir"].iter().any(|it| name.eq_ignore_ascii_case(it));
        if let Some(dir) = path
            .parent()
            .filter(|dir| completes_git_dir && !self.baseline.scope.git_dirs.contains(*dir))
        {
            self.watch(dir);
        }
        if is_dir {
            // What can hold a guarded path goes ahead of the rest of the project.
            if self.baseline.scope.leads_on(&path) {
                self.watch(&path);
            } else if self.is_worth_watching(&path) {
                self.unwatched.push_front(path);
            }
        } else if self.is_guarded(&path, true) {
            let is_link =
                || self.project.disk.status(&path).is_ok_and(|status| status.kind().is_symlink());
            if may_be_open && !is_link() {
                self.opened.entry(path).or_insert_with(Instant::now);
            } else {
                self.opened.remove(&path);
                self.written.insert(path);
            }
        }
    }

    fn watch_more(&mut self) {
        for _ in 0..DIRS_AT_ONCE {
            let Some(dir) = self.unwatched.pop_front() else { break };
            self.watch(&dir);
        }
    }

    /// Watches first and lists second, so that nothing falls between. What cannot be watched is
    /// left to the last sweep.
    fn watch(&mut self, dir: &Path) {
        let Ok(open) = self.project.disk.listable(dir) else { return };
        let leads_on = self.baseline.scope.leads_on(dir);
        if self.dirs.len() >= MAX_DIRS * if leads_on { 2 } else { 1 } {
            return;
        }
        self.dirs.extend(self.watches.add(&open).map(|watch| (watch, dir.to_owned())));
        let names = list(&open).unwrap_or_default();
        if self.project.is_git_dir(dir) || is_git_dir(&names, |(name, _)| name) {
            self.baseline.scope.git_dirs.insert(dir.into());
        }
        for (name, kind) in names {
            let path = dir.join(name);
            if kind != FileType::Directory {
                // It may be half-written.
                if self.is_guarded(&path, kind == FileType::Symlink) {
                    self.opened.entry(path).or_insert_with(Instant::now);
                }
            } else if self.baseline.scope.leads_on(&path) {
                self.unwatched.push_front(path);
            } else if self.is_worth_watching(&path) {
                self.unwatched.push_back(path);
            }
        }
    }

    /// Busy directories that hold nothing guarded would only slow builds down.
    fn is_worth_watching(&self, dir: &Path) -> bool {
        let name = dir.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        if dir.parent().is_some_and(|parent| {
            self.baseline.scope.git_dirs.contains(parent) && parent != self.project.root()
        }) {
            return matches!(name, "hooks" | "modules" | "worktrees");
        }
        let is_output =
            is_generated_directory(name) && Facts::new(self.project).is_ignored(dir, true);
        !is_output && !is_dependency_directory(name)
    }

    fn is_guarded(&self, path: &Path, is_link: bool) -> bool {
        path.starts_with(covers::dir(self.project))
            || self.baseline.scope.role(self.project, path, is_link).is_some()
    }

    fn look_round(&mut self) {
        let copies =
            self.baseline.covered.keys().map(|target| covers::source_of(self.project, target));
        for path in self.baseline.files.keys().map(|path| path.to_path_buf()).chain(copies) {
            let status = self.project.disk.status(&path).ok();
            if self.statuses.insert(path.clone(), status) != Some(status) {
                self.opened.entry(path).or_insert_with(Instant::now);
            }
        }
    }

    fn has_late_writes(&self) -> bool {
        self.displaced.iter().any(|(file, item, _)| {
            let kept = item.after.as_ref().map_or(0, |after| after.bytes.len() as u64);
            file.metadata().is_ok_and(|now| now.len() != kept)
        })
    }

    fn sweep(&mut self, report: &mut dyn FnMut(Result<Held>)) {
        let (copies, paths): (Vec<_>, Vec<_>) = take(&mut self.written)
            .into_iter()
            .partition(|path| path.starts_with(covers::dir(self.project)));
        let mut sweep = || -> Result<(Vec<Held>, Option<Error>)> {
            let mut desk = Desk::open(self.project)?;
            desk.baseline.scope.git_dirs.extend(self.baseline.scope.git_dirs.iter().cloned());
            let mut sweep = Sweep::new(&mut desk, self.session, &mut self.committed, false);
            sweep.examine(paths.iter().cloned());
            if !copies.is_empty() {
                sweep.examine_copies();
            }
            self.displaced.iter_mut().for_each(|displaced| sweep.catch_up(displaced));
            let outcome = sweep.outcome;
            self.displaced.extend(outcome.displaced);
            self.displaced.drain(..self.displaced.len().saturating_sub(MAX_DISPLACED));
            let failure = outcome.failure.or(desk.save().err());
            self.baseline = desk.baseline;
            Ok((outcome.held, failure))
        };
        let (held, failure) = sweep().unwrap_or_else(|error| (Vec::new(), Some(error)));
        held.into_iter().map(Ok).chain(failure.map(Err)).for_each(report);
    }
}
