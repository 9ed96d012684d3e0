//! `belljar file`: one file's history across sessions, and its contents at any turn.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, anyhow, bail, ensure};
use belljar_event::{Action, Change, Timestamp, Witness};
use belljar_record::{NOT_AVAILABLE, Store};
use belljar_sys::{Dirs, Tree};
use belljar_workspace::{Cause, Claim, Claims, History, Project, replay};
use serde::Serialize;
use serde_json::json;

use super::{absolute, claims, patch};
use crate::here::Here;
use crate::text;

/// The most that is read of a file to work backward from.
const MAX_REPLAYED: u64 = 16 << 20;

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

#[derive(Serialize)]
struct Row {
    time: Timestamp,
    session: String,
    turn: u32,
    change: &'static str,
    cause: Cause,
    /// A snapshot, or only the agent's word.
    witness: Witness,
    tool: Option<String>,
    size: Option<u64>,
    sha256: Option<String>,
}

struct Sources {
    dirs: Dirs,
    store: Store,
    path: PathBuf,
    history: Option<History>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (dirs, path) = (Here::find()?.dirs, absolute(&self.path)?);
        ensure!(
            !path.is_dir() || path.is_symlink(),
            "{} is a directory; `belljar diff --path` shows what changed in one",
            self.path.display()
        );
        let mut known =
            path.ancestors().skip(1).filter_map(|dir| Project::known_at(dir, &dirs).transpose());
        let history = known.next().transpose()?.map(History::of_project).transpose()?.flatten();
        let sources = Sources { store: Store::new(&dirs.state), dirs, path, history };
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
        let (contents, witness) = match History::of_session(&session, &sources.dirs) {
            Ok(history) if history.project.contains(&sources.path) => {
                let version = history.version(&sources.path, &session, self.turn)?;
                let read = version.map(|version| history.read(&version)).transpose()?.transpose();
                (
                    read.map_err(|why| {
                        anyhow!("the snapshot does not hold it: {}", why.describe())
                    })?,
                    Witness::Git,
                )
            }
            Ok(_) | Err(belljar_workspace::Error::NoSnapshots(_)) => {
                (sources.replay(&session, self.turn)?, Witness::Agent)
            }
            Err(error) => return Err(error.into()),
        };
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

impl Sources {
    fn rows(&self) -> anyhow::Result<Vec<Row>> {
        let mut rows = Vec::new();
        for revision in self
            .history
            .iter()
            .map(|history| history.revisions(&self.path))
            .next()
            .transpose()?
            .into_iter()
            .flatten()
        {
            let after = revision.after.as_ref();
            rows.push(Row {
                change: Change::between(revision.before.is_some(), after.is_some()).name(),
                size: after.map(|version| version.size),
                sha256: after.and_then(|version| version.sha256()),
                time: revision.time,
                session: revision.session,
                turn: revision.turn,
                cause: revision.cause,
                witness: Witness::Git,
                tool: None,
            });
        }
        let with_snapshots: HashSet<_> = self.history.iter().flat_map(History::sessions).collect();
        for (session, claims) in self.claims(|session| !with_snapshots.contains(session))? {
            rows.extend(claims.about(&self.path).map(|claim| Row {
                change: match claim.action {
                    Action::Write { .. } => "written",
                    Action::Edit { .. } => "edited",
                    _ => "deleted",
                },
                time: claim.time,
                session: session.clone(),
                turn: claim.turn,
                cause: Cause::Session,
                witness: Witness::Agent,
                tool: Some(claim.tool.clone()),
                size: None,
                sha256: None,
            }));
        }
        rows.sort_by_key(|row| row.time);
        Ok(rows)
    }

    /// The claims of the wanted sessions that ran in the file's project, oldest first. A file
    /// outside every project could have been written from any.
    fn claims(&self, is_wanted: impl Fn(&str) -> bool) -> anyhow::Result<Vec<(String, Claims)>> {
        let mut summaries = self.store.summaries()?.collect::<Result<Vec<_>, _>>()?;
        let holds_it = |summary: &belljar_record::Summary| {
            summary.start.as_ref().is_some_and(|start| self.path.starts_with(&start.project))
        };
        if summaries.iter().any(holds_it) {
            summaries.retain(holds_it);
        }
        let ids = summaries
            .iter()
            .rev()
            .filter(|summary| summary.start.is_some())
            .map(|summary| summary.id.to_string());
        ids.filter(|id| is_wanted(id))
            .map(|id| Ok((id.clone(), claims(&self.store.find(&id)?, &self.dirs)?)))
            .collect()
    }

    fn replay(&self, session: &str, turn: Option<u32>) -> anyhow::Result<Option<Vec<u8>>> {
        let own = claims(&self.store.find(session)?, &self.dirs)?;
        if let Some(turn) = turn.filter(|&turn| turn > own.turns()) {
            bail!(belljar_workspace::Error::NoSuchTurn { turn, turns: own.turns() });
        }
        let is_earlier = |claim: &&Claim| turn.is_none_or(|turn| turn > 0 && claim.turn <= turn);
        let (earlier, mut later): (Vec<_>, Vec<_>) = own.about(&self.path).partition(is_earlier);
        ensure!(
            !earlier.is_empty() || !later.is_empty(),
            "session {session} has no snapshot of it, and none of its tool calls wrote it"
        );
        let since = self.claims(|other| other > session)?;
        later.extend(since.iter().flat_map(|(_, claims)| claims.about(&self.path)));
        let text = replay(&earlier, &later, current_text(&self.path));
        let text =
            text.context("the recorded writes and edits do not settle its contents at that point")?;
        ensure!(
            !text.as_ref().is_some_and(|text| text.contains(NOT_AVAILABLE)),
            "the recorded contents have been pruned"
        );
        Ok(text.map(String::into_bytes))
    }
}

fn current_text(path: &Path) -> Option<String> {
    let bytes = Tree::open(path.parent()?).ok()?.read(path.file_name()?.as_ref(), MAX_REPLAYED);
    String::from_utf8(bytes.ok()?).ok()
}
