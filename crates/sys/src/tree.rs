//! Access to a directory that a jar can write, where no link may be followed.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::files::{if_exists, read_limited};
use crate::os;

/// The part of a stored mode that says that it is a regular file's.
pub const REGULAR: u32 = FileType::RegularFile.as_raw_mode() as _;

/// With a thread's id, the name of a file that is about to replace another.
const DRAFT: &str = ".belljar-";

/// An open directory. Every path is relative to it, and a link anywhere in a path is an error.
#[derive(Debug)]
pub struct Tree(OwnedFd);

impl Tree {
    /// `root` itself is trusted, and may contain links.
    pub fn open(root: &Path) -> io::Result<Self> {
        Ok(Self(fs::open(root, os::SEARCH | OFlags::CLOEXEC, Mode::empty())?))
    }

    pub fn open_with(&self, path: &Path, flags: OFlags, mode: Mode) -> io::Result<OwnedFd> {
        let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        os::open_beneath(self.0.as_fd(), path, flags | OFlags::CLOEXEC, mode)
    }

    pub fn dir(&self, path: &Path) -> io::Result<Self> {
        self.open_with(path, os::SEARCH, Mode::empty()).map(Self)
    }

    /// Opens a directory, creating it and its parents if need be.
    pub fn create_dir(&self, path: &Path) -> io::Result<Self> {
        match self.dir(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let (parent, name) = split(path)?;
                let parent = self.create_dir(parent)?;
                unless_there(fs::mkdirat(&parent, name, Mode::from_raw_mode(0o755)))?;
                parent.dir(name)
            }
            opened => opened,
        }
    }

    /// Opens a regular file. A FIFO in its place is an error, not a wait.
    pub fn file(&self, path: &Path) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY;
        regular(self.open_with(path, flags, Mode::empty())?)
    }

    /// Unlike [`Self::file`], this waits for a lease, such as a supervisor holds on a login.
    pub fn file_when_free(&self, path: &Path) -> io::Result<File> {
        os::reopen(regular(self.handle(path)?)?)
    }

    /// A directory's names, sorted, each with what it is.
    pub fn list(&self, path: &Path) -> io::Result<Vec<(OsString, FileType)>> {
        list(self.open_with(path, OFlags::RDONLY | OFlags::DIRECTORY, Mode::empty())?)
    }

    /// Reads a regular file of at most `limit` bytes.
    pub fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        read_limited(self.file(path)?, limit)
    }

    /// Puts a file in place in one step, creating its parents. A link of that name is replaced.
    pub fn replace(&self, path: &Path, contents: &[u8], mode: u32) -> io::Result<()> {
        self.replace_with(path, mode, |file| file.write_all(contents))
    }

    /// Like [`Self::replace`], with contents that `fill` writes. If it fails, nothing changes.
    pub fn replace_with(
        &self,
        path: &Path,
        mode: u32,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<()> {
        let (parent, name) = split(path)?;
        let parent = self.create_dir(parent)?;
        let draft = parent.free_draft()?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        let mut file = File::from(parent.open_with(draft.as_ref(), flags, Mode::RUSR)?);
        let written = fill(&mut file).and_then(|()| {
            fs::fchmod(&file, permissions(mode))?;
            Ok(fs::renameat(&parent, &draft, &parent, name)?)
        });
        if written.is_err() {
            fs::unlinkat(&parent, &draft, AtFlags::empty())?;
        }
        written
    }

    /// Like [`Self::replace`], for a link with this text.
    pub fn replace_with_link(&self, path: &Path, text: &Path) -> io::Result<()> {
        let (parent, name) = split(path)?;
        let parent = self.create_dir(parent)?;
        let draft = parent.free_draft()?;
        fs::symlinkat(text, &parent, &draft)?;
        let renamed = fs::renameat(&parent, &draft, &parent, name);
        if renamed.is_err() {
            fs::unlinkat(&parent, &draft, AtFlags::empty())?;
        }
        Ok(renamed?)
    }

    /// Removes whatever is at `path`, if anything: a directory with all that it holds, even if
    /// that is read-only, as Go's cache is.
    pub fn remove(&self, path: &Path) -> io::Result<()> {
        let (parent, name) = split(path)?;
        let Some(top) = if_exists(self.dir(parent))? else { return Ok(()) };
        // Each open directory with the names left in it. The last name is the one being emptied.
        let mut levels = vec![(top, vec![PathBuf::from(name)])];
        let mut is_emptied = false;
        while let Some((directory, names)) = levels.last_mut() {
            let Some(name) = names.last() else {
                levels.pop();
                is_emptied = true;
                continue;
            };
            let flags = if is_emptied { AtFlags::REMOVEDIR } else { AtFlags::empty() };
            match fs::unlinkat(&*directory, name, flags) {
                Ok(()) | Err(Errno::NOENT) => drop(names.pop()),
                // macOS gives the second for a directory.
                Err(Errno::ISDIR | Errno::PERM) if !is_emptied && directory.is_dir(name) => {
                    // If this was needed and fails, so does the removal.
                    directory.set_mode(name, 0o700).ok();
                    let inside = directory.list(name)?.into_iter().map(|(name, _)| name.into());
                    let level = (directory.dir(name)?, inside.collect());
                    levels.push(level);
                }
                Err(error) => return Err(error.into()),
            }
            is_emptied = false;
        }
        Ok(())
    }

    pub fn is_dir(&self, path: &Path) -> bool {
        self.stat(path).is_ok_and(|status| FileType::from_raw_mode(status.st_mode).is_dir())
    }

    /// The status of whatever has this name, a link included.
    pub fn stat(&self, path: &Path) -> io::Result<fs::Stat> {
        self.in_parent(path, |parent, name| fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW))
    }

    pub fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        let text = self.in_parent(path, |parent, name| fs::readlinkat(parent, name, Vec::new()))?;
        Ok(OsString::from_vec(text.into_bytes()).into())
    }

    /// Works on a file that cannot be opened, too.
    pub fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        os::set_mode(self, path, permissions(mode))
    }

    /// Whatever has this name, a link included. On Linux it is not opened.
    pub fn handle(&self, path: &Path) -> io::Result<OwnedFd> {
        os::handle(self, path)
    }

    /// Writes a new file, creating its parents.
    pub fn create(&self, path: &Path, contents: &[u8], mode: u32) -> io::Result<()> {
        let (parent, name) = split(path)?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        let file = self.create_dir(parent)?.open_with(name, flags, permissions(mode))?;
        File::from(file).write_all(contents)
    }

    /// Returns a directory or a file at `path`. Whatever else is in the way is renamed.
    pub fn make_way(&self, path: &Path, directory: bool) -> io::Result<OwnedFd> {
        let fits = |status: fs::Stat| {
            let kind = FileType::from_raw_mode(status.st_mode);
            !kind.is_symlink() && kind.is_dir() == directory
        };
        let found = self.handle(path);
        if found.as_ref().is_ok_and(|found| fs::fstat(found).is_ok_and(fits)) {
            return found;
        }
        let (parent, name) = split(path)?;
        let parent = Self(self.make_way(parent, true)?);
        // On macOS, a socket or an unreadable file is there but has no handle.
        let is_absent = found.is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
        if !is_absent && parent.stat(name).is_ok_and(|status| !fits(status)) {
            set_aside(&parent.0, name)?;
        }
        unless_there(match directory {
            true => fs::mkdirat(&parent, name, permissions(0o755)).map_err(io::Error::from),
            false => os::make_node(&parent, name, FileType::RegularFile, permissions(0o644)),
        })?;
        self.handle(path)
    }

    /// Makes `path` a link with this text. Whatever else is in the way is renamed.
    pub fn force_link(&self, path: &Path, text: &Path) -> io::Result<()> {
        let (parent, name) = split(path)?;
        let parent = self.make_way(parent, true)?;
        match fs::readlinkat(&parent, name, Vec::new()) {
            Ok(old) if old.as_bytes() == text.as_os_str().as_encoded_bytes() => return Ok(()),
            Ok(_) => fs::unlinkat(&parent, name, AtFlags::empty())?,
            Err(Errno::NOENT) => {}
            Err(_) => set_aside(&parent, name)?,
        }
        unless_there(fs::symlinkat(text, &parent, name))
    }

    /// A name for this thread's unfinished file, cleared of what a killed process left there.
    fn free_draft(&self) -> io::Result<String> {
        let draft = format!("{DRAFT}{}", os::thread_id());
        if_exists(fs::unlinkat(self, &draft, AtFlags::empty())).map(|_| draft)
    }

    /// Calls `act` with the directory that holds `path`, and a single name.
    pub(crate) fn in_parent<T>(
        &self,
        path: &Path,
        act: impl FnOnce(&Self, &Path) -> Result<T, Errno>,
    ) -> io::Result<T> {
        Ok(match split(path) {
            Ok((parent, name)) if parent.as_os_str().is_empty() => act(self, name),
            Ok((parent, name)) => act(&self.dir(parent)?, name),
            Err(_) => act(&self.dir(path)?, Path::new(".")),
        }?)
    }
}

/// Whether it is named like what a killed [`Tree::replace`] leaves.
pub fn is_draft(path: &Path) -> bool {
    let thread = path.file_name().and_then(|name| name.to_str()?.strip_prefix(DRAFT));
    thread.is_some_and(|thread| thread.parse::<u64>().is_ok())
}

/// The names in a directory that has just been opened for reading, sorted.
pub fn list(dir: impl AsFd) -> io::Result<Vec<(OsString, FileType)>> {
    let mut names = os::list(dir.as_fd())?;
    names.retain(|(name, _)| name != "." && name != "..");
    // Some file systems do not say.
    for (name, kind) in names.iter_mut().filter(|(_, kind)| *kind == FileType::Unknown) {
        if let Ok(status) = fs::statat(&dir, &**name, AtFlags::SYMLINK_NOFOLLOW) {
            *kind = FileType::from_raw_mode(status.st_mode);
        }
    }
    names.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(names)
}

/// What a stored mode stands for. A mode has 16 bits on macOS, and no more are used on Linux.
pub fn kind_of(mode: u32) -> FileType {
    FileType::from_raw_mode(mode as _)
}

fn permissions(mode: u32) -> Mode {
    Mode::from_raw_mode(mode as _)
}

fn regular(opened: OwnedFd) -> io::Result<File> {
    let file = File::from(opened);
    if !file.metadata()?.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
    }
    Ok(file)
}

fn set_aside(parent: &OwnedFd, name: &Path) -> io::Result<()> {
    let rename = |n| {
        let aside = format!("{}.displaced-{n}", name.display());
        fs::renameat_with(parent, name, parent, aside, fs::RenameFlags::NOREPLACE)
    };
    Ok((1..).map(rename).find(|renamed| *renamed != Err(Errno::EXIST)).unwrap_or(Ok(()))?)
}

/// Another session may be preparing the same directory.
fn unless_there(created: Result<(), impl Into<io::Error>>) -> io::Result<()> {
    match created.map_err(Into::into) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        other => other,
    }
}

/// A path that reaches an open file, for the calls that take no descriptor.
#[cfg(target_os = "linux")]
pub fn path_of(fd: impl AsFd) -> PathBuf {
    use std::os::fd::AsRawFd;
    format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd()).into()
}

/// A relative path's directory and last name.
pub fn split(path: &Path) -> io::Result<(&Path, &Path)> {
    let name = path.file_name().ok_or(io::ErrorKind::InvalidFilename)?;
    Ok((path.parent().unwrap_or(Path::new("")), Path::new(name)))
}

impl AsFd for Tree {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl From<OwnedFd> for Tree {
    fn from(directory: OwnedFd) -> Self {
        Self(directory)
    }
}
