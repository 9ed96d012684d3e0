//! Redaction, stand-ins and decoys. Randomness comes in as a seed, so nothing here does I/O.

mod decoy;
mod echo;
mod entries;
mod known;
mod random;
mod redact;
mod registry;
mod scan;
mod scrub;
mod search;
mod spelling;
mod stand_in;
mod url;
mod value;

pub use decoy::{DecoyFile, decoy_file};
pub use echo::{EchoFilter, Echoes};
pub use redact::{MARKER, Redaction, Redactor};
pub use registry::{Lender, Machine, lend_config, netrc_machines};
pub use scrub::{Scrubbed, scrub_config};
pub use search::{Findings, Search};
pub use stand_in::{
    Replaced, StandIn, loopback_ports, stand_in_file, stand_in_token, stand_in_value,
};
pub use value::{is_distinctive, looks_issued, variable_is_secret};

/// Random bytes, fresh for each session and unknown to the jar.
pub type Seed = [u8; 32];

/// A secret's value, with the name that it goes by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Secret {
    pub name: String,
    pub value: String,
}
