//! `belljar export`: events and findings, for the tools that a fleet already runs.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Context;
use belljar_export::{Destination, Error, Export, Format, Header};
use belljar_record::Store;
use belljar_sys::Dirs;
use serde_json::json;

use crate::text;

/// Send events and findings as OCSF or OTLP to a file or a collector, each only once
#[derive(clap::Args)]
pub struct Args {
    /// The session's id, or the start or end of it [default: the latest]
    session: Option<String>,
    /// Every session
    #[arg(long, conflicts_with = "session")]
    all: bool,
    /// The schema
    #[arg(long, default_value = "ocsf", value_parser = ["ocsf", "otlp"], ignore_case = true)]
    format: String,
    /// A file to add to, or a URL to post to [default: standard output]
    #[arg(long, value_name = "FILE|URL")]
    to: Option<String>,
    /// A header for the URL, as 'Name: value'
    #[arg(long, requires = "to")]
    header: Vec<Header>,
    /// What to call this machine [default: its host name]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// Also send what has been sent there before
    #[arg(long)]
    again: bool,
    /// With --to, print the counts as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let store = Store::new(&Dirs::from_env()?.state);
        let session = (!self.all).then(|| store.select(self.session.as_deref())).transpose()?;
        if let Some(session) = &session {
            session.events()?;
        }
        let format =
            if self.format.eq_ignore_ascii_case("otlp") { Format::Otlp } else { Format::Ocsf };
        let export = Export {
            session: session.map(|session| session.id().clone()),
            format,
            to: Destination::parse(self.to.as_deref().unwrap_or("-"), self.header, format)?,
            device: self.device,
            again: self.again,
        };
        let mut out = BufWriter::new(io::stdout());
        let mut print = |lines: &str| {
            lines
                .lines()
                .try_for_each(|line| text::json_text(&mut out, line))
                .and_then(|()| out.flush())
        };
        let exported = match export.run(&store, &mut print) {
            Err(Error::Output(error)) => return Err(error.into()),
            exported => {
                exported.context("the export stopped, and will go on from there next time")?
            }
        };
        let (events, findings) = (exported.events, exported.findings);
        match &export.to {
            Destination::Stdout => {}
            _ if self.json => text::json_line(
                &mut io::stdout(),
                &json!({"events": events, "findings": findings}),
            )?,
            to => {
                let (events, findings) =
                    (text::count(events, "new event"), text::count(findings, "finding"));
                eprintln!("Sent {events} and {findings} to {}.", text::inert(&to.to_string()));
            }
        }
        let status = if exported.unreadable.is_empty() { 0 } else { crate::COULD_NOT_TELL };
        exported.unreadable.into_iter().take(10).for_each(|error| crate::report(&error.into()));
        Ok(ExitCode::from(status))
    }
}
