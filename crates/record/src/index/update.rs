//! Adding to the index what has been recorded since it was last used.

use std::collections::BTreeMap;

use belljar_event::{Body, Recorded};
use rusqlite::{OptionalExtension, params};

use super::text::{Entry, Excerpt};
use super::{Index, rowid};
use crate::chain::Line;
use crate::ledger::{self, Kind};
use crate::{Error, Head, Result, Session, SessionId};

const EXCERPTS_PACKED_TOGETHER: usize = 64;
/// An interrupted catch-up keeps all but about this many events' work.
const COMMIT_EVERY: u64 = 100_000;

/// A session whose log is ahead of the index.
struct Behind {
    session: Session,
    indexed: u64,
    recorded: u64,
}

impl Index<'_> {
    pub(super) fn catch_up(&self, progress: impl Fn(u64)) -> Result<()> {
        // Marks before the ledger: a session that is sealed in between is then seen in both.
        let mut lengths = BTreeMap::from_iter(self.store.open_lengths()?);
        let ledger_head = self.read_ledger(&mut lengths)?;
        let mut behind = Vec::new();
        for (id, recorded) in lengths {
            let mut select = self.db.prepare_cached("SELECT seq FROM sessions WHERE id = ?")?;
            let indexed = select.query_row([id.as_str()], |row| row.get::<_, i64>(0)).optional()?;
            let indexed = indexed.unwrap_or(0).cast_unsigned();
            if indexed < recorded {
                behind.push(Behind { session: self.store.session(id), indexed, recorded });
            }
        }
        if behind.is_empty() && ledger_head.is_none() {
            return Ok(());
        }
        progress(behind.iter().map(|it| it.recorded - it.indexed).fold(0, u64::saturating_add));

        self.db.execute_batch("BEGIN")?;
        let mut uncommitted = 0;
        for behind in &behind {
            uncommitted += self.add(behind)?;
            if uncommitted > COMMIT_EVERY {
                self.db.execute_batch("COMMIT; BEGIN")?;
                uncommitted = 0;
            }
        }
        if let Some(head) = ledger_head {
            self.db.execute(
                "REPLACE INTO ledger (rowid, hash) VALUES (1, ?)",
                [head.hash.to_string()],
            )?;
        }
        Ok(self.db.execute_batch("COMMIT")?)
    }

    /// Notes the lengths that new ledger entries give, and returns the new head if there is one.
    fn read_ledger(&self, lengths: &mut BTreeMap<SessionId, u64>) -> Result<Option<Head>> {
        let seen: Option<String> =
            self.db.query_row("SELECT hash FROM ledger", [], |row| row.get(0)).optional()?;
        if seen == self.store.watermark()?.map(|head| head.hash.to_string()) && seen.is_some() {
            return Ok(None);
        }
        let ledger = self.store.ledger()?;
        let mut lines = ledger.lines().filter_map(|bytes| Some((Line::parse(bytes)?.head, bytes)));
        if let Some(seen) = &seen {
            lines
                .find(|(head, _)| head.hash.as_bytes() == seen.as_bytes())
                .ok_or(Error::StaleIndex)?;
        }
        let mut last = None;
        for (head, bytes) in lines {
            last = Some(head);
            let Ok(entry) = serde_json::from_slice::<ledger::Entry>(bytes) else { continue };
            if seen.is_some() && matches!(entry.entry, Kind::Prune | Kind::Erase) {
                return Err(Error::StaleIndex);
            }
            let length = lengths.entry(entry.session).or_default();
            *length = entry.head.seq.max(*length);
        }
        Ok(last)
    }

    /// Returns how many events it added.
    fn add(&self, behind: &Behind) -> Result<u64> {
        let events = match behind.session.events() {
            Err(Error::Gone(_)) => return Ok(0),
            events => events?.after(behind.indexed),
        };
        let upsert =
            "INSERT INTO sessions (id) VALUES (?) ON CONFLICT DO UPDATE SET id = id RETURNING key";
        let key: i64 = self
            .db
            .prepare_cached(upsert)?
            .query_row([behind.session.id().as_str()], |row| row.get(0))?;
        let mut insert =
            self.db.prepare_cached("INSERT INTO words (rowid, text, tags) VALUES (?, ?, ?)")?;

        let (mut last, mut added, mut damaged) = (behind.indexed, 0, false);
        let mut excerpts = Vec::new();
        for recorded in events {
            let Some(Recorded { seq, event }) = recorded.ok().filter(|it| it.seq > last) else {
                damaged = true;
                continue;
            };
            if let (1, Body::SessionStart(start)) = (seq, &event.body) {
                let update = "UPDATE sessions SET agent = ?, project = ? WHERE key = ?";
                self.db.prepare_cached(update)?.execute(params![
                    start.agent,
                    start.project,
                    key
                ])?;
            }
            let entry = Entry::new(seq, &event);
            insert.execute(params![rowid(key, seq), entry.text, entry.tags])?;
            excerpts.push(entry.excerpt);
            if excerpts.len() == EXCERPTS_PACKED_TOGETHER {
                self.add_excerpts(key, &std::mem::take(&mut excerpts))?;
            }
            (last, added) = (seq, added + 1);
        }
        self.add_excerpts(key, &excerpts)?;
        let update = "UPDATE sessions SET seq = ?, damaged = damaged OR ? WHERE key = ?";
        let values = params![
            last.max(behind.recorded).cast_signed(),
            damaged || last < behind.recorded,
            key
        ];
        self.db.prepare_cached(update)?.execute(values)?;
        Ok(added)
    }

    fn add_excerpts(&self, key: i64, excerpts: &[Excerpt]) -> Result<()> {
        let Some(first) = excerpts.first() else { return Ok(()) };
        let json = serde_json::to_vec(excerpts).map_err(Error::Encode)?;
        let packed = zstd::bulk::compress(&json, 1)
            .map_err(|it| Error::Encode(serde_json::Error::io(it)))?;
        let insert = "INSERT INTO excerpts VALUES (?, ?)";
        self.db.prepare_cached(insert)?.execute(params![rowid(key, first.seq), packed])?;

        let times = excerpts.iter().map(|it| it.time.as_second());
        let widen = "UPDATE sessions SET earliest = min(ifnull(earliest, ?1), ?1),
                     latest = max(ifnull(latest, ?2), ?2) WHERE key = ?3";
        self.db.prepare_cached(widen)?.execute(params![times.clone().min(), times.max(), key])?;
        Ok(())
    }
}
