//! Reading a project's snapshots back.

use std::path::{Path, PathBuf};

use belljar_event::{Commit, FileChange, Moment, RefChange, Timestamp};
use belljar_sys::Dirs;

use super::journal::{Journal, Point, Stage};
use super::objects::{Hash, Objects};
use super::report;
use super::store::{self, Store};
use super::tree::{Entry, Trees, Unsaved, are_alike};
use crate::scan::Scan;
use crate::{Error, Project, Result};

/// Holds no lock, so that a paused pager cannot stall a session.
pub struct History {
    pub project: Project,
    objects: Objects,
    points: Vec<Point>,
}

/// A part of a session. Turns are counted from 1, by prompts.
#[derive(Clone, Copy, Debug, Default)]
pub enum Span {
    #[default]
    Session,
    Turn(u32),
    FromTurn(u32),
}

#[derive(Debug)]
pub struct Changes {
    pub files: Vec<FileDiff>,
    pub refs: Vec<RefChange>,
    pub commits: Vec<Commit>,
}

#[derive(Debug)]
pub struct FileDiff {
    pub path: PathBuf,
    pub summary: FileChange,
    pub before: Option<Version>,
    pub after: Option<Version>,
}

/// A file as one snapshot saw it.
#[derive(Clone, Debug)]
pub struct Version {
    /// As git writes it: `0o100644`.
    pub mode: u32,
    pub size: u64,
    content: Result<Hash, Unsaved>,
}

/// One change to one file.
#[derive(Debug)]
pub struct Revision {
    pub session: String,
    /// The turn in which it changed.
    pub turn: u32,
    /// When a snapshot first saw it.
    pub time: Timestamp,
    pub cause: Cause,
    pub before: Option<Version>,
    pub after: Option<Version>,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Session,
    /// It changed while the agent waited for a prompt.
    BetweenTurns,
    /// It changed outside any session, before this one.
    BetweenSessions,
    Undo,
}

impl History {
    /// `None` if no session has had a snapshot of this project.
    pub fn of_project(project: Project) -> Result<Option<Self>> {
        if !store::dir_in(project.state_dir()).is_dir() {
            return Ok(None);
        }
        let store = Store::open(project.state_dir())?;
        Ok(Some(Self { points: store.journal.points().collect(), objects: store.objects, project }))
    }

    /// The history of the project in which a session ran. If the session has no last snapshot, as
    /// while it runs, the project as it is now stands in for one.
    pub fn of_session(session: &str, dirs: &Dirs) -> Result<Self> {
        let project = Project::of_session(session, dirs)?;
        let mut store = Store::open(project.state_dir())?;
        let mut points: Vec<_> = store.journal.points().collect();
        if let Some(last) = points.iter().rfind(|point| point.session == session)
            && !points.iter().any(|point| point.session == session && point.is(Moment::Exit))
        {
            let scan = Scan::now(&project)?;
            let now = store.save(&project, &scan, &mut |_| ())?;
            points.push(Point::new(
                session,
                Stage::Session(Moment::Exit),
                last.turn,
                scan.began,
                now,
            ));
        }
        Ok(Self { points, objects: store.objects, project })
    }

    pub fn sessions(&self) -> impl Iterator<Item = &str> {
        self.points.iter().map(|point| point.session.as_str())
    }

    pub fn changes(&self, session: &str, span: Span) -> Result<Changes> {
        let points = span.select(&self.points, session)?;
        let pair = [points[0].tree(), points[points.len() - 1].tree()];
        let trees = Trees::new(&self.project, &self.objects);
        let differences = trees.compare(pair[0], pair[1])?;
        let (refs, commits) = report::git_changes(&self.project, &trees, pair, &differences)?;
        let files = report::to_files(&differences).into_iter().map(|found| FileDiff {
            path: found.path.clone(),
            summary: report::file_change(&self.project, found),
            before: found.before.as_ref().and_then(Version::of),
            after: found.after.as_ref().and_then(Version::of),
        });
        Ok(Changes { files: files.collect(), refs, commits })
    }

    /// Every change to a file that the snapshots saw, oldest first.
    pub fn revisions(&self, path: &Path) -> Result<Vec<Revision>> {
        let trees = Trees::new(&self.project, &self.objects);
        let mut revisions = Vec::new();
        for (earlier, point) in self.points.iter().zip(self.points.iter().skip(1)) {
            let (before, after) =
                (trees.entry(earlier.tree(), path)?, trees.entry(point.tree(), path)?);
            if are_alike(before.as_ref(), after.as_ref()) {
                continue;
            }
            let cause = match (earlier.stage, point.stage) {
                (Stage::BeforeUndo | Stage::BeforeRedo, _) => Cause::Undo,
                (_, Stage::Session(Moment::Start) | Stage::BeforeUndo | Stage::BeforeRedo) => {
                    Cause::BetweenSessions
                }
                (Stage::Session(Moment::Idle), _) => Cause::BetweenTurns,
                _ => Cause::Session,
            };
            revisions.push(Revision {
                session: if cause == Cause::Undo { earlier } else { point }.session.clone(),
                turn: point.turn - u32::from(point.is(Moment::Prompt)),
                time: Timestamp::from_nanosecond(point.time.into()).unwrap_or_default(),
                cause,
                before: before.as_ref().and_then(Version::of),
                after: after.as_ref().and_then(Version::of),
            });
        }
        Ok(revisions)
    }

    /// A file after a turn, or after the session. Turn 0 is the session's start.
    pub fn version(
        &self,
        path: &Path,
        session: &str,
        turn: Option<u32>,
    ) -> Result<Option<Version>> {
        let span = turn.filter(|&turn| turn > 0).map_or(Span::Session, Span::Turn);
        let points = span.select(&self.points, session)?;
        let point = points[if turn == Some(0) { 0 } else { points.len() - 1 }];
        Ok(Trees::new(&self.project, &self.objects)
            .entry(point.tree(), path)?
            .as_ref()
            .and_then(Version::of))
    }

    /// A file's contents or a link's target, or why the snapshot does not hold them.
    pub fn read(&self, version: &Version) -> Result<Result<Vec<u8>, Unsaved>> {
        Ok(match version.content {
            Ok(hash) => Ok(self.objects.read(&hash)?),
            Err(why) => Err(why),
        })
    }
}

impl Project {
    /// The project in which a session's snapshots were taken.
    pub fn of_session(session: &str, dirs: &Dirs) -> Result<Self> {
        for state_dir in Self::state_dirs(dirs)? {
            if Journal::load(&store::dir_in(&state_dir))?.points_of(session).next().is_some() {
                return Self::recall(&state_dir, dirs);
            }
        }
        Err(Error::NoSnapshots(session.to_owned()))
    }
}

impl Span {
    /// The session's snapshots that bound this span, and those between. There is at least one.
    pub(crate) fn select<'a>(self, points: &'a [Point], session: &str) -> Result<Vec<&'a Point>> {
        let own =
            |point: &&Point| point.session == session && matches!(point.stage, Stage::Session(_));
        let mut points: Vec<_> = points.iter().filter(own).collect();
        let turns = points.last().ok_or_else(|| Error::NoSnapshots(session.to_owned()))?.turn;
        let prompt = |points: &[&Point], turn| {
            points.iter().position(|point| point.turn == turn && point.is(Moment::Prompt))
        };
        if let Self::Turn(turn) | Self::FromTurn(turn) = self {
            points.drain(..prompt(&points, turn).ok_or(Error::NoSuchTurn { turn, turns })?);
        }
        if let Self::Turn(turn) = self {
            points.truncate(prompt(&points, turn + 1).map_or(usize::MAX, |next| next + 1));
        }
        Ok(points)
    }
}

impl Version {
    fn of(entry: &Entry) -> Option<Self> {
        let content = entry.saved().map(Ok).or(entry.unsaved().map(Err))?;
        Some(Self { mode: entry.status.mode, size: entry.status.size, content })
    }

    pub fn unsaved(&self) -> Option<Unsaved> {
        self.content.err()
    }

    pub fn sha256(&self) -> Option<String> {
        self.content.ok().map(|hash| hex::encode(hash.0))
    }
}
