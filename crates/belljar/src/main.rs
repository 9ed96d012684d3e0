//! The command line: arguments in, text out.

mod events;
mod sessions;
mod text;
mod verify;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// The status of any command but `run` that could not do its job.
const COULD_NOT_TELL: u8 = 2;

/// Seals a coding agent in a jar, judges what it does and keeps a record.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Sessions(sessions::Args),
    Events(events::Args),
    Verify(verify::Args),
}

fn main() -> ExitCode {
    match dispatch(Cli::try_parse().unwrap_or_else(|error| error.exit())) {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            report(&error);
            ExitCode::from(COULD_NOT_TELL)
        }
    }
}

fn dispatch(cli: Cli) -> anyhow::Result<ExitCode> {
    match cli.command {
        Command::Sessions(args) => args.run(),
        Command::Events(args) => args.run(),
        Command::Verify(args) => args.run(),
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn report(error: &anyhow::Error) {
    let message = format!("{error:#}");
    let lines: Vec<_> = message.lines().map(text::inert).collect();
    eprintln!("belljar: {}", lines.join("\n"));
}
