//! A project's files: what to hide from a jar, snapshots, undo, held changes and git facts.
//!
//! A jar can write the project while this code runs, so everything there, `.git` included, is
//! hostile: no link is followed, no FIFO is waited on and no program from it is run.

mod claims;
mod disk;
mod error;
mod git;
mod held;
mod masks;
mod project;
mod scan;
mod snapshot;
mod state;
mod survey;
mod undo;
mod writable;

pub use claims::{Claim, Claims, replay};
pub use error::{Error, Result};
pub use git::{GitDirs, Refs};
pub use held::{Bind, Finished, Guard, Guarded, HeldChange, Proposed, Watcher};
pub use project::{Live, Project};
pub use scan::file_clock;
pub use snapshot::{
    Cause, Changes, FileDiff, History, Progress, Revision, Span, Unsaved, Version, erase_snapshots,
    erase_snapshots_of,
};
pub use survey::{SecretFile, Survey};
pub use undo::{Action, Failure, Left, Preview, Reason, Request, Step, Undo};
pub use writable::JarWritable;
