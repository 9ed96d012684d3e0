//! `belljar prune`: dropping old bodies, while the record still verifies.

use std::io::{self, Write};
use std::process::ExitCode;

use belljar_event::Timestamp;
use belljar_record::{Checks, Integrity, SessionId, Store};
use belljar_sys::Dirs;
use belljar_workspace::erase_snapshots;
use serde::Serialize;

use crate::output::Output;
use crate::{text, when};

/// Remove old sessions' file contents, long texts and undo snapshots, and keep their events
#[derive(clap::Args)]
pub struct Args {
    /// Of sessions that have been quiet for this long, as in 30d
    #[arg(long, value_name = "AGE", value_parser = when::ago)]
    older_than: Timestamp,
    /// Only say what would be removed
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Pruned {
    /// Those that had blobs.
    sessions: Vec<SessionId>,
    bytes: u64,
    /// How many sessions had undo snapshots. A dry run does not look.
    snapshots: u64,
    /// Left alone, because pruning would destroy the evidence.
    tampered: Vec<SessionId>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let dirs = Dirs::from_env()?;
        let store = Store::new(&dirs.state);
        let mut pruned = Pruned::default();
        let outcome = self.prune(&dirs, &store, &mut pruned);
        if !self.dry_run && !pruned.sessions.is_empty() {
            store.drop_index()?;
        }
        outcome?;

        let mut out = Output;
        if self.json {
            text::json_line(&mut out, &pruned)?;
        } else {
            self.describe(&mut out, &pruned)?;
        }
        Ok(ExitCode::from(u8::from(!pruned.tampered.is_empty())))
    }

    fn prune(&self, dirs: &Dirs, store: &Store, pruned: &mut Pruned) -> anyhow::Result<()> {
        for found in store.verify(&Checks::default())?.sessions {
            let session = store.session(found.session.clone());
            if found.integrity == Integrity::Tampered {
                pruned.tampered.push(found.session);
            } else if found.integrity != Integrity::Erased
                && session.is_quiet_since(self.older_than)?
            {
                let bytes = session.blob_bytes()?;
                pruned.bytes += bytes;
                pruned.sessions.extend((bytes > 0).then_some(found.session));
                if !self.dry_run && bytes > 0 {
                    session.prune()?;
                }
                if !self.dry_run {
                    pruned.snapshots +=
                        u64::from(erase_snapshots(dirs, Some(session.id().as_str()))?);
                }
            }
        }
        Ok(())
    }

    fn describe(&self, out: &mut impl Write, pruned: &Pruned) -> io::Result<()> {
        let sessions = text::count(pruned.sessions.len() as u64, "session");
        let bodies =
            format!("the stored bodies of {sessions} ({} KiB)", pruned.bytes.div_ceil(1024));
        if self.dry_run {
            writeln!(
                out,
                "Would remove {bodies}, and the undo snapshots of all sessions that old."
            )?;
        } else {
            let snapshots = text::count(pruned.snapshots, "session");
            writeln!(
                out,
                "Removed {bodies} and the undo snapshots of {snapshots}. Events and hashes stay."
            )?;
        }
        for session in &pruned.tampered {
            writeln!(out, "Left {session} alone: it fails `belljar verify {session}`.")?;
        }
        Ok(())
    }
}
