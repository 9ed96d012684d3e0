//! Finds what the programs on PATH need in order to run, and no more.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use belljar_catalog::credentials::project_file;
use belljar_catalog::toolchains::{
    PREFIX_DIRECTORIES, SYSTEM_DIRECTORIES, TOOLCHAIN_DIRECTORIES, TOOLCHAIN_MARKERS,
};
use belljar_sys::files::is_program;
use belljar_workspace::JarWritable;

use super::is_within;

pub(super) struct Toolchains<'a> {
    writable: &'a JarWritable,
    /// Nothing that holds one of these is shown: the home, and belljar's own directories.
    private: &'a [PathBuf],
    searched: BTreeSet<PathBuf>,
    /// Paths with no link in them.
    pub(super) shown: Vec<PathBuf>,
    /// The links on the way to them, with their text.
    pub(super) links: BTreeMap<PathBuf, PathBuf>,
    /// Secret files and sockets that lie among programs.
    pub(super) hidden: Vec<PathBuf>,
}

impl<'a> Toolchains<'a> {
    pub(super) fn new(writable: &'a JarWritable, private: &'a [PathBuf]) -> Self {
        let (searched, shown, links, hidden) = Default::default();
        let mut toolchains = Self { writable, private, searched, shown, links, hidden };
        for directory in SYSTEM_DIRECTORIES {
            let real = toolchains.follow(Path::new(directory));
            if let Some(real) = real.filter(|real| !toolchains.shows(real)) {
                toolchains.shown.push(real);
            }
        }
        toolchains
    }

    pub(super) fn forget_system(&mut self) {
        self.shown.clear();
        self.links.clear();
    }

    /// A directory on PATH, and the toolchains that its links lead to.
    pub(super) fn add_directory(&mut self, directory: &Path) {
        let Some(real) = self.follow(directory).filter(|real| self.may_show(real)) else { return };
        let is_environment = || real.with_file_name("pyvenv.cfg").exists();
        let whole = toolchain_around(&real).filter(|whole| self.may_show(whole));
        let is_self_contained = whole.is_some() || self.shows(&real);
        match whole {
            Some(whole) => self.show(whole),
            None if !self.shows(&real) => self.add_prefix(&real),
            None => {}
        }
        // A virtual environment links to an interpreter elsewhere.
        if (!is_self_contained || is_environment()) && self.searched.insert(real.clone()) {
            self.search(&real);
        }
    }

    /// A program, and the toolchain that it is part of.
    pub(super) fn add_program(&mut self, program: &Path) {
        let Some(real) = self.follow(program).filter(|real| real.is_file() && !self.shows(real))
        else {
            return;
        };
        let directory = real.parent().unwrap_or(&real);
        // Installers that update themselves keep each release under `versions`.
        let is_release = directory.parent().is_some_and(|parent| parent.ends_with("versions"));
        if directory.ends_with("bin") || is_release || toolchain_around(directory).is_some() {
            self.add_directory(directory);
        } else if !is_secret(&real) {
            self.show(real);
        }
    }

    /// A file or directory, as it is.
    pub(super) fn add_whole(&mut self, path: &Path) {
        if let Some(real) = self.follow(path) {
            self.show(real);
        }
    }

    pub(super) fn shows(&self, path: &Path) -> bool {
        self.shown.iter().any(|shown| is_within(path, shown))
    }

    /// Resolves a path that exists and that no jar could have redirected, noting its links.
    pub(super) fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let (real, links) = path.exists().then(|| self.writable.follow_trusted(path))??;
        self.links.extend(links);
        Some(real)
    }

    fn add_prefix(&mut self, directory: &Path) {
        self.show(directory.to_owned());
        let Some(prefix) = directory.parent().filter(|_| directory.ends_with("bin")) else {
            return;
        };
        // These hold the user's own files beside the programs.
        if !self.may_show(prefix) && !prefix.ends_with(".local") || prefix.join(".git").exists() {
            return;
        }
        let siblings = if prefix.ends_with(".local") { &["lib"] } else { PREFIX_DIRECTORIES };
        for name in siblings {
            self.add_whole(&prefix.join(name));
        }
    }

    fn search(&mut self, directory: &Path) {
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            let Ok(kind) = entry.file_type() else { continue };
            if kind.is_symlink() {
                self.add_program(&entry.path());
            } else if !kind.is_dir() && (!kind.is_file() || is_secret(&entry.path())) {
                self.hidden.push(entry.path());
            }
        }
    }

    fn show(&mut self, real: PathBuf) {
        if self.may_show(&real) && !self.shows(&real) {
            self.shown.retain(|shown| !is_within(shown, &real));
            self.shown.push(real);
        }
    }

    fn may_show(&self, real: &Path) -> bool {
        let is_shared = ["/tmp", "/var/tmp", "/run", "/proc", "/dev"]
            .iter()
            .any(|shared| Path::new(shared).starts_with(real));
        !is_shared && !self.private.iter().any(|private| private.starts_with(real))
    }
}

/// `detect-secrets` and `git-credential-manager` are programs, whatever their names suggest.
fn is_secret(file: &Path) -> bool {
    project_file(&file.to_string_lossy())
        .is_some_and(|kind| !(kind.mostly_settings && is_program(file)))
}

/// The outermost toolchain that holds a directory of programs.
fn toolchain_around(directory: &Path) -> Option<PathBuf> {
    let is_known = |dir: &&Path| TOOLCHAIN_DIRECTORIES.iter().any(|name| dir.ends_with(name));
    let is_marked =
        |prefix: &&Path| TOOLCHAIN_MARKERS.iter().any(|marker| prefix.join(marker).exists());
    let prefix = directory
        .parent()
        .filter(|prefix| !prefix.ends_with(".local") && !prefix.starts_with("/usr"));
    (directory.ancestors().filter(is_known).last())
        .or_else(|| prefix.filter(|_| directory.ends_with("bin")).filter(is_marked))
        .map(Path::to_owned)
}
