//! The ways in which a record can differ from what was written.

use std::fmt;
use std::ops::RangeInclusive;

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fault {
    pub kind: FaultKind,
    /// The first and last event, or ledger entry, concerned.
    pub at: Option<(u64, u64)>,
    /// One plain sentence.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    Edited,
    Dropped,
    Reordered,
    Inserted,
    /// Lines are missing from the end of a log.
    Truncated,
    /// The chain is sound, but it is not the one that was signed.
    Rewritten,
    Undecodable,
    AlteredBlob,
    Deleted,
    /// The ledger and a log disagree on whether the session exists or is sealed.
    Unaccounted,
    /// The ledger is shorter than it once was.
    RolledBack,
    BadSignature,
    OtherKey,
}

/// What a chain's lines are called, in the singular and the plural.
pub(super) type Noun = (&'static str, &'static str);
pub(super) const EVENT: Noun = ("event", "events");
pub(super) const ENTRY: Noun = ("ledger entry", "ledger entries");

impl Fault {
    pub(crate) fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, at: None, message: message.into() }
    }

    pub(super) fn at(kind: FaultKind, noun: Noun, lines: RangeInclusive<u64>) -> Self {
        let (first, last) = lines.into_inner();
        let (lines, was) = match first == last {
            true => (format!("{} {first}", noun.0), "was"),
            false => (format!("{} {first} to {last}", noun.1), "were"),
        };
        let message = match kind {
            FaultKind::Edited => format!("{lines} {was} edited"),
            FaultKind::Dropped | FaultKind::Deleted => format!("{lines} {was} removed"),
            FaultKind::Reordered => format!("{lines} {was} moved out of order"),
            FaultKind::Inserted => format!("{lines} {was} inserted or repeated"),
            FaultKind::Truncated => format!("{lines} {was} cut from the end"),
            FaultKind::Rewritten => format!("the chain was rewritten within {lines}"),
            FaultKind::Undecodable => format!("the file cannot be decoded from {lines} on"),
            FaultKind::AlteredBlob => format!("a stored body of {lines} was altered or removed"),
            FaultKind::Unaccounted => format!("{lines} {was} added after the seal"),
            FaultKind::RolledBack => format!("the record was rolled back: {lines} {was} lost"),
            FaultKind::BadSignature => format!("the signature on {lines} is not valid"),
            FaultKind::OtherKey => format!("{lines} {was} signed with another key"),
        };
        Self { kind, at: Some((first, last)), message }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
