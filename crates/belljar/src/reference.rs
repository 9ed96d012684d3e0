//! `belljar completions` and `belljar manual`: the command line's own definition, for other tools.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use belljar_sys::files::AtPath;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::Cli;

/// Print a script with which your shell completes belljar's commands
#[derive(clap::Args)]
pub struct Completions {
    /// The shell that will read it
    #[arg(ignore_case = true)]
    shell: Shell,
}

/// Write a man page for each command
#[derive(clap::Args)]
pub struct Manual {
    /// Where to write them
    directory: PathBuf,
}

impl Completions {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        // The generator panics if its reader has gone.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "belljar", &mut script);
        io::stdout().write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Manual {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        clap_mangen::generate_to(Cli::command(), &self.directory)
            .at("write man pages in", &self.directory)?;
        Ok(ExitCode::SUCCESS)
    }
}
