//! `belljar scan`: known malware in lockfiles, installed trees and editors' extensions.

mod past;
pub mod rescan;
pub mod sweep;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use belljar_intel::{Index, Outcome};
use serde_json::json;

use self::sweep::Sweep;
use crate::here::Here;
use crate::reading::conclude;
use crate::text::{self, count};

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
            true => past::downloads(&here.dirs, &index)?,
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
        sweep::describe(&mut out, &here.dirs, &sweep.hits, &downloads)?;
        for unread in &sweep.unread {
            writeln!(out, "Not checked: {}", text::inert(&unread.shown(&here.dirs)))?;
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
