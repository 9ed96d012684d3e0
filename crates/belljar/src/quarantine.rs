//! `belljar quarantine`: moving installed malware aside, putting it back, and deleting it.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use belljar_guard::scan::{Found, Hit};
use belljar_intel::Index;
use belljar_intel::quarantine::{Entry, Quarantine};
use belljar_sys::Dirs;

use crate::confirm;
use crate::here::Here;
use crate::output::Output;
use crate::scan::Places;
use crate::text::{self, count, inert};

/// Move aside the installed packages that enough feeds list as malware
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    places: Places,
    /// Move them this time, even though quarantine.enabled is not set
    #[arg(long)]
    apply: bool,
    /// Only say what would be moved
    #[arg(long, conflicts_with = "apply")]
    dry_run: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List what is in quarantine
    List {
        /// All that was ever moved, restored or purged
        #[arg(long)]
        history: bool,
        /// Print JSON Lines
        #[arg(long)]
        json: bool,
    },
    /// Put packages back exactly as they were
    Restore(Which),
    /// Delete packages for good. It asks at a terminal, and has no --yes
    Purge(Which),
}

#[derive(clap::Args)]
struct Which {
    /// As `list` shows it, or a package's name
    #[arg(required_unless_present = "all", value_name = "ID")]
    ids: Vec<String>,
    /// Everything in quarantine
    #[arg(long, conflicts_with = "ids")]
    all: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let here = Here::find()?;
        let (dirs, quarantine) = (&here.dirs, Quarantine::new(&here.dirs.state));
        let mut out = Output;
        match &self.command {
            None => return self.sweep(&mut out, &here),
            Some(Command::List { history, json }) => list(&mut out, dirs, *history, *json)?,
            Some(Command::Restore(which)) => {
                // The latest first, since it may hold the place of an earlier one.
                for entry in which.of(&quarantine)?.iter().rev() {
                    quarantine.restore(entry)?;
                    writeln!(out, "Restored {}.", shown(dirs, entry))?;
                }
            }
            Some(Command::Purge(which)) => {
                let entries = which.of(&quarantine)?;
                entries.iter().try_for_each(|entry| writeln!(out, "{}", shown(dirs, entry)))?;
                let what = count(entries.len() as u64, "package");
                if !confirm::ask(&format!("Delete {what} for good?"), "only a person can purge")? {
                    return Ok(confirm::declined());
                }
                entries.iter().try_for_each(|entry| quarantine.purge(entry))?;
                writeln!(out, "Deleted {what}.")?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn sweep(&self, out: &mut impl Write, here: &Here) -> anyhow::Result<ExitCode> {
        let (dirs, index) = (&here.dirs, Index::open(&here.dirs)?);
        let sweep = self.places.sweep(here, &index)?;
        let (movable, left): (Vec<_>, Vec<_>) = (sweep.hits.into_iter())
            .filter(|hit| hit.found == Found::Installed)
            .partition(|hit| hit.judgement.corroborated);
        let named = |hit: &Hit| {
            inert(&format!("{} at {}", hit.package, dirs.display(&hit.path))).into_owned()
        };
        for hit in &left {
            writeln!(out, "Left {}: too few independent feeds list it.", named(hit))?;
        }
        for unread in &sweep.unread {
            writeln!(out, "Not checked: {}", inert(&unread.shown(dirs)))?;
        }
        index.notice().into_iter().for_each(|notice| eprintln!("belljar: {notice}"));
        if movable.is_empty() {
            writeln!(out, "There is nothing to quarantine.")?;
        } else if self.dry_run || !(self.apply || here.config(None)?.quarantine_enabled) {
            movable.iter().try_for_each(|hit| writeln!(out, "Would move {}.", named(hit)))?;
            writeln!(
                out,
                "This was a dry run. `belljar quarantine --apply` moves them; `enabled = true` under \
                [quarantine] in {} makes that the rule, after each sync too.",
                inert(&here.user_file())
            )?;
        } else if !move_aside(out, dirs, &movable)? {
            return Ok(ExitCode::from(crate::COULD_NOT_TELL));
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Moves those that are installed and corroborated. Returns whether all of them could be.
pub fn move_aside(out: &mut impl Write, dirs: &Dirs, hits: &[Hit]) -> io::Result<bool> {
    let (quarantine, mut moved, mut is_complete) = (Quarantine::new(&dirs.state), Vec::new(), true);
    for (hit, copy) in hits.iter().filter_map(|hit| Some((hit, hit.corroborated_copy()?))) {
        // It has gone along with the package that held it.
        if moved.iter().any(|outer| copy.path.starts_with(outer)) {
            continue;
        }
        match quarantine.take(&copy, &hit.root, &hit.judgement.reason) {
            Ok(entry) => {
                let (what, id) = (shown(dirs, &entry), &entry.id);
                writeln!(
                    out,
                    "Quarantined {what}. `belljar quarantine restore {id}` puts it back."
                )?;
                moved.push(copy.path);
            }
            Err(error) => {
                writeln!(
                    out,
                    "{}",
                    inert(&format!("Could not quarantine {}: {error}", copy.package))
                )?;
                is_complete = false;
            }
        }
    }
    Ok(is_complete)
}

impl Which {
    fn of(&self, quarantine: &Quarantine) -> anyhow::Result<Vec<Entry>> {
        let mut entries = quarantine.list()?;
        let is_named = |entry: &Entry, id: &str| {
            entry.id.eq_ignore_ascii_case(id)
                || entry.package.name == id
                || entry.package.to_string() == id
        };
        for id in &self.ids {
            let known = entries.iter().find(|entry| is_named(entry, id));
            known.with_context(|| {
                format!("{id} is not in quarantine; see `belljar quarantine list`")
            })?;
        }
        entries.retain(|entry| self.all || self.ids.iter().any(|id| is_named(entry, id)));
        anyhow::ensure!(!entries.is_empty(), "nothing is in quarantine");
        Ok(entries)
    }
}

fn list(out: &mut impl Write, dirs: &Dirs, history: bool, json: bool) -> anyhow::Result<()> {
    let quarantine = Quarantine::new(&dirs.state);
    let entries = if history { quarantine.history()? } else { quarantine.list()? };
    if json {
        return Ok(entries.iter().try_for_each(|entry| text::json_line(out, entry))?);
    } else if entries.is_empty() {
        return Ok(writeln!(out, "Nothing is in quarantine.")?);
    }
    let rows = entries.iter().map(|Entry { id, time, state, package, path, .. }| {
        let cells = [
            id.clone(),
            text::local(*time, "%F %R"),
            state.name().into(),
            package.to_string(),
            dirs.display(path),
        ];
        cells.map(|cell| inert(&cell).into_owned())
    });
    let titles = ["ID", "WHEN", "WAS", "PACKAGE", "FROM"].map(String::from);
    Ok(text::table(out, &Vec::from_iter([titles].into_iter().chain(rows)))?)
}

fn shown(dirs: &Dirs, entry: &Entry) -> String {
    inert(&format!("{} at {}", entry.package, dirs.display(&entry.path))).into_owned()
}
