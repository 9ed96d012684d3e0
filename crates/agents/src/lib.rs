//! Each agent's dialect, hooks and state.
//!
//! What is particular to one agent is in its file in `adapters`. The other modules hold what
//! agents share.

mod adapters;
mod home;
mod hook;
pub mod install;
pub mod jar;
mod json;
mod keychain;
mod settings;
pub mod shim;
pub mod transcript;

pub use belljar_catalog::agents::Agent;
pub use home::Home;
pub use hook::{
    Answer, Call, Finished, Hook, PAYLOAD_LIMIT, PayloadError, Reply, Said, parse, unattended,
};
pub use json::replace_lone_surrogates;
pub use settings::SettingsError;
