//! Access to a directory that a jar can write, where no link may be followed.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

/// An open directory. Every path is relative to it, and a link anywhere in a path is an error.
#[derive(Debug)]
pub struct Tree(OwnedFd);

impl Tree {
    /// `root` itself is trusted, and may contain links.
    pub fn open(root: &Path) -> io::Result<Self> {
        Ok(Self(fs::open(root, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?))
    }

    pub fn open_with(&self, path: &Path, flags: OFlags, mode: Mode) -> io::Result<OwnedFd> {
        let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
        Ok(fs::openat2(&self.0, path, flags | OFlags::CLOEXEC, mode, resolve)?)
    }

    pub fn dir(&self, path: &Path) -> io::Result<Self> {
        self.open_with(path, OFlags::PATH | OFlags::DIRECTORY, Mode::empty()).map(Self)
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
        let file = File::from(self.open_with(path, flags, Mode::empty())?);
        if !file.metadata()?.is_file() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
        }
        Ok(file)
    }

    /// Reads a regular file of at most `limit` bytes.
    pub fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        // Most files fit, and are then read in one call.
        let mut contents = Vec::with_capacity(4096);
        if self.file(path)?.take(limit + 1).read_to_end(&mut contents)? as u64 > limit {
            let message = format!("larger than the limit of {limit} bytes");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        Ok(contents)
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
        let draft = format!(".belljar-{}", rustix::thread::gettid().as_raw_nonzero());
        crate::files::if_exists(fs::unlinkat(&parent, &draft, AtFlags::empty()))?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        let mut file = File::from(parent.open_with(draft.as_ref(), flags, Mode::RUSR)?);
        let written = fill(&mut file).and_then(|()| {
            fs::fchmod(&file, Mode::from_raw_mode(mode))?;
            Ok(fs::renameat(&parent, &draft, &parent, name)?)
        });
        if written.is_err() {
            fs::unlinkat(&parent, &draft, AtFlags::empty())?;
        }
        written
    }

    /// The status of whatever has this name, a link included.
    pub fn stat(&self, path: &Path) -> io::Result<fs::Stat> {
        Ok(fs::fstat(self.handle(path)?)?)
    }

    /// Whatever has this name, a link included, without opening it.
    pub fn handle(&self, path: &Path) -> io::Result<OwnedFd> {
        self.open_with(path, OFlags::PATH | OFlags::NOFOLLOW, Mode::empty())
    }

    /// Writes a new file, creating its parents.
    pub fn create(&self, path: &Path, contents: &[u8], mode: u32) -> io::Result<()> {
        let (parent, name) = split(path)?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        let file = self.create_dir(parent)?.open_with(name, flags, Mode::from_raw_mode(mode))?;
        File::from(file).write_all(contents)
    }

    /// Returns a directory or a file at `path`. Whatever else is in the way is renamed.
    pub fn make_way(&self, path: &Path, directory: bool) -> io::Result<OwnedFd> {
        let fits = |found: &OwnedFd| {
            let kind = fs::fstat(found).map(|status| FileType::from_raw_mode(status.st_mode));
            kind.is_ok_and(|kind| !kind.is_symlink() && kind.is_dir() == directory)
        };
        let found = self.handle(path);
        if found.as_ref().is_ok_and(fits) {
            return found;
        }
        let (parent, name) = split(path)?;
        let parent = self.make_way(parent, true)?;
        if found.is_ok() {
            set_aside(&parent, name)?;
        }
        unless_there(match directory {
            true => fs::mkdirat(&parent, name, Mode::from_raw_mode(0o755)),
            false => {
                fs::mknodat(&parent, name, FileType::RegularFile, Mode::from_raw_mode(0o644), 0)
            }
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
}

fn set_aside(parent: &OwnedFd, name: &Path) -> io::Result<()> {
    let rename = |n| {
        let aside = format!("{}.displaced-{n}", name.display());
        fs::renameat_with(parent, name, parent, aside, fs::RenameFlags::NOREPLACE)
    };
    Ok((1..).map(rename).find(|renamed| *renamed != Err(Errno::EXIST)).unwrap_or(Ok(()))?)
}

/// Another session may be preparing the same directory.
fn unless_there(created: Result<(), Errno>) -> io::Result<()> {
    if created == Err(Errno::EXIST) { Ok(()) } else { Ok(created?) }
}

/// A path that reaches an open file, for the calls that take no descriptor.
pub fn path_of(fd: impl AsFd) -> PathBuf {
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
