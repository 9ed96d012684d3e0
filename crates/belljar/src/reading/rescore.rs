//! `belljar rescore`: what today's rules make of earlier sessions.

use std::io::Write;
use std::process::ExitCode;

use belljar_findings::{Analysis, RULESET};
use belljar_record::{Session, SessionId};
use serde::Serialize;

use super::stored::{self, Score, Scored};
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

#[derive(Serialize)]
struct Difference {
    session: SessionId,
    ruleset: u32,
    /// Absent if no findings were stored.
    stored_ruleset: Option<u32>,
    added: Vec<Score>,
    removed: Vec<Score>,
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
            let difference = Difference::of(session, before.as_ref())?;
            if !self.check {
                stored::save(session, &analyse(session)?)?;
            }
            compared |= before.is_some();
            differs |= !difference.added.is_empty() || !difference.removed.is_empty();
            if self.json {
                text::json_line(&mut out, &difference)?;
            } else {
                difference.describe(&mut out, self.check)?;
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

impl Difference {
    /// Only the events that the stored findings covered are compared, as a session may have grown.
    fn of(session: &Session, before: Option<&Scored>) -> anyhow::Result<Self> {
        let (mut added, mut removed) = (Vec::new(), Vec::new());
        if let Some(before) = before {
            let mut analysis = Analysis::default();
            for (_, recorded) in (0..before.events).zip(session.events()?) {
                analysis.observe(&recorded?);
            }
            let now = Scored::from(&analysis.finish());
            added.extend(now.findings.difference(&before.findings).cloned());
            removed.extend(before.findings.difference(&now.findings).cloned());
        }
        let stored_ruleset = before.map(|before| before.ruleset);
        Ok(Self { session: session.id().clone(), ruleset: RULESET, stored_ruleset, added, removed })
    }

    fn describe(&self, out: &mut impl Write, is_check: bool) -> std::io::Result<()> {
        let Self { session, ruleset, .. } = self;
        match (self.stored_ruleset, self.added.len() + self.removed.len()) {
            (None, _) if is_check => writeln!(
                out,
                "{session}: nothing stored to compare with; `belljar rescore` stores it"
            ),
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
        for (sign, scores) in [('-', &self.removed), ('+', &self.added)] {
            for Score { id, rule, severity } in scores {
                writeln!(out, "  {sign} {} {} ({})", severity.name(), inert(rule), inert(id))?;
            }
        }
        Ok(())
    }
}
