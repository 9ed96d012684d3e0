//! `belljar intel import` and `forget`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use belljar_event::Ecosystem;
use belljar_intel::{Format, Imported, Tally};

use super::follow_up;
use crate::here::Here;
use crate::output::Output;
use crate::text::{count, inert};

/// Add a feed's records from a file, a directory or a zip, without the network
#[derive(clap::Args)]
pub struct Import {
    /// Which feed they are from
    #[arg(ignore_case = true)]
    feed: Feed,
    /// A file, a directory or a zip
    path: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Feed {
    Osv,
    Bumblebee,
    DatadogNpm,
    DatadogPypi,
}

/// Drop all that was imported or fetched of one feed
#[derive(clap::Args)]
pub struct Forget {
    /// As `belljar intel status` names it
    feed: String,
}

impl Import {
    pub fn run(self, here: &Here) -> anyhow::Result<ExitCode> {
        let format = match self.feed {
            Feed::Osv => Format::Osv,
            Feed::Bumblebee => Format::Bumblebee,
            Feed::DatadogNpm => Format::Datadog(Ecosystem::Npm),
            Feed::DatadogPypi => Format::Datadog(Ecosystem::Pypi),
        };
        let Imported { tally, lost_earlier, index } =
            belljar_intel::import(&here.dirs, format, &self.path)?;
        let out = &mut Output;
        writeln!(out, "Imported {}.", describe_tally(&tally))?;
        describe_malformed(out, &tally)?;
        if lost_earlier {
            let feed = format.feed();
            writeln!(out, "Earlier imports of {feed} were damaged and are gone; repeat them.")?;
        }
        follow_up(&here.dirs, index, false)?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Forget {
    pub fn run(self, here: &Here) -> anyhow::Result<ExitCode> {
        let index = belljar_intel::forget(&here.dirs, &self.feed.to_lowercase())?;
        follow_up(&here.dirs, index, false)?;
        Ok(ExitCode::SUCCESS)
    }
}

pub(super) fn describe_tally(tally: &Tally) -> String {
    let skipped = [
        (tally.withdrawn, "withdrawn"),
        (tally.not_malware, "not about malware"),
        (tally.other_ecosystems, "for other ecosystems"),
        (tally.malformed, "malformed"),
    ];
    let skipped = skipped.iter().filter(|(number, _)| *number > 0);
    let skipped: Vec<_> = skipped.map(|(number, why)| format!("{number} {why}")).collect();
    let kept = count(tally.malware, "malware record");
    if skipped.is_empty() { kept } else { format!("{kept}; skipped {}", skipped.join(", ")) }
}

pub(super) fn describe_malformed(out: &mut impl Write, tally: &Tally) -> io::Result<()> {
    tally.examples.iter().try_for_each(|example| writeln!(out, "  malformed: {}", inert(example)))
}
