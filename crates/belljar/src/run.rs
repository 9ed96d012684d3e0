//! `belljar run`: a command in the jar.

use std::cell::Cell;
use std::env;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Context, anyhow, ensure};
use belljar_record::Session;
use belljar_session::{CutShort, Error, HOTKEY, Person, Request};
use belljar_sys::Dirs;

use crate::grants::Grants;
use crate::{confirm, report, summary};

pub const FAILED: u8 = Error::STATUS as u8;

/// Run a command or a coding agent in the jar
#[derive(clap::Parser)]
#[command(after_help = "Exits as the command did, or with 125 if belljar itself failed.")]
pub struct Args {
    #[command(flatten)]
    grants: Grants,
    /// Print no summary
    #[arg(long, short)]
    quiet: bool,
    /// Print the session's id before the command starts, as the MCP relay needs
    #[arg(long, hide = true)]
    print_session: bool,
    /// The command and its arguments [default: this project's agent]
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

struct Terminal {
    has_shown_progress: Cell<bool>,
    quiet: bool,
    print_session: bool,
}

impl Args {
    /// Parses a well-formed `run` without building the parsers of all the other commands.
    pub fn shortcut() -> Option<Self> {
        env::args_os().nth(1).filter(|command| command == "run")?;
        clap::Parser::try_parse_from(env::args_os().skip(1)).ok()
    }

    pub fn run(self) -> ExitCode {
        self.supervise().map_or_else(
            |error| {
                report(&error);
                error.downcast_ref::<Error>().map_or(FAILED, |error| error.status() as u8).into()
            },
            ExitCode::from,
        )
    }

    fn supervise(self) -> anyhow::Result<u8> {
        ensure!(
            !belljar_guard::in_jar(),
            "this is already a jar; run the command without `belljar run`"
        );
        let (flags, quiet, mut command) = (self.grants.into_flags(), self.quiet, self.command);
        let cwd = env::current_dir().context("cannot tell the current directory")?;
        let dirs = Dirs::from_env()?;
        crate::intel::refuse_if_recalled(&dirs)?;
        if command.is_empty() {
            let agent = belljar_session::choose_agent(&dirs, &cwd)?;
            command.push(
                agent
                    .context("found no agent on PATH; name a command, as in `belljar run bash`")?
                    .into(),
            );
        }
        let outcome = belljar_session::run(
            &dirs,
            &Request { command, cwd, flags },
            &Terminal {
                quiet,
                print_session: self.print_session,
                has_shown_progress: Cell::default(),
            },
        )?;
        if !quiet {
            // The command's status matters more than its summary.
            summary::closing(&outcome.session)
                .map_or_else(|error| report(&error), |text| eprint!("{text}"));
        }
        match outcome.cut_short {
            Some(CutShort::Failure(cause)) => {
                return Err(anyhow!("the session was ended: {cause}"));
            }
            Some(limit) => report(&limit.into()),
            None => {}
        }
        Ok(outcome.status as u8)
    }
}

impl Person for Terminal {
    fn warn(&self, text: &str) {
        report(&anyhow!("{text}"));
    }

    fn progress(&self, text: Option<&str>) {
        if self.quiet {
            return;
        }
        match (text, io::stderr().is_terminal()) {
            (Some(text), true) => eprint!("\r\x1b[Kbelljar: {text}"),
            (None, true) => eprint!("\r\x1b[K"),
            // A log gets one line of it.
            (Some(text), false) if !self.has_shown_progress.replace(true) => {
                eprintln!("belljar: {text}")
            }
            _ => {}
        }
    }

    fn began(&self, session: &Session) {
        if self.print_session {
            println!("{}", session.id());
        }
    }

    fn welcome(&self, session: &Session) {
        if !self.quiet {
            eprintln!(
                "belljar: session {} is in the jar. {HOTKEY} shows what was refused.",
                session.id()
            );
        }
    }

    fn confirm(&self, question: &str) -> Option<bool> {
        let lines: Vec<_> = question.lines().map(crate::text::inert).collect();
        let is_attended = belljar_jar::terminal::UserTerminal::find().is_some();
        is_attended.then(|| confirm::ask(&format!("belljar: {}", lines.join("\n")), "").ok())?
    }
}
