//! What was kept out of the record, told by the markers that stand in its place.

use std::collections::BTreeMap;

use belljar_secrets::Redaction;
use serde::Serialize;

use crate::{Error, Result, Session, SessionId};

/// One secret value in one session.
#[derive(Clone, Debug, Serialize)]
pub struct Redacted {
    pub session: SessionId,
    /// The form of the secret, or the name under which it was known.
    pub kind: String,
    /// A keyed hash, the same for the same value in every session of this store.
    pub id: String,
    pub count: u64,
    pub events: Vec<u64>,
}

impl Session {
    /// In order of first appearance.
    pub fn redactions(&self) -> Result<Vec<Redacted>> {
        let mut found = BTreeMap::<_, Redacted>::new();
        for recorded in self.events()? {
            let recorded = recorded?;
            let text = serde_json::to_string(&recorded.event.body).map_err(Error::Encode)?;
            for Redaction { kind, id } in Redaction::find_all(&text) {
                let redacted = found.entry(format!("{kind}:{id}")).or_insert_with(|| Redacted {
                    session: self.id().clone(),
                    kind: kind.to_owned(),
                    id: id.to_owned(),
                    count: 0,
                    events: Vec::new(),
                });
                redacted.count += 1;
                if redacted.events.last() != Some(&recorded.seq) {
                    redacted.events.push(recorded.seq);
                }
            }
        }
        let mut found: Vec<_> = found.into_values().collect();
        found.sort_by_key(|redacted| redacted.events[0]);
        Ok(found)
    }
}
