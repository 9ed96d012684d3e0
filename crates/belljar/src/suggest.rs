//! `belljar suggest`: the smallest grants that would lift a session's refusals.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use belljar_event::Body;
use belljar_guard::config::{self, Flags};
use belljar_guard::suggest::{Kind, Suggestion, suggest};
use belljar_record::Store;

use crate::here::Here;
use crate::text::{self, count, inert};

/// Turn a session's refusals into the smallest grants, each with its risk
#[derive(clap::Args)]
pub struct Args {
    /// The session's id, or the start or end of it [default: the latest]
    session: Option<String>,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let here = Here::find()?;
        let session = Store::new(&here.dirs.state).select(self.session.as_deref())?;
        let start =
            session.events()?.next().transpose()?.and_then(|first| match first.event.body {
                Body::SessionStart(start) => Some(start),
                _ => None,
            });
        let start = start.context("the session's start is missing; run `belljar verify`")?;
        let project = PathBuf::from(start.project);
        let config = config::load(&here.dirs, &project, &Flags::default())?;
        let found = suggest(&here.dirs, &session, &project, &config)?;

        let mut out = io::stdout().lock();
        if found.was_contained {
            eprintln!(
                "belljar: something in this session opened a decoy. Read `belljar show` before you grant anything."
            );
        }
        if self.json {
            found.lines.iter().try_for_each(|line| text::json_line(&mut out, line))?;
            return Ok(ExitCode::SUCCESS);
        }
        if found.lines.is_empty() {
            let unseen = if start.jarred {
                ""
            } else {
                " It ran outside the jar, so its connections were not observed."
            };
            writeln!(out, "Session {} needs no grant.{unseen}", session.id())?;
        }
        for (kind, title) in [
            (
                Kind::Host,
                format!("Hosts that were refused. In {}, run:", here.dirs.display(&project)),
            ),
            (
                Kind::Rule,
                format!("Calls that nobody could be asked about. In {}:", here.user_file()),
            ),
            (
                Kind::Secret,
                "Secrets that the project names and was not given. Add to `belljar run`:".into(),
            ),
        ] {
            let mut lines = found.lines.iter().filter(|line| line.kind == kind).peekable();
            if lines.peek().is_some() {
                writeln!(out, "{}", inert(&title))?;
            }
            lines.try_for_each(|line| write_line(&mut out, line))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn write_line(out: &mut impl Write, line: &Suggestion) -> io::Result<()> {
    let by = text::one_line(&Vec::from_iter(line.by.iter().map(String::as_str)).join(", "), 80);
    let seen = match line.kind {
        Kind::Secret => format!("Named in {by}"),
        _ if by.is_empty() => format!("Asked for {}", count(line.count, "time")),
        _ => format!("Asked for {} by {by}", count(line.count, "time")),
    };
    writeln!(out, "  {}\n      {seen}. {}", inert(&line.grant), line.risk)
}
