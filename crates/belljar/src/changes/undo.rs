//! `belljar undo`: preview, then take back, what a session changed.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{bail, ensure};
use belljar_event::{Body, Event, UserAction, Witness};
use belljar_reading::revisions::claims;
use belljar_record::{Session, Store};
use belljar_workspace::{Action, Claims, Left, Preview, Project, Reason, Request, Step, Undo};
use serde_json::json;

use super::{Turns, all_absolute, ref_row, section};
use crate::here::Here;
use crate::output::Output;
use crate::{confirm, text};

const MAX_ROWS: usize = 40;

/// Put a project back as it was before a session, a turn or a change to a path
#[derive(clap::Args)]
pub struct Args {
    /// The session's id, or the start or end of it [default: the latest]
    session: Option<String>,
    #[command(flatten)]
    turns: Turns,
    /// Only this file or directory
    #[arg(long, value_name = "PATH")]
    path: Vec<PathBuf>,
    /// Leave this file or directory as it is
    #[arg(long, value_name = "PATH")]
    keep: Vec<PathBuf>,
    /// Also undo the changes that are probably yours
    #[arg(long)]
    all: bool,
    /// Take back the session's latest undo
    #[arg(long, conflicts_with_all = ["turn", "from_turn", "path", "keep"])]
    redo: bool,
    /// Go ahead without asking
    #[arg(long, short)]
    yes: bool,
    /// Only preview
    #[arg(long, short = 'n', conflicts_with = "yes")]
    dry_run: bool,
    /// Print the preview, and any failures, as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let here = Here::find()?;
        let store = Store::new(&here.dirs.state);
        let session = store.select(self.session.as_deref())?;
        let request = Request {
            session: session.id().to_string(),
            span: self.turns.span(),
            only: all_absolute(&self.path)?,
            keep: all_absolute(&self.keep)?,
            all: self.all,
            redo: self.redo,
        };
        self.check_project(&here, &request)?;
        let mut undo = Undo::plan(&request, &here.dirs)?;
        let preview = undo.preview.clone();
        let mut out = Output;
        if !self.json {
            // A damaged record must not stand in the way of getting files back.
            self.describe(
                &mut out,
                &here,
                &session,
                &preview,
                &claims(&session, &here.dirs).unwrap_or_default(),
            )?;
        }

        let mut goes_ahead = self.yes && !preview.is_empty();
        if !self.yes && !self.dry_run && !self.json && !preview.is_empty() {
            // An unanswered question must not keep sessions from starting.
            drop(undo);
            writeln!(out)?;
            goes_ahead = confirm::ask("Go ahead?", "nothing was changed; add --yes to go ahead")?;
            if !goes_ahead {
                return Ok(confirm::declined());
            }
            undo = Undo::plan(&request, &here.dirs)?;
            ensure!(
                undo.preview == preview,
                "the project has changed since the preview; try again"
            );
        }
        let failures = if goes_ahead { undo.apply()? } else { Vec::new() };
        if self.json {
            let mut result = json!(preview);
            (result["applied"], result["failures"]) = (json!(goes_ahead), json!(failures));
            text::json_line(&mut out, &result)?;
        } else if goes_ahead {
            let rows = failures.iter().map(|failure| {
                [&failure.path, &failure.cause].map(|cell| text::inert(cell).into())
            });
            section(&mut out, "Could not be put back:", rows, MAX_ROWS)?;
            let done = if failures.is_empty() { "Done" } else { "The rest is done" };
            match self.redo {
                true => writeln!(out, "\n{done}.")?,
                false => writeln!(
                    out,
                    "\n{done}. To take this back: belljar undo {} --redo",
                    session.id()
                )?,
            }
        }
        if goes_ahead {
            let removed =
                preview.steps.iter().filter(|step| step.action == Action::Remove).count() as u64;
            let did = UserAction::Undo { restored: preview.steps.len() as u64 - removed, removed };
            session.append(&[Event::now(Witness::User, Body::UserAction(did))])?;
        }
        Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// Refuses to guess between projects, and sweeps up after any session that crashed.
    fn check_project(&self, here: &Here, request: &Request) -> anyhow::Result<()> {
        let project = Project::of_session(&request.session, &here.dirs)?;
        let root = here.dirs.display(project.root());
        if self.session.is_none()
            && !here.cwd.starts_with(project.root())
            && project.jar_writable().contains(&here.cwd)
        {
            bail!(
                "the latest session, {}, ran in {root}, not here; name the session to undo (`belljar sessions --project .` lists this project's)",
                request.session
            );
        }
        if let Some(path) =
            request.only.iter().chain(&request.keep).find(|path| !project.contains(path))
        {
            bail!("{} is not in the session's project, {root}", path.display());
        }
        super::sweep_after_crashes(&project, &here.dirs);
        Ok(())
    }

    fn describe(
        &self,
        out: &mut impl Write,
        here: &Here,
        session: &Session,
        preview: &Preview,
        claims: &Claims,
    ) -> io::Result<()> {
        let root = Path::new(&preview.root);
        let what = if self.redo { "the latest undo of session" } else { "session" };
        let subject =
            format!("{what} {} in {}", session.id(), text::inert(&here.dirs.display(root)));
        match preview.is_empty() {
            true if self.session.is_none() && !self.redo => writeln!(
                out,
                "There is nothing to undo of {subject}.\nTo undo an earlier session, name it: `belljar sessions --project .` lists them."
            )?,
            true => writeln!(out, "There is nothing to undo of {subject}.")?,
            false => writeln!(out, "Undoing {subject}:")?,
        }
        let named = claims.named();
        let is_named = |step: &&Step| {
            self.redo || root.join(&step.path).ancestors().any(|path| named.contains(path))
        };
        let (by_agent, unnamed): (Vec<_>, Vec<_>) = preview.steps.iter().partition(is_named);
        section(out, "Files", by_agent.into_iter().map(step_row), MAX_ROWS)?;
        let heading = match claims.has_calls {
            true => {
                "Files that no tool call names. If you made one of these changes, add --keep PATH"
            }
            false => {
                "Files. If you made one of these changes while the session ran, add --keep PATH"
            }
        };
        section(out, heading, unnamed.into_iter().map(step_row), MAX_ROWS)?;
        let data = (preview.git_files > 0)
            .then(|| ["data".into(), text::count(preview.git_files, "file") + " in .git"]);
        section(out, "Git", preview.refs.iter().map(ref_row).chain(data), MAX_ROWS)?;

        let is_yours =
            |left: &&Left| matches!(left.reason, Reason::ProbablyYours | Reason::OtherWorktree);
        let (yours, others): (Vec<_>, Vec<_>) = preview.left.iter().partition(is_yours);
        section(
            out,
            "Probably yours, so left as it is unless you add --all",
            yours.into_iter().map(left_row),
            MAX_ROWS,
        )?;
        section(out, "Left as it is", others.into_iter().map(left_row), MAX_ROWS)?;
        section(out, "Not covered", preview.not_covered.iter().map(left_row), MAX_ROWS)?;
        writeln!(out, "\nUndo reaches nothing outside the project, such as a push or a database.")
    }
}

fn step_row(step: &Step) -> [String; 2] {
    let action = match step.action {
        Action::Restore => "restore",
        Action::Recreate => "bring back",
        Action::Remove => "remove",
    };
    [action.into(), text::inert(&step.path).into()]
}

fn left_row(left: &Left) -> [String; 2] {
    [text::inert(&left.path).into(), left.reason.describe().into()]
}
