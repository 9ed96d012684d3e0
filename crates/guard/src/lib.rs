//! Gathers facts, judges and records.
//!
//! Every front end takes one path: a [`Guard`] turns what an agent says into a [`Report`], a
//! [`Recorder`] settles and records it, and the [`Receipt`] says what to answer.

mod briefing;
mod caller;
pub mod config;
mod fired;
mod gaps;
pub mod grant;
pub mod hook;
pub mod import;
pub mod inventory;
mod judge;
mod memo;
pub mod once;
pub mod packages;
mod place;
mod recorder;
pub mod scan;
pub mod suggest;
pub mod supervisor;
mod transcript;
mod wire;
pub mod wording;

pub use briefing::Briefing;
pub use caller::Caller;
pub use fired::last_fired;
pub use gaps::record_waiting as record_waiting_gaps;
pub use judge::{Guard, Report};
pub use place::Place;
pub use recorder::{Receipt, Recorder};
pub use transcript::unreadable_transcript;
pub use wire::tell_supervisor;

/// In a jar, this variable holds the path of the supervisor's socket.
pub const SUPERVISOR_VARIABLE: &str = "BELLJAR_SUPERVISOR";

/// Whether this process runs in a jar, where the state and the configuration are absent.
pub fn in_jar() -> bool {
    std::env::var_os(SUPERVISOR_VARIABLE).is_some_and(|socket| !socket.is_empty())
}
