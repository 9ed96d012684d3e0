//! The list of a project's snapshots, oldest first, one JSON line each.

use std::io::Write;
use std::path::{Path, PathBuf};

use belljar_event::Moment;
use belljar_sys::files::{self, AtPath};
use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::objects::Hash;
use crate::Result;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Point {
    format: u32,
    pub session: String,
    pub stage: Stage,
    /// How many prompts the session has had.
    pub turn: u32,
    /// By the clock that stamps files, in nanoseconds since 1970.
    pub time: i64,
    #[serde(with = "hex")]
    tree: [u8; 32],
    /// Before an undo, a digest of what was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    BeforeUndo,
    AfterUndo,
    BeforeRedo,
    #[serde(untagged)]
    Session(Moment),
}

/// Lines are parsed only when they are asked for.
pub struct Journal {
    path: PathBuf,
    text: Vec<u8>,
}

impl Point {
    pub fn new(session: &str, stage: Stage, turn: u32, time: i64, tree: Hash) -> Self {
        let session = session.to_owned();
        Self { format: FORMAT, session, stage, turn, time, tree: tree.0, request: None }
    }

    pub fn tree(&self) -> Hash {
        Hash(self.tree)
    }

    pub fn is(&self, moment: Moment) -> bool {
        self.stage == Stage::Session(moment)
    }

    fn line(&self) -> Vec<u8> {
        // The newline comes first, to end a line that a crash left unfinished.
        let mut line = vec![b'\n'];
        serde_json::to_writer(&mut line, self).expect("a point is plain data");
        line
    }
}

impl Journal {
    pub fn load(dir: &Path) -> Result<Self> {
        let path = dir.join("journal");
        Ok(Self { text: files::read(&path)?.unwrap_or_default(), path })
    }

    pub fn points(&self) -> impl DoubleEndedIterator<Item = Point> {
        self.lines().filter_map(parse)
    }

    pub fn points_of(&self, session: &str) -> impl DoubleEndedIterator<Item = Point> {
        let finder = memmem::Finder::new(session);
        let lines = self.lines().filter(move |line| finder.find(line).is_some());
        lines.filter_map(parse).filter(move |point| point.session == session)
    }

    pub fn session_count(&self) -> usize {
        memmem::find_iter(&self.text, br#""stage":"start""#).count()
    }

    pub fn append(&mut self, point: &Point) -> Result<()> {
        let line = point.line();
        files::open_log(&self.path)?.write_all(&line).at("write", &self.path)?;
        self.text.extend(line);
        Ok(())
    }

    pub fn replace(&mut self, points: &[Point]) -> Result<()> {
        self.text = points.iter().flat_map(Point::line).collect();
        Ok(files::replace(&self.path, &self.text)?)
    }

    fn lines(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.text.split(|&byte| byte == b'\n')
    }
}

fn parse(line: &[u8]) -> Option<Point> {
    serde_json::from_slice(line).ok().filter(|point: &Point| point.format == FORMAT)
}
