//! `belljar mark`: the user's opinion of a finding.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use belljar_event::{Body, Event, Label, UserAction, Witness};

use super::{Which, analyse};
use crate::text::{inert, json_line};

/// Label a finding expected or false; it stays listed, and `check` still counts it
#[derive(clap::Args)]
pub struct Args {
    /// The finding's id, as `belljar findings` shows it
    finding: String,
    /// What you make of it
    #[arg(value_enum)]
    label: Opinion,
    #[command(flatten)]
    which: Which,
    /// Why
    #[arg(long)]
    note: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Opinion {
    /// It happened, and you meant it to
    Expected,
    /// It is mistaken
    False,
    /// Take your label off
    Unreviewed,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let session = self.which.open()?;
        let report = analyse(&session)?;
        let finding = (report.findings.iter())
            .find(|finding| finding.id.eq_ignore_ascii_case(&self.finding))
            .with_context(|| {
                let id = session.id();
                format!(
                    "session {id} has no finding {}; `belljar findings {id}` lists them",
                    self.finding
                )
            })?;
        let (label, name) = match self.label {
            Opinion::Expected => (Label::Expected, "expected"),
            Opinion::False => (Label::False, "false"),
            Opinion::Unreviewed => (Label::Unreviewed, "unreviewed"),
        };
        let mark = UserAction::Mark { finding: finding.id.clone(), label, note: self.note };
        session.append(&[Event::now(Witness::User, Body::UserAction(mark.clone()))])?;
        if self.json {
            json_line(&mut io::stdout(), &mark)?;
        } else {
            writeln!(io::stdout(), "Marked {name}: {}", inert(&finding.summary))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
