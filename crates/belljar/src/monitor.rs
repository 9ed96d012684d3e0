//! `belljar monitor`: watches agents and editors that run outside the jar.

use std::path::PathBuf;
use std::process::{self, ExitCode};

use belljar_monitor::Scope;

use crate::text::inert;

/// Record what agents and editors do outside the jar. Needs root, and only detects
#[derive(clap::Args)]
#[command(
    after_help = "It follows the known agents and editors, and all that they start. With --program, --pid or --cgroup\n\
    it follows only those. Each user's sessions go to that user's own record."
)]
pub struct Args {
    /// Follow every program with this file name
    #[arg(long, value_name = "NAME")]
    program: Vec<String>,
    /// Follow this process
    #[arg(long)]
    pid: Vec<u32>,
    /// Follow what runs in this cgroup or below it, such as a container
    #[arg(long, value_name = "DIRECTORY")]
    cgroup: Vec<PathBuf>,
    /// Follow the known agents and editors as well
    #[arg(long)]
    known: bool,
    /// Follow programs by name only when this user starts them
    #[arg(long, value_name = "NAME|UID")]
    user: Vec<String>,
    /// Print a systemd unit that runs the monitor with these flags
    #[arg(long, conflicts_with = "pid")]
    unit: bool,
    /// Record one tree, as this user
    #[arg(long, hide = true, exclusive = true, value_names = ["UID", "GID"], num_args = 2)]
    writer: Vec<u32>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let Self { program: programs, pid: pids, cgroup: cgroups, known, user: users, .. } = self;
        let known = known || programs.is_empty() && pids.is_empty() && cgroups.is_empty();
        let scope = Scope { known, programs, pids, cgroups, users };
        let outcome = if let [uid, gid] = self.writer[..] {
            belljar_monitor::write(uid, gid)
        } else if self.unit {
            belljar_monitor::unit(&scope).map(|unit| print!("{unit}"))
        } else {
            belljar_monitor::watch(&scope, &|line| eprintln!("belljar: {}", inert(line)))
        };
        match outcome {
            Ok(()) if !self.writer.is_empty() => Ok(ExitCode::SUCCESS),
            // Other commands end by tending the record that HOME names, which sudo may have kept.
            Ok(()) => process::exit(0),
            Err(error) => {
                crate::report(&error.into());
                process::exit(crate::COULD_NOT_TELL.into())
            }
        }
    }
}
