//! The sealed environment that a command runs in: namespaces, mounts, seccomp and a terminal.
//!
//! A jar is built in steps, so that the supervisor can plan while the kernel works:
//! [`Jar::begin`], [`Jar::stage`], [`Jar::seal`]. The command starts once the [`Watch`] is served.

mod advice;
mod command;
mod error;
mod filter;
mod handle;
mod init;
mod launch;
mod memory;
mod mounts;
mod network;
mod plan;
mod protocol;
mod redirect;
mod task;
pub mod terminal;
mod watch;

pub use error::JarError;
pub use handle::{Jar, Sealed, Stage};
pub use launch::{Launch, Start};
pub use network::{HOSTNAME, Sockets};
pub use plan::{Access, Mount, Plan, Source};
pub use protocol::Notice;
pub use redirect::binds_socket;
pub use task::Task;
pub use watch::{Watch, Watcher};

/// This process's user and group ids.
pub fn own_user() -> (u32, u32) {
    (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw())
}
