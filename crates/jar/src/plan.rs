//! What a jar holds and runs.

use std::ffi::OsString;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::terminal::Screen;

pub const HOSTNAME: &str = "belljar";

/// Paths are `OsString`s because serde refuses a `PathBuf` that is not UTF-8.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// Applied in order, over a root that has only `/proc`, `/dev` and temporary directories.
    pub mounts: Vec<Mount>,
    pub command: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    pub cwd: OsString,
    /// The command then gets a terminal of its own in place of the user's.
    pub terminal: Option<Screen>,
    /// Whether exec and connect wait for a [`Watch`](crate::Watch), which needs a seccomp listener.
    pub watched: bool,
    pub max_processes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mount {
    target: OsString,
    pub source: Source,
    /// If not, a target that does not exist is passed over.
    pub(crate) creates_target: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Source {
    /// A host path, with no link in it.
    Host(OsString, Access),
    /// A path on the session's own tmpfs.
    Stage(OsString, Access),
    /// The target itself, which can then be neither renamed nor replaced.
    Itself(Access),
    /// Something empty that cannot be opened.
    Nothing,
    /// Not a mount, but a symbolic link with this text.
    Link(OsString),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Access {
    ReadOnly,
    Writable,
}

impl Mount {
    /// Puts `source` at `target`, setting aside whatever is in the way.
    pub fn place(target: impl AsRef<Path>, source: Source) -> Self {
        Self { target: target.as_ref().into(), source, creates_target: true }
    }

    /// Puts `source` over `target`, if that exists.
    pub fn cover(target: impl AsRef<Path>, source: Source) -> Self {
        Self { creates_target: false, ..Self::place(target, source) }
    }

    /// Shows a host path at the same path.
    pub fn show(path: impl AsRef<Path>, access: Access) -> Self {
        Self::place(&path, Source::Host(path.as_ref().into(), access))
    }

    /// Puts parents first, and otherwise keeps the order.
    pub fn parents_first(mounts: &mut [Self]) {
        mounts.sort_by_cached_key(|mount| mount.target().components().count());
    }

    pub fn target(&self) -> &Path {
        Path::new(&self.target)
    }
}
