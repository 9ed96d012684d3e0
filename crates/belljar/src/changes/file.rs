//! `belljar file`: one file's history across sessions, and its contents at any turn.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use belljar_event::Witness;
use belljar_reading::revisions::{Row, Sources};
use belljar_workspace::Cause;
use serde_json::json;

use super::{absolute, patch};
use crate::here::Here;
use crate::text;

/// Show a file's history across sessions, or its contents at one turn
#[derive(clap::Args)]
pub struct Args {
    /// The file, which need not exist any more
    path: PathBuf,
    /// Print its contents in this session [default with --turn: the latest]
    #[arg(long, value_name = "SESSION")]
    session: Option<String>,
    /// Print its contents after this turn, or with 0 at the start
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
    /// Print the exact bytes, even to a pipe or a terminal
    #[arg(long, conflicts_with = "json")]
    raw: bool,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (dirs, path) = (Here::find()?.dirs, absolute(&self.path)?);
        ensure!(
            !path.is_dir() || path.is_symlink(),
            "{} is a directory; `belljar diff --path` shows what changed in one",
            self.path.display()
        );
        let sources = Sources::of(path, dirs)?;
        let mut out = io::stdout().lock();
        match self.session.is_some() || self.turn.is_some() {
            true => self.print_contents(&mut out, &sources)?,
            false => self.print_history(&mut out, &sources.rows()?)?,
        }
        Ok(ExitCode::SUCCESS)
    }

    fn print_history(&self, out: &mut impl Write, rows: &[Row]) -> io::Result<()> {
        if self.json {
            return rows.iter().try_for_each(|row| text::json_line(out, row));
        }
        let name = text::inert(&self.path.to_string_lossy()).into_owned();
        if rows.is_empty() {
            return writeln!(
                out,
                "No snapshot and no recorded tool call shows a change to {name}."
            );
        }
        let cells = rows.iter().map(|row| {
            let how = match (row.cause, &row.tool) {
                (_, Some(tool)) => format!("the agent's word: {}", text::one_line(tool, 30)),
                (Cause::Session, _) => "in the session".into(),
                (Cause::BetweenTurns, _) => "while the agent was idle".into(),
                (Cause::BetweenSessions, _) => "outside any jar, before this".into(),
                (Cause::Undo, _) => "by belljar undo".into(),
            };
            [
                text::local(row.time, "%b %e %H:%M"),
                row.session.clone(),
                row.turn.to_string(),
                row.change.into(),
                how,
            ]
        });
        let titles = ["SEEN", "SESSION", "TURN", "CHANGE", "HOW"].map(String::from);
        text::table(out, &Vec::from_iter([titles].into_iter().chain(cells)))?;
        writeln!(out, "Its contents at a turn: belljar file {name} --session SESSION --turn N")
    }

    fn print_contents(&self, out: &mut impl Write, sources: &Sources) -> anyhow::Result<()> {
        let session = sources.store.select(self.session.as_deref())?.id().to_string();
        let (contents, witness) = sources.contents(&session, self.turn)?;
        let contents = contents.with_context(|| {
            format!("{} did not exist at that point of session {session}", self.path.display())
        })?;
        if self.json {
            let content = String::from_utf8_lossy(&contents);
            return Ok(text::json_line(
                out,
                &json!({"session": session, "turn": self.turn, "witness": witness, "content": content}),
            )?);
        }
        if witness == Witness::Agent {
            eprintln!(
                "belljar: rebuilt from the agent's tool calls, with secrets redacted; changes by commands are unknown"
            );
        }
        match str::from_utf8(&contents) {
            _ if self.raw || patch::stdout_is_a_file() => out.write_all(&contents)?,
            Ok(text) => out.write_all(patch::inert_lines(text).as_bytes())?,
            Err(_) => bail!("it is not text; redirect it to a file, or add --raw"),
        }
        Ok(())
    }
}
