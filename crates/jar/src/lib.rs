//! The sealed environment that a command runs in: namespaces, mounts, seccomp and a terminal.
//!
//! A jar is built in steps, so that the supervisor can plan while the kernel works:
//! [`Jar::begin`], [`Jar::stage`], [`Jar::seal`]. The command starts once the [`Watch`] is served.
//!
//! On macOS there is only what a host needs to describe a jar and to relay its terminal.
#![cfg_attr(target_os = "macos", allow(dead_code, reason = "only Linux builds jars"))]

mod advice;
#[cfg(target_os = "linux")]
mod command;
mod error;
#[cfg(target_os = "linux")]
mod filter;
#[cfg(target_os = "linux")]
mod handle;
#[cfg(target_os = "linux")]
mod init;
#[cfg(target_os = "linux")]
mod launch;
#[cfg(target_os = "linux")]
mod memory;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod network;
mod plan;
mod protocol;
#[cfg(target_os = "linux")]
mod pty;
#[cfg(target_os = "linux")]
mod redirect;
#[cfg(target_os = "linux")]
mod task;
pub mod terminal;
#[cfg(target_os = "linux")]
mod watch;

pub use error::JarError;
#[cfg(target_os = "linux")]
pub use handle::{Jar, Sealed, Stage};
#[cfg(target_os = "linux")]
pub use launch::{Launch, Start};
#[cfg(target_os = "linux")]
pub use network::Sockets;
pub use plan::{Access, HOSTNAME, Mount, Plan, Source};
pub use protocol::Notice;
#[cfg(target_os = "linux")]
pub use redirect::binds_socket;
#[cfg(target_os = "linux")]
pub use task::Task;
#[cfg(target_os = "linux")]
pub use watch::{Watch, Watcher};

/// This process's user and group ids.
pub fn own_user() -> (u32, u32) {
    (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw())
}
