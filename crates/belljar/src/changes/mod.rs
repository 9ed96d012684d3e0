//! The commands that show and take back what sessions changed.

pub mod diff;
pub mod file;
pub mod review;
pub mod undo;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use belljar_event::RefChange;
use belljar_reading::patch;

use belljar_sys::Dirs;
use belljar_sys::dirs::real_path;
use belljar_workspace::{Project, Span};

use crate::text;

#[derive(clap::Args)]
struct Turns {
    /// Only this turn: from the Nth prompt to the next
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
    /// Everything from the Nth prompt on
    #[arg(long, value_name = "N", conflicts_with = "turn")]
    from_turn: Option<u32>,
}

impl Turns {
    fn span(&self) -> Span {
        self.turn.map(Span::Turn).or(self.from_turn.map(Span::FromTurn)).unwrap_or_default()
    }
}

/// The path as snapshots know it. A link of that name is meant, not its target.
fn absolute(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    Ok(match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real_path(parent).join(name),
        _ => real_path(&path),
    })
}

fn all_absolute(paths: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
    paths.iter().map(|path| absolute(path)).collect()
}

/// A failure is reported and no more, since these commands are how the user gets out of it.
fn sweep_after_crashes(project: &Project, dirs: &Dirs) {
    if let Err(error) = belljar_session::sweep_after_crashes(project, dirs) {
        crate::report(&error.into());
    }
}

fn ref_row(change: &RefChange) -> [String; 2] {
    [text::inert(&change.name).into(), belljar_reading::sections::moved(change)]
}

/// A heading and its rows, of which at most `limit` are shown. Nothing if there are none.
fn section(
    out: &mut impl Write,
    heading: &str,
    rows: impl Iterator<Item = [String; 2]>,
    limit: usize,
) -> io::Result<()> {
    let rows: Vec<_> = rows.collect();
    if rows.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n{heading}")?;
    text::indented_table(out, "  ", &rows[..rows.len().min(limit)])?;
    match rows.len().saturating_sub(limit) {
        0 => Ok(()),
        more => writeln!(out, "  and {more} more; --json lists them all"),
    }
}
