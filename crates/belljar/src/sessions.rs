//! `belljar sessions`: what has been recorded.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use belljar_event::command_line;
use belljar_record::{Error, Store, Summary};
use belljar_sys::Dirs;
use belljar_sys::dirs::real_path;

use crate::{summary, text};

const SCREENFUL: usize = 20;

/// List the recorded sessions, newest first
#[derive(clap::Args)]
pub struct Args {
    /// Only this agent's
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only those of projects in this directory
    #[arg(long, value_name = "DIR", value_parser = directory)]
    project: Option<PathBuf>,
    /// How many to list [default: 20, or all with --json]
    #[arg(long, short = 'n', value_name = "COUNT")]
    limit: Option<usize>,
    /// List them all
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let dirs = Dirs::from_env()?;
        let store = Store::new(&dirs.state);
        if let Err(error) = store.seal_idle() {
            crate::report(&anyhow::Error::new(error).context("idle sessions stay unsealed"));
        }
        let project = &self.project;
        let is_filtered = self.agent.is_some() || project.is_some();
        let is_wanted = |summary: &Summary| {
            summary.start.as_ref().map_or(!is_filtered, |start| {
                (self.agent.is_none() || self.agent == start.agent)
                    && project.as_ref().is_none_or(|dir| Path::new(&start.project).starts_with(dir))
            })
        };
        let limit =
            self.limit.unwrap_or(if self.all || self.json { usize::MAX } else { SCREENFUL });
        let mut summaries = store.summaries()?.filter(|it| it.as_ref().map_or(true, is_wanted));
        let listed = summaries.by_ref().take(limit).collect::<Result<Vec<_>, _>>()?;

        let mut out = BufWriter::new(io::stdout().lock());
        if self.json {
            listed.iter().try_for_each(|summary| text::json_line(&mut out, summary))?;
        } else if listed.is_empty() {
            let why = if is_filtered {
                "no session matches".into()
            } else {
                Error::NoSessions.to_string()
            };
            eprintln!("belljar: {why}");
        } else {
            let titles = ["SESSION", "STARTED", "STATE", "SEEN BY", "EVENTS", "PROJECT", "WHAT"];
            let rows = listed.iter().map(|summary| row(summary, &dirs));
            text::table(
                &mut out,
                &Vec::from_iter([titles.map(String::from)].into_iter().chain(rows)),
            )?;
            if summaries.next().is_some() {
                writeln!(out, "There are older sessions; --all lists them.")?;
            }
        }
        out.flush()?;
        Ok(ExitCode::SUCCESS)
    }
}

/// As sessions name their projects: in full, and without links.
pub fn directory(text: &str) -> io::Result<PathBuf> {
    std::path::absolute(text).map(|path| real_path(&path))
}

fn row(summary: &Summary, dirs: &Dirs) -> [String; 7] {
    let (seen_by, project, what) = match &summary.start {
        Some(start) => {
            let what = match (&start.agent, &summary.prompt) {
                (Some(agent), Some(prompt)) => format!("{agent}: {prompt}"),
                (Some(agent), None) if start.command.is_empty() => agent.clone(),
                _ => command_line(&start.command),
            };
            (summary::vantage(start).word, dirs.display(start.project.as_ref()), what)
        }
        None => ("", String::new(), "cannot be read; run `belljar verify`".to_owned()),
    };
    [
        summary.id.to_string(),
        summary.started.map(|time| text::local(time, "%b %e %H:%M")).unwrap_or_default(),
        summary.state.name().to_owned(),
        seen_by.to_owned(),
        summary.events.to_string(),
        text::one_line(&project, 40),
        text::one_line(&what, 50),
    ]
}
