//! What in a project must be hidden from a jar.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use belljar_catalog::credentials::{ProjectFile, project_file};
use belljar_secrets::scrub_config;
use belljar_sys::paths::join_lexically;
use rustix::fs::FileType;

use crate::disk::Status;
use crate::git::Facts;
use crate::masks::Masks;
use crate::scan::{Kind, Node, Reach, Scan};
use crate::{Project, Result};

/// Every path is absolute and holds no link.
#[derive(Debug)]
pub struct Survey {
    /// Going by their names. Whoever masks one calls [`Project::remember_masked`].
    pub secrets: Vec<SecretFile>,
    /// Those of them that were masked under another path. A jar may have chosen the new one.
    pub moved: Vec<PathBuf>,
    /// Links with a secret's name that lead to no file of the project.
    pub secret_links: Vec<PathBuf>,
    /// Unix sockets, which would lead out of the jar.
    pub sockets: Vec<PathBuf>,
    /// The config files of the project's repository, its submodules and nested repositories.
    pub git_configs: Vec<PathBuf>,
    /// Directories that are unreadable or too deep to walk. One could hide a secret, and a jar
    /// could make it readable again.
    pub unseen: Vec<PathBuf>,
    pub(crate) scan: Scan,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SecretFile {
    pub path: PathBuf,
    /// In plain words: "a private key".
    pub holds: &'static str,
    /// Files of this name often hold nothing secret.
    pub mostly_settings: bool,
    /// Git tracks it, and no jar has had it masked.
    pub tracked: bool,
}

const GIT_CONFIGS: [&str; 2] = ["config", "config.worktree"];
const ONCE_MASKED: ProjectFile = ProjectFile { holds: "secrets", mostly_settings: false };

impl Project {
    pub fn survey(&self) -> Result<Survey> {
        let mut facts = Facts::new(self);
        let masks = Masks::load(self)?;
        let scan = Scan::of(self, &mut facts, Reach::Usual)?;
        let mut found = BTreeMap::new();
        let (mut sockets, mut git_configs) = (Vec::new(), Vec::new());
        let mut secret_links = Vec::new();
        let mut git_dir: Option<PathBuf> = None;
        scan.visit(
            |_| true,
            |path, node| {
                let in_git_dir = || git_dir.as_ref().is_some_and(|dir| path.starts_with(dir));
                match node.kind {
                    Kind::File if masks.has_file(&node.status) => {
                        found.insert(path.to_owned(), None);
                    }
                    // A branch called `secrets` is no secret.
                    Kind::File | Kind::Link => {
                        if let Some(kind) = looks_secret(path).filter(|_| !in_git_dir()) {
                            match self.file_behind(path, node) {
                                Some(file) => drop(found.insert(file, Some(kind))),
                                None => secret_links.push(path.to_owned()),
                            }
                        }
                    }
                    Kind::Special if node.status.kind() == FileType::Socket => {
                        sockets.push(path.to_owned());
                    }
                    Kind::Dir(..) if node.is_git_dir() => {
                        let configs = node.children().iter().filter(|child| is_git_config(child));
                        git_configs.extend(configs.map(|config| path.join(&config.name)));
                        if !in_git_dir() && self.is_git_dir(path) {
                            git_dir = Some(path.to_owned());
                        }
                    }
                    _ => {}
                }
            },
        );
        let (masked, moved) = self.masked_files(&masks, &mut facts)?;
        found.extend(masked.into_iter().map(|path| (path, None)));

        let describe = |(path, kind): (PathBuf, Option<ProjectFile>)| {
            let tracked = kind.is_some() && facts.is_tracked(&path);
            let holds = kind.or(looks_secret(&path)).unwrap_or(ONCE_MASKED).holds;
            let mostly_settings = kind.unwrap_or(ONCE_MASKED).mostly_settings;
            SecretFile { path, holds, mostly_settings, tracked }
        };
        let secrets: Vec<_> = found.into_iter().map(describe).collect();
        facts.remember()?;
        Ok(Survey {
            secrets,
            moved,
            secret_links,
            sockets,
            git_configs,
            unseen: scan.unseen(),
            scan,
        })
    }

    /// `.env` is often a link to a file with an innocent name, which is then the one to mask.
    fn file_behind(&self, path: &Path, node: &Node) -> Option<PathBuf> {
        let (mut path, mut status) = (path.to_owned(), node.status);
        for _ in 0..8 {
            if status.kind() != FileType::Symlink {
                break;
            }
            path = join_lexically(path.parent()?, &self.disk.read_link(&path).ok()?);
            status = self.disk.status(&path).ok()?;
        }
        (is_file(&status) && self.contains(&path)).then_some(path)
    }

    /// Masked files, generated directories included: a jar can rename the directory around one.
    /// Returns them all, and those that have been moved.
    fn masked_files(
        &self,
        masks: &Masks,
        facts: &mut Facts,
    ) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let exists = |path: &&Path| self.disk.status(path).is_ok_and(|status| is_file(&status));
        let mut files: Vec<_> = masks.paths().filter(exists).map(Path::to_owned).collect();
        let has_missing = masks.has_missing(self);
        let found = match has_missing {
            true => Scan::of(self, facts, Reach::Everything)?
                .paths(|node| is_file(&node.status) && masks.has_file(&node.status)),
            false => Vec::new(),
        };
        files.extend(found.iter().cloned());
        let moved = self.moved_among(&files, masks)?;
        if has_missing && self.is_pinned {
            self.remember_masked(&found)?;
            self.forget_missing_masked()?;
        }
        Ok((files, moved))
    }
}

pub fn looks_secret(path: &Path) -> Option<ProjectFile> {
    project_file(&path.to_string_lossy())
}

/// Whether this is a git configuration that a jar sees only without its credentials.
pub(crate) fn holds_git_credentials(path: &Path, text: impl FnOnce() -> Vec<u8>) -> bool {
    let is_config = path.file_name().is_some_and(|name| GIT_CONFIGS.iter().any(|it| name == *it));
    let scrubbed = || scrub_config(".gitconfig", &String::from_utf8_lossy(&text()));
    is_config && !scrubbed().removed.is_empty()
}

fn is_file(status: &Status) -> bool {
    status.kind() == FileType::RegularFile
}

fn is_git_config(node: &Node) -> bool {
    matches!(node.kind, Kind::File) && GIT_CONFIGS.iter().any(|name| node.name == *name)
}
