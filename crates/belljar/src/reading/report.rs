//! `belljar report`: a session in full, to hand to someone else.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use belljar_event::command_line;
use belljar_record::Session;
use belljar_sys::files::AtPath;

use super::{Reading, Which, store};
use crate::text;

/// Write a session's report in Markdown
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Write to this file [default: standard output, or belljar-SESSION.tar for --forensic]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write a signed archive of the report and the record, which verifies on another machine
    #[arg(long, conflicts_with = "json")]
    forensic: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let session = self.which.open()?;
        let reading = Reading::of(&session)?;
        let mut report = Vec::new();
        if self.json {
            text::json_line(&mut report, &reading)?;
        } else {
            reading.in_full().write_markdown(&mut report)?;
        }
        match self.output {
            path if self.forensic => {
                let path = path.unwrap_or_else(|| format!("belljar-{}.tar", session.id()).into());
                bundle(&session, &report, &path)?;
            }
            Some(path) => fs::write(&path, report).at("write", &path)?,
            None => io::stdout().write_all(&report)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn bundle(session: &Session, report: &[u8], path: &Path) -> anyhow::Result<()> {
    let mut archive = BufWriter::new(File::create(path).at("write", path)?);
    session.bundle(&[("report.md", report)], &mut archive)?;
    archive.flush().at("write", path)?;
    let key = store()?.public_key()?.map_or(String::new(), |key| format!(" --key {key}"));
    let file = command_line(&[path.display().to_string()]);
    writeln!(
        io::stdout(),
        "Wrote {file}. To check it on another machine, send this line separately:"
    )?;
    Ok(writeln!(io::stdout(), "  belljar verify --bundle {file}{key}")?)
}
