//! What package registries' requests and replies mean: which package a path names, when each
//! version came out, and how to keep a resolver from choosing one.
//!
//! Paths are read from the right, so a mirror may put anything before them.

mod artifact;
mod edit;
mod json;
mod listing;
mod page;
mod path;
mod wishes;

use std::io;

pub use artifact::Artifact;
pub use edit::{Edit, apply};
pub use listing::{Listing, Release, Withholding, cargo_downloads, go_time, nuget};
pub use page::{Format, Page, client_ecosystem, go_info};
pub use path::{decoded, normal_path, resolve};
pub use wishes::Wishes;

/// The most that one version's entry in a listing may hold.
const MAX_ENTRY: usize = 16 << 20;

fn malformed(why: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}
