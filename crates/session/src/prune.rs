//! Drops old sessions' bodies and snapshots, while the record still verifies.

use belljar_event::Timestamp;
use belljar_record::{Checks, Heads, Integrity, SessionId, Store};
use belljar_sys::Dirs;
use belljar_workspace::erase_snapshots_of;
use serde::Serialize;

use crate::actions::ActionError;

#[derive(Default, Serialize)]
pub struct Pruned {
    /// Those that had blobs.
    pub sessions: Vec<SessionId>,
    pub bytes: u64,
    /// How many sessions had undo snapshots. A dry run does not look.
    pub snapshots: u64,
    /// Left alone, because pruning would destroy the evidence.
    pub tampered: Vec<SessionId>,
}

pub fn prune(dirs: &Dirs, quiet_since: Timestamp, dry_run: bool) -> Result<Pruned, ActionError> {
    let (store, mut pruned) = (Store::new(&dirs.state), Pruned::default());
    let (mut heads, mut quiet) = (Heads::default(), Vec::new());
    let outcome = store.verify(&Checks::default())?.sessions.into_iter().try_for_each(|found| {
        let session = store.session(found.session.clone());
        if found.integrity == Integrity::Tampered {
            pruned.tampered.push(found.session);
        } else if found.integrity != Integrity::Erased && session.is_quiet_since(quiet_since)? {
            let bytes = session.blob_bytes()?;
            pruned.bytes += bytes;
            pruned.sessions.extend((bytes > 0).then_some(found.session));
            if !dry_run && bytes > 0 {
                session.prune(&mut heads)?;
            }
            quiet.push(session);
        }
        Ok(())
    });
    // Even after a failure, since it holds words from the bodies that have gone.
    if !dry_run && !pruned.sessions.is_empty() {
        store.drop_index()?;
    }
    if !dry_run {
        let quiet = quiet.iter().map(|session| session.id().as_str()).collect();
        pruned.snapshots = erase_snapshots_of(dirs, Some(&quiet))?;
    }
    outcome.map(|()| pruned)
}
