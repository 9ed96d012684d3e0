//! `belljar scan`: known malware in lockfiles, installed trees and editors' extensions.

mod past;
pub mod rescan;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use belljar_guard::scan::{self, Found, Hit, Sweep};
use belljar_intel::{Index, Outcome};
use belljar_sys::Dirs;
use serde_json::json;

use self::past::Download;
use crate::here::Here;
use crate::reading::conclude;
use crate::text::{self, count, inert};

/// Look for known malware in lockfiles, installed packages and editors' extensions
#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 if it found none, 1 if it found some, 2 if it could not tell."
)]
pub struct Args {
    #[command(flatten)]
    places: Places,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Places {
    /// Directories or lockfiles [default: this project, and your editors' extensions]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Every project that has had a session or a scan, and your editors' extensions
    #[arg(long, conflicts_with = "paths")]
    all: bool,
}

impl Places {
    pub fn sweep<'a>(&self, here: &'a Here, index: &'a Index) -> anyhow::Result<Sweep<'a>> {
        let mut sweep = Sweep::new(&here.dirs, index);
        if self.all {
            sweep.known_projects()?;
        } else if self.paths.is_empty() {
            sweep.path(&here.project)?;
        }
        self.paths.iter().try_for_each(|path| sweep.path(path))?;
        if self.paths.is_empty() {
            sweep.extensions()?;
        }
        Ok(sweep)
    }
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let here = Here::find()?;
        let index = Index::open(&here.dirs)?;
        let sweep = self.places.sweep(&here, &index)?;
        sweep.remember_projects()?;
        let downloads = match self.places.all {
            true => past::with_reach(&scan::downloads(&here.dirs, &index)?)?,
            false => Vec::new(),
        };
        let is_found = sweep.hits.iter().any(|hit| hit.judgement.outcome > Outcome::Warn);
        let (status, verdict) = match () {
            _ if is_found || !downloads.is_empty() => (1, "found"),
            _ if !sweep.unread.is_empty() || index.is_empty() => (crate::COULD_NOT_TELL, "unknown"),
            _ => (0, "clean"),
        };

        let mut out = Vec::new();
        if self.json {
            sweep.hits.iter().try_for_each(|hit| text::json_line(&mut out, hit))?;
            downloads.iter().try_for_each(|download| text::json_line(&mut out, download))?;
            sweep.unread.iter().try_for_each(|unread| text::json_line(&mut out, unread))?;
            let summary = json!({
                "kind": "summary", "result": verdict, "files": sweep.files, "listed": sweep.listed,
                "installed": sweep.installed, "notice": index.notice(),
            });
            text::json_line(&mut out, &summary)?;
            return conclude(&out, status);
        }
        describe(&mut out, &here.dirs, &sweep.hits, &downloads)?;
        for unread in &sweep.unread {
            writeln!(out, "Not checked: {}", inert(&unread.shown(&here.dirs)))?;
        }
        let read = format!(
            "{} in {}, and {} installed",
            count(sweep.listed, "package"),
            count(sweep.files, "file"),
            sweep.installed
        );
        match status {
            1 => writeln!(out, "Found known malware. Checked {read}.")?,
            0 if sweep.hits.is_empty() => writeln!(out, "No known malware. Checked {read}.")?,
            0 => writeln!(out, "Nothing that enough feeds list to block it. Checked {read}.")?,
            _ => writeln!(out, "Could not tell. Read {read}.")?,
        }
        index.notice().into_iter().for_each(|notice| eprintln!("belljar: {notice}"));
        conclude(&out, status)
    }
}

/// Each package once, with where it is and which sessions downloaded it.
fn describe(
    out: &mut impl Write,
    dirs: &Dirs,
    hits: &[Hit],
    downloads: &[Download],
) -> io::Result<()> {
    let mut packages = BTreeMap::<&str, Vec<String>>::new();
    for hit in hits {
        let how = if hit.found == Found::Installed { "installed at" } else { "asked for in" };
        let line = format!("{how} {}", dirs.display(&hit.path));
        packages.entry(&hit.judgement.reason).or_default().push(line);
    }
    for download in downloads {
        packages.entry(&download.reason).or_default().extend(download.lines(dirs));
    }
    for (reason, lines) in &packages {
        writeln!(out, "{}", inert(reason))?;
        lines.iter().try_for_each(|line| writeln!(out, "  {}", inert(line)))?;
    }
    if !packages.is_empty() {
        writeln!(
            out,
            "\nRemove each, or move to a clean version. Where one ran outside the jar, rotate the credentials on this machine."
        )?;
    }
    if hits.iter().any(|hit| hit.corroborated_copy().is_some()) {
        writeln!(
            out,
            "`belljar quarantine` moves aside the installed copies that are corroborated."
        )?;
    }
    Ok(())
}
