//! `belljar tick`: a step of a session's checklist has been done.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use belljar_reading::opinion;

use super::{Which, analyse};
use crate::text::{inert, json_line};

/// Tick off a step of a session's checklist
#[derive(clap::Args)]
pub struct Args {
    /// The step's number, as `belljar show` gives it
    step: usize,
    #[command(flatten)]
    which: Which,
    /// Take the tick off
    #[arg(long)]
    undo: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let session = self.which.open()?;
        let (id, checklist) = (session.id(), analyse(&session)?.checklist);
        let step = checklist.get(self.step.wrapping_sub(1)).with_context(|| {
            format!("session {id} has no step {}; `belljar show {id}` lists them", self.step)
        })?;
        let (tick, done) = opinion::tick(&session, step, !self.undo)?;
        if self.json {
            json_line(&mut io::stdout(), &tick)?;
        } else {
            writeln!(io::stdout(), "{}", inert(&done))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
