//! `belljar redactions`: what was kept out of the record, without showing it.

use std::io::{self, Write};
use std::process::ExitCode;

use belljar_record::{Redacted, Store};
use belljar_sys::Dirs;

use crate::text;

const EVENTS_LISTED: usize = 8;

/// List the secrets that were kept out of the record, without their values
#[derive(clap::Args)]
pub struct Args {
    /// The session's id, or the start or end of it [default: the latest]
    session: Option<String>,
    /// In every session
    #[arg(long, conflicts_with = "session")]
    all: bool,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let store = Store::new(&Dirs::from_env()?.state);
        let sessions =
            if self.all { store.sessions()? } else { vec![store.select(self.session.as_deref())?] };
        let mut found = Vec::new();
        for session in &sessions {
            found.extend(session.redactions()?);
        }
        let mut out = io::stdout().lock();
        if self.json {
            found.iter().try_for_each(|redacted| text::json_line(&mut out, redacted))?;
        } else if found.is_empty() {
            writeln!(out, "Nothing was redacted.")?;
        } else {
            let titles = ["SESSION", "SECRET", "ID", "TIMES", "EVENTS"].map(String::from);
            text::table(
                &mut out,
                &Vec::from_iter([titles].into_iter().chain(found.into_iter().map(row))),
            )?;
            writeln!(
                out,
                "\nOne value has one id in every session. The record never held the values."
            )?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn row(Redacted { session, kind, id, count, events }: Redacted) -> [String; 5] {
    let more = (events.len() > EVENTS_LISTED).then(|| "…".to_owned());
    let events: Vec<_> =
        events.iter().take(EVENTS_LISTED).map(u64::to_string).chain(more).collect();
    [session.to_string(), text::one_line(&kind, 64), id, count.to_string(), events.join(", ")]
}
