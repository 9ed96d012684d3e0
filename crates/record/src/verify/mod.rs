//! Checking that the record is as it was written, and saying where it is not.

mod fault;
mod ledger;
mod log;
mod walk;

use rayon::prelude::*;
use serde::Serialize;

pub use self::fault::{Fault, FaultKind};
use self::ledger::Audit;
use self::log::Snapshot;
use crate::{Error, Head, PublicKey, Receipt, Result, Session, SessionId, Store};

/// What to hold the record against, besides itself.
#[derive(Clone, Debug, Default)]
pub struct Checks {
    /// Only this session, and as much of the ledger as bears on it.
    pub session: Option<SessionId>,
    /// The key that must have signed, in place of the store's own.
    pub key: Option<PublicKey>,
    /// Heads that the ledger once had, kept elsewhere.
    pub receipts: Vec<Receipt>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub key: Option<PublicKey>,
    pub ledger: Head,
    /// The last ledger entry that a receipt vouches for.
    pub anchored: Option<u64>,
    /// The ledger's own.
    pub faults: Vec<Fault>,
    /// Oldest first.
    pub sessions: Vec<Verification>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Verification {
    pub session: SessionId,
    pub integrity: Integrity,
    pub events: u64,
    /// How many of the events a signature covers.
    pub signed: u64,
    pub blobs: u64,
    /// How many of the blobs `prune` has removed.
    pub pruned: u64,
    /// How many events say that something went unrecorded.
    pub gaps: u64,
    pub faults: Vec<Fault>,
}

/// The worst that is true of a session's record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Integrity {
    /// Sealed, and all there.
    Whole,
    /// Intact so far, and may still grow.
    Open,
    /// Intact, but it says itself that something went unrecorded.
    Incomplete,
    /// Intact as far as it goes, but its supervisor died.
    Crashed,
    /// The user removed it.
    Erased,
    Tampered,
}

impl Report {
    pub fn is_tampered(&self) -> bool {
        !self.faults.is_empty()
            || self.sessions.iter().any(|it| it.integrity == Integrity::Tampered)
    }
}

impl Store {
    pub fn verify(&self, checks: &Checks) -> Result<Report> {
        if let Some(id) = &checks.session {
            return self.session(id.clone()).report(checks);
        }
        let ledger = self.ledger()?;
        let audit = Audit::new(self, &ledger, checks)?;
        let mut ids = self.ids_in(crate::store::SESSIONS)?;
        ids.extend(audit.sessions().cloned());
        ids.sort_unstable();
        ids.dedup();

        let check = |id: SessionId| {
            let session = self.session(id);
            Snapshot::take(&session, || Ok(()))?.0.check(audit.entries_of(session.id()))
        };
        let checked: Vec<_> = ids.into_par_iter().map(check).collect::<Result<_>>()?;
        let mut sessions: Vec<_> = checked.into_iter().flatten().collect();

        // A session that was sealed, resumed or erased meanwhile disagrees with the older ledger.
        if self.ledger()?.watermark != ledger.watermark {
            for suspect in sessions.iter_mut().filter(|it| !it.faults.is_empty()) {
                let again = Checks { session: Some(suspect.session.clone()), ..checks.clone() };
                *suspect = self.verify(&again)?.sessions.remove(0);
            }
        }
        Ok(audit.report(sessions))
    }
}

impl Session {
    /// Checks the log, its blobs and the ledger. A fault in the ledger counts as the session's own
    /// if it lies after the session's start.
    pub fn verify(&self) -> Result<Verification> {
        let mut report =
            self.report(&Checks { session: Some(self.id().clone()), ..Checks::default() })?;
        let mut verification = report.sessions.remove(0);
        if !report.faults.is_empty() {
            verification.faults.append(&mut report.faults);
            verification.integrity = Integrity::Tampered;
        }
        Ok(verification)
    }

    fn report(&self, checks: &Checks) -> Result<Report> {
        let (snapshot, ledger) = Snapshot::take(self, || self.store().ledger())?;
        let audit = Audit::new(self.store(), &ledger, checks)?;
        let verification = snapshot.check(audit.entries_of(self.id()))?;
        Ok(audit.report(vec![verification.ok_or_else(|| Error::Gone(self.id().clone()))?]))
    }
}
