//! `belljar secrets`: what this host and project hold, and what the jar does with each.

use std::io::{self, Write};
use std::process::ExitCode;

use belljar_guard::config::Flags;
use belljar_session::{Handling, Holding, Place};

use crate::here::Here;
use crate::text::{self, inert};

/// List the secrets here, without their values, and what the jar does with each
#[derive(clap::Args)]
pub struct Args {
    /// As it would be under this profile
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let here = Here::find()?;
        let flags = Flags { profile: self.profile, ..Flags::default() };
        let holdings = belljar_session::inventory(&here.dirs, &here.cwd, &flags)?;
        let out = &mut io::stdout().lock();
        if self.json {
            holdings.iter().try_for_each(|holding| text::json_line(out, holding))?;
            return Ok(ExitCode::SUCCESS);
        }
        for group in holdings.chunk_by(|a, b| a.place == b.place) {
            writeln!(out, "{}", heading(group[0].place))?;
            text::indented_table(out, "  ", &group.iter().map(row).collect::<Vec<_>>())?;
        }
        match holdings.is_empty() {
            true => writeln!(
                out,
                "No secret that belljar knows of is in this project, home or environment."
            )?,
            false => writeln!(
                out,
                "To let the jar use one: belljar run --secret VARIABLE=HOST. To let it in: --mount PATH|VARIABLE."
            )?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn heading(place: Place) -> &'static str {
    match place {
        Place::Project => "In this project",
        Place::Host => "On this host",
        Place::Environment => "In the environment",
    }
}

fn row(holding: &Holding) -> [String; 3] {
    let in_jar = match holding.in_jar {
        Handling::Absent if holding.place == Place::Environment => "stripped",
        Handling::Absent => "absent",
        Handling::Unreadable => "unreadable",
        Handling::Decoy => "a decoy takes its place",
        Handling::StandIn => "stand-ins replace its secrets",
        Handling::Scrubbed => "copied without its secrets",
        Handling::Brokered => "brokered: the jar has a stand-in",
        Handling::Tracked => "READABLE, as git tracks it; watched",
        Handling::Passed => "READABLE, as you passed it in",
    };
    [&holding.name, holding.holds, in_jar].map(|cell| inert(cell).into_owned())
}
