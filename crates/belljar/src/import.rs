//! `belljar import`: saved hook payloads, as sessions.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use belljar_catalog::agents::Agent;
use belljar_guard::config::OwnLayers;
use belljar_guard::import::import;
use belljar_sys::files::AtPath;

use crate::here::Here;
use crate::output::Output;
use crate::text::{self, count, inert};

/// How many bad lines are named.
const NAMED: u64 = 20;

/// Record saved hook payloads, one on each line, as sessions
#[derive(clap::Args)]
pub struct Args {
    /// The agent that sent them, such as claude
    #[arg(value_parser = crate::hook::agent)]
    agent: &'static Agent,
    /// A JSON Lines file, or - for standard input
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let Here { dirs, .. } = Here::find()?;
        let config = OwnLayers::read(&dirs)?.alone()?;
        let input: Box<dyn Read> = match self.file.to_str() {
            Some("-") => Box::new(io::stdin()),
            _ => Box::new(File::open(&self.file).at("read", &self.file)?),
        };
        let name = self.file.to_string_lossy();
        let mut named = 0;
        let name_line = |number, cause: String| {
            named += 1;
            if named <= NAMED {
                eprintln!("belljar: {}:{number}: {}", inert(&name), text::one_line(&cause, 300));
            }
        };
        let input = BufReader::with_capacity(256 << 10, input);
        let imported = import(&dirs, &config, self.agent, input, name_line)?;

        let mut out = Output;
        if self.json {
            text::json_line(&mut out, &imported)?;
        } else {
            let sessions = match &imported.sessions[..] {
                [only] => format!("session {only}"),
                all => count(all.len() as u64, "session"),
            };
            write!(out, "Recorded {} in {sessions}", count(imported.recorded, "event"))?;
            match imported.known {
                0 => writeln!(out, ".")?,
                known => writeln!(out, ", and skipped {} imported before.", count(known, "line"))?,
            }
        }
        if imported.unreadable == 0 {
            return Ok(ExitCode::SUCCESS);
        }
        eprintln!(
            "belljar: left out {}. Each line must be one whole {} payload, in UTF-8. \
            Fix the file and import it again: nothing is recorded twice.",
            count(imported.unreadable, "line"),
            self.agent.title,
        );
        Ok(ExitCode::FAILURE)
    }
}
