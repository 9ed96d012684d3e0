//! `belljar intel`: the feeds that name malicious packages, and the user's own word on them.

mod import;
mod package;
pub mod status;
mod sync;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::anyhow;
use belljar_intel::Rebuilt;
use belljar_sys::Dirs;

use crate::here::Here;
use crate::output::Output;
use crate::text::count;

/// Keep the list of known malicious packages, and look packages up in it
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Sync(sync::Args),
    Status(status::Args),
    Import(import::Import),
    Check(package::Check),
    Add(package::Add),
    Remove(package::Remove),
    List(package::List),
    Forget(import::Forget),
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let here = Here::find()?;
        match self.command {
            Command::Sync(args) => args.run(&here),
            Command::Status(args) => args.run(&here),
            Command::Import(args) => args.run(&here),
            Command::Check(args) => args.run(&here),
            Command::Add(args) => args.run(&here),
            Command::Remove(args) => args.run(&here),
            Command::List(args) => args.run(&here),
            Command::Forget(args) => args.run(&here),
        }
    }
}

pub fn refuse_if_recalled(dirs: &Dirs) -> anyhow::Result<()> {
    belljar_intel::recalled(dirs).map_or(Ok(()), |reason| Err(anyhow!(reason)))
}

/// Says how the index stands, and looks for what is new in it among what belljar has seen.
fn follow_up(dirs: &Dirs, index: Rebuilt, in_background: bool) -> anyhow::Result<()> {
    let described = describe_index(&mut Output, &index);
    if index.new > 0 {
        crate::scan::rescan::after_new_claims(dirs, in_background)?;
    }
    Ok(described?)
}

fn describe_index(out: &mut impl Write, index: &Rebuilt) -> io::Result<()> {
    if index.repaired {
        writeln!(out, "The index was damaged, and has been rebuilt.")?;
    }
    for feed in &index.damaged_feeds {
        writeln!(
            out,
            "Stored records of {feed} are damaged: sync or import them again, \
             or run `belljar intel forget {feed}`."
        )?;
    }
    let (packages, new) = (count(index.packages, "package"), index.new);
    writeln!(out, "The index lists {packages}, with {}.", count(new, "new claim"))
}
