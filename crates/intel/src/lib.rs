//! Threat feeds, and the index of the malware that they list.
//!
//! Each feed's records are kept in a store. The index is derived from the stores, for lookups.

mod documents;
mod error;
mod formats;
mod home;
mod import;
mod index;
pub mod installed;
mod journal;
pub mod lockfiles;
pub mod quarantine;
mod range;
mod recall;
mod refresh;
mod rulings;
mod seal;
pub mod spec;
mod status;
mod store;
mod sync;
mod table;

pub use belljar_policy::packages::{Claim, IntelSettings, Judgement, Known, Outcome, Ruling};
pub use error::Error;
pub use formats::{Format, Tally};
pub use home::directory;
pub use import::{Imported, forget, import};
pub use index::Index;
pub use recall::recalled;
pub use refresh::refresh_if_due;
pub use rulings::{Adjudication, Finding, adjudicate, adjudications};
pub use status::{FeedStatus, Status, status};
pub use sync::{FeedReport, Synced, Syncer, planned};
pub use table::Rebuilt;

/// A time ahead of the clock is not within any age, so a clock that was wrong delays nothing.
pub fn is_within(then: belljar_event::Timestamp, age: std::time::Duration) -> bool {
    let since = std::time::Duration::try_from(belljar_event::Timestamp::now().duration_since(then));
    since.is_ok_and(|since| since < age)
}
