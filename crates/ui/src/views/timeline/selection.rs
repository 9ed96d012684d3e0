//! Which of a session's events one page of the timeline shows.

use std::collections::{BTreeMap, BTreeSet};

use belljar_event::Severity;
use belljar_findings::{Branch, Role};

use crate::case::Case;
use crate::links::Links;
use crate::views::Pager;
use crate::visit::Mistake;

const TURNS_PER_PAGE: usize = 20;
const TURNS_IN_REPORT: usize = 100;
const STEPS_PER_PAGE: usize = 100;
const ROWS_PER_PAGE: usize = 300;
/// A page shows about this many steps, and as many rows beneath them.
const BUDGET: usize = 400;

pub struct Selection<'a> {
    pub turns: Vec<ChosenTurn>,
    pub pager: Pager<'a>,
    pub is_narrowed: bool,
}

pub struct ChosenTurn {
    pub number: usize,
    pub steps: Vec<ChosenStep>,
    pub total: usize,
}

pub struct ChosenStep {
    /// The step itself and what lies beneath it, each with its depth.
    pub events: Vec<(u64, usize)>,
    pub hidden: u64,
}

struct Chooser<'a> {
    case: &'a Case,
    links: &'a Links,
    /// The event that the address leads to, and its causes.
    sought: Vec<u64>,
    /// Shown whatever the limits: those, and the events that findings cite with their causes.
    kept: BTreeSet<u64>,
}

impl<'a> Selection<'a> {
    pub fn of(
        case: &'a Case,
        links: &'a Links,
        flagged: &BTreeMap<usize, Severity>,
    ) -> Result<Self, Mistake> {
        let (outline, params) = (&case.outline, &links.params);
        let at = params.number("at")?.map(|seq| outline.owner(seq));
        let under: Option<u64> = params.number("under")?;
        let turn = under.or(at).map(|seq| outline.turn_of(seq)).or(params.number("turn")?);
        if turn.is_some_and(|turn| turn >= outline.chapters().len())
            || under.is_some_and(|seq| outline.role(seq) == Role::Absent)
        {
            return Err(Mistake::missing("this session has no such turn or event"));
        }
        let sought: Vec<_> = at.into_iter().flat_map(|seq| outline.ancestry(seq)).collect();
        let mut kept = BTreeSet::from_iter(sought.iter().copied());
        for cited in case.cited.keys() {
            outline.ancestry(*cited).all(|seq| kept.insert(seq));
        }
        let chooser = Chooser { case, links, sought, kept };
        match (turn, under) {
            (Some(turn), Some(seq)) => chooser.all_beneath(turn, seq),
            (Some(turn), None) => chooser.one_turn(turn),
            (None, _) => chooser.turns(flagged),
        }
    }
}

impl<'a> Chooser<'a> {
    fn turns(&self, flagged: &BTreeMap<usize, Severity>) -> Result<Selection<'a>, Mistake> {
        let (chapters, is_live) = (self.case.outline.chapters(), self.links.is_live());
        let prompts = chapters.len().saturating_sub(1);
        let per_page = if is_live { TURNS_PER_PAGE } else { TURNS_IN_REPORT };
        let pager = self.pager("Turns", (prompts, per_page), None)?;
        // Turn 0, what came before the first prompt, rides with the first page.
        let first = pager.range().start + usize::from(pager.range().start > 0);
        let mut numbers: BTreeSet<_> = (first..chapters.len().min(pager.range().end + 1)).collect();
        numbers.extend(flagged.keys().filter(|_| !is_live).take(TURNS_IN_REPORT));

        let branch = self.case.outline.branch(numbers.iter().map(|turn| chapters[*turn].seq));
        let share = (BUDGET / numbers.len().max(1)).clamp(20, STEPS_PER_PAGE);
        let choose = |number: usize| {
            let steps = branch.children(chapters[number].seq);
            let total = steps.clone().count();
            let is_growing = self.is_following() && number == prompts;
            let from = if is_growing { total.saturating_sub(share) } else { 0 };
            let shown = steps.enumerate().filter_map(|(index, step)| {
                ((from..from + share).contains(&index) || self.kept.contains(&step)).then_some(step)
            });
            ChosenTurn { number, steps: self.steps(&branch, shown.collect(), 2 * share), total }
        };
        Ok(Selection {
            turns: numbers.into_iter().map(choose).collect(),
            pager,
            is_narrowed: false,
        })
    }

    fn one_turn(&self, number: usize) -> Result<Selection<'a>, Mistake> {
        let prompt = self.case.outline.chapters()[number].seq;
        let branch = self.case.outline.branch([prompt]);
        let steps = branch.children(prompt);
        let total = steps.clone().count();
        let sought = steps.clone().position(|step| self.sought.contains(&step));
        let pager = self.pager("Steps", (total, STEPS_PER_PAGE), sought)?;
        let steps = self.steps(&branch, pager.of(steps).collect(), BUDGET);
        Ok(Selection { turns: vec![ChosenTurn { number, steps, total }], pager, is_narrowed: true })
    }

    fn all_beneath(&self, number: usize, seq: u64) -> Result<Selection<'a>, Mistake> {
        let outline = &self.case.outline;
        let branch = outline.branch([seq]);
        let pager = self.pager("Rows", (branch.beneath(seq).count(), ROWS_PER_PAGE), Some(0))?;
        let events = [(seq, 0)].into_iter().chain(pager.of(branch.beneath(seq))).collect();
        let prompt = outline.chapters()[number].seq;
        let total = outline.branch([prompt]).children(prompt).count();
        let turn = ChosenTurn { number, steps: vec![ChosenStep { events, hidden: 0 }], total };
        Ok(Selection { turns: vec![turn], pager, is_narrowed: true })
    }

    /// The steps share `budget` rows beneath them.
    fn steps(&self, branch: &Branch<'_>, steps: Vec<u64>, budget: usize) -> Vec<ChosenStep> {
        let has_rows = |step: &&u64| branch.children(**step).next().is_some();
        let sharers = steps.iter().filter(has_rows).count().max(1);
        let share = (budget / sharers).clamp(4, if steps.len() > 8 { 16 } else { 60 });
        let choose = |step| {
            let mut chosen = ChosenStep { events: vec![(step, 0)], hidden: 0 };
            for (index, (seq, depth)) in branch.beneath(step).enumerate() {
                match index < share || self.kept.contains(&seq) {
                    true => chosen.events.push((seq, depth)),
                    false => chosen.hidden += 1,
                }
            }
            chosen
        };
        steps.into_iter().map(choose).collect()
    }

    fn pager(
        &self,
        things: &'static str,
        size: (usize, usize),
        sought: Option<usize>,
    ) -> Result<Pager<'a>, Mistake> {
        let usual = if self.is_following() { size.0.saturating_sub(1) } else { 0 };
        Pager::new(self.links, ("page", things), size, sought.unwrap_or(usual))
    }

    /// While a session runs, its latest steps are the news.
    fn is_following(&self) -> bool {
        self.case.reading.running && self.links.is_live()
    }
}
