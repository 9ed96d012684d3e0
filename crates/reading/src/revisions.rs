//! One file's history across sessions: from snapshots where there are any, else from tool calls.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use belljar_event::{Action, Change, Timestamp, Witness};
use belljar_record::{NOT_AVAILABLE, Session, Store};
use belljar_sys::{Dirs, Tree};
use belljar_workspace::{Cause, Claim, Claims, History, Project, replay};
use serde::Serialize;

/// The most that is read of a file to work backward from.
const MAX_REPLAYED: u64 = 16 << 20;

#[derive(Serialize)]
pub struct Row {
    pub time: Timestamp,
    pub session: String,
    pub turn: u32,
    pub change: &'static str,
    pub cause: Cause,
    /// A snapshot, or only the agent's word.
    pub witness: Witness,
    pub tool: Option<String>,
    pub size: Option<u64>,
    pub sha256: Option<String>,
}

/// Where the changes to one file are known from.
pub struct Sources {
    dirs: Dirs,
    pub store: Store,
    path: PathBuf,
    history: Option<History>,
}

impl Sources {
    /// `path` is as snapshots know it.
    pub fn of(path: PathBuf, dirs: Dirs) -> anyhow::Result<Self> {
        let mut known =
            path.ancestors().skip(1).filter_map(|dir| Project::known_at(dir, &dirs).transpose());
        let history = known.next().transpose()?.map(History::of_project).transpose()?.flatten();
        Ok(Self { store: Store::new(&dirs.state), dirs, path, history })
    }

    /// After a turn, or else at the end of the session. `None` if it did not exist then.
    pub fn contents(
        &self,
        session: &str,
        turn: Option<u32>,
    ) -> anyhow::Result<(Option<Vec<u8>>, Witness)> {
        Ok(match History::of_session(session, &self.dirs) {
            Ok(history) if history.project.contains(&self.path) => {
                let version = history.version(&self.path, session, turn)?;
                let read = version.map(|version| history.read(&version)).transpose()?.transpose();
                (
                    read.map_err(|why| {
                        anyhow!("the snapshot does not hold it: {}", why.describe())
                    })?,
                    Witness::Git,
                )
            }
            Ok(_) | Err(belljar_workspace::Error::NoSnapshots(_)) => {
                (self.replay(session, turn)?, Witness::Agent)
            }
            Err(error) => return Err(error.into()),
        })
    }

    /// Oldest first.
    pub fn rows(&self) -> anyhow::Result<Vec<Row>> {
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
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let mut found = Vec::new();
        for id in ids.filter(|id| is_wanted(id)) {
            let session = self.store.find(&id)?;
            if session.mentions(&name)? {
                found.push((id, claims(&session, &self.dirs)?.only_about(&self.path)));
            }
        }
        Ok(found)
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

/// What a session's tool calls say that they wrote.
pub fn claims(session: &Session, dirs: &Dirs) -> anyhow::Result<Claims> {
    let mut claims = Claims::new(&dirs.home);
    for recorded in session.events()? {
        claims.add(recorded?.event);
    }
    Ok(claims)
}

fn current_text(path: &Path) -> Option<String> {
    let bytes = Tree::open(path.parent()?).ok()?.read(path.file_name()?.as_ref(), MAX_REPLAYED);
    String::from_utf8(bytes.ok()?).ok()
}
