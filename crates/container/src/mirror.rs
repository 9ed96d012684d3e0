//! Keeps two copies of a directory alike by passing on what has changed in one. A jar may have
//! written either, so no link is followed.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use belljar_sys::Tree;
use belljar_sys::files::if_exists;
use belljar_sys::tree::split;
use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

/// A larger file stays where it is, and is named.
pub const MAX_FILE: u64 = 256 << 20;

pub struct Mirror {
    root: PathBuf,
    tree: Tree,
    /// What the other side is known to have.
    shared: BTreeMap<PathBuf, Stamp>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Change {
    path: OsString,
    content: Content,
    in_place: bool,
}

#[derive(Debug, Serialize, Deserialize)]
enum Content {
    Gone,
    Directory,
    Link(OsString),
    File { mode: u32, modified: SystemTime, bytes: bytes::Bytes },
}

/// Paths relative to the root.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Scope {
    pub within: Vec<PathBuf>,
    pub except: Vec<PathBuf>,
    /// A mount follows a file and not its name, so these are rewritten in place.
    pub mounted: Vec<PathBuf>,
}

/// Tells whether something has changed. A directory has none, as its entries are compared.
type Stamp = Option<(u64, u64, i64, i64)>;

impl Change {
    pub fn path(&self) -> &Path {
        self.path.as_ref()
    }
}

impl Mirror {
    pub fn new(root: &Path) -> io::Result<Self> {
        Ok(Self { root: root.to_owned(), tree: Tree::open(root)?, shared: BTreeMap::new() })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Hands `send` each change since the last time, and returns why any could not be read.
    pub fn changes(
        &mut self,
        scope: &Scope,
        mut send: impl FnMut(Change) -> io::Result<()>,
    ) -> io::Result<Vec<String>> {
        let (mut found, mut problems) = (BTreeMap::new(), Vec::new());
        let mut unseen = scope.except.clone();
        for top in &scope.within {
            let below = |path: &Path| path.strip_prefix(&self.root).unwrap_or(path).to_owned();
            let walk = WalkDir::new(self.root.join(top)).follow_root_links(false).into_iter();
            for entry in walk.filter_entry(|entry| !scope.except.contains(&below(entry.path()))) {
                match entry.and_then(|entry| Ok((below(entry.path()), entry.metadata()?))) {
                    Ok((path, status)) => drop(found.insert(path, status)),
                    Err(error) if error.io_error().is_some_and(is_absent) => {}
                    Err(error) => {
                        unseen.extend(error.path().map(below));
                        problems.push(error.to_string());
                    }
                }
            }
        }
        let is_below = |path: &Path, tops: &[PathBuf]| tops.iter().any(|top| path.starts_with(top));
        let is_gone = |path: &&PathBuf| {
            !found.contains_key(*path) && is_below(path, &scope.within) && !is_below(path, &unseen)
        };
        // Entries before their directories.
        for path in self.shared.keys().rev().filter(is_gone).cloned().collect::<Vec<_>>() {
            self.shared.remove(&path);
            send(Change { path: path.into(), content: Content::Gone, in_place: false })?;
        }
        for (path, status) in found {
            if self.shared.get(&path) == Some(&stamp(&status)) {
                continue;
            }
            match self.read(&path, &status) {
                Ok(Some(content)) => {
                    let in_place = scope.mounted.contains(&path);
                    send(Change { path: path.clone().into(), content, in_place })?;
                }
                Ok(None) => continue,
                Err(error) => problems.push(format!("{}: {error}", path.display())),
            }
            self.shared.insert(path, stamp(&status));
        }
        Ok(problems)
    }

    pub fn apply(&mut self, Change { path, content, in_place }: Change) -> io::Result<()> {
        let path = PathBuf::from(path);
        if !path.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(io::ErrorKind::InvalidFilename.into());
        }
        match content {
            Content::Gone => {
                self.shared.remove(&path);
                return self.remove(&path);
            }
            Content::Directory => drop(self.tree.make_way(&path, true)?),
            Content::Link(text) => self.tree.force_link(&path, text.as_ref())?,
            Content::File { mode, bytes, .. } if in_place && self.tree.file(&path).is_ok() => {
                let flags = OFlags::WRONLY | OFlags::TRUNC | OFlags::NONBLOCK;
                let mut file = fs::File::from(self.tree.open_with(&path, flags, Mode::empty())?);
                file.write_all(&bytes)?;
                file.set_permissions(PermissionsExt::from_mode(mode & 0o777))?;
            }
            Content::File { mode, modified, bytes } => {
                if self.tree.dir(&path).is_ok() {
                    self.tree.make_way(&path, false)?;
                }
                self.tree.replace_with(&path, mode & 0o777, |file| {
                    file.write_all(&bytes)?;
                    file.set_modified(modified)
                })?;
            }
        }
        let status = fs::symlink_metadata(self.root.join(&path))?;
        self.shared.insert(path, stamp(&status));
        Ok(())
    }

    /// `None` for a socket or the like.
    fn read(&self, path: &Path, status: &Metadata) -> io::Result<Option<Content>> {
        Ok(if status.is_dir() {
            Some(Content::Directory)
        } else if status.is_symlink() {
            let (parent, name) = split(path)?;
            let text = rustix::fs::readlinkat(self.tree.dir(parent)?, name, Vec::new())?;
            Some(Content::Link(std::os::unix::ffi::OsStringExt::from_vec(text.into_bytes())))
        } else if status.is_file() {
            let mut bytes = Vec::new();
            if status.len() > MAX_FILE {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            // The agent's login has a lease.
            self.tree.file_when_free(path)?.take(MAX_FILE).read_to_end(&mut bytes)?;
            let bytes = bytes.into();
            Some(Content::File { mode: status.mode(), modified: status.modified()?, bytes })
        } else {
            None
        })
    }

    /// A directory stays if it holds something that the other side never had.
    fn remove(&self, path: &Path) -> io::Result<()> {
        let (parent, name) = split(path)?;
        let Some(parent) = if_exists(self.tree.dir(parent))? else { return Ok(()) };
        let how = if parent.dir(name).is_ok() { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        match rustix::fs::unlinkat(&parent, name, how) {
            Err(Errno::NOTEMPTY | Errno::NOENT) => Ok(()),
            other => Ok(other?),
        }
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn stamp(status: &Metadata) -> Stamp {
    (!status.is_dir()).then(|| (status.ino(), status.len(), status.ctime(), status.ctime_nsec()))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn pass(from: &mut Mirror, to: &mut Mirror) -> Vec<OsString> {
        let scope = Scope {
            within: vec!["home".into()],
            except: vec!["home/cache".into()],
            mounted: Vec::new(),
        };
        let mut sent = Vec::new();
        let send = |change: Change| {
            sent.push(change.path.clone());
            to.apply(change)
        };
        assert_eq!(from.changes(&scope, send).unwrap(), [""; 0]);
        sent
    }

    #[test]
    fn only_changes_travel_and_what_one_side_alone_wrote_survives() {
        let [host, guest, outside] = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let [here, there] = [&host, &guest].map(|it| it.path().join("home"));
        for file in ["cache/big", "old/a", "kept"] {
            fs::create_dir_all(here.join(file).parent().unwrap()).unwrap();
            fs::write(here.join(file), file).unwrap();
        }
        fs::write(outside.path().join("secret"), "real").unwrap();
        symlink(outside.path(), here.join("link")).unwrap();
        let [mut near, mut far] = [&host, &guest].map(|it| Mirror::new(it.path()).unwrap());
        let all = ["home", "home/kept", "home/link", "home/old", "home/old/a"];
        assert_eq!(pass(&mut near, &mut far), all);
        assert_eq!(pass(&mut far, &mut near), [""; 0]);

        fs::write(here.join("old/meanwhile"), "").unwrap();
        fs::remove_dir_all(there.join("old")).unwrap();
        fs::remove_file(there.join("link")).unwrap();
        fs::create_dir(there.join("link")).unwrap();
        fs::write(there.join("link/secret"), "planted").unwrap();
        pass(&mut far, &mut near);
        assert!(here.join("old/meanwhile").exists() && !here.join("old/a").exists());
        assert!(here.join("cache/big").exists());
        assert_eq!(fs::read_to_string(here.join("link/secret")).unwrap(), "planted");
        assert_eq!(fs::read_to_string(outside.path().join("secret")).unwrap(), "real");
    }
}
