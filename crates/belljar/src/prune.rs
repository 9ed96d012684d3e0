//! `belljar prune`: dropping old bodies, while the record still verifies.

use std::io::{self, Write};
use std::process::ExitCode;

use belljar_event::Timestamp;
use belljar_session::prune::{Pruned, prune};
use belljar_sys::Dirs;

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

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let pruned = prune(&Dirs::from_env()?, self.older_than, self.dry_run)?;
        let mut out = Output;
        if self.json {
            text::json_line(&mut out, &pruned)?;
        } else {
            self.describe(&mut out, &pruned)?;
        }
        Ok(ExitCode::from(u8::from(!pruned.tampered.is_empty())))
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
