//! The two homes. A link in the jar's is never followed, and one in the user's only if no jar
//! could have made it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use belljar_sys::Tree;
use belljar_sys::files::{AtPath, FileError, Stamp, if_exists, read_limited};
use belljar_sys::paths::resolve;
use belljar_sys::tree::split;
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat};

use crate::keychain::Keychain;
use crate::settings::LIMIT;
use crate::{Agent, Home};

type Result<T> = std::result::Result<T, FileError>;

/// The most files that are looked at under one directory, and the deepest.
const MOST_FILES: usize = 200_000;
const DEEPEST: usize = 32;

/// A regular file on one side.
#[derive(Clone)]
pub struct Entry<'a> {
    side: &'a Side,
    /// Below the side's root, with no links in it.
    at: PathBuf,
    pub stamp: Stamp,
}

/// A directory tree in which no link is followed.
pub struct Side {
    root: PathBuf,
    tree: Tree,
}

/// The agent's files on the host, by their usual paths under the home.
pub struct Host {
    agent: &'static Agent,
    pub home: Home,
    pub jar_writable: Box<dyn Fn(&Path) -> bool + Send + Sync>,
    /// Takes the place of the login's file, if it holds the login.
    pub keychain: Option<Keychain>,
    everything: Side,
}

/// What both sides can do, given a path relative to the home.
pub trait Files {
    /// The side that holds the path, and where; `None` if a link that cannot be trusted leads there.
    fn place(&self, path: &str) -> Option<(&Side, PathBuf)>;

    fn entry(&self, path: &str) -> Option<Entry<'_>> {
        let (side, at) = self.place(path)?;
        side.entry_at(at)
    }

    /// The files at or below a path, down to `depth` directories, apart from git's own.
    fn walk(&self, path: &str, depth: usize) -> Vec<(String, Entry<'_>)> {
        let path = path.trim_end_matches('/');
        let mut found: Vec<_> =
            self.entry(path).map(|entry| (path.to_owned(), entry)).into_iter().collect();
        let mut waiting = vec![(path.to_owned(), Vec::new())];
        let mut visits = 0;
        while let Some((directory, mut above)) = waiting.pop() {
            // A link can lead back up.
            let Some((side, at)) = self.place(&directory).filter(|(_, at)| !above.contains(at))
            else {
                continue;
            };
            above.push(at.clone());
            for (name, stat) in side.list(&at).take(MOST_FILES.saturating_sub(visits)) {
                visits += 1;
                let path = format!("{directory}/{name}");
                let kind = FileType::from_raw_mode(stat.st_mode);
                let entry = match kind {
                    FileType::RegularFile => {
                        Some(Entry { side, at: at.join(&name), stamp: Stamp::of(&stat) })
                    }
                    FileType::Symlink => self.entry(&path),
                    _ => None,
                };
                match entry {
                    Some(entry) => found.push((path, entry)),
                    None if above.len() <= depth.min(DEEPEST) && name != ".git" => {
                        waiting.push((path, above.clone()))
                    }
                    None => {}
                }
            }
        }
        found
    }

    /// A file's text, if it exists.
    fn text(&self, path: &str) -> Result<Option<String>> {
        self.file_text(path)
    }

    fn file_text(&self, path: &str) -> Result<Option<String>> {
        let text = |entry: Entry| {
            String::from_utf8(entry.bytes()?).map_err(io::Error::other).at("read", entry.path())
        };
        self.entry(path).map(text).transpose()
    }

    fn write(&self, path: &str, contents: &[u8], mode: u32) -> Result<()> {
        self.put(path, mode, |file| file.write_all(contents)).map(drop)
    }

    /// Copies a file with its time, by which agents tell their latest session.
    fn copy(&self, path: &str, from: &Entry) -> Result<Stamp> {
        let source = from.open()?;
        let status = source.metadata().at("read", from.path())?;
        self.put(path, status.permissions().mode() & 0o755 | 0o600, |file| {
            io::copy(&mut source.take(from.size()), file)?;
            file.set_modified(status.modified()?.min(SystemTime::now()))
        })
    }

    fn put(
        &self,
        path: &str,
        mode: u32,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<Stamp> {
        let untrusted = || io::Error::other("a link that a jar could have made leads there");
        let (side, at) = self.place(path).ok_or_else(untrusted).at("write", path)?;
        let write = || {
            self.make_way(&at)?;
            side.tree.replace_with(&at, mode, fill)?;
            side.tree.stat(&at)
        };
        write().map(|stat| Stamp::of(&stat)).at("write", side.root.join(&at))
    }

    fn make_way(&self, _at: &Path) -> io::Result<()> {
        Ok(())
    }
}

impl Entry<'_> {
    pub fn path(&self) -> PathBuf {
        self.side.root.join(&self.at)
    }

    pub fn size(&self) -> u64 {
        self.stamp.size()
    }

    pub fn is_executable(&self) -> bool {
        self.side.tree.stat(&self.at).is_ok_and(|stat| stat.st_mode & 0o100 != 0)
    }

    pub fn open(&self) -> Result<File> {
        self.side.tree.file_when_free(&self.at).at("read", self.path())
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        read_limited(self.open()?, LIMIT).at("read", self.path())
    }
}

impl Side {
    pub fn open(root: &Path) -> Result<Self> {
        Ok(Self { tree: Tree::open(root).at("open", root)?, root: root.to_owned() })
    }

    /// Removes a file, unless something other than a file is there or on the way.
    pub fn remove(&self, path: &str) -> Result<()> {
        let Some(entry) = self.entry(path) else { return Ok(()) };
        let remove = || -> io::Result<()> {
            let (parent, name) = split(&entry.at)?;
            Ok(rustix::fs::unlinkat(self.tree.dir(parent)?, name, AtFlags::empty())?)
        };
        if_exists(remove()).map(drop).at("remove", entry.path())
    }

    fn entry_at(&self, at: PathBuf) -> Option<Entry<'_>> {
        let stat = self.tree.stat(&at).ok()?;
        let is_file = FileType::from_raw_mode(stat.st_mode).is_file();
        is_file.then(|| Entry { side: self, at, stamp: Stamp::of(&stat) })
    }

    /// What cannot be listed is not there, for the agent either.
    fn list(&self, at: &Path) -> impl Iterator<Item = (String, Stat)> + use<> {
        let opened =
            self.tree.open_with(at, OFlags::RDONLY | OFlags::DIRECTORY, Mode::empty()).ok();
        let entries = opened.as_ref().and_then(|directory| Dir::read_from(directory).ok());
        entries.into_iter().flatten().map_while(std::result::Result::ok).filter_map(move |entry| {
            let name =
                entry.file_name().to_str().ok().filter(|name| !matches!(*name, "." | ".."))?;
            let stat =
                rustix::fs::statat(opened.as_ref()?, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
            Some((name.to_owned(), stat))
        })
    }
}

impl Files for Side {
    fn place(&self, path: &str) -> Option<(&Side, PathBuf)> {
        Some((self, path.into()))
    }

    /// Moves aside whatever a jar left where a directory or the file must go, so that one
    /// session cannot keep the next from starting.
    fn make_way(&self, at: &Path) -> io::Result<()> {
        self.tree.make_way(split(at)?.0, true)?;
        if self.tree.is_dir(at) {
            self.tree.make_way(at, false)?;
        }
        Ok(())
    }
}

impl Host {
    pub fn new(
        agent: &'static Agent,
        home: Home,
        jar_writable: Box<dyn Fn(&Path) -> bool + Send + Sync>,
    ) -> Result<Self> {
        let keychain = Keychain::usual(agent, &home);
        Ok(Self { agent, home, jar_writable, keychain, everything: Side::open(Path::new("/"))? })
    }

    /// Where the agent looks for one of its files.
    pub fn locate(&self, path: &str) -> PathBuf {
        self.home.locate(self.agent, path)
    }

    /// Puts a renewed login where the old one is.
    pub fn renew(&self, path: &str, login: &[u8]) -> Result<()> {
        let Some((keychain, _)) = self.in_keychain(path)? else {
            return self.write(path, login, 0o600);
        };
        // The agent reads its file when the Keychain has nothing, so the new tokens are not lost.
        if !keychain.write(login).at("write", keychain.name())? {
            self.write(path, login, 0o600)?;
            keychain.remove().at("remove", keychain.name())?;
        }
        Ok(())
    }

    fn in_keychain(&self, path: &str) -> Result<Option<(&Keychain, String)>> {
        let Some(keychain) = self.keychain.as_ref().filter(|it| it.file == path) else {
            return Ok(None);
        };
        match keychain.read() {
            // Over SSH it is locked, and the agent uses its file.
            Err(_) if self.entry(path).is_some() => Ok(None),
            read => Ok(read.at("read", keychain.name())?.map(|login| (keychain, login))),
        }
    }
}

impl Files for Host {
    fn text(&self, path: &str) -> Result<Option<String>> {
        match self.in_keychain(path)? {
            Some((_, login)) => Ok(Some(login)),
            None => self.file_text(path),
        }
    }

    fn place(&self, path: &str) -> Option<(&Side, PathBuf)> {
        let real = resolve(&self.locate(path), |place, link| {
            link.is_none() || !place.parent().is_some_and(&self.jar_writable)
        })?;
        Some((&self.everything, real.strip_prefix("/").ok()?.to_owned()))
    }
}
