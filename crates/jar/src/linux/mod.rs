//! Builds a jar and watches it, which only Linux can do.

mod command;
mod failure;
mod filter;
mod handle;
mod init;
mod launch;
mod memory;
mod mounts;
mod network;
mod protocol;
mod pty;
mod redirect;
mod task;
mod watch;

pub use handle::{Jar, Sealed, Stage};
pub use launch::{Launch, Start};
pub use network::Sockets;
pub use redirect::binds_socket;
pub use task::Task;
pub use watch::{Watch, Watcher};
