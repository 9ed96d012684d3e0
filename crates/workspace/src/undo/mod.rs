//! Takes back what a session changed.
//!
//! Each path is compared in three snapshots: before the session, at its end, and now. It is
//! restored only if it is still as the session left it.

mod apply;
mod git;
mod plan;
mod resume;

use std::fs::File;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use belljar_event::{Moment, RefChange};
use belljar_sys::Dirs;
use serde::Serialize;

use crate::scan::Scan;
use crate::snapshot::{Entry, Hash, Point, Stage, Store, Trees};
use crate::{Error, Project, Result, Span, Unsaved};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub session: String,
    pub span: Span,
    /// If not empty, only these files and directories. Absolute, like `keep`.
    pub only: Vec<PathBuf>,
    pub keep: Vec<PathBuf>,
    /// Include the changes that are probably the user's own.
    pub all: bool,
    /// Take back the session's latest undo instead.
    pub redo: bool,
}

/// An undo that is ready to be carried out. No session can start in the project while it exists.
pub struct Undo {
    pub preview: Preview,
    project: Project,
    store: Store,
    now: Point,
    /// The journal already has the snapshot that this undo began with.
    is_resumed: bool,
    operations: Vec<Operation>,
    _alone: File,
}

/// Paths are relative to `root`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Preview {
    pub root: String,
    /// Outside git's directories, and then git's config.
    pub steps: Vec<Step>,
    /// Where each ref is, and where it will be.
    pub refs: Vec<RefChange>,
    /// How many of git's own files will be restored or removed.
    pub git_files: u64,
    /// What the session changed and undo leaves as it is.
    pub left: Vec<Left>,
    /// What the snapshots do not hold, so that a change there may be unknown.
    pub not_covered: Vec<Left>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Step {
    /// A directory's ends in `/`.
    pub path: String,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Restore,
    Recreate,
    Remove,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Left {
    pub path: String,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    ChangedSince,
    /// It changed while the agent was idle, or after the last snapshot of a session that crashed.
    ProbablyYours,
    OtherWorktree,
    /// A snapshot taken mid-session may have caught something planted there.
    RunsCode,
    #[serde(untagged)]
    Unsaved(Unsaved),
}

#[derive(Debug, Serialize)]
pub struct Failure {
    pub path: String,
    pub cause: String,
    #[serde(skip)]
    is_out_of_room: bool,
}

/// Makes `path`, which is `found`, into `wanted`.
#[derive(Debug)]
struct Operation {
    path: PathBuf,
    found: Option<Entry>,
    wanted: Option<Entry>,
}

impl Undo {
    pub fn plan(request: &Request, dirs: &Dirs) -> Result<Self> {
        let session = &request.session;
        let project = Project::of_session(session, dirs)?;
        let alone = wait_until_alone(&project)?;
        let mut store = Store::open(project.state_dir())?;
        let scan = Scan::now(&project)?;
        let tree = store.save(&project, &scan, &mut |_| ())?;
        let stage = if request.redo { Stage::BeforeRedo } else { Stage::BeforeUndo };
        let mut now = Point::new(session, stage, 0, scan.began, tree);
        now.request = Some(hex::encode(&Hash::of(format!("{request:?}").as_bytes()).0[..8]));

        let mut all: Vec<_> = store.journal.points_of(session).collect();
        let interrupted = all.pop_if(|last| last.request == now.request);
        let began = interrupted.as_ref().unwrap_or(&now);
        let mut points = match request.redo {
            true => latest_undo(&all).ok_or_else(|| Error::NothingToRedo(session.clone()))?,
            false => request.span.select(&all, session)?,
        };
        let is_cut_short = points.last().is_some_and(|last| match (last.stage, request.span) {
            (Stage::Session(Moment::Exit) | Stage::AfterUndo, _) => false,
            (Stage::Session(Moment::Prompt), Span::Turn(turn)) => last.turn == turn,
            _ => true,
        });
        if is_cut_short {
            points.push(began);
        }
        let trees = Trees::new(&project, &store.objects);
        let plan = plan::Planner::new(&project, &trees, request, &all, &points, began)?
            .plan(interrupted.as_ref().map(|_| &now))?;
        for contents in &plan.new_contents {
            store.objects.add(contents)?;
        }
        store.objects.flush()?;
        if interrupted.is_some() && plan.operations.is_empty() {
            store.journal.append(&Point::new(session, Stage::AfterUndo, 0, now.time, tree))?;
        }
        Ok(Self {
            preview: plan.preview,
            operations: plan.operations,
            project,
            store,
            now,
            is_resumed: interrupted.is_some(),
            _alone: alone,
        })
    }

    /// Carries out as much as it can, and returns what it could not. If it is killed or runs out of
    /// room, the same request goes on from there.
    pub fn apply(mut self) -> Result<Vec<Failure>> {
        if self.operations.is_empty() {
            return Ok(Vec::new());
        }
        if !self.is_resumed {
            self.store.journal.append(&self.now)?;
        }
        self.store.sync()?;
        let failures = apply::apply(&self.project, &self.store.objects, &self.operations);
        if failures.iter().any(|failure| failure.is_out_of_room) {
            return Ok(failures);
        }
        let scan = Scan::now(&self.project)?;
        let tree = self.store.save(&self.project, &scan, &mut |_| ())?;
        let after = Point::new(&self.now.session, Stage::AfterUndo, 0, scan.began, tree);
        self.store.journal.append(&after)?;
        Ok(failures)
    }
}

impl Preview {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.git_files == 0
    }
}

impl Reason {
    pub fn describe(self) -> &'static str {
        match self {
            Self::ChangedSince => "changed since",
            Self::ProbablyYours => "changed when or where the agent was not at work",
            Self::OtherWorktree => "belongs to another worktree",
            Self::RunsCode => "can run code, so it is restored only with the whole session",
            Self::Unsaved(why) => why.describe(),
        }
    }
}

/// A session that has just been killed takes a moment to be cleaned up.
fn wait_until_alone(project: &Project) -> Result<File> {
    for _ in 0..20 {
        if let Some(lock) = project.exclude_sessions()? {
            return Ok(lock);
        }
        thread::sleep(Duration::from_millis(50));
    }
    Err(Error::Live(project.root().into()))
}

/// The snapshots around the latest undo that has not been taken back.
fn latest_undo(points: &[Point]) -> Option<Vec<&Point>> {
    let mut undos = Vec::new();
    for (position, point) in points.iter().enumerate() {
        match point.stage {
            Stage::BeforeUndo => undos.push(position),
            Stage::BeforeRedo => drop(undos.pop()),
            _ => {}
        }
    }
    let position = undos.pop()?;
    let after = points.get(position + 1).filter(|after| after.stage == Stage::AfterUndo);
    Some([&points[position]].into_iter().chain(after).collect())
}
