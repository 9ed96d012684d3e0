//! `belljar report`: a session in full, to hand to someone else.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use belljar_event::Severity;
use belljar_sys::files::AtPath;

use super::page::Page;
use super::{Reading, Which};
use crate::text;

/// Write a session's report in Markdown
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Write to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let reading = self.which.read()?;
        let mut report = Vec::new();
        if self.json {
            text::json_line(&mut report, &reading)?;
        } else {
            page(&reading).write_markdown(&mut report)?;
        }
        match self.output {
            Some(path) => std::fs::write(&path, report).at("write", &path)?,
            None => io::stdout().write_all(&report)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn page(reading: &Reading) -> Page {
    let mut page = Page::default();
    reading.opening(&mut page);
    reading.checklist(&mut page);
    reading.findings(&mut page, Severity::Info, usize::MAX);
    reading.facts(&mut page);
    reading.turns(&mut page, usize::MAX);
    reading.touched(&mut page, usize::MAX);
    reading.trust(&mut page);
    page.line(format!(
        "Written by belljar {}, with rule set {}.",
        env!("CARGO_PKG_VERSION"),
        reading.report.ruleset
    ));
    page
}
