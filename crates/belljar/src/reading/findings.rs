//! `belljar findings`: each finding, with its evidence and next step.

use std::io;
use std::process::ExitCode;

use belljar_event::Severity;
use belljar_findings::RULES;

use super::page::Page;
use super::sections::finding_lines;
use super::{Which, severities};
use crate::text;

/// List a session's findings, the most severe first
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Only from this severity up: info, low, medium, high or critical
    #[arg(long, value_name = "LEVEL", default_value = "info", hide_default_value = true, hide_possible_values = true, value_parser = severities(), ignore_case = true)]
    severity: Severity,
    /// List the rules instead
    #[arg(long, conflicts_with = "session")]
    rules: bool,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let mut out = io::stdout().lock();
        let mut page = Page::default();
        if self.rules && self.json {
            RULES.iter().try_for_each(|rule| text::json_line(&mut out, rule))?;
        } else if self.rules {
            page.table(
                ["Rule", "Reports"],
                RULES.iter().map(|rule| [rule.id, rule.reports].map(str::to_owned)),
            );
        } else {
            let reading = self.which.read()?;
            let findings = reading.report.at_least(self.severity);
            if let Some(doubt) = reading.doubt() {
                eprintln!("belljar: {}", text::inert(&doubt));
            }
            if self.json {
                findings.iter().try_for_each(|finding| text::json_line(&mut out, finding))?;
            } else if findings.is_empty() {
                let level = if self.severity == Severity::Info {
                    String::new()
                } else {
                    format!(" at {} or above", self.severity.name())
                };
                page.line(format!("No findings{level} in session {}.", reading.session));
                page.lines(reading.unobserved());
            } else {
                page.list(findings.iter().map(finding_lines), false);
            }
        }
        page.write_text(&mut out)?;
        Ok(ExitCode::SUCCESS)
    }
}
