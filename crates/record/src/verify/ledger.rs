//! Checking the ledger's chain, signatures and watermark.

use std::collections::HashMap;

use rayon::prelude::*;

use super::fault::{ENTRY, Fault, FaultKind};
use super::walk::Walk;
use super::{Checks, Report, Verification};
use crate::chain::{Head, Line};
use crate::ledger::{Entry, Kind, Ledger, SIGNATURE_FIELD, message};
use crate::{PublicKey, Receipt, Result, SessionId, Store};

/// A checked ledger.
pub(super) struct Audit {
    entries: HashMap<SessionId, Vec<Entry>>,
    key: Option<PublicKey>,
    head: Head,
    anchored: Option<u64>,
    faults: Vec<Fault>,
}

struct Signed<'a> {
    before: Head,
    line: Line<'a>,
}

impl Audit {
    pub fn new(store: &Store, ledger: &Ledger, checks: &Checks) -> Result<Self> {
        let key = checks.key.map_or_else(|| store.public_key(), |key| Ok(Some(key)))?;
        let (genuine, forged): (Vec<&Receipt>, Vec<&Receipt>) =
            checks.receipts.par_iter().partition(|it| it.is_signed());
        let anchored = genuine.iter().filter(|it| Some(it.key) == key).map(|it| it.ledger);
        let mut head = Head::origin("ledger");
        let mut walk = Walk::new(ENTRY, head, anchored.clone().chain(ledger.watermark));

        let mut entries = HashMap::<SessionId, Vec<_>>::new();
        let (mut signed, mut last_signed, mut began) = (Vec::new(), None, None);
        let (mut is_unbroken, mut unseen_anchor) = (true, anchored.clone().max_by_key(|it| it.seq));
        for bytes in ledger.lines() {
            let sound = walk.step(bytes)?;
            is_unbroken &= began.is_none() || sound.is_some();
            let entry = serde_json::from_slice::<Entry>(bytes).ok();
            let is_wanted = |it: &Entry| checks.session.as_ref().is_none_or(|id| *id == it.session);
            if let Some((before, line)) = sound {
                head = line.head;
                unseen_anchor.take_if(|anchor| *anchor == head);
                match &entry {
                    None => walk.fault(FaultKind::Edited, head.seq..=head.seq),
                    // Having no signature, a second start must not be able to reopen a session.
                    Some(entry)
                        if entry.entry == Kind::Start && entries.contains_key(&entry.session) =>
                    {
                        walk.fault(FaultKind::Inserted, head.seq..=head.seq)
                    }
                    Some(entry) if entry.entry == Kind::Start => {}
                    Some(entry) if is_wanted(entry) => signed.push(Signed { before, line }),
                    Some(_) => last_signed = Some(Signed { before, line }),
                }
            }
            if let Some(entry) = entry.filter(is_wanted) {
                is_unbroken &= began.is_some() || entry.entry == Kind::Start;
                began.get_or_insert(walk.reached);
                entries.entry(entry.session.clone()).or_default().push(entry);
            }
        }
        signed.extend(last_signed);
        signed.sort_by_key(|it| it.line.head.seq);

        let mut faults = Vec::new();
        if let Some(key) = key {
            let check = |it: &Signed| Some((it.fault(&key)?, it.line.head.seq));
            let invalid: Vec<_> = signed.par_iter().filter_map(check).collect();
            for run in invalid.chunk_by(|a, b| a.0 == b.0) {
                walk.fault(run[0].0, run[0].1..=run[run.len() - 1].1);
            }
        } else if !signed.is_empty() {
            faults.push(Fault::new(FaultKind::OtherKey, "the key that signed the ledger is gone"));
        }
        if let Some(Receipt { time, key, .. }) = genuine.iter().find(|it| Some(it.key) != key) {
            let message = format!(
                "the record was replaced or re-signed: on {time} it was anchored with key {key}"
            );
            faults.push(Fault::new(FaultKind::OtherKey, message));
        }
        if let Some(Receipt { time, .. }) = forged.first() {
            let message = format!("the signature on the anchor's receipt of {time} is not valid");
            faults.push(Fault::new(FaultKind::BadSignature, message));
        }
        if ledger.watermark.is_none() && walk.reached > 0 {
            faults.push(Fault::new(FaultKind::RolledBack, "the ledger's watermark is gone"));
        }
        faults.extend(walk.finish(FaultKind::RolledBack));
        // Older damage is not the session's. But a damaged line can claim any number, so the
        // numbers count only if the chain holds from the session's start, and reaches the anchor.
        if let (Some(began), Some(_)) = (began, &checks.session)
            && is_unbroken
            && unseen_anchor.is_none()
        {
            faults.retain(|it| {
                it.kind == FaultKind::Rewritten || it.at.is_none_or(|at| at.1 >= began)
            });
        }
        Ok(Self { entries, key, head, anchored: anchored.map(|it| it.seq).max(), faults })
    }

    pub fn sessions(&self) -> impl Iterator<Item = &SessionId> {
        self.entries.keys()
    }

    pub fn entries_of(&self, session: &SessionId) -> &[Entry] {
        self.entries.get(session).map_or(&[], Vec::as_slice)
    }

    pub fn report(self, sessions: Vec<Verification>) -> Report {
        let Self { key, head, anchored, faults, .. } = self;
        Report { key, ledger: head, anchored, faults, sessions }
    }
}

impl Signed<'_> {
    fn fault(&self, key: &PublicKey) -> Option<FaultKind> {
        let Some((signed, signature)) = self.split() else { return Some(FaultKind::BadSignature) };
        if !signed.ends_with(format!(r#""key":"{key}""#).as_bytes()) {
            return Some(FaultKind::OtherKey);
        }
        (!key.signed(&message(self.before, signed), signature)).then_some(FaultKind::BadSignature)
    }

    /// The bytes that are signed, and the signature that ends them.
    fn split(&self) -> Option<(&[u8], &str)> {
        let at = memchr::memmem::find(self.line.covered, SIGNATURE_FIELD)?;
        let (signed, rest) = self.line.covered.split_at(at);
        Some((signed, str::from_utf8(rest[SIGNATURE_FIELD.len()..].strip_suffix(b"\"")?).ok()?))
    }
}
