//! Everything `unsafe`, and the few file operations that every crate shares.
#![allow(unsafe_code)]

pub mod dirs;
pub mod files;
pub mod tree;

pub use dirs::Dirs;
pub use tree::Tree;
