//! The tamper-evident record: a hash-chained log for each session, and one ledger that chains
//! and signs the logs' heads. `docs/record.md` specifies the stored format.

mod blobs;
mod bundle;
mod chain;
mod encode;
mod error;
mod id;
mod idle;
mod index;
mod keys;
mod ledger;
mod packed;
mod reader;
mod receipt;
mod redactions;
mod removal;
mod session;
mod store;
mod summary;
mod tail;
mod verify;

pub use blobs::NOT_AVAILABLE;
pub use bundle::verify_bundle;
pub use chain::{Hash, Head};
pub use error::{Error, Result};
pub use id::SessionId;
pub use index::{Found, Hit, Query};
pub use keys::PublicKey;
pub use ledger::Heads;
pub use reader::Events;
pub use receipt::Receipt;
pub use redactions::Redacted;
pub use session::Session;
pub use store::Store;
pub use summary::{Standing, State, Summary};
pub use verify::{Checks, Fault, FaultKind, Integrity, Report, Verification};

/// The version of the stored format, which the first line of each log and of the ledger states.
const FORMAT: u64 = 1;
