//! The sealed environment that a command runs in: namespaces, mounts, seccomp and a terminal.
//!
//! A jar is built in steps, so that the supervisor can plan while the kernel works:
//! [`Jar::begin`], [`Jar::stage`], [`Jar::seal`]. The command starts once the [`Watch`] is served.
//!
//! On macOS there is only what a host needs to describe a jar and to relay its terminal.

mod advice;
mod error;
#[cfg(target_os = "linux")]
mod linux;
mod notice;
mod plan;
pub mod terminal;

pub use error::JarError;
#[cfg(target_os = "linux")]
pub use linux::*;
pub use notice::Notice;
pub use plan::{Access, HOSTNAME, Mount, Plan, Source};
