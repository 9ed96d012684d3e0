//! The crate's behaviour on real directories and real git repositories.
#![allow(clippy::unwrap_used)]

mod held;
mod project;
mod scratch;
mod snapshot;
mod survey;
mod undo;
