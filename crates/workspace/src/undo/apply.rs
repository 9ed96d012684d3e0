//! Carries out an undo's operations, following no link and checking each file just before it goes.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use belljar_sys::files::{if_exists, is_out_of_room};

use super::{Failure, Operation};
use crate::Project;
use crate::disk::{Disk, path_from};
use crate::snapshot::{Content, Entry, Hash, Objects};

struct Applier<'a> {
    disk: &'a Disk,
    objects: &'a Objects,
    /// The modes that directories end with. Until then they stay writable.
    modes: BTreeMap<PathBuf, u32>,
}

pub fn apply(project: &Project, objects: &Objects, operations: &[Operation]) -> Vec<Failure> {
    let mut applier = Applier { disk: &project.disk, objects, modes: BTreeMap::new() };
    let mut failures = BTreeMap::new();
    for operation in operations.iter().rev() {
        failures
            .extend(applier.clear(operation).err().map(|error| (operation.path.clone(), error)));
    }
    for operation in operations {
        if !failures.contains_key(&operation.path) {
            failures.extend(
                applier.create(operation).err().map(|error| (operation.path.clone(), error)),
            );
        }
    }
    for (path, mode) in applier.modes.into_iter().rev() {
        failures
            .extend(if_exists(project.disk.set_mode(&path, mode)).err().map(|error| (path, error)));
    }
    let describe = |(path, cause): (PathBuf, io::Error)| Failure {
        path: project.name_of(&path),
        cause: cause.to_string(),
        is_out_of_room: is_out_of_room(&cause),
    };
    failures.into_iter().map(describe).collect()
}

impl Applier<'_> {
    /// Removes what is in the way. A file that another will replace stays until that one is ready.
    fn clear(&mut self, operation: &Operation) -> io::Result<()> {
        let Operation { path, found: Some(found), wanted } = operation else { return Ok(()) };
        let is_dir = |entry: &Entry| entry.dir().is_some();
        if wanted.as_ref().is_some_and(|wanted| is_dir(wanted) == is_dir(found)) {
            return Ok(());
        }
        self.make_parent_writable(path)?;
        if !is_dir(found) {
            self.check(path, Some(found))?;
            return self.disk.remove_file(path);
        }
        match self.disk.remove_dir(path) {
            // It holds something that undo leaves.
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty && wanted.is_none() => {
                Ok(())
            }
            removed => removed,
        }
    }

    fn create(&mut self, operation: &Operation) -> io::Result<()> {
        let Operation { path, found, wanted: Some(wanted) } = operation else { return Ok(()) };
        if wanted.dir().is_some() {
            if found.as_ref().is_none_or(|found| found.dir().is_none()) {
                self.make_parent_writable(path)?;
                self.disk.create_dir(path)?;
            }
            self.modes.insert(path.clone(), wanted.permissions());
            return Ok(());
        }
        self.modes.remove(path);
        self.make_parent_writable(path)?;
        self.check(path, found.as_ref().filter(|found| found.dir().is_none()))?;
        match wanted.content {
            Content::File(hash) => self
                .disk
                .replace_with(path, wanted.permissions(), |file| self.objects.copy(&hash, file)),
            Content::Link(hash) => {
                let mut target = Vec::new();
                self.objects.copy(&hash, &mut target)?;
                self.disk.replace_with_link(path, &path_from(&target))
            }
            _ => Err(io::Error::other("it was not saved")),
        }
    }

    /// Fails unless `path` is what the snapshot before the undo saved, so that nothing is lost.
    fn check(&self, path: &Path, expected: Option<&Entry>) -> io::Result<()> {
        let is_expected = match (if_exists(self.disk.status(path))?, expected) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(status), Some(entry)) => match entry.content {
                Content::File(hash) => {
                    hash == Hash::while_reading(self.disk.file(path)?, |_| Ok(()))?
                }
                Content::Link(hash) => {
                    hash == Hash::of(self.disk.read_link(path)?.as_os_str().as_encoded_bytes())
                }
                _ => status.mode == entry.status.mode,
            },
        };
        if is_expected {
            Ok(())
        } else {
            Err(io::Error::other("it changed while undo was running"))
        }
    }

    fn make_parent_writable(&mut self, path: &Path) -> io::Result<()> {
        let Some(parent) = path.parent() else { return Ok(()) };
        if let Some(mode) = if_exists(self.disk.unlock_dir(parent))?.flatten() {
            self.modes.entry(parent.to_owned()).or_insert(mode);
        }
        Ok(())
    }
}
