//! `belljar intel sync`.

use std::cell::RefCell;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;
use belljar_event::Package;
use belljar_gateway::client::{self, is_offline};
use belljar_guard::config::OwnLayers;
use belljar_guard::scan::{config_for, known_roots};
use belljar_intel::installed::Survey;
use belljar_intel::{FeedReport, Synced, Syncer, planned};

use super::follow_up;
use super::import::{describe_malformed, describe_tally};
use crate::here::Here;
use crate::output::Output;
use crate::text::{inert, one_line};

/// For one request: OSV's largest zip, on a slow line.
const PATIENCE: Duration = Duration::from_hours(1);

/// Fetch the feeds now. Exits 1 if one failed; its last good copy stays in force
#[derive(clap::Args)]
pub struct Args {
    /// Accept a feed that has lost over a tenth of its records
    #[arg(long)]
    allow_shrink: bool,
    /// Outlive the terminal, and yield to other work
    #[arg(long, hide = true)]
    background: bool,
}

/// One line that is rewritten on a terminal. A log gets a line for each stage.
#[derive(Default)]
struct Progress {
    stage: RefCell<String>,
}

impl Args {
    pub fn run(self, here: &Here) -> anyhow::Result<ExitCode> {
        ensure!(
            !is_offline(),
            "BELLJAR_OFFLINE is set, so nothing was fetched; `belljar intel import` reads files"
        );
        if self.background {
            rustix::process::setsid()?;
            rustix::process::nice(10)?;
        }
        let settings = &OwnLayers::read(&here.dirs)?.alone()?.intel;
        if planned(settings).is_empty() {
            eprintln!("belljar: every feed is switched off in {}", here.user_file());
        }
        let progress = Progress::default();
        let syncer = Syncer {
            settings,
            agent: &client::agent(PATIENCE),
            packages_in_use: &|| packages_in_use(here).map_err(|error| format!("{error:#}")),
            allow_shrink: self.allow_shrink,
            progress: &|text| progress.show(text),
            done: &|report| {
                progress.clear();
                // A failure to print is no reason to stop half way.
                let _ = describe_feed(&mut Output, report);
            },
        };
        let synced = syncer.run(&here.dirs);
        progress.clear();
        let Synced { all_succeeded, index } = synced?;
        let is_whole = all_succeeded && index.damaged_feeds.is_empty();
        follow_up(&here.dirs, index, self.background)?;
        Ok(if is_whole { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

impl Progress {
    fn show(&self, text: &str) {
        let stage = text.split(',').next().unwrap_or(text);
        if io::stderr().is_terminal() {
            eprint!("\r\x1b[K{}", one_line(text, 78));
        } else if self.stage.replace(stage.to_owned()) != stage {
            eprintln!("{}", inert(stage));
        }
    }

    fn clear(&self) {
        if io::stderr().is_terminal() {
            eprint!("\r\x1b[K");
        }
    }
}

/// In this project and the known ones. Private names are kept to ourselves.
fn packages_in_use(here: &Here) -> anyhow::Result<Vec<Package>> {
    let mut roots = known_roots(&here.dirs)?;
    roots.extend(Some(here.project.clone()).filter(|root| !here.dirs.home.starts_with(root)));
    let mut packages = Vec::new();
    for root in roots {
        // A scan reports what cannot be read.
        let Survey { listed, installed, .. } = Survey::of(&root).unwrap_or_default();
        let config = config_for(&here.dirs, &root)?;
        let listed = listed.into_iter().flat_map(|file| file.wanted).map(|it| it.package);
        let all = listed.chain(installed.into_iter().map(|it| it.package));
        packages.extend(all.filter(|package| !config.downloads.is_in_private_scope(package)));
    }
    Ok(packages)
}

fn describe_feed(out: &mut impl Write, report: &FeedReport) -> io::Result<()> {
    let FeedReport { feed, tally, failures } = report;
    if tally.understood() + tally.malformed > 0 {
        writeln!(out, "{feed}: fetched {}.", describe_tally(tally))?;
        describe_malformed(out, tally)?;
    } else if failures.is_empty() {
        writeln!(out, "{feed}: up to date.")?;
    }
    failures.iter().try_for_each(|why| writeln!(out, "{feed}: NOT updated: {}.", inert(why)))
}
