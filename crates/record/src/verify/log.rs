//! Checking one session's log and blobs against what the ledger says of them.

use belljar_sys::files::AtPath;
use memchr::memmem::Finder;

use super::fault::{EVENT, Fault, FaultKind};
use super::walk::Walk;
use super::{Integrity, Verification};
use crate::blobs::{Blob, Blobs};
use crate::ledger::{Entry, Kind};
use crate::packed::{Reader, read_line};
use crate::tail::Mark;
use crate::{Error, Result, Session, State};

/// A session's files as they were at one moment.
pub(super) struct Snapshot<'a> {
    session: &'a Session,
    open: Option<(State, Mark)>,
    log: Option<Reader>,
    blobs: Blobs,
}

impl<'a> Snapshot<'a> {
    /// Nothing changes the session while `meanwhile` runs.
    pub fn take<T>(
        session: &'a Session,
        meanwhile: impl FnOnce() -> Result<T>,
    ) -> Result<(Self, T)> {
        let _lock = match session.lock_shared() {
            Err(Error::Gone(_)) => None,
            lock => Some(lock?),
        };
        let (log, blobs) = (session.log().read()?, Blobs::new(session.blobs().read()?));
        Ok((Self { session, open: session.open_state()?, log, blobs }, meanwhile()?))
    }

    /// `None` if there is no sign that the session ever began.
    pub fn check(mut self, entries: &[Entry]) -> Result<Option<Verification>> {
        let last = entries.last();
        let signed = entries.iter().rfind(|it| it.entry != Kind::Start);
        let mut found = Verification {
            session: self.session.id().clone(),
            integrity: Integrity::Erased,
            events: 0,
            signed: signed.map_or(0, |entry| entry.head.seq),
            blobs: 0,
            pruned: 0,
            gaps: 0,
            faults: Vec::new(),
        };
        match (last.map(|it| it.entry), self.log.take()) {
            (Some(Kind::Erase), _) => return Ok(Some(Verification { signed: 0, ..found })),
            (None, None) => return Ok(None),
            (Some(_), None) => {
                let message = "the session was deleted, and not by `belljar erase`";
                found.faults.push(Fault::new(FaultKind::Deleted, message));
            }
            (_, Some(log)) => {
                self.walk(log, entries, &mut found)?;
                found.faults.extend(self.unaccounted(last, found.events));
            }
        }
        let state = self.open.map(|(state, _)| state);
        found.integrity = if !found.faults.is_empty() {
            Integrity::Tampered
        } else if state == Some(State::Crashed) || entries.iter().any(|it| it.entry == Kind::Crash)
        {
            Integrity::Crashed
        } else if found.gaps > 0 {
            Integrity::Incomplete
        } else if state.is_some() && !last.is_some_and(|it| it.entry.is_sealed()) {
            Integrity::Open
        } else {
            Integrity::Whole
        };
        Ok(Some(found))
    }

    fn walk(&mut self, mut log: Reader, entries: &[Entry], found: &mut Verification) -> Result<()> {
        let heads = entries.iter().map(|it| it.head).chain(self.open.iter().map(|it| it.1.head));
        let mut walk = Walk::new(EVENT, self.session.origin(), heads);
        let pruned = entries.iter().rfind(|it| it.entry == Kind::Prune).map_or(0, |it| it.head.seq);
        let kind = Finder::new(br#""kind":""#);
        let mut bytes = Vec::new();
        loop {
            let next = walk.reached.saturating_add(1);
            match read_line(&mut log, &mut bytes) {
                Ok(true) => {}
                // Only the death of a writer leaves half a line, and sealing drops it.
                Ok(false) if bytes.is_empty() || self.open.is_some() => break,
                Ok(false) if entries.last().is_some_and(|it| it.head.seq >= next) => break,
                Ok(false) => break walk.fault(FaultKind::Unaccounted, next..=next),
                Err(error) if error.raw_os_error().is_none() => {
                    break walk.fault(FaultKind::Undecodable, next..=next);
                }
                Err(error) => return Ok(Err(error).at("read", self.session.log().0)?),
            }
            found.events += 1;
            let Some((_, line)) = walk.step(&bytes)? else { continue };
            let after_kind =
                kind.find(line.covered).map(|at| &line.covered[at + kind.needle().len()..]);
            found.gaps += u64::from(after_kind.is_some_and(|it| it.starts_with(b"gap\"")));
            for blob in Blob::all_in(&line) {
                found.blobs += 1;
                if line.head.seq <= pruned {
                    found.pruned += 1;
                } else if self.blobs.read(&blob).is_none() {
                    walk.fault(FaultKind::AlteredBlob, line.head.seq..=line.head.seq);
                }
            }
        }
        if let Some(seal) =
            entries.last().filter(|it| it.entry.is_sealed() && it.head.seq < walk.reached)
        {
            walk.fault(FaultKind::Unaccounted, seal.head.seq + 1..=walk.reached);
        }
        found.faults = walk.finish(FaultKind::Truncated);
        Ok(())
    }

    fn unaccounted(&self, last: Option<&Entry>, events: u64) -> Option<Fault> {
        let message = match (last, &self.open) {
            // Its first process died before it could tell the ledger.
            (None, Some(_)) if events <= 1 => return None,
            (None, _) => {
                "the ledger does not know this session: it was planted, or the ledger was rolled back"
            }
            (Some(last), None) if !last.entry.is_sealed() => {
                "the session is neither open nor sealed: its mark or its seal was removed"
            }
            _ => return None,
        };
        Some(Fault::new(FaultKind::Unaccounted, message))
    }
}
