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
pub mod lockfiles;
pub mod quarantine;
mod rulings;
mod seal;
pub mod spec;
mod store;
mod table;

pub use belljar_policy::packages::{Claim, IntelSettings, Judgement, Known, Outcome, Ruling};
pub use error::Error;
pub use formats::{Format, Tally};
pub use home::directory;
pub use import::{Imported, forget, import};
pub use index::Index;
pub use rulings::{Adjudication, Finding, adjudicate, adjudications};
pub use table::{NewClaim, Rebuilt};
