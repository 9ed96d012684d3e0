//! Deduplicated snapshots of a project, kept outside every jar.

mod history;
mod journal;
mod objects;
mod report;
mod save;
mod store;
mod tree;

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use belljar_event::{Moment, Snapshot};
use belljar_sys::Dirs;

pub use history::{Cause, Changes, FileDiff, History, Revision, Span, Version};
pub(crate) use journal::{Point, Stage};
pub(crate) use objects::{Hash, Objects};
pub use save::Progress;
pub(crate) use store::Store;
pub use tree::Unsaved;
pub(crate) use tree::{Content, Difference, Entry, Trees, are_alike};

use crate::git::head_in;
use crate::scan::Scan;
use crate::{Error, Project, Result, Survey};

/// The most files and refs that one event lists.
const MAX_LISTED: usize = 2000;

impl Project {
    /// A session's first snapshot, from the walk that the survey made.
    pub fn first_snapshot(
        &self,
        session: &str,
        survey: &Survey,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Snapshot> {
        let mut store = Store::open(self.state_dir())?;
        let scan = &survey.scan;
        let tree = store.save(self, scan, progress)?;
        let stage = Stage::Session(Moment::Start);
        store.journal.append(&Point::new(session, stage, 0, scan.began, tree))?;
        let trees = Trees::new(self, &store.objects);
        let manifests = report::manifests(self, scan, &trees, tree)?;
        Ok(Snapshot { manifests, ..self.describe(&trees, tree, &scan.unwalked())? })
    }

    /// A snapshot during a session, and what has changed since its previous one. `None` if the
    /// session has no first snapshot, or has had its last.
    pub fn snapshot(&self, session: &str, moment: Moment) -> Result<Option<Snapshot>> {
        self.snapshot_of(session, moment, None, None)
    }

    /// With `keep`, it also drops the sessions that are past the retention.
    pub(crate) fn snapshot_of(
        &self,
        session: &str,
        moment: Moment,
        scan: Option<Scan>,
        keep: Option<Duration>,
    ) -> Result<Option<Snapshot>> {
        let mut store = Store::open(self.state_dir())?;
        let start = store.journal.points_of(session).next();
        let previous = store.journal.points_of(session).next_back();
        let is_open =
            |point: &Point| matches!(point.stage, Stage::Session(moment) if moment != Moment::Exit);
        let Some((start, previous)) = start.zip(previous.filter(is_open)) else { return Ok(None) };
        // A jar can claim any number of prompts.
        if moment != Moment::Exit && store.objects.size() > store::KEEP_BYTES {
            return Err(Error::StoreFull);
        }
        let scan = scan.map_or_else(|| Scan::now(self), Ok)?;
        let tree = store.save(self, &scan, &mut |_| ())?;
        let turn = previous.turn + u32::from(moment == Moment::Prompt);
        let point = Point::new(session, Stage::Session(moment), turn, scan.began, tree);
        store.journal.append(&point)?;

        let trees = Trees::new(self, &store.objects);
        let pair = [previous.tree(), tree];
        let differences = trees.compare(pair[0], pair[1])?;
        let files = report::to_files(&differences);
        let mut event = Snapshot { moment, turn, ..self.describe(&trees, tree, &scan.unwalked())? };
        event
            .files
            .extend(files.iter().take(MAX_LISTED).map(|file| report::file_change(self, file)));
        event.more_files = (files.len() - event.files.len()) as u64;
        (event.refs, event.commits) = report::git_changes(self, &trees, pair, &differences)?;
        event.refs.truncate(MAX_LISTED);
        if moment == Moment::Exit {
            let whole = match start.tree() == previous.tree() {
                true => differences,
                false => trees.compare(start.tree(), tree)?,
            };
            event.dependency_dirs =
                report::changed_dependencies(self, &scan.unwalked(), &whole, start.time);
        }
        keep.map(|keep| store.expire(keep)).transpose()?;
        Ok(Some(event))
    }

    fn describe(&self, trees: &Trees, tree: Hash, unwalked: &[PathBuf]) -> Result<Snapshot> {
        let head = head_in(trees, tree, &self.git_or_default())?;
        let unwalked = unwalked.iter().take(MAX_LISTED);
        Ok(Snapshot {
            head: head.map(|head| head.trim_start_matches("ref: refs/heads/").to_owned()),
            not_compared: unwalked.map(|path| self.name_of(path)).collect(),
            ..Snapshot::default()
        })
    }
}

/// Removes one session's snapshots, or with `None` everyone's, and says whether there were any.
pub fn erase_snapshots(dirs: &Dirs, session: Option<&str>) -> Result<bool> {
    Ok(erase_snapshots_of(dirs, session.map(|it| HashSet::from([it])).as_ref())? > 0)
}

/// Goes through each project's objects once, however many sessions. Says how many had any.
pub fn erase_snapshots_of(dirs: &Dirs, sessions: Option<&HashSet<&str>>) -> Result<u64> {
    let is_erased = |point: &Point| sessions.is_none_or(|all| all.contains(point.session.as_str()));
    let mut found = 0;
    for state_dir in Project::state_dirs(dirs)? {
        let dir = store::dir_in(&state_dir);
        let journal = journal::Journal::load(&dir)?;
        let erased: HashSet<_> = journal.points().filter(is_erased).map(|it| it.session).collect();
        if !erased.is_empty() || sessions.is_none() && dir.exists() {
            Store::open(&state_dir)?.erase(is_erased)?;
        }
        found += erased.len() as u64;
    }
    Ok(found)
}
