//! Each list that belljar knows, once.

pub mod agents;
pub mod authentication;
pub mod build_files;
pub mod code_paths;
pub mod credentials;
pub mod hosts;
pub mod injection;
pub mod manifests;
pub mod packages;
pub mod paths;
pub mod programs;
pub mod tokens;
pub mod toolchains;
pub mod trust;
pub mod variables;
pub mod weakening;
