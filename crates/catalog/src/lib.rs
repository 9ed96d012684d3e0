//! Each list that belljar knows, once.

pub mod authentication;
pub mod build_files;
pub mod credentials;
pub mod tokens;
pub mod trust;
pub mod variables;

pub mod agents;
pub mod code_paths;
pub mod hosts;
pub mod injection;
pub mod packages;
pub mod programs;
pub mod toolchains;
pub mod versions;
