//! The one walk of a project: names and statuses, and no contents.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::ops::RangeInclusive;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{io, thread};

use belljar_catalog::build_files::{is_dependency_directory, is_generated_directory};
use belljar_sys::case::{self, fold};
use belljar_sys::files::{AtPath, if_exists};
use belljar_sys::sync::Shared;
use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::time::clock_gettime;
use sha2::{Digest, Sha256};

use crate::disk::{Status, list};
use crate::git::Facts;
use crate::{Project, Result};

/// Deeper directories are not entered. Real trees stay far below this.
pub const MAX_DEPTH: usize = 100;
const MAX_PATH: usize = 4000;
/// Build output and caches are walked when they hold no more entries than this.
const SMALL_OUTPUT: usize = 1000;
/// A thread costs as much as some fifty entries, so one is started only after this many more.
const WORTH_A_THREAD: usize = 300;
const MAX_THREADS: usize = 8;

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
    Link,
    /// A socket, FIFO or device.
    Special,
    /// With a digest of every name and status below it.
    Dir(Vec<Node>, Fingerprint),
    /// A directory of loose git objects. Their names fix their contents, so it is listed only when
    /// its own status has changed.
    LooseObjects,
    /// One of those, whose status has not been read.
    GitObject,
    /// Dependencies, or a large directory of build output.
    Generated,
    /// A directory that is unreadable or too deep.
    Unseen,
}

pub type Fingerprint = [u8; 16];

/// How much of a project to walk.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Usual,
    /// Generated directories and loose objects too.
    Everything,
}

struct Walk<'a, 'p> {
    facts: Shared<&'a mut Facts<'p>>,
    reach: Reach,
    entries_since_thread: AtomicUsize,
    helpers: AtomicUsize,
    cores: OnceLock<usize>,
}

/// Where in a git directory the walk is.
#[derive(Clone, Copy, PartialEq)]
enum Area {
    WorkTree,
    GitDir,
    Objects,
    LooseObjects,
}

/// An open directory.
struct Place<'a> {
    dir: OwnedFd,
    path: &'a Path,
    area: Area,
    depth: usize,
}

impl Scan {
    pub fn of(project: &Project, facts: &mut Facts, reach: Reach) -> Result<Self> {
        let began = file_clock();
        let mut places = Vec::new();
        // Sorted by name, like every other directory's entries.
        for place in project.places().into_iter().map(OsString::from).collect::<BTreeSet<_>>() {
            places.push(Walk::new(facts, reach).top(project, place.into(), Area::WorkTree)?);
        }
        Ok(Self { began, places })
    }

    pub fn now(project: &Project) -> Result<Self> {
        let mut facts = Facts::new(project);
        let scan = Self::of(project, &mut facts, Reach::Usual)?;
        facts.remember()?;
        Ok(scan)
    }

    /// Visits the entries that pass `is_wanted`, a directory before what it holds.
    pub fn visit(&self, is_wanted: impl Fn(&Node) -> bool, mut visitor: impl FnMut(&Path, &Node)) {
        visit(&self.places, &mut PathBuf::new(), &is_wanted, &mut visitor);
    }

    /// The directories that could not be walked.
    pub fn unseen(&self) -> Vec<PathBuf> {
        self.paths(|node| matches!(node.kind, Kind::Unseen))
    }

    /// Those, and the generated ones.
    pub fn unwalked(&self) -> Vec<PathBuf> {
        self.paths(|node| matches!(node.kind, Kind::Unseen | Kind::Generated))
    }

    pub fn paths(&self, is_wanted: impl Fn(&Node) -> bool) -> Vec<PathBuf> {
        let mut found = Vec::new();
        self.visit(is_wanted, |path, _| found.push(path.into()));
        found
    }
}

impl Node {
    /// Walks one directory of the project.
    pub fn at(project: &Project, path: PathBuf) -> Result<Self> {
        Walk::new(&mut Facts::new(project), Reach::Usual).top(project, path, Area::WorkTree)
    }

    pub fn loose_objects(project: &Project, path: PathBuf) -> Result<Self> {
        Walk::new(&mut Facts::new(project), Reach::Usual).top(project, path, Area::LooseObjects)
    }

    pub fn children(&self) -> &[Node] {
        match &self.kind {
            Kind::Dir(nodes, _) => nodes,
            _ => &[],
        }
    }

    pub fn is_git_dir(&self) -> bool {
        is_git_dir(self.children(), |node| &node.name)
    }
}

impl<'a, 'p> Walk<'a, 'p> {
    fn new(facts: &'a mut Facts<'p>, reach: Reach) -> Self {
        let (entries_since_thread, helpers, cores) = Default::default();
        Self { facts: Shared::new(facts), reach, entries_since_thread, helpers, cores }
    }

    fn top(&self, project: &Project, path: PathBuf, area: Area) -> Result<Node> {
        let dir = project.disk.listable(&path).at("open", &path)?;
        let status = fs::fstat(&dir).at("read", &path)?.into();
        let kind = self.dir(Place { dir, path: &path, area, depth: 0 }).at("read", &path)?;
        Ok(Node { name: path.into(), status, kind })
    }

    fn dir(&self, mut place: Place) -> io::Result<Kind> {
        let names = list(&place.dir)?;
        if is_git_dir(&names, |(name, _)| name) {
            place.area = Area::GitDir;
        }
        self.entries_since_thread.fetch_add(names.len(), Relaxed);
        let mut nodes = Vec::with_capacity(names.len());
        for (name, file_type) in names {
            if place.area == Area::LooseObjects && file_type.is_file() && is_hex(&name, 38..=62) {
                nodes.push(Node { name, status: Status::default(), kind: Kind::GitObject });
                continue;
            }
            let Some(status) = if_exists(Status::at(&place.dir, &name))? else { continue };
            let kind = match status.kind() {
                FileType::RegularFile => Kind::File,
                FileType::Symlink => Kind::Link,
                FileType::Directory => Kind::Unseen,
                _ => Kind::Special,
            };
            nodes.push(Node { name, status, kind });
        }
        self.enter_all(&place, &mut nodes);
        let fingerprint = fingerprint(&nodes);
        Ok(Kind::Dir(nodes, fingerprint))
    }

    /// Shares the subdirectories with other threads, while there are cores and work for them.
    fn enter_all(&self, place: &Place, nodes: &mut [Node]) {
        let dirs: Vec<_> =
            nodes.iter_mut().filter(|node| matches!(node.kind, Kind::Unseen)).collect();
        let queue = Shared::new(dirs.into_iter());
        let next = || {
            let mut queue = queue.lock();
            queue.next().map(|node| (node, queue.len() > 0))
        };
        let help = || {
            while let Some((node, _)) = next() {
                self.enter(place, node);
            }
            self.helpers.fetch_sub(1, Relaxed);
        };
        thread::scope(|scope| {
            while let Some((node, has_more)) = next() {
                if has_more
                    && self.may_start_helper()
                    && thread::Builder::new().spawn_scoped(scope, help).is_err()
                {
                    self.helpers.fetch_sub(1, Relaxed);
                }
                self.enter(place, node);
            }
        });
    }

    fn may_start_helper(&self) -> bool {
        if self.entries_since_thread.load(Relaxed) < WORTH_A_THREAD {
            return false;
        }
        let cores =
            *self.cores.get_or_init(|| thread::available_parallelism().map_or(1, usize::from));
        let one_more = |helpers| (helpers + 1 < cores.min(MAX_THREADS)).then_some(helpers + 1);
        let may = self.helpers.fetch_update(Relaxed, Relaxed, one_more).is_ok();
        if may {
            self.entries_since_thread.store(0, Relaxed);
        }
        may
    }

    /// A directory that cannot be entered stays unseen.
    fn enter(&self, parent: &Place, node: &mut Node) {
        let (name, path, depth) = (&node.name, parent.path.join(&node.name), parent.depth + 1);
        let area = match parent.area {
            _ if depth > MAX_DEPTH || path.as_os_str().len() > MAX_PATH => return,
            _ if self.reach == Reach::Everything => Area::WorkTree,
            Area::WorkTree if self.is_generated(&parent.dir, name, &path) => {
                return node.kind = Kind::Generated;
            }
            Area::Objects if is_hex(name, 2..=2) && node.status.mode & 0o500 == 0o500 => {
                return node.kind = Kind::LooseObjects;
            }
            Area::WorkTree => Area::WorkTree,
            Area::GitDir if name == "objects" => Area::Objects,
            _ => Area::GitDir,
        };
        let walked = open_child(&parent.dir, name)
            .and_then(|dir| self.dir(Place { dir, path: &path, area, depth }));
        if let Ok(kind) = if_exists(walked) {
            node.kind = kind.unwrap_or(Kind::Dir(Vec::new(), Fingerprint::default()));
        }
    }

    /// A name alone does not decide: `vendor` and `build` often hold a project's own source.
    fn is_generated(&self, parent: &OwnedFd, name: &OsStr, path: &Path) -> bool {
        let Some(text) = name.to_str().filter(|name| is_generated_directory(name)) else {
            return false;
        };
        let facts = || self.facts.lock();
        let has = |marker| Status::at(parent, Path::new(name).join(marker).as_os_str()).is_ok();
        let is_marked = text == "node_modules" || has("pyvenv.cfg") || has("CACHEDIR.TAG");
        (is_marked || facts().is_ignored(path, true))
            && (is_dependency_directory(text) || room_left(parent, name, SMALL_OUTPUT, 0).is_none())
            // Git on the host would look into a repository that the index names there.
            && !facts().may_be_tracked(path)
    }
}

pub fn fingerprint(nodes: &[Node]) -> Fingerprint {
    let mut bytes = Vec::with_capacity(nodes.len() * 64);
    for Node { name, status, kind } in nodes {
        bytes.extend(name.as_encoded_bytes().iter().chain(b"/"));
        bytes.extend(status.mode.to_le_bytes());
        match kind {
            Kind::Dir(_, below) => bytes.extend([0].iter().chain(below)),
            Kind::Generated => bytes.push(1),
            Kind::Unseen => bytes.push(2),
            _ => {
                bytes.push(3);
                let Status { size, inode, modified, changed, .. } = *status;
                for number in [size, inode, modified as u64, changed as u64] {
                    bytes.extend(number.to_le_bytes());
                }
            }
        }
    }
    Sha256::digest(bytes)[..16].try_into().expect("a digest is longer")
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
    let now = clock_gettime(belljar_sys::os::FILE_CLOCK);
    now.tv_sec * 1_000_000_000 + now.tv_nsec
}

pub fn open_child(parent: impl AsFd, name: &OsStr) -> io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(fs::openat(parent, name, flags, Mode::empty())?)
}

/// Git's own test, which any directory can pass, whatever its name.
pub fn is_git_dir<T>(sorted: &[T], name_of: impl Fn(&T) -> &OsString) -> bool {
    let has = |name: &str| match case::IS_USUALLY_IGNORED {
        true => sorted.iter().any(|it| fold(&name_of(it).to_string_lossy()) == fold(name)),
        false => sorted.binary_search_by(|it| name_of(it).as_os_str().cmp(name.as_ref())).is_ok(),
    };
    has("HEAD") && (has("refs") || has("commondir"))
}

fn is_hex(name: &OsStr, length: RangeInclusive<usize>) -> bool {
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
