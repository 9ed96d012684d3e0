//! `belljar diff`: what a session changed.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use belljar_event::FileChange;
use belljar_record::Store;
use belljar_workspace::{Changes, FileDiff, History, Version};
use serde_json::json;

use super::{Turns, all_absolute, patch, ref_row, section};
use crate::here::Here;
use crate::text;

/// Larger files are listed without a patch.
const MAX_PATCHED: u64 = 8 << 20;
const MAX_IGNORED: usize = 20;

/// Show what a session changed in its project
#[derive(clap::Args)]
pub struct Args {
    /// The session's id, or the start or end of it [default: the latest]
    session: Option<String>,
    #[command(flatten)]
    turns: Turns,
    /// Only this file or directory, even if git ignores it
    #[arg(long, value_name = "PATH")]
    path: Vec<PathBuf>,
    /// List the changes without their patches
    #[arg(long)]
    stat: bool,
    /// Print only the patch, with control characters as they are
    #[arg(long, conflicts_with_all = ["stat", "json"])]
    raw: bool,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let dirs = Here::find()?.dirs;
        let session = Store::new(&dirs.state).select(self.session.as_deref())?;
        let id = session.id().as_str();
        let history = History::of_session(id, &dirs)?;
        let mut changes = history.changes(id, self.turns.span())?;
        let paths = all_absolute(&self.path)?;
        if !paths.is_empty() {
            changes.files.retain(|file| paths.iter().any(|path| file.path.starts_with(path)));
            (changes.refs, changes.commits) = Default::default();
        }
        let patch_of = |file: &FileDiff| match self.stat || file.summary.ignored && paths.is_empty()
        {
            true => Ok(None),
            false => patch::of_file(&history, file, MAX_PATCHED),
        };

        let mut out = BufWriter::new(io::stdout().lock());
        if self.json {
            for file in &changes.files {
                let mut row = json!(file.summary);
                (row["kind"], row["patch"]) =
                    (json!("file"), json!(patch_of(file)?.as_deref().map(String::from_utf8_lossy)));
                text::json_line(&mut out, &row)?;
            }
            let refs = changes.refs.iter().map(|change| ("ref", json!(change)));
            for (kind, mut row) in
                refs.chain(changes.commits.iter().map(|commit| ("commit", json!(commit))))
            {
                row["kind"] = json!(kind);
                text::json_line(&mut out, &row)?;
            }
        } else {
            if !self.raw {
                let root = dirs.display(history.project.root());
                summarise(
                    &mut out,
                    &format!("Session {id} in {}", text::inert(&root)),
                    &changes,
                    history.project.held_count()?,
                )?;
            }
            let raw = self.raw || patch::stdout_is_a_file();
            for file in &changes.files {
                if let Some(patch) = patch_of(file)? {
                    writeln!(out)?;
                    patch::print(&mut out, &patch, raw)?;
                }
            }
        }
        out.flush()?;
        Ok(ExitCode::SUCCESS)
    }
}

fn summarise(out: &mut impl Write, title: &str, changes: &Changes, held: usize) -> io::Result<()> {
    writeln!(out, "{title} changed {}.", text::count(changes.files.len() as u64, "file"))?;
    let files =
        |ignored| changes.files.iter().filter(move |file| file.summary.ignored == ignored).map(row);
    section(out, "Files", files(false), usize::MAX)?;
    section(out, "Ignored by git (--path shows a patch)", files(true), MAX_IGNORED)?;
    section(out, "Refs", changes.refs.iter().map(ref_row), usize::MAX)?;
    let commits = changes
        .commits
        .iter()
        .map(|commit| [commit.id.chars().take(8).collect(), text::one_line(&commit.subject, 72)]);
    section(out, "Commits", commits, usize::MAX)?;
    if held > 0 {
        writeln!(
            out,
            "\nNot shown: {} held from the host; see `belljar review`.",
            text::count(held as u64, "change")
        )?;
    }
    Ok(())
}

fn row(file: &FileDiff) -> [String; 2] {
    let FileChange { path, change, build_script, .. } = &file.summary;
    let unsaved = [&file.before, &file.after].into_iter().flatten().find_map(Version::unsaved);
    let note = unsaved
        .map(|why| why.describe())
        .or(build_script.then_some("runs when you build or install"));
    let note = note.map(|note| format!("  ({note})")).unwrap_or_default();
    [change.name().to_owned(), format!("{}{note}", text::inert(path))]
}
