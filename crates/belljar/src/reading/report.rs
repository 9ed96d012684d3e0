//! `belljar report`: a session in full, to hand to someone else.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use belljar_event::command_line;
use belljar_record::Session;
use belljar_sys::Dirs;
use belljar_sys::files::{self, AtPath};

use super::{Reading, Which, store};
use crate::text;

/// Write a session's report in Markdown or HTML
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Write to this file [default with --forensic: belljar-SESSION.tar]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write a signed archive of report and record, which verifies elsewhere
    #[arg(long, conflicts_with = "json")]
    forensic: bool,
    /// Write one web page, with the timeline, changes and graphs
    #[arg(long, conflicts_with_all = ["json", "forensic"])]
    html: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let session = self.which.open()?;
        if self.forensic {
            bundle(&session, self.output)?;
            return Ok(ExitCode::SUCCESS);
        }
        let mut report = Vec::new();
        if self.html {
            report = belljar_ui::html_report(&session, &Dirs::from_env()?)?.into_bytes();
        } else if self.json {
            text::json_line(&mut report, &Reading::of(&session)?)?;
        } else {
            Reading::of(&session)?.in_full().write_markdown(&mut report)?;
        }
        match self.output {
            Some(path) => fs::write(&path, report).at("write", &path)?,
            None => io::stdout().write_all(&report)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn bundle(session: &Session, output: Option<PathBuf>) -> anyhow::Result<()> {
    let reading = Reading::of(session)?;
    let usual = PathBuf::from(format!("belljar-{}.tar", session.id()));
    let (path, file) = match &output {
        Some(path) => (path, File::create(path)),
        // The usual place is the project, where a jar may have left a link of that name.
        None => files::remove(&usual).map(|_| (&usual, File::create_new(&usual)))?,
    };
    let mut archive = BufWriter::new(file.at("write", path)?);
    reading.bundle(session, &mut archive)?;
    archive.flush().at("write", path)?;
    let key = store()?.public_key()?.map_or(String::new(), |key| format!(" --key {key}"));
    let file = command_line(&[path.display().to_string()]);
    writeln!(
        io::stdout(),
        "Wrote {file}. To check it on another machine, send this line separately:"
    )?;
    Ok(writeln!(io::stdout(), "  belljar verify --bundle {file}{key}")?)
}
