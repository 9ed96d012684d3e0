//! Git facts, read without running anything that a repository supplies.

mod facts;
mod layout;
mod sealed;

pub(crate) use facts::Facts;
pub use layout::GitDirs;
