//! The calls that differ between Linux and macOS. Each side offers the same names; the Linux side
//! documents them.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(target_os = "macos")]
pub use macos::*;

/// What a [`DirWatch`] has seen. The numbers are those that [`DirWatch::add`] gave.
#[derive(Debug)]
pub enum DirEvent<'a> {
    Written {
        watch: i32,
        name: &'a std::ffi::OsStr,
        is_dir: bool,
        /// Its writer may not have finished.
        may_be_open: bool,
    },
    Gone(i32),
    /// Events were lost.
    Overflow,
}
