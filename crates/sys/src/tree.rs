//! Access to a directory that a jar can write, where no link may be followed.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, Mode, OFlags, ResolveFlags};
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
                match fs::mkdirat(&parent, name, Mode::from_raw_mode(0o755)) {
                    Ok(()) | Err(Errno::EXIST) => parent.dir(name),
                    Err(error) => Err(error.into()),
                }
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
        let mut contents = Vec::new();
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
        Ok(fs::fstat(self.open_with(path, OFlags::PATH | OFlags::NOFOLLOW, Mode::empty())?)?)
    }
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
