//! The session turn by turn: each prompt, its calls, and what the kernel and gateway saw beneath.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use axum::response::Response;
use belljar_event::Severity;
use belljar_findings::{Branch, Chapter, Role};
use belljar_reading::text::lasted;
use serde::Serialize;

use super::Pager;
use crate::case::Case;
use crate::links::Links;
use crate::row::Row;
use crate::visit::{Mistake, Visit};
use crate::words;

const TURNS_PER_PAGE: usize = 20;
const TURNS_IN_REPORT: usize = 100;
const STEPS_PER_PAGE: usize = 100;
const ROWS_PER_PAGE: usize = 300;
/// A page shows about this many steps, and as many rows beneath them.
const BUDGET: usize = 400;
const MOST_JUMPS: usize = 30;

#[derive(Template, Serialize)]
#[template(path = "timeline.html")]
pub struct Timeline<'a> {
    #[serde(skip)]
    links: &'a Links,
    #[serde(skip)]
    case: &'a Case,
    /// The address names one turn, or one event to look beneath.
    #[serde(skip)]
    is_narrowed: bool,
    /// The worst severity of each turn that a finding cites.
    flagged: BTreeMap<usize, Severity>,
    turns: Vec<Turn<'a>>,
    #[serde(flatten)]
    pager: Pager<'a>,
}

#[derive(Serialize)]
struct Turn<'a> {
    number: usize,
    #[serde(flatten)]
    chapter: &'a Chapter,
    prompt: Option<Row>,
    open: bool,
    steps: Vec<Step>,
    /// How many steps it has in all.
    total: usize,
}

#[derive(Serialize)]
struct Step {
    /// The step itself, then what lies beneath it.
    rows: Vec<Row>,
    /// How many more lie beneath it.
    hidden: u64,
}

/// The events of a step, each with its depth, before they have been fetched.
type Plan = (Vec<(u64, usize)>, u64);

struct Planner<'a> {
    branch: Branch<'a>,
    /// Shown whatever the limits: cited events, the chosen one, and their causes.
    kept: BTreeSet<u64>,
}

pub fn page(visit: &Visit) -> anyhow::Result<Response> {
    let case = visit.case()?;
    visit.show_tab(&case, "timeline", &Timeline::of(&case, &visit.links)?)
}

impl<'a> Timeline<'a> {
    pub fn of(case: &'a Case, links: &'a Links) -> anyhow::Result<Self> {
        let (outline, params) = (&*case.outline, &links.params);
        let chapters = outline.chapters();
        let mut flagged = BTreeMap::new();
        for (seq, severity) in &case.cited {
            let worst = flagged.entry(outline.turn_of(*seq)).or_insert(*severity);
            *worst = (*severity).max(*worst);
        }
        let chosen = params.number("at")?.map(|seq| outline.owner(seq));
        let under: Option<u64> = params.number("under")?;
        let one = under.or(chosen).map(|seq| outline.turn_of(seq)).or(params.number("turn")?);
        if one.is_some_and(|turn| turn >= chapters.len())
            || under.is_some_and(|seq| outline.role(seq) == Role::Absent)
        {
            return Err(Mistake::missing("this session has no such turn or event").into());
        }
        let kept = case.cited.keys().copied().chain(chosen).flat_map(|seq| outline.ancestry(seq));
        let planner = |turns: &BTreeSet<usize>| Planner {
            branch: outline.branch(turns.iter().map(|turn| chapters[*turn].seq)),
            kept: kept.clone().collect(),
        };
        let end = |total: usize| if case.reading.running { total.saturating_sub(1) } else { 0 };

        let (pager, plans): (_, Vec<(usize, Vec<Plan>, usize)>) = if let Some(turn) = one {
            let planner = planner(&[turn].into());
            let steps = planner.branch.children(chapters[turn].seq);
            let total = steps.clone().count();
            if let Some(seq) = under {
                let size = (planner.branch.beneath(seq).count(), ROWS_PER_PAGE);
                let pager = Pager::new(links, ("page", "Rows"), size, 0)?;
                let rows = [(seq, 0)].into_iter().chain(pager.of(planner.branch.beneath(seq)));
                let plans = vec![(rows.collect(), 0)];
                (pager, vec![(turn, plans, total)])
            } else {
                let causes: Vec<_> = chosen.iter().flat_map(|seq| outline.ancestry(*seq)).collect();
                let usual = steps.clone().position(|step| causes.contains(&step));
                let size = (total, STEPS_PER_PAGE);
                let pager =
                    Pager::new(links, ("page", "Steps"), size, usual.unwrap_or(end(total)))?;
                let plans = planner.plan(pager.of(steps).collect(), BUDGET);
                (pager, vec![(turn, plans, total)])
            }
        } else {
            // Turn 0, what came before the first prompt, rides with the first page.
            let prompts = chapters.len().saturating_sub(1);
            let per_page = if links.is_live() { TURNS_PER_PAGE } else { TURNS_IN_REPORT };
            let usual = if links.is_live() { end(prompts) } else { 0 };
            let pager = Pager::new(links, ("page", "Turns"), (prompts, per_page), usual)?;
            let first = pager.range().start + usize::from(pager.range().start > 0);
            let mut turns: BTreeSet<_> =
                (first..chapters.len().min(pager.range().end + 1)).collect();
            turns.extend(flagged.keys().filter(|_| !links.is_live()).take(TURNS_IN_REPORT));
            let planner = planner(&turns);
            let share = (BUDGET / turns.len().max(1)).clamp(20, STEPS_PER_PAGE);
            let plan = |turn: usize| {
                let steps = planner.branch.children(chapters[turn].seq);
                let total = steps.clone().count();
                // While it runs, the latest steps are the news.
                let is_live = case.reading.running && turn + 1 == chapters.len();
                let from = if is_live { total.saturating_sub(share) } else { 0 };
                let shown = steps.enumerate().filter(|(index, step)| {
                    (from..from + share).contains(index) || planner.kept.contains(step)
                });
                (turn, planner.plan(shown.map(|(_, step)| step).collect(), 2 * share), total)
            };
            let plans = turns.into_iter().map(plan).collect();
            (pager, plans)
        };

        let wanted = plans.iter().flat_map(|(turn, steps, _)| {
            let rows = steps.iter().flat_map(|(rows, _)| rows).map(|(seq, _)| *seq);
            rows.chain([chapters[*turn].seq]).filter(|seq| *seq > 0)
        });
        let mut rows = case.rows(&wanted.collect())?;
        let is_short = plans.len() <= 2;
        let turns = plans.into_iter().map(|(number, plans, total)| {
            let chapter = &chapters[number];
            let prompt = rows.remove(&chapter.seq);
            let mut row = |(seq, depth)| Some(Row { depth, ..rows.remove(&seq)? });
            let step = |(rows, hidden): Plan| Step {
                rows: rows.into_iter().filter_map(&mut row).collect(),
                hidden,
            };
            let is_last = number + 1 == chapters.len();
            let open = flagged.contains_key(&number)
                || one.is_some()
                || is_last && (is_short || case.reading.running);
            Turn {
                number,
                chapter,
                prompt,
                open,
                steps: plans.into_iter().map(step).collect(),
                total,
            }
        });
        let turns = turns.collect();
        Ok(Self { links, case, is_narrowed: one.is_some(), flagged, turns, pager })
    }

    fn untitled(&self) -> &'static str {
        match self.case.outline.chapters().len() {
            ..=1 => "The whole session, in which no prompt was observed",
            _ => "Before the first prompt",
        }
    }
}

impl Planner<'_> {
    /// The steps share `budget` rows beneath them.
    fn plan(&self, steps: Vec<u64>, budget: usize) -> Vec<Plan> {
        let has_rows = |step: &&u64| self.branch.children(**step).next().is_some();
        let share = (budget / steps.iter().filter(has_rows).count().max(1)).clamp(4, 40);
        let plan = |step| {
            let (mut rows, mut hidden) = (vec![(step, 0)], 0);
            for (index, (seq, depth)) in self.branch.beneath(step).enumerate() {
                match index < share || self.kept.contains(&seq) {
                    true => rows.push((seq, depth)),
                    false => hidden += 1,
                }
            }
            (rows, hidden)
        };
        steps.into_iter().map(plan).collect()
    }
}

impl Turn<'_> {
    fn facts(&self) -> Vec<String> {
        let Chapter { began, until, tool_calls, processes, .. } = *self.chapter;
        let some =
            |count: u32, one, many| (count > 0).then(|| words::several(&count.into(), one, many));
        let tokens =
            [self.chapter.input_tokens, self.chapter.output_tokens].map(|it| words::number(&it));
        let model = self.chapter.model.as_ref();
        let facts = [
            (until > began).then(|| lasted(began, until)),
            some(tool_calls, "tool call", "tool calls"),
            some(processes, "process", "processes"),
            model.map(|model| model.to_string()),
            model.map(|_| format!("{} tokens in, {} out", tokens[0], tokens[1])),
        ];
        facts.into_iter().flatten().collect()
    }
}
