//! Which of a project's paths can run code on the host.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use belljar_catalog::build_files::{is_dependency_directory, is_generated_directory};
use belljar_catalog::code_paths::{self, CodePath, Runner};
use belljar_sys::case::fold;
use serde::{Deserialize, Serialize};

use crate::scan::{Kind, Node};
use crate::state::RawPath;
use crate::{GitDirs, Project};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    /// Every directory that git would take for its own, whatever its name.
    pub git_dirs: BTreeSet<RawPath>,
    /// A path, and the guarded path that it serves as: through a link, `core.hooksPath` or an include.
    pub aliases: BTreeSet<(RawPath, RawPath)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Run(Runner),
    /// A `.git` file, which names a git directory.
    GitFile,
    CommonDir,
    /// A link in place of a directory on the way to a guarded path.
    Detour,
}

/// Parts of the catalog's paths, for passing quickly over everything else.
struct Names {
    first: BTreeSet<&'static str>,
    /// Each path up to each of its slashes.
    prefixes: BTreeSet<&'static str>,
    /// The first names inside a git directory.
    in_git: BTreeSet<&'static str>,
}

static NAMES: LazyLock<Names> = LazyLock::new(|| {
    let paths = || code_paths::project_paths().map(|code| code.path);
    let first = |path: &'static str| path.split('/').next();
    Names {
        first: paths().filter_map(first).collect(),
        prefixes: paths()
            .flat_map(|path| path.match_indices('/').map(move |(end, _)| &path[..end]))
            .collect(),
        in_git: paths().filter_map(|path| first(path.strip_prefix(".git/")?)).collect(),
    }
});

impl Role {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Run(runner) => runner.describe(),
            Self::GitFile | Self::CommonDir => "a pointer to other git settings and hooks",
            Self::Detour => "a link that redirects settings or hooks",
        }
    }
}

impl Scope {
    pub fn role(&self, project: &Project, path: &Path, is_link: bool) -> Option<Role> {
        let is_detour = || (is_link && self.leads_on(path)).then_some(Role::Detour);
        self.readings(path).find_map(|path| self.own_role(project, &path)).or_else(is_detour)
    }

    /// Whether a guarded path could lie below this one.
    pub fn leads_on(&self, path: &Path) -> bool {
        let is_prefix = |path: PathBuf| {
            let text = spelled(&path);
            let text = text.as_bytes();
            let ends_with = |prefix: &&str| {
                let start = text.len().checked_sub(prefix.len() + 1);
                start.is_some_and(|at| {
                    text[at] == b'/' && text[at + 1..].eq_ignore_ascii_case(prefix.as_bytes())
                })
            };
            NAMES.prefixes.iter().any(ends_with)
        };
        self.readings(path).any(is_prefix)
            || self
                .git_dirs
                .iter()
                .chain(self.aliases.iter().map(|(real, _)| real))
                .any(|known| known.starts_with(path))
    }

    /// Adds the guarded files and links in a walked directory to `found`, and notes its git directories.
    pub fn search(&mut self, project: &Project, dir: &Node, found: &mut BTreeSet<PathBuf>) {
        let mut first_names: Vec<_> = NAMES.first.iter().map(OsStr::new).collect();
        let aliases = self.aliases.clone();
        first_names.extend(aliases.iter().filter_map(|(real, _)| real.file_name()));
        let mut search =
            Search { scope: self, project, first_names, path: PathBuf::from(&dir.name), found };
        search.dir(dir, true);
    }

    /// Guards where a work tree's `.git` leads, even if nothing is there yet.
    pub fn note_git_dirs_of(&mut self, project: &Project, top: &Path) -> Option<GitDirs> {
        let git =
            GitDirs::claimed_by(&project.disk, top).filter(|git| project.contains(&git.common))?;
        self.git_dirs.extend([git.dir.clone().into(), git.common.clone().into()]);
        Some(git)
    }

    /// The guarded places that a walk may leave out.
    pub fn off_the_walk(&self) -> Vec<PathBuf> {
        let may_be_skipped = |path: &&RawPath| {
            path.iter().any(|name| {
                name.to_str().is_some_and(|name| name == "objects" || is_generated_directory(name))
            })
        };
        let known = self.aliases.iter().map(|(real, _)| real).chain(&self.git_dirs);
        known.filter(may_be_skipped).map(|path| path.to_path_buf()).collect()
    }

    /// `path` itself, and what it serves as.
    fn readings(&self, path: &Path) -> impl Iterator<Item = PathBuf> {
        let served = self.aliases.iter().filter_map(move |(real, guarded)| {
            Some(guarded.iter().chain(path.strip_prefix(real).ok()?).collect())
        });
        [path.to_owned()].into_iter().chain(served)
    }

    fn own_role(&self, project: &Project, path: &Path) -> Option<Role> {
        let name = path.file_name()?;
        if path.parent()?.ends_with("hooks") && name.as_encoded_bytes().ends_with(b".sample") {
            return None;
        }
        if name.eq_ignore_ascii_case(".git") {
            return Some(Role::GitFile);
        }
        let role = |code: CodePath| match name.eq_ignore_ascii_case("commondir") {
            true => Role::CommonDir,
            false => Role::Run(code.runner),
        };
        if let Some(dir) = path.ancestors().skip(1).find(|dir| self.git_dirs.contains(*dir)) {
            let inside = spelled(path.strip_prefix(dir).ok()?);
            if let Some(code) = code_paths::in_git_directory(&inside) {
                return Some(role(code));
            }
        }
        let relative = spelled(path.strip_prefix(project.root()).ok()?);
        // Packages ship their authors' editor settings. All of a dependency is code in any case.
        let code = code_paths::in_project(&relative)
            .filter(|_| !relative.split('/').any(is_dependency_directory));
        code.map(role)
    }
}

/// The catalog ignores the case of ASCII letters. Some file systems also take `ſ` for `s`.
fn spelled(path: &Path) -> Cow<'_, str> {
    let text = path.to_string_lossy();
    if text.is_ascii() { text } else { fold(&text).into_owned().into() }
}

/// Asks for an entry's role only where its name or its directory's suggests one.
struct Search<'a> {
    scope: &'a mut Scope,
    project: &'a Project,
    first_names: Vec<&'a OsStr>,
    path: PathBuf,
    found: &'a mut BTreeSet<PathBuf>,
}

impl Search<'_> {
    fn dir(&mut self, dir: &Node, is_suspect: bool) {
        let is_git_dir = dir.is_git_dir() || self.project.is_git_dir(&self.path);
        if is_git_dir {
            self.scope.git_dirs.insert(self.path.as_path().into());
        }
        for node in dir.children() {
            let is_link = matches!(node.kind, Kind::Link);
            let is_suspect = is_suspect && !self.path.ends_with(".git")
                || is_git_dir
                    && NAMES.in_git.iter().any(|name| node.name.eq_ignore_ascii_case(name))
                || is_link
                || !node.name.is_ascii()
                || self.first_names.iter().any(|name| name.eq_ignore_ascii_case(&node.name));
            let is_dir = node.status.kind().is_dir();
            if !is_suspect && !is_dir {
                continue;
            }
            self.path.push(&node.name);
            let has_role =
                is_suspect && self.scope.role(self.project, &self.path, is_link).is_some();
            if is_dir {
                self.dir(node, has_role || is_suspect && self.scope.leads_on(&self.path));
            } else if has_role {
                self.found.insert(self.path.clone());
            }
            self.path.pop();
        }
    }
}
