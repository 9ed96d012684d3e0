//! `belljar review`: see, accept or drop the changes that were held from the host.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::ensure;
use belljar_record::Store;
use belljar_session::actions::{self, Decision};
use belljar_sys::Dirs;
use belljar_workspace::{HeldChange, Project};
use serde_json::json;

use super::patch;
use crate::here::Here;
use crate::output::Output;
use crate::text;

/// Show the changes that could run code on the host, and accept or drop them
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("decision").conflicts_with_all(["list", "json"]))]
pub struct Args {
    /// The changes, by number or path [default: all of this project's]
    changes: Vec<String>,
    /// Make the changes on the host
    #[arg(long, group = "decision")]
    accept: bool,
    /// Discard the changes
    #[arg(long, group = "decision")]
    drop: bool,
    /// Accept even over a later edit, which is then held in turn
    #[arg(long, requires = "accept")]
    force: bool,
    /// List the changes without their diffs
    #[arg(long)]
    list: bool,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let Here { dirs, project: root, .. } = Here::find()?;
        let store = Store::new(&dirs.state);
        let mut out = Output;
        let Some(project) = Project::known_at(&root, &dirs)? else {
            return self.nothing_here(&mut out, &dirs);
        };
        super::sweep_after_crashes(&project, &dirs);
        let changes = self.select(project.held_changes()?)?;
        if changes.is_empty() {
            return self.nothing_here(&mut out, &dirs);
        }
        let given =
            [(self.accept, Decision::Accept { force: self.force }), (self.drop, Decision::Drop)]
                .into_iter()
                .find_map(|(is, it)| is.then_some(it));
        let asks = given.is_none()
            && !self.list
            && !self.json
            && io::stdin().is_terminal()
            && io::stdout().is_terminal();
        let mut status = ExitCode::SUCCESS;
        for change in &changes {
            if given.is_none() {
                self.show(&mut out, change)?;
            }
            let Some(decision) = (if asks { ask()? } else { given }) else { continue };
            match actions::decide(decision, change, &project, &store) {
                Ok(done) => writeln!(out, "{}", text::inert(&done))?,
                Err(error) => {
                    crate::report(&error.into());
                    status = ExitCode::FAILURE;
                }
            }
        }
        if given.is_none() && !asks && !self.json {
            writeln!(
                out,
                "Decide with `belljar review NUMBER --accept` or `--drop`; with no number, all of them."
            )?;
        }
        Ok(status)
    }

    fn select(&self, mut changes: Vec<HeldChange>) -> anyhow::Result<Vec<HeldChange>> {
        let is = |change: &HeldChange, name: &String| {
            *name == change.id.to_string()
                || super::absolute(name.as_ref()).is_ok_and(|path| change.path.starts_with(path))
        };
        for name in &self.changes {
            ensure!(
                changes.iter().any(|change| is(change, name)),
                "no held change is called {name}; `belljar review --list` lists them"
            );
        }
        changes.retain(|change| {
            self.changes.is_empty() || self.changes.iter().any(|name| is(change, name))
        });
        Ok(changes)
    }

    fn show(&self, out: &mut impl Write, change: &HeldChange) -> io::Result<()> {
        let held = &change.summary;
        let diff = (!self.list && change.aside.is_none()).then(|| {
            patch::unified(&held.path, patch::side(&change.before), patch::side(&change.after))
        });
        if self.json {
            let mut row = json!(held);
            (row["session"], row["patch"]) =
                (json!(change.session), json!(diff.as_deref().map(String::from_utf8_lossy)));
            row["aside"] = json!(change.aside.as_ref().map(|aside| aside.to_string_lossy()));
            return text::json_line(out, &row);
        }
        let keys = if held.keys.is_empty() {
            String::new()
        } else {
            format!(" ({})", held.keys.join(", "))
        };
        let title =
            format!("{}  {} {}: {}{keys}", change.id, held.change.name(), held.path, held.what);
        writeln!(out, "{}", text::inert(&title))?;
        if self.list {
            return Ok(());
        }
        match held.prevented {
            true => writeln!(
                out,
                "Written in the jar of session {}. It never reached the host.",
                change.session
            )?,
            false => writeln!(
                out,
                "Taken off the host during session {}. If you made this edit, accept it.",
                change.session
            )?,
        }
        match &change.aside {
            Some(aside) => writeln!(
                out,
                "It could not be stored, and is now {}",
                text::inert(&aside.to_string_lossy())
            )?,
            None => patch::print(out, &diff.unwrap_or_default(), false)?,
        }
        writeln!(out)
    }

    fn nothing_here(&self, out: &mut impl Write, dirs: &Dirs) -> anyhow::Result<ExitCode> {
        self.select(Vec::new())?;
        if !self.json {
            writeln!(out, "No changes are held in this project.")?;
            for project in Project::with_held_changes(dirs)? {
                writeln!(
                    out,
                    "Some wait in {}; run `belljar review` there.",
                    text::inert(&dirs.display(project.root()))
                )?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn ask() -> io::Result<Option<Decision>> {
    eprint!("[a]ccept, [d]rop, or Enter to decide later: ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(match answer.trim().to_ascii_lowercase().as_str() {
        "a" | "accept" => Some(Decision::Accept { force: false }),
        "d" | "drop" => Some(Decision::Drop),
        _ => None,
    })
}
