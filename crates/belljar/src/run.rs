//! `belljar run`: a command in the jar.

use std::cell::Cell;
use std::env;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Context, anyhow, ensure};
use belljar_guard::config::Flags;
use belljar_record::Session;
use belljar_session::{CutShort, Error, HOTKEY, Person, Request};
use belljar_sys::Dirs;

use crate::{confirm, report, summary};

pub const FAILED: u8 = Error::STATUS as u8;

/// Run a command or a coding agent in the jar
#[derive(clap::Parser)]
#[command(after_help = "Exits as the command did, or with 125 if belljar itself failed.")]
pub struct Args {
    /// dev (the default), ci, review, offline, observe, or one of your own
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Let the jar reach a host or *.domain, on ports 80 and 443 unless one is given
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<String>,
    /// Let through only some requests: a repository as HOST/OWNER/NAME, or 'POST HOST/PATH'
    #[arg(long, value_name = "RULE")]
    allow_request: Vec<String>,
    /// Offer a port of the host's loopback inside the jar
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    host_port: Vec<u16>,
    /// Let the host reach a server in the jar on this port
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    publish: Vec<u16>,
    /// Pass in a file, a directory (read-only) or a secret variable
    #[arg(long, value_name = "PATH|VARIABLE")]
    mount: Vec<String>,
    /// Let the jar use a secret with one host, without holding it. Also allows the host
    #[arg(long, value_name = "VARIABLE=HOST")]
    secret: Vec<String>,
    /// Take that secret's value from a file instead of the environment
    #[arg(long, value_name = "VARIABLE=PATH")]
    secret_file: Vec<String>,
    /// Take it from what a command prints, as in 'GH_TOKEN=gh auth token'
    #[arg(long, value_name = "VARIABLE=COMMAND")]
    secret_command: Vec<String>,
    /// Build the jar from this image, in a Podman or Docker container [env: BELLJAR_IMAGE]
    #[arg(long, value_name = "IMAGE")]
    image: Option<String>,
    /// Print no summary
    #[arg(long, short)]
    quiet: bool,
    /// Print the session's id before the command starts, as the MCP relay needs
    #[arg(long, hide = true)]
    print_session: bool,
    /// The command and its arguments [default: the agent that this project is worked on with]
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
        let Self { profile, allow_host, host_port, publish, mount, quiet, mut command, .. } = self;
        let flags = Flags {
            image: self.image.or_else(|| env::var("BELLJAR_IMAGE").ok()),
            profile,
            allow_hosts: allow_host,
            allow_requests: self.allow_request,
            host_ports: host_port,
            publish,
            mounts: mount,
            secrets: self.secret,
            secret_files: self.secret_file,
            secret_commands: self.secret_command,
        };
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
