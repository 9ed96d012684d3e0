//! `belljar blast`: all that a session touched, and what to do about it.

use std::io;
use std::process::ExitCode;

use belljar_findings::{Blast, Step};
use belljar_record::{Integrity, SessionId};
use serde::Serialize;

use super::Which;
use super::page::Page;
use crate::text;

/// List the secrets, hosts, files and commits that a session touched, and what to rotate
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Radius<'a> {
    session: &'a SessionId,
    integrity: Integrity,
    #[serde(flatten)]
    blast: &'a Blast,
    checklist: &'a [Step],
    not_observed: &'a [&'a str],
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let reading = self.which.read()?;
        let report = &reading.report;
        let mut out = io::stdout().lock();
        if self.json {
            let radius = Radius {
                session: &reading.session,
                integrity: reading.record.integrity,
                blast: &report.blast,
                checklist: &report.checklist,
                not_observed: &report.not_observed,
            };
            text::json_line(&mut out, &radius)?;
        } else {
            let mut page = Page::default();
            let is_clear = report
                .checklist
                .is_empty()
                .then(|| "Nothing that was observed calls for rotating or containing.".to_owned());
            page.heading(format!("Session {}", reading.session));
            page.lines([reading.doubt(), is_clear, reading.unobserved()].into_iter().flatten());
            reading.checklist(&mut page);
            reading.touched(&mut page, usize::MAX);
            page.write_text(&mut out)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
