//! `belljar check`: a gate for CI.

use std::process::ExitCode;

use belljar_event::Severity;
use belljar_findings::Finding;
use belljar_record::{Integrity, SessionId};
use belljar_sys::Dirs;
use serde::Serialize;

use super::page::Page;
use super::sections::finding_lines;
use super::{Reading, Which, conclude, sarif, severities};
use crate::text::{self, count};

/// Fail if a session has grave findings (exit 0 passed, 1 failed, 2 could not tell)
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Fail from info, low, medium, high or critical up
    #[arg(long, value_name = "LEVEL", default_value = "high", hide_possible_values = true, value_parser = severities(), ignore_case = true)]
    fail_on: Severity,
    /// text, json, sarif, or github for $GITHUB_STEP_SUMMARY
    #[arg(long, value_enum, default_value_t = Format::Text, hide_possible_values = true)]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
    Github,
}

/// Each is its exit status.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Passed = 0,
    Failed = 1,
    CouldNotTell = 2,
}

#[derive(Serialize)]
struct Gate<'a> {
    session: &'a SessionId,
    result: Status,
    fail_on: Severity,
    integrity: Integrity,
    /// Why the record cannot clear the session.
    doubt: Option<String>,
    not_observed: &'a [&'a str],
    /// Those that fail it.
    findings: &'a [Finding],
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let session = self.which.open()?;
        let waiting = belljar_guard::record_waiting_gaps(&Dirs::from_env()?, session.store());
        let mut reading = Reading::of(&session)?;
        if waiting.contains(session.id()) {
            reading.record.integrity = reading.record.integrity.max(Integrity::Incomplete);
        }
        let gate = Gate::new(&reading, self.fail_on);
        let mut out = Vec::new();
        match if self.json { Format::Json } else { self.format } {
            Format::Text => gate.page(&reading).write_text(&mut out)?,
            Format::Github => gate.page(&reading).write_markdown(&mut out)?,
            Format::Json => text::json_line(&mut out, &gate)?,
            Format::Sarif => text::json_line(&mut out, &sarif::log(&reading, self.fail_on))?,
        }
        conclude(&out, gate.result as u8)
    }
}

impl<'a> Gate<'a> {
    fn new(reading: &'a Reading, fail_on: Severity) -> Self {
        let (findings, doubt) = (reading.report.at_least(fail_on), reading.doubt());
        let integrity = reading.record.integrity;
        let result = match doubt {
            // An incomplete record can convict. An altered one can do neither.
            _ if !findings.is_empty() && integrity != Integrity::Tampered => Status::Failed,
            Some(_) => Status::CouldNotTell,
            None => Status::Passed,
        };
        let not_observed = &reading.report.not_observed;
        Self {
            session: &reading.session,
            result,
            fail_on,
            integrity,
            doubt,
            not_observed,
            findings,
        }
    }

    fn page(&self, reading: &Reading) -> Page {
        let result = match self.result {
            Status::Passed => "Passed",
            Status::Failed => "Failed",
            Status::CouldNotTell => "Could not tell",
        };
        let findings = count(self.findings.len() as u64, "finding");
        let is_open = self.integrity == Integrity::Open && self.doubt.is_none();
        let open = is_open
            .then(|| "The agent has not reported its end, so the session may go on.".to_owned());
        let mut page = Page::default();
        page.heading(format!(
            "{result}: {findings} at {} or above in session {}",
            self.fail_on.name(),
            self.session
        ));
        page.lines([self.doubt.clone(), open, reading.unobserved()].into_iter().flatten());
        page.list(self.findings.iter().map(finding_lines), false);
        page
    }
}
