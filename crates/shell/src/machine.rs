//! What the analysis may ask about the place where a command runs.

use std::path::{Path, PathBuf};

/// Answers are about one path each, so that no call walks a tree. Paths are absolute.
pub trait Machine {
    fn home(&self) -> &Path;

    /// Where the call starts.
    fn cwd(&self) -> &Path;

    /// A variable of the agent's environment.
    fn variable(&self, name: &str) -> Option<String>;

    /// What is at `path`, without following a link in its last component.
    fn kind(&self, path: &Path) -> Option<FileKind>;

    /// The names in one directory, `limit` at most. Empty if it cannot be listed.
    fn list(&self, directory: &Path, limit: usize) -> Vec<String>;

    /// The text of a regular file no larger than `limit` bytes. Must not block on a pipe.
    fn read(&self, path: &Path, limit: usize) -> Option<String>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Directory,
    /// A symbolic link, with its target as stored.
    Link(PathBuf),
}

/// For a command that ran elsewhere or earlier: patterns stay patterns and no link is followed.
#[derive(Clone, Copy, Debug)]
pub struct NoFiles<'a> {
    pub home: &'a Path,
    pub cwd: &'a Path,
}

impl Machine for NoFiles<'_> {
    fn home(&self) -> &Path {
        self.home
    }

    fn cwd(&self) -> &Path {
        self.cwd
    }

    fn variable(&self, _: &str) -> Option<String> {
        None
    }

    fn kind(&self, _: &Path) -> Option<FileKind> {
        None
    }

    fn list(&self, _: &Path, _: usize) -> Vec<String> {
        Vec::new()
    }

    fn read(&self, _: &Path, _: usize) -> Option<String> {
        None
    }
}
