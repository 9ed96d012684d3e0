//! `belljar mark`: the user's opinion of a finding.

use std::io::{self, Write};
use std::process::ExitCode;

use belljar_event::Label;
use belljar_reading::opinion;

use super::{Which, analyse};
use crate::text::{inert, json_line};

/// Label a finding expected or false; it stays listed, and `check` still counts it
#[derive(clap::Args)]
pub struct Args {
    /// The finding's id, as `belljar findings` shows it
    finding: String,
    /// expected (you meant it), false (it is mistaken), or unreviewed to take yours off
    #[arg(value_enum, hide_possible_values = true)]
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
    Expected,
    False,
    Unreviewed,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let session = self.which.open()?;
        let report = analyse(&session)?;
        let label = match self.label {
            Opinion::Expected => Label::Expected,
            Opinion::False => Label::False,
            Opinion::Unreviewed => Label::Unreviewed,
        };
        let (mark, done) = opinion::mark(&session, &report, &self.finding, label, self.note)?;
        if self.json {
            json_line(&mut io::stdout(), &mark)?;
        } else {
            writeln!(io::stdout(), "{}", inert(&done))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
