//! `belljar doctor`: what protects this machine, and what does not.

mod feeds;
mod hooks;
mod jar;
mod mcp;
#[cfg(target_os = "linux")]
mod monitor;

use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;

use crate::here::Here;
use crate::output::Output;
use crate::text::{self, inert};

/// Check that belljar's protections work here. Exits 1 if one does not
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Check {
    /// The heading that it comes under.
    area: &'static str,
    subject: String,
    status: Status,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    fix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    /// Worth knowing, but nothing is broken.
    Note,
    Problem,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let here = Here::find()?;
        let mut checks = jar::checks(&here);
        checks.extend(hooks::checks(&here)?);
        checks.extend(mcp::checks(&here)?);
        checks.extend(feeds::checks(&here));
        #[cfg(target_os = "linux")]
        checks.push(monitor::check());
        let out = &mut Output;
        if self.json {
            checks.iter().try_for_each(|check| text::json_line(out, check))?;
        } else {
            checks.chunk_by(|a, b| a.area == b.area).try_for_each(|area| write_area(out, area))?;
        }
        let is_healthy = checks.iter().all(|check| check.status != Status::Problem);
        Ok(if is_healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn write_area(out: &mut impl Write, checks: &[Check]) -> io::Result<()> {
    let mut rows = Vec::new();
    for Check { subject, status, detail, fix, .. } in checks {
        let status = match status {
            Status::Ok => "  ok",
            Status::Note => "  note",
            Status::Problem => "  PROBLEM",
        };
        rows.push([status, subject, detail].map(|cell| inert(cell).into_owned()));
        rows.extend(fix.iter().map(|fix| ["", "", fix].map(|cell| inert(cell).into_owned())));
    }
    writeln!(out, "{}", checks[0].area)?;
    text::table(out, &rows)
}
