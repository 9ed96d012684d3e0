//! Everything `unsafe`, and the few file operations that every crate shares.
#![allow(unsafe_code)]

pub mod case;
pub mod channel;
pub mod child;
pub mod dirs;
pub mod files;
#[cfg(target_os = "linux")]
pub mod kernel;
pub mod last_words;
pub mod lock;
pub mod net;
pub mod os;
pub mod paths;
pub mod poll;
#[cfg(target_os = "linux")]
pub mod process;
#[cfg(target_os = "linux")]
pub mod seccomp;
pub mod signals;
mod stderr;
pub mod sync;
pub mod tree;
pub mod ui_port;

pub use dirs::Dirs;
pub use tree::Tree;

/// This process's user and group ids.
pub fn own_user() -> (u32, u32) {
    (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw())
}

/// Turns a C function's -1 into the error that it stands for.
fn checked<T: From<i8> + PartialEq>(result: T) -> std::io::Result<T> {
    if result == T::from(-1) { Err(std::io::Error::last_os_error()) } else { Ok(result) }
}
