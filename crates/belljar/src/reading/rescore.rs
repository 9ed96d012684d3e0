//! `belljar rescore`: what today's rules make of earlier sessions.

use std::io::Write;
use std::process::ExitCode;

use super::stored::{self, Difference, Score};
use super::{Which, analyse, conclude, store};
use crate::text::{self, count, inert};

/// Derive findings again with today's rules, and show how they differ from the stored ones
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Every session
    #[arg(long, conflicts_with = "session")]
    all: bool,
    /// Store nothing (exit 0 the same, 1 different, 2 could not tell)
    #[arg(long)]
    check: bool,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let sessions = if self.all { store()?.sessions()? } else { vec![self.which.open()?] };
        anyhow::ensure!(!sessions.is_empty(), belljar_record::Error::NoSessions);
        let (mut out, mut differs, mut compared) = (Vec::new(), false, false);
        for session in &sessions {
            // A damaged file is what a rescore replaces.
            let before = stored::load(session)
                .or_else(|error| if self.check { Err(error) } else { Ok(None) })?;
            let report = analyse(session)?;
            let difference = Difference::of(session, before.as_ref(), &report)?;
            if !self.check {
                stored::save(session, &report)?;
            }
            compared |= before.is_some();
            differs |= !difference.added.is_empty() || !difference.removed.is_empty();
            if self.json {
                text::json_line(&mut out, &difference)?;
            } else {
                describe(&difference, &mut out, self.check)?;
            }
        }
        conclude(
            &out,
            if !self.check {
                0
            } else if compared {
                differs.into()
            } else {
                2
            },
        )
    }
}

fn describe(difference: &Difference, out: &mut impl Write, is_check: bool) -> std::io::Result<()> {
    let Difference { session, ruleset, stored_ruleset, added, removed } = difference;
    match (stored_ruleset, added.len() + removed.len()) {
        (None, _) if is_check => {
            writeln!(out, "{session}: nothing stored to compare with; `belljar rescore` stores it")
        }
        (None, _) => writeln!(out, "{session}: scored with rule set {ruleset}"),
        (Some(_), 0) => writeln!(out, "{session}: the same findings under rule set {ruleset}"),
        (Some(old), changes) => {
            writeln!(
                out,
                "{session}: {} between rule set {old} and {ruleset}",
                count(changes as u64, "difference")
            )
        }
    }?;
    for (sign, scores) in [('-', removed), ('+', added)] {
        for Score { id, rule, severity } in scores {
            writeln!(out, "  {sign} {} {} ({})", severity.name(), inert(rule), inert(id))?;
        }
    }
    Ok(())
}
