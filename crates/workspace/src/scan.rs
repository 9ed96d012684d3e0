//! The one walk of a project: names and statuses, and no contents.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use belljar_catalog::build_files::is_dependency_directory;
use belljar_catalog::credentials::is_generated_directory;
use belljar_sys::files::{AtPath, if_exists};
use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::time::{ClockId, clock_gettime};

use crate::disk::{Status, list};
use crate::git::Facts;
use crate::{Project, Result};

/// Deeper directories are not entered. Real trees stay far below this.
pub const MAX_DEPTH: usize = 100;
/// Build output and caches are walked when they hold no more entries than this.
const SMALL_OUTPUT: usize = 1000;
const MAX_PATH: usize = 4000;

#[derive(Debug)]
pub struct Scan {
    /// By the clock that stamps files, in nanoseconds since 1970.
    pub began: i64,
    /// One for each of the project's places, named by its absolute path.
    pub places: Vec<Node>,
}

#[derive(Debug)]
pub struct Node {
    pub name: OsString,
    pub status: Status,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Kind {
    File,
    /// A loose git object. Its name fixes its contents, so its status is not read.
    GitObject,
    Link,
    /// A socket, FIFO or device.
    Special,
    Dir(Vec<Node>),
    /// Dependencies, or a large directory of build output.
    Generated,
    /// A directory that is unreadable or too deep.
    Unseen,
}

/// How much of a project to walk.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Usual,
    /// Generated directories too.
    Everything,
}

struct Walk<'a, 'p> {
    facts: &'a mut Facts<'p>,
    reach: Reach,
    path: PathBuf,
}

/// Where in a git directory the walk is.
#[derive(Clone, Copy, PartialEq)]
enum Area {
    WorkTree,
    GitDir,
    Objects,
    LooseObjects,
}

impl Scan {
    pub fn of(project: &Project, facts: &mut Facts, reach: Reach) -> Result<Self> {
        let began = file_clock();
        let mut places = Vec::new();
        // Sorted by name, like every other directory's entries.
        for place in project.places().into_iter().map(OsString::from).collect::<BTreeSet<_>>() {
            places.push(Node::at(project, facts, place.into(), reach)?);
        }
        Ok(Self { began, places })
    }

    pub fn now(project: &Project) -> Result<Self> {
        let mut facts = Facts::new(project);
        let scan = Self::of(project, &mut facts, Reach::Usual)?;
        facts.remember()?;
        Ok(scan)
    }

    /// Visits every entry but loose git objects, a directory before what it holds.
    pub fn visit(&self, visitor: impl FnMut(&Path, &Node)) {
        self.visit_where(|node| !matches!(node.kind, Kind::GitObject), visitor);
    }

    /// Visits the entries that pass `is_wanted`, which is cheaper than building every path.
    pub fn visit_where(
        &self,
        is_wanted: impl Fn(&Node) -> bool,
        mut visitor: impl FnMut(&Path, &Node),
    ) {
        visit(&self.places, &mut PathBuf::new(), &is_wanted, &mut visitor);
    }

    /// The directories that could not be walked.
    pub fn unseen(&self) -> Vec<PathBuf> {
        let mut found = Vec::new();
        self.visit_where(
            |node| matches!(node.kind, Kind::Unseen),
            |path, _| found.push(path.into()),
        );
        found
    }
}

impl Node {
    /// Walks one directory of the project.
    pub fn at(project: &Project, facts: &mut Facts, path: PathBuf, reach: Reach) -> Result<Self> {
        let dir = project.disk.listable(&path).at("open", &path)?;
        let status = fs::fstat(&dir).at("read", &path)?.into();
        let mut walk = Walk { facts, reach, path };
        let nodes = walk.dir(&dir, Area::WorkTree, 0).at("read", &walk.path)?;
        Ok(Self { name: walk.path.into(), status, kind: Kind::Dir(nodes) })
    }

    pub fn children(&self) -> &[Node] {
        match &self.kind {
            Kind::Dir(nodes) => nodes,
            _ => &[],
        }
    }

    pub fn is_git_dir(&self) -> bool {
        let children = self.children();
        is_git_dir(|name| children.binary_search_by(|node| (*node.name).cmp(name)).is_ok())
    }
}

impl Walk<'_, '_> {
    fn dir(&mut self, dir: &OwnedFd, mut area: Area, depth: usize) -> io::Result<Vec<Node>> {
        let names = list(dir)?;
        if is_git_dir(|name| names.binary_search_by(|(found, _)| (**found).cmp(name)).is_ok()) {
            area = Area::GitDir;
        }
        let mut nodes = Vec::with_capacity(names.len());
        for (name, file_type) in names {
            if area == Area::LooseObjects
                && file_type == FileType::RegularFile
                && is_hex(&name, 38..=62)
            {
                nodes.push(Node { name, status: Status::default(), kind: Kind::GitObject });
                continue;
            }
            let Some(status) = if_exists(Status::at(dir, &name))? else { continue };
            let kind = match status.kind() {
                FileType::RegularFile => Kind::File,
                FileType::Symlink => Kind::Link,
                FileType::Directory => {
                    self.path.push(&name);
                    let kind = self.enter(dir, &name, area, depth + 1);
                    self.path.pop();
                    match if_exists(kind) {
                        Ok(Some(kind)) => kind,
                        Ok(None) => continue,
                        Err(_) => Kind::Unseen,
                    }
                }
                _ => Kind::Special,
            };
            nodes.push(Node { name, status, kind });
        }
        Ok(nodes)
    }

    fn enter(
        &mut self,
        parent: &OwnedFd,
        name: &OsStr,
        area: Area,
        depth: usize,
    ) -> io::Result<Kind> {
        if depth > MAX_DEPTH || self.path.as_os_str().len() > MAX_PATH {
            return Ok(Kind::Unseen);
        }
        let area = match area {
            Area::WorkTree if self.is_generated(parent, name) => return Ok(Kind::Generated),
            Area::WorkTree => Area::WorkTree,
            Area::GitDir if name == "objects" => Area::Objects,
            Area::Objects if is_hex(name, 2..=2) => Area::LooseObjects,
            _ => Area::GitDir,
        };
        self.dir(&open_child(parent, name)?, area, depth).map(Kind::Dir)
    }

    /// A name alone does not decide: `vendor` and `build` often hold a project's own source.
    fn is_generated(&mut self, parent: &OwnedFd, name: &OsStr) -> bool {
        let Some(text) = name.to_str().filter(|name| is_generated_directory(name)) else {
            return false;
        };
        let is_marked = || {
            let has = |marker| Status::at(parent, Path::new(name).join(marker).as_os_str()).is_ok();
            text == "node_modules" || has("pyvenv.cfg") || has("CACHEDIR.TAG")
        };
        self.reach == Reach::Usual
            && (is_marked() || self.facts.is_ignored(&self.path, true))
            && (is_dependency_directory(text) || room_left(parent, name, SMALL_OUTPUT, 0).is_none())
 // Git on the host would look into a repository that the index names there.
 && !self.facts.may_be_tracked(&self.path)
    }
}

fn visit(
    nodes: &[Node],
    path: &mut PathBuf,
    is_wanted: &impl Fn(&Node) -> bool,
    visitor: &mut impl FnMut(&Path, &Node),
) {
    for node in nodes {
        let is_visited = is_wanted(node);
        if is_visited || !node.children().is_empty() {
            path.push(&node.name);
            if is_visited {
                visitor(path, node);
            }
            visit(node.children(), path, is_wanted, visitor);
            path.pop();
        }
    }
}

pub fn file_clock() -> i64 {
    let now = clock_gettime(ClockId::RealtimeCoarse);
    now.tv_sec * 1_000_000_000 + now.tv_nsec
}

pub fn open_child(parent: impl AsFd, name: &OsStr) -> io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(fs::openat(parent, name, flags, Mode::empty())?)
}

/// Git's own test, which any directory can pass, whatever its name.
pub fn is_git_dir(has: impl Fn(&OsStr) -> bool) -> bool {
    has("HEAD".as_ref()) && (has("refs".as_ref()) || has("commondir".as_ref()))
}

fn is_hex(name: &OsStr, length: std::ops::RangeInclusive<usize>) -> bool {
    length.contains(&name.len()) && name.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit)
}

/// Counts a directory's entries against `room`, and stops as soon as they exceed it.
fn room_left(parent: &OwnedFd, name: &OsStr, room: usize, depth: usize) -> Option<usize> {
    let dir = open_child(parent, name).ok().filter(|_| depth < MAX_DEPTH)?;
    let names = list(&dir).ok()?;
    let mut dirs = names.iter().filter(|(_, kind)| *kind == FileType::Directory);
    dirs.try_fold(room.checked_sub(names.len())?, |room, (name, _)| {
        room_left(&dir, name, room, depth + 1)
    })
}
