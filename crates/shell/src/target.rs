//! The files that an argument names.

use std::fmt;
use std::path::Path;

use serde::Serialize;

use crate::glob::{self, Dots, Overlap};
use crate::{FileKind, Machine, UNKNOWN};

/// As on Linux.
const MAX_LINKS: usize = 40;
/// How far below a name that does not exist the machine is still asked for spellings.
const MAX_ABSENT: usize = 3;
const MAX_PATH: usize = 4096;
/// The most names that one pattern is expanded to. The pattern itself is always judged too.
const MAX_MATCHES: usize = 256;
const MAX_LISTED: usize = 2048;
const MAX_DIRECTORIES: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Target {
    /// Without `.`, `..` or doubled slashes. Absolute, unless it starts with [`UNKNOWN`].
    pub path: String,
    /// Whether wildcards in the path are wildcards.
    pub pattern: bool,
    /// Whether everything under the path is meant as well.
    pub recursive: bool,
}

impl Target {
    /// `path` as a tool takes it: relative to the machine's directory, or starting with `~`.
    pub fn named(path: &str, machine: &dyn Machine) -> Self {
        let home = ["~", "$HOME", "${HOME}"].iter().find_map(|home| {
            path.strip_prefix(home).filter(|rest| rest.is_empty() || rest.starts_with('/'))
        });
        match home {
            Some(rest) => Self::at("/", &format!("{}{rest}", machine.home().display())),
            None => Self::at(&machine.cwd().to_string_lossy(), path),
        }
    }

    pub fn at(directory: &str, path: &str) -> Self {
        Self { path: join(directory, path), pattern: false, recursive: false }
    }

    pub fn recursive(self, recursive: bool) -> Self {
        Self { recursive, ..self }
    }

    /// The files at any depth under this one whose names match.
    pub fn descendants(&self, name: &str) -> Self {
        Self { path: join(&self.path, &format!("**/{name}")), pattern: true, recursive: false }
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Whether it is where Linux shows a process's variables.
    pub fn is_environment(&self) -> bool {
        self.path.starts_with("/proc/") && self.name() == "environ"
    }

    /// The leading components that are spelled out in full.
    pub fn base(&self) -> &str {
        let vague = |c| c == UNKNOWN || (self.pattern && matches!(c, '*' | '?' | '['));
        match self.path.find(vague).map(|at| self.path[..at].rfind('/')) {
            None => &self.path,
            Some(None) => "",
            Some(Some(slash)) => &self.path[..slash.max(1)],
        }
    }

    /// Whether `path` is one of the files meant.
    pub fn covers(&self, path: &str) -> bool {
        let Overlap { same, above, .. } = self.overlap(path);
        same || (above && self.recursive)
    }

    /// Whether this names `directory` or something in it, as opposed to sweeping it from above.
    pub fn is_within(&self, directory: &str) -> bool {
        let shallow = self.path.split("/**").next().filter(|_| self.pattern);
        match shallow {
            Some(shallow) => {
                let Overlap { same, below, .. } = glob::overlap(shallow, directory, Dots::Skip);
                same || below
            }
            None => Path::new(&self.path).starts_with(directory),
        }
    }

    /// The same files by their real path, then what a pattern matches now, also by real path.
    /// `rm` and `mv` do not follow a link in the last component.
    pub fn resolved(&self, machine: &dyn Machine, follow_last: bool) -> Vec<Self> {
        let real = self.real(machine, follow_last);
        let matches = real.matches(machine);
        let base = real.base().to_owned();
        let matches = matches.into_iter().map(|path| Self {
            path: follow_links(&base, &path[base.len()..], follow_last, machine),
            pattern: false,
            recursive: self.recursive,
        });
        std::iter::once(real).chain(matches).collect()
    }

    /// The same files, with the links in the spelled-out part of the path followed.
    pub fn real(&self, machine: &dyn Machine, follow_last: bool) -> Self {
        let base = self.base();
        if !base.starts_with('/') {
            return self.clone();
        }
        let rest = &self.path[base.len()..];
        let real = follow_links("/", base, follow_last || !rest.is_empty(), machine);
        Self { path: child(&real, rest), ..self.clone() }
    }

    fn overlap(&self, path: &str) -> Overlap {
        if self.pattern {
            return glob::overlap(&self.path, path, Dots::Skip);
        }
        let same = self.path == path;
        Overlap { same, above: !same && Path::new(path).starts_with(&self.path), below: false }
    }

    /// What a pattern matches now. `**` is left alone, since it would take a walk.
    pub(crate) fn matches(&self, machine: &dyn Machine) -> Vec<String> {
        let base = self.base();
        if !self.pattern || !base.starts_with('/') || self.path.contains("**") {
            return Vec::new();
        }
        let mut found = vec![base.to_owned()];
        for part in glob::components(&self.path[base.len()..]) {
            if !glob::has_wildcard(part) {
                found.iter_mut().for_each(|path| *path = child(path, part));
                continue;
            }
            found = (found.iter().take(MAX_DIRECTORIES))
                .flat_map(|directory| {
                    let names = machine.list(Path::new(directory), MAX_LISTED).into_iter();
                    names
                        .filter(|name| glob::name_matches(part, name, Dots::Skip))
                        .map(|name| child(directory, &name))
                })
                .take(MAX_MATCHES)
                .collect();
        }
        found
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path.replace(UNKNOWN, "…"))
    }
}

/// `path` from `directory`, normalised by its text alone.
pub(crate) fn join(directory: &str, path: &str) -> String {
    let directory = if path.starts_with(['/', UNKNOWN]) { "" } else { directory };
    let rooted = !directory.starts_with(UNKNOWN) && !path.starts_with(UNKNOWN);
    // `/proc/self/root` is one more name for the root.
    let path =
        path.strip_prefix("/proc/self/root").filter(|rest| rest.starts_with('/')).unwrap_or(path);
    let mut joined = String::with_capacity(directory.len() + path.len() + 1);
    for part in glob::components(directory).chain(glob::components(path)) {
        match part {
            "." => {}
            ".." if joined.ends_with(UNKNOWN) => {}
            ".." => joined.truncate(joined.rfind('/').unwrap_or(0)),
            _ => {
                if rooted || !joined.is_empty() {
                    joined.push('/');
                }
                joined.push_str(part);
            }
        }
    }
    match joined.len() {
        0 if rooted => "/".to_owned(),
        1..=MAX_PATH => joined,
        // The kernel would refuse it.
        _ => UNKNOWN.into(),
    }
}

/// macOS keeps three of the usual directories in `/private`, and all that can be written on a
/// volume with a path of its own.
pub fn usual_path(path: &str) -> &str {
    let is_in = |rest: &str, top: &str| Path::new(rest).starts_with(top) && rest.starts_with('/');
    let path =
        path.strip_prefix("/System/Volumes/Data").filter(|it| is_in(it, "/")).unwrap_or(path);
    let is_moved = |rest: &&str| ["/etc", "/tmp", "/var"].iter().any(|top| is_in(rest, top));
    path.strip_prefix("/private").filter(is_moved).unwrap_or(path)
}

fn child(directory: &str, name: &str) -> String {
    join(directory, &format!("./{name}"))
}

/// `path` from a real directory, with each name as it is stored. Links under `/proc` and `/dev` would describe the process that
/// asks, so they are not followed.
fn follow_links(directory: &str, path: &str, follow_last: bool, machine: &dyn Machine) -> String {
    let mut pending: Vec<String> = glob::components(path).map(str::to_owned).collect();
    pending.reverse();
    let (mut real, mut links, mut exists, mut absent) = (directory.to_owned(), 0, true, 0);
    while let Some(part) = pending.pop() {
        let mut next = child(&real, &part);
        exists &= !matches!(next.as_str(), "/proc" | "/dev") && links < MAX_LINKS;
        absent += usize::from(!exists);
        if absent <= MAX_ABSENT
            && !matches!(part.as_str(), "" | "." | "..")
            && let Some(stored) = machine.stored_name(Path::new(&next))
        {
            next = child(&real, &stored);
        }
        exists &= follow_last || !pending.is_empty();
        match exists.then(|| machine.kind(Path::new(&next))).flatten() {
            Some(FileKind::Link(to)) => {
                links += 1;
                if to.is_absolute() {
                    real = String::from("/");
                }
                pending.extend(to.to_string_lossy().rsplit('/').map(str::to_owned));
            }
            kind => (real, exists) = (next, kind.is_some()),
        }
    }
    real.drain(..real.len() - usual_path(&real).len());
    real
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_normalised() {
        assert_eq!(join("/a/b", "..//c/./d/"), "/a/c/d");
        assert_eq!(join("/a", "../../.."), "/");
        assert_eq!(join("/a", "/x"), "/x");
        assert_eq!(join("/a", "\u{fffd}/x"), "\u{fffd}/x");
    }

    #[test]
    fn a_sweep_covers_a_directory_without_being_within_it() {
        let sweep = Target::at("/", "/home").descendants("*");
        assert_eq!(sweep.base(), "/home");
        assert!(sweep.covers("/home/a/.ssh/key"));
        assert!(sweep.is_within("/home"));
        assert!(!sweep.is_within("/home/a"));
    }
}
