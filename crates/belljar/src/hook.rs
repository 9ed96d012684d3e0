//! `belljar hook`: what an agent runs for each of its events.

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use belljar_catalog::agents::{self, AGENTS, Agent};

/// The status that most agents take as a refusal.
const REFUSED: u8 = 2;

/// Judge and record one of an agent's events, given on standard input
#[derive(clap::Args)]
pub struct Args {
    /// The agent that sends it, such as claude
    #[arg(value_parser = agent)]
    agent: &'static Agent,
}

impl Args {
    /// An agent waits for this on every call, so the usual command line never reaches clap.
    pub fn shortcut() -> Option<Self> {
        let mut words = env::args_os().skip(1);
        match (words.next()?, words.next()?, words.next()) {
            (command, name, None) if command == "hook" => {
                Some(Self { agent: agents::find(name.to_str()?)? })
            }
            _ => None,
        }
    }

    pub fn run(self) -> ExitCode {
        let answer = belljar_guard::hook::answer(self.agent);
        let printed = io::stdout().write_all(answer.stdout.as_bytes());
        // The verdict is on standard output or in the status, so losing this changes nothing.
        let _ = io::stderr().write_all(answer.stderr.as_bytes());
        ExitCode::from(if printed.is_ok() { answer.code } else { REFUSED })
    }
}

pub fn agent(name: &str) -> anyhow::Result<&'static Agent> {
    agents::find(name)
        .with_context(|| format!("no agent has this name; use one of {}", agent_names()))
}

pub fn agent_names() -> String {
    AGENTS.map(|agent| agent.name).join(", ")
}
