//! `belljar warden`: the first process of a container that `run --image` starts.

use std::process::{self, ExitCode};

/// Build and watch a jar for the belljar at the other end of the standard streams
#[derive(clap::Args)]
pub struct Args {
    uid: u32,
    gid: u32,
    /// Give the command one pipe for its output and its errors
    #[arg(long)]
    merged: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        belljar_session::serve_as_warden((self.uid, self.gid), self.merged)?;
        // Other commands end by tending the record, and a container has none.
        process::exit(0)
    }
}
