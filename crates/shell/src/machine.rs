//! What the analysis may ask about the place where a command runs.

use std::path::{Path, PathBuf};

/// Answers are about one path each, so that no call walks a tree. Paths are absolute.
///
/// The defaults are for a machine whose files and variables cannot be seen.
pub trait Machine {
    fn home(&self) -> &Path;

    /// Where the call starts.
    fn cwd(&self) -> &Path;

    /// A variable of the agent's environment.
    fn variable(&self, _name: &str) -> Option<String> {
        None
    }

    /// What is at a path, without following a link in its last component.
    fn kind(&self, _path: &Path) -> Option<FileKind> {
        None
    }

    /// Where letter case is ignored: the last name of a path as it is stored.
    fn stored_name(&self, _path: &Path) -> Option<String> {
        None
    }

    /// The names in one directory, up to a limit. Empty if it cannot be listed.
    fn list(&self, _directory: &Path, _limit: usize) -> Vec<String> {
        Vec::new()
    }

    /// The text of a regular file no larger than a limit in bytes. Must not block on a pipe.
    fn read(&self, _path: &Path, _limit: usize) -> Option<String> {
        None
    }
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
}
