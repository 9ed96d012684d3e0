//! The files that make up an installed package.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use belljar_event::Ecosystem;
use belljar_sys::files::if_exists;

use super::{Disk, Installed, is_beneath};

impl Installed {
    /// Those that are there. What records the package comes last, so that it is still found after
    /// a move that was cut short.
    pub(crate) fn parts(&self, disk: &Disk) -> io::Result<Vec<PathBuf>> {
        let directory = self.path.parent().unwrap_or(&self.path);
        let mut parts = match (self.package.ecosystem, self.path.file_stem()) {
            (Ecosystem::Pypi, _) => python_files(disk, directory, &self.path)?,
            (Ecosystem::Rubygems, Some(stem)) if directory.ends_with("specifications") => {
                vec![directory.with_file_name("gems").join(stem)]
            }
            _ => Vec::new(),
        };
        parts.retain(|part| {
            disk.encloses(part) && !part.starts_with(&self.path) && disk.stat(part).is_ok()
        });
        parts.push(self.path.clone());
        Ok(parts)
    }
}

/// A package writes its own list of files, so it is believed only within its environment, and a
/// directory that it shares with others is left to them.
fn python_files(disk: &Disk, site: &Path, own: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut theirs, mut shared) = (BTreeSet::new(), BTreeSet::from(["__pycache__".to_owned()]));
    for (name, _) in disk.list(site)? {
        let path = site.join(&name);
        if path != own && name.extension().is_some_and(|it| it == "dist-info" || it == "egg-info") {
            shared.insert(name.to_string_lossy().into_owned());
            theirs.extend(recorded(disk, &path)?);
        }
    }
    shared.extend(theirs.iter().map(|file| top(file).to_owned()));
    let mut parts = BTreeSet::new();
    for file in recorded(disk, own)?.iter().filter(|file| !theirs.contains(*file)) {
        let part = match file.strip_prefix("../../../bin/") {
            Some(program) if is_beneath(program) && !program.starts_with("python") => {
                site.ancestors().nth(3).map(|environment| environment.join("bin").join(program))
            }
            _ if !is_beneath(file) => None,
            _ if !shared.contains(top(file)) => Some(site.join(top(file))),
            _ => Some(site.join(file)),
        };
        let is_shared = |part: &PathBuf| shared.contains(top(file)) && disk.dir(part).is_ok();
        parts.extend(part.filter(|part| !is_shared(part)));
    }
    Ok(Vec::from_iter(parts))
}

/// The paths that a distribution lists as its own, from the directory that it is in.
fn recorded(disk: &Disk, distribution: &Path) -> io::Result<Vec<String>> {
    if let Some(record) = if_exists(disk.text(&distribution.join("RECORD")))? {
        let paths = record.lines().filter_map(|line| line.rsplitn(3, ',').last());
        return Ok(paths.map(|path| path.trim_matches('"').to_owned()).collect());
    }
    let modules = if_exists(disk.text(&distribution.join("top_level.txt")))?.unwrap_or_default();
    Ok(modules.lines().flat_map(|module| [module.to_owned(), format!("{module}.py")]).collect())
}

fn top(file: &str) -> &str {
    file.split('/').next().unwrap_or(file)
}
