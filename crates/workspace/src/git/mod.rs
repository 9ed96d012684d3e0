//! Git facts, read without running anything that a repository supplies.

mod facts;
mod layout;
mod refs;
mod sealed;

pub(crate) use facts::Facts;
pub use layout::GitDirs;
pub(crate) use refs::{Refs, head_in, is_ref_storage, packed_without};
pub(crate) use sealed::{SealedGit, in_memory};
