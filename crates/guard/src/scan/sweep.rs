//! Checking what is on disk against the threat index.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use belljar_event::Package;
use belljar_intel::installed::{Installed, Survey, extension_directories};
use belljar_intel::lockfiles::{self, Role};
use belljar_intel::spec::Wanted;
use belljar_intel::{Index, Judgement, Outcome};
use belljar_record::Store;
use belljar_sys::Dirs;
use belljar_sys::files::{self, AtPath};
use belljar_workspace::Project;
use serde::Serialize;

use super::{Result, ScanError};
use crate::config::{self, Config, Flags, OwnLayers};
use crate::packages::judge;

/// In the state directory: the directories that have been scanned, so that rescans include them.
const SCANNED: &str = "scanned";

pub struct Sweep<'a> {
    pub hits: Vec<Hit>,
    pub unread: Vec<Unread>,
    pub files: u64,
    pub listed: u64,
    pub installed: u64,
    dirs: &'a Dirs,
    index: &'a Index,
    roots: BTreeSet<PathBuf>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename = "package")]
pub struct Hit {
    #[serde(flatten)]
    pub package: Package,
    pub found: Found,
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// What was being scanned.
    #[serde(skip)]
    pub root: PathBuf,
    #[serde(flatten)]
    pub judgement: Judgement,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Found {
    Lockfile,
    Manifest,
    Installed,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename = "unread")]
pub struct Unread {
    #[serde(serialize_with = "lossy")]
    path: PathBuf,
    line: Option<usize>,
    why: String,
}

impl<'a> Sweep<'a> {
    pub fn new(dirs: &'a Dirs, index: &'a Index) -> Self {
        let (hits, unread, files, listed, installed, roots) = Default::default();
        Self { hits, unread, files, listed, installed, dirs, index, roots }
    }

    /// A path that the user gave, in which links are theirs to choose.
    pub fn path(&mut self, path: &Path) -> Result<()> {
        let root = fs::canonicalize(path).at("scan", path)?;
        self.add(&root, Survey::of(&root).at("scan", path)?)
    }

    pub fn known_projects(&mut self) -> Result<()> {
        for root in known_roots(self.dirs)? {
            if !root.ancestors().any(|above| self.roots.contains(above)) {
                self.attempt(&root, Survey::of(&root))?;
            }
        }
        Ok(())
    }

    pub fn extensions(&mut self) -> Result<()> {
        for directory in BTreeSet::from_iter(extension_directories(&self.dirs.home)) {
            if !self.roots.contains(&self.dirs.home) {
                self.attempt(&directory, Survey::of_extensions(&directory))?;
                self.roots.remove(&directory);
            }
        }
        Ok(())
    }

    pub fn remember_projects(&self) -> Result<()> {
        let mut known = scanned(self.dirs)?;
        let mut new = self
            .roots
            .iter()
            .filter(|it| it.is_dir() && it.to_str().is_some() && !known.contains(*it))
            .peekable();
        if new.peek().is_some() {
            let new = Vec::from_iter(new.cloned());
            known.retain(|root| root.exists());
            known.extend(new);
            let path = self.dirs.state.join(SCANNED);
            files::write_private(&path, &serde_json::to_vec(&known).at("write", &path)?)?;
        }
        Ok(())
    }

    fn attempt(&mut self, root: &Path, survey: io::Result<Survey>) -> Result<()> {
        let failed = |cause| lockfiles::Unread::Failed { path: root.to_owned(), cause };
        self.add(
            root,
            survey.unwrap_or_else(|cause| Survey {
                unread: vec![failed(cause)],
                ..Survey::default()
            }),
        )
    }

    fn add(&mut self, root: &Path, survey: Survey) -> Result<()> {
        let config = config_for(self.dirs, &Project::root_around(root, self.dirs))?;
        self.roots.insert(root.to_owned());
        for file in survey.listed {
            self.files += 1;
            self.listed += file.wanted.len() as u64;
            let found = if file.role == Role::Manifest { Found::Manifest } else { Found::Lockfile };
            file.wanted
                .iter()
                .try_for_each(|wanted| self.check(&config, wanted, found, (root, &file.path)))?;
        }
        for Installed { package, path } in survey.installed {
            self.installed += 1;
            self.check(&config, &package.into(), Found::Installed, (root, &path))?;
        }
        self.unread.extend(survey.unread.into_iter().map(|unread| match unread {
            lockfiles::Unread::Malformed { path, fault } => {
                Unread { path, line: Some(fault.line), why: fault.why }
            }
            lockfiles::Unread::Failed { path, cause } => {
                Unread { path, line: None, why: cause.to_string() }
            }
        }));
        Ok(())
    }

    fn check(
        &mut self,
        config: &Config,
        wanted: &Wanted,
        found: Found,
        (root, path): (&Path, &Path),
    ) -> Result<()> {
        let (package, judgement) = judge(self.index, config, wanted, |_| false)?;
        let mut in_this_file = self.hits.iter().rev().take_while(|hit| hit.path == path);
        if judgement.outcome != Outcome::Allow && !in_this_file.any(|hit| hit.package == package) {
            self.hits.push(Hit {
                package,
                found,
                path: path.to_owned(),
                root: root.to_owned(),
                judgement,
            });
        }
        Ok(())
    }
}

impl Hit {
    /// What quarantine may move.
    pub fn corroborated_copy(&self) -> Option<Installed> {
        (self.found == Found::Installed && self.judgement.corroborated)
            .then(|| Installed { package: self.package.clone(), path: self.path.clone() })
    }
}

impl Unread {
    pub fn shown(&self, dirs: &Dirs) -> String {
        let line = self.line.map_or(String::new(), |line| format!(", line {line}"));
        format!("{}{line}: {}", dirs.display(&self.path), self.why)
    }
}

/// The projects that have had a session or a scan, unless they are gone or have become links.
pub fn known_roots(dirs: &Dirs) -> Result<BTreeSet<PathBuf>> {
    let mut roots = scanned(dirs)?;
    for summary in Store::new(&dirs.state).summaries()?.flatten() {
        roots.extend(summary.start.map(|start| PathBuf::from(start.project)));
    }
    // An agent may have been started anywhere, and a whole home is no project.
    roots.retain(|root| {
        !dirs.home.starts_with(root) && fs::canonicalize(root).is_ok_and(|real| real == *root)
    });
    Ok(roots)
}

fn scanned(dirs: &Dirs) -> Result<BTreeSet<PathBuf>> {
    let bytes = files::read(&dirs.state.join(SCANNED))?;
    Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default())
}

/// A project's own file must not be able to stop its scan, so one that is broken is left out.
pub fn config_for(dirs: &Dirs, project: &Path) -> Result<Config> {
    config::load(dirs, project, &Flags::default())
        .or_else(|_| OwnLayers::read(dirs)?.alone())
        .map_err(ScanError::Config)
}

fn lossy<S: serde::Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&path.to_string_lossy())
}
