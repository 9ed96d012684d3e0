//! Git facts, read without running anything that a repository supplies.

mod committed;
mod config;
mod facts;
mod layout;
mod refs;
mod sealed;

pub(crate) use committed::Committed;
pub(crate) use config::Setting;
pub(crate) use facts::Facts;
pub use layout::GitDirs;
pub use refs::Refs;
pub(crate) use refs::{head_in, is_ref_storage, packed_without};
pub(crate) use sealed::{SealedGit, in_memory};
