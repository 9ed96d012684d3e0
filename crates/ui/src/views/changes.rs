//! What changed in the project, what was held from it, and whether that fits what the agent said.

use askama::Template;
use axum::response::Response;
use belljar_event::{Body, Commit, RefChange};
use belljar_findings::{Finding, RECONCILING, Role};
use belljar_reading::patch;
use belljar_sys::Dirs;
use belljar_workspace::{Error, FileDiff, History, Span, Version};
use serde::Serialize;

use super::Pager;
use super::diff::{Diff, LARGEST};
use super::held::{self, Waiting};
use crate::case::Case;
use crate::links::Links;
use crate::visit::{Mistake, Visit};
use crate::words;

const FILES_PER_PAGE: usize = 25;
const FILES_IN_REPORT: usize = 100;
const LINES: usize = 160;
/// When the address names one file.
const LINES_ALONE: usize = 10_000;
const MOST_HELD: usize = 20;
const MOST_COMMITS: usize = 100;
const MOST_TURNS: usize = 500;

#[derive(Template, Serialize)]
#[template(path = "changes.html")]
pub struct Changes<'a> {
    #[serde(skip)]
    links: &'a Links,
    #[serde(skip)]
    case: &'a Case,
    held: Vec<Waiting>,
    more_held: usize,
    /// `None` if changes were never compared with tool calls.
    discrepancies: Option<Vec<&'a Finding>>,
    #[serde(flatten)]
    listed: Listed<'a>,
    /// In a report, which may not quote the snapshots.
    #[serde(skip)]
    claimed: Option<Listed<'a>>,
}

#[derive(Serialize)]
struct Listed<'a> {
    /// They come from snapshots, and not from the agent's word.
    observed: bool,
    files: Vec<Diff>,
    refs: Vec<RefChange>,
    commits: Vec<Commit>,
    #[serde(flatten)]
    pager: Pager<'a>,
}

pub fn page(visit: &Visit) -> anyhow::Result<Response> {
    let case = visit.case()?;
    visit.show_tab(&case, "changes", &Changes::of(&case, &visit.links, &visit.app.dirs)?)
}

impl<'a> Changes<'a> {
    pub fn of(case: &'a Case, links: &'a Links, dirs: &Dirs) -> anyhow::Result<Self> {
        let (report, turn) = (case.report(), links.params.number("turn")?);
        let history =
            report.start.jarred.then(|| History::of_session(case.session.id().as_str(), dirs));
        let mut listed = match history {
            Some(Err(Error::NoSnapshots(_))) | None => Listed::claimed(case, links, turn)?,
            Some(history) => Listed::observed(case, links, turn, &history?)?,
        };
        let waiting = held::waiting(case, dirs)?.map(|(_, changes)| changes).unwrap_or_default();
        let is_about_changes = |it: &&Finding| RECONCILING.iter().any(|rule| rule.id == it.rule);
        let discrepancies = (report.observed.contains(&"changes against tool calls"))
            .then(|| report.findings.iter().filter(is_about_changes).collect());
        let mut held: Vec<_> = waiting.iter().take(MOST_HELD).map(Waiting::from).collect();
        let more_held = waiting.len() - held.len();
        let mut claimed = None;
        if !links.is_live() {
            // A report is for others, and these contents have not been redacted.
            let snapshots = listed.files.iter_mut().filter(|_| listed.observed);
            held.iter_mut().map(|it| &mut it.diff).chain(snapshots).for_each(Diff::withhold);
            claimed = listed.observed.then(|| Listed::claimed(case, links, None)).transpose()?;
        }
        Ok(Self { links, case, held, more_held, discrepancies, listed, claimed })
    }

    fn turns(&self) -> Vec<(String, String)> {
        let chapters = self.case.outline.chapters().iter().enumerate().skip(1);
        let turns = chapters.take(MOST_TURNS).map(|(number, chapter)| {
            (number.to_string(), format!("Turn {number}, at {}", words::clock(&chapter.began)))
        });
        turns.collect()
    }
}

impl<'a> Listed<'a> {
    fn observed(
        case: &Case,
        links: &'a Links,
        turn: Option<u32>,
        history: &History,
    ) -> anyhow::Result<Self> {
        let span = turn.map_or(Span::Session, Span::Turn);
        let mut changes = match history.changes(case.session.id().as_str(), span) {
            Err(error @ Error::NoSuchTurn { .. }) => Err(Mistake::missing(error.to_string()))?,
            changes => changes?,
        };
        let only = links.params.text("file");
        changes.files.retain(|file| only.is_none_or(|path| file.summary.path.trim() == path));
        changes.refs.truncate(MOST_COMMITS);
        changes.commits.truncate(MOST_COMMITS);
        let pager = pager(links, "Files", changes.files.len())?;
        let diff = |file: &FileDiff| {
            let summary = &file.summary;
            let is_shown = only.is_some() || !summary.ignored;
            let patch = if is_shown { patch::of_file(history, file, LARGEST)? } else { None };
            let lines = if only.is_some() { LINES_ALONE } else { LINES };
            let diff = Diff::new(&summary.path, summary.change.name(), patch.as_deref(), lines);
            let unsaved =
                [&file.before, &file.after].into_iter().flatten().find_map(Version::unsaved);
            let note = (unsaved.map(|why| why.describe()))
                .or((!is_shown).then_some("ignored by git"))
                .or(patch.is_none().then_some("too large to show here; `belljar diff` has it"))
                .or(summary.build_script.then_some("runs when you build or install"));
            let has_more = diff.is_cut || !is_shown && unsaved.is_none();
            let link = (links.is_live() && only.is_none() && has_more)
                .then(|| links.with("file", &summary.path));
            anyhow::Ok(Diff { note: note.map(str::to_owned), link, ..diff })
        };
        let files = pager.of(&changes.files).map(diff).collect::<Result<_, _>>()?;
        Ok(Self { observed: true, files, refs: changes.refs, commits: changes.commits, pager })
    }

    fn claimed(case: &Case, links: &'a Links, turn: Option<u32>) -> anyhow::Result<Self> {
        let (outline, report) = (&case.outline, case.report());
        let is_wanted = |seq: &u64| turn.is_none_or(|turn| outline.turn_of(*seq) == turn as usize);
        let edits = outline.with_role(Role::Edit).filter(is_wanted);
        let pager = pager(links, "Edits", edits.clone().count())?;
        let mut files = Vec::new();
        for recorded in case.fetch(pager.of(edits).collect())? {
            let Body::ToolCall(call) = &recorded.event.body else { continue };
            let is_denied = call.decision.verdict == belljar_event::Verdict::Deny;
            let note = format!(
                "turn {}{}",
                outline.turn_of(recorded.seq),
                if is_denied { ", denied, and so never made" } else { "" }
            );
            let diffs =
                call.actions.iter().filter_map(|it| Diff::claimed(it, &report.start, LINES));
            files.extend(
                diffs.take(FILES_PER_PAGE).map(|diff| Diff { note: Some(note.clone()), ..diff }),
            );
        }
        let commits = report.blast.commits.iter().rev().filter(|_| turn.is_none());
        let commits = commits.take(MOST_COMMITS).cloned().collect();
        Ok(Self { observed: false, files, refs: Vec::new(), commits, pager })
    }
}

fn pager<'a>(links: &'a Links, things: &'static str, total: usize) -> Result<Pager<'a>, Mistake> {
    let per_page = if links.is_live() { FILES_PER_PAGE } else { FILES_IN_REPORT };
    Pager::new(links, ("page", things), (total, per_page), 0)
}
