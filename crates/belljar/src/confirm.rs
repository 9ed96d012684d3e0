//! Asking the user a yes-or-no question.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::ensure;

/// Anything but yes is no. Without a terminal it is an error, which ends with `otherwise`.
pub fn ask(question: &str, otherwise: &str) -> anyhow::Result<bool> {
    ensure!(io::stdin().is_terminal(), "there is no terminal to ask on: {otherwise}");
    eprint!("{question} [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_ascii_lowercase().as_str(), "y" | "yes"))
}

/// Ends a command to whose question the answer was no.
pub fn declined() -> ExitCode {
    eprintln!("Nothing was changed.");
    ExitCode::FAILURE
}
