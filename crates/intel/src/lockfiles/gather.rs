//! All that a set of files will install together, with the files that they include.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Component, Path, PathBuf};

use belljar_catalog::packages::{compare_versions, fold_name};
use belljar_event::{Ecosystem, Package};
use belljar_sys::files::if_exists;

use super::{Contents, Format, Malformed, Role};
use crate::spec::Wanted;

/// The most files that one file may draw in, far more than any workspace has members.
const MOST_INCLUDED: usize = 5000;

/// The caller decides which files may be read, and which links followed.
pub trait Files {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// The names of the directories in one.
    fn directories(&self, path: &Path) -> Vec<String>;
}

pub struct Gathering<'a> {
    pub listed: Vec<Listed>,
    pub unread: Vec<Unread>,
    files: &'a dyn Files,
    seen: HashSet<PathBuf>,
    own: HashSet<(Ecosystem, String)>,
    /// What was dropped from the manifests.
    settled: Vec<Wanted>,
}

pub struct Listed {
    pub path: PathBuf,
    pub role: Role,
    pub wanted: Vec<Wanted>,
}

/// A file of which it cannot be said that it is clean.
#[derive(Debug, thiserror::Error)]
pub enum Unread {
    #[error("{}:{}: {}", path.display(), fault.line, fault.why)]
    Malformed { path: PathBuf, fault: Malformed },
    #[error("{}: {cause}", path.display())]
    Failed { path: PathBuf, cause: io::Error },
}

impl<'a> Gathering<'a> {
    pub fn new(files: &'a dyn Files) -> Self {
        let (listed, unread, seen, own, settled) = Default::default();
        Self { listed, unread, files, seen, own, settled }
    }

    /// Reads a file in the format of those named `read_as`, and the files that it includes. One
    /// that is not there installs nothing.
    pub fn read(&mut self, path: &Path, read_as: &str) {
        let (mut pending, limit) = (vec![(normal(path), read_as)], self.seen.len() + MOST_INCLUDED);
        while let Some((path, read_as)) = pending.pop() {
            let Some(format) = Format::named(read_as) else { continue };
            if !self.seen.insert(path.clone()) {
                continue;
            }
            if self.seen.len() > limit {
                let cause = io::Error::other(format!("over {MOST_INCLUDED} files are included"));
                return self.unread.push(Unread::Failed { path, cause });
            }
            let Contents { wanted, malformed, includes, own } =
                match if_exists(self.files.read(&path)) {
                    Ok(Some(bytes)) => format.parse(&bytes),
                    Ok(None) => continue,
                    Err(cause) => {
                        self.unread.push(Unread::Failed { path, cause });
                        continue;
                    }
                };
            for include in includes {
                let paths = self.expand(path.parent().unwrap_or(&path), &include.path);
                pending.extend(paths.into_iter().map(|path| (path, include.read_as)));
            }
            let fold =
                |name: &String| (format.ecosystem, fold_name(format.ecosystem, name).into_owned());
            self.own.extend(own.iter().map(fold));
            self.unread
                .extend(malformed.map(|fault| Unread::Malformed { path: path.clone(), fault }));
            self.listed.push(Listed { path, role: format.role, wanted });
        }
    }

    /// Drops what a lockfile settles: a manifest's ranges, and the project's own packages.
    pub fn settle(&mut self) {
        let mut open: HashSet<_> = self.of(Role::Manifest).map(|it| key(&it.package)).collect();
        for locked in self.of(Role::Lockfile) {
            if open.is_empty() {
                break;
            }
            open.remove(&key(&locked.package));
        }
        for file in self.listed.iter_mut().filter(|file| file.role == Role::Manifest) {
            self.settled.extend(file.wanted.extract_if(.., |Wanted { package, .. }| {
                let key = key(package);
                self.own.contains(&key) || (package.version.is_none() && !open.contains(&key))
            }));
        }
    }

    /// Drops the versions that an install will move away from, because it names the package or
    /// the manifest has been changed. Otherwise the very command that removes malware is refused.
    pub fn update(&mut self, named: &[Wanted]) {
        let named: HashSet<_> = named.iter().map(|it| key(&it.package)).collect();
        let stated = self.of(Role::Manifest).chain(self.of(Role::Pins)).chain(&self.settled);
        let stated: HashMap<_, _> = stated.map(|it| (key(&it.package), it.clone())).collect();
        let mut locked = HashMap::<_, Vec<Package>>::new();
        for Wanted { package, .. } in self.of(Role::Lockfile) {
            let key = key(package);
            if named.contains(&key) || stated.contains_key(&key) {
                locked.entry(key).or_default().push(package.clone());
            }
        }
        let replaced: HashSet<_> = (locked.into_iter())
            .flat_map(|(key, versions)| replaced(versions, stated.get(&key), named.contains(&key)))
            .collect();
        for file in &mut self.listed {
            file.wanted.retain(|Wanted { package, .. }| match file.role {
                Role::Lockfile => !replaced.contains(package),
                // pip adds what is named to its requirements, where others replace the entry.
                Role::Pins if package.ecosystem == Ecosystem::Pypi => true,
                Role::Manifest | Role::Pins => !named.contains(&key(package)),
            });
        }
    }

    fn of(&self, role: Role) -> impl Iterator<Item = &Wanted> {
        self.listed.iter().filter(move |file| file.role == role).flat_map(|file| &file.wanted)
    }

    /// `**` counts as one level, which is how workspaces are laid out.
    fn expand(&self, directory: &Path, pattern: &str) -> Vec<PathBuf> {
        let mut paths = vec![directory.to_owned()];
        for part in Path::new(pattern) {
            let Some((start, end)) = part.to_str().and_then(|part| part.split_once('*')) else {
                paths.iter_mut().for_each(|path| path.push(part));
                continue;
            };
            let fits = |name: &String| {
                name.starts_with(start) && name.ends_with(end.trim_start_matches('*'))
            };
            let within = |path: &PathBuf| {
                let names = self.files.directories(&normal(path)).into_iter().filter(fits);
                names.map(|name| path.join(name)).collect::<Vec<_>>()
            };
            paths = paths.iter().flat_map(within).take(MOST_INCLUDED + 1).collect();
        }
        paths.iter().map(|path| normal(path)).collect()
    }
}

/// Which of the locked versions of one package will go. Several may be locked, for the sake of
/// other packages, and those stay.
fn replaced(mut locked: Vec<Package>, stated: Option<&Wanted>, is_named: bool) -> Vec<Package> {
    let order = |package: &Package, other: &str| {
        compare_versions(package.ecosystem, package.version.as_deref().unwrap_or_default(), other)
    };
    locked.sort_by(|a, b| order(a, b.version.as_deref().unwrap_or_default()));
    let exact = stated.and_then(|it| it.package.version.as_deref());
    let floor = stated.and_then(|it| it.floor.as_deref());
    let in_use = locked.iter().position(|it| {
        exact.is_none_or(|exact| order(it, exact).is_eq())
            && floor.is_none_or(|floor| order(it, floor).is_ge())
    });
    match in_use {
        // `go.sum` keeps the versions that `go.mod` has left behind.
        _ if locked[0].ecosystem == Ecosystem::Go => locked,
        Some(at) if is_named && exact.or(floor).is_some() => vec![locked.swap_remove(at)],
        Some(_) if !is_named => Vec::new(),
        _ => Vec::from_iter(locked.pop()),
    }
}

fn key(package: &Package) -> (Ecosystem, String) {
    (package.ecosystem, fold_name(package.ecosystem, &package.name).into_owned())
}

/// Without `.` and `..`, so that a file that includes itself is recognised.
fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        if component != Component::ParentDir || !normal.pop() {
            normal.push(component);
        }
    }
    normal
}
