//! The session turn by turn: each prompt, its calls, and what the kernel and gateway saw beneath.

mod selection;

use std::collections::BTreeMap;

use askama::Template;
use axum::response::Response;
use belljar_event::Severity;
use belljar_findings::Chapter;
use belljar_reading::text::lasted;
use serde::Serialize;

use self::selection::{ChosenStep, ChosenTurn, Selection};
use super::Pager;
use crate::case::Case;
use crate::links::Links;
use crate::row::Row;
use crate::visit::Visit;
use crate::words;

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

pub fn page(visit: &Visit) -> anyhow::Result<Response> {
    let case = visit.case()?;
    visit.show_tab(&case, "timeline", &Timeline::of(&case, &visit.links)?)
}

impl<'a> Timeline<'a> {
    pub fn of(case: &'a Case, links: &'a Links) -> anyhow::Result<Self> {
        let chapters = case.outline.chapters();
        let mut flagged = BTreeMap::new();
        for (seq, severity) in &case.cited {
            let worst = flagged.entry(case.outline.turn_of(*seq)).or_insert(*severity);
            *worst = (*severity).max(*worst);
        }
        let Selection { turns, pager, is_narrowed } = Selection::of(case, links, &flagged)?;
        let wanted = turns.iter().flat_map(|turn| {
            let rows = turn.steps.iter().flat_map(|step| &step.events).map(|(seq, _)| *seq);
            rows.chain([chapters[turn.number].seq]).filter(|seq| *seq > 0)
        });
        let mut rows = case.rows(&wanted.collect())?;
        let is_last_open = turns.len() <= 2 || case.reading.running;
        let turn = |ChosenTurn { number, steps, total }| {
            let chapter = &chapters[number];
            let prompt = rows.remove(&chapter.seq);
            let mut row = |(seq, depth)| Some(Row { depth, ..rows.remove(&seq)? });
            let step = |ChosenStep { events, hidden }| Step {
                rows: events.into_iter().filter_map(&mut row).collect(),
                hidden,
            };
            let open = flagged.contains_key(&number)
                || is_narrowed
                || is_last_open && number + 1 == chapters.len();
            Turn {
                number,
                chapter,
                prompt,
                open,
                steps: steps.into_iter().map(step).collect(),
                total,
            }
        };
        let turns = turns.into_iter().map(turn).collect();
        Ok(Self { links, case, is_narrowed, flagged, turns, pager })
    }

    fn untitled(&self) -> &'static str {
        match self.case.outline.chapters().len() {
            ..=1 => "The whole session, in which no prompt was observed",
            _ => "Before the first prompt",
        }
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
