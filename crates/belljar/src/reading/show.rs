//! `belljar show`: a session on one screen.

use std::io;
use std::process::ExitCode;

use belljar_event::Severity;

use super::Which;
use super::page::Page;
use crate::text;

/// How many findings, and how many things of each other kind, fit on the screen.
const FINDINGS: usize = 8;
const ROWS: usize = 6;

/// Say what happened in a session, what to do about it, and whether the record can be trusted
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let reading = self.which.read()?;
        let mut out = io::stdout().lock();
        if self.json {
            text::json_line(&mut out, &reading)?;
        } else {
            let mut page = Page::default();
            reading.opening(&mut page);
            reading.checklist(&mut page);
            reading.findings(&mut page, Severity::Low, FINDINGS);
            reading.facts(&mut page);
            reading.turns(&mut page, ROWS);
            reading.touched(&mut page, ROWS);
            reading.trust(&mut page);
            page.write_text(&mut out)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
