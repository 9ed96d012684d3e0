//! `belljar erase`: removing a session, or the whole record.

use std::io::{self, Write};
use std::process::ExitCode;

use belljar_record::Store;
use belljar_sys::Dirs;
use belljar_workspace::erase_snapshots;
use serde_json::json;

use crate::{confirm, text};

/// Remove a session and its undo snapshots for good, or everything recorded
#[derive(clap::Args)]
#[command(override_usage = "belljar erase [OPTIONS] <SESSION|--all>")]
pub struct Args {
    /// The session's id, the start or end of it, or `latest`
    #[arg(required_unless_present = "all")]
    session: Option<String>,
    /// Every session, and the ledger, the keys and the choice of an anchor
    #[arg(long, conflicts_with = "session")]
    all: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let dirs = Dirs::from_env()?;
        let store = Store::new(&dirs.state);
        let session = self.session.as_deref().map(|text| store.find(text)).transpose()?;
        let sessions = session.clone().map_or_else(|| store.sessions(), |it| Ok(vec![it]))?;
        let what = match &session {
            Some(session) => format!("session {}", session.id()),
            None => format!("the whole record ({})", text::count(sessions.len() as u64, "session")),
        };
        let question = format!("Erase {what}, with the snapshots for undo? This is for good.");
        if !self.yes && !confirm::ask(&question, "add --yes to erase")? {
            return Ok(confirm::declined());
        }
        // The record first: it refuses while a session runs, whose snapshots are in use.
        let remains = match &session {
            Some(session) => {
                session.erase().map(|()| "The ledger keeps its id, its times and hashes.")?
            }
            None => {
                erase_record(&dirs).map(|()| "A new record will have a new key, and no anchor.")?
            }
        };
        erase_snapshots(&dirs, session.as_ref().map(|session| session.id().as_str()))?;

        let mut out = io::stdout().lock();
        if self.json {
            let ids: Vec<_> = sessions.iter().map(|session| session.id()).collect();
            text::json_line(&mut out, &json!({"erased": ids}))?;
        } else {
            writeln!(out, "Erased {what}. {remains}")?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Everything recorded but the snapshots. It refuses while a session runs.
pub fn erase_record(dirs: &Dirs) -> anyhow::Result<()> {
    Store::new(&dirs.state).erase_all()?;
    Ok(belljar_guard::packages::forget(dirs)?)
}
