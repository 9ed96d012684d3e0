//! The causes of a finding as a layered graph: prompt, call, process, file or host, finding.
//!
//! The same events and the same choices always give the same picture.

mod layout;

use std::collections::{BTreeMap, BTreeSet};

use belljar_event::Severity;
pub use layout::{Column, Edge, Graph, Layer, Node, Subject};

use crate::{Finding, Outline, Role};

/// How many more children each opening of a node shows.
const PER_OPENING: usize = 12;
const MOST_EVENTS: usize = 240;
const MOST_OTHER_FINDINGS: usize = 4;
/// Of a longer chain of causes, only this many at either end are shown.
const CHAIN_ENDS: usize = 4;

#[derive(Clone, Copy)]
pub enum Root<'a> {
    Finding(&'a Finding),
    Event(u64),
}

/// The events to draw: the root's own, what led to them, and the children of opened nodes.
pub struct Neighbourhood<'a> {
    outline: &'a Outline,
    /// Each with how many of its children are left out.
    events: BTreeMap<u64, usize>,
    /// The root first. Each has its evidence among the events.
    findings: Vec<(&'a Finding, BTreeSet<u64>)>,
    /// The root's events and their causes.
    trail: BTreeSet<u64>,
    root: Root<'a>,
}

impl<'a> Neighbourhood<'a> {
    /// An event that `opened` repeats shows more of its children each time.
    pub fn around(
        root: Root<'a>,
        opened: &[u64],
        outline: &'a Outline,
        findings: &'a [Finding],
    ) -> Self {
        let evidence = |finding: &Finding| -> BTreeSet<u64> {
            finding.evidence.iter().map(|seq| outline.owner(*seq)).collect()
        };
        let seeds = match root {
            Root::Finding(finding) => evidence(finding),
            Root::Event(seq) => [outline.owner(seq)].into(),
        };
        let mut trail = BTreeSet::new();
        for seed in seeds.into_iter().filter(|seq| outline.role(*seq) != Role::Absent) {
            let chain: Vec<_> = outline.ancestry(seed).collect();
            trail.extend(chain.iter().take(CHAIN_ENDS).chain(chain.iter().rev().take(CHAIN_ENDS)));
        }

        let branch = outline.branch(trail.iter().copied());
        let effects = |seq| branch.children(seq).filter(|it| outline.role(*it) != Role::Note);
        let mut shown = trail.clone();
        for &seq in opened {
            let room = PER_OPENING.min(MOST_EVENTS.saturating_sub(shown.len()));
            let is_new = |it: &u64| shown.contains(&seq) && !shown.contains(it);
            let mut more: Vec<_> = effects(seq).filter(is_new).collect();
            // Those nearest to the root's own cause say the most about it.
            let cause = effects(seq).find(|it| trail.contains(it)).unwrap_or(0);
            more.sort_unstable_by_key(|it| (it.abs_diff(cause), *it));
            shown.extend(more.into_iter().take(room));
        }

        let is_root = |it: &Finding| matches!(root, Root::Finding(root) if root.id == it.id);
        let (own, others): (Vec<_>, Vec<_>) = (findings.iter())
            .map(|finding| (finding, &evidence(finding) & &shown))
            .filter(|(finding, cited)| {
                is_root(finding) || finding.severity > Severity::Info && !cited.is_empty()
            })
            .partition(|(finding, _)| is_root(finding));
        let most_others = if opened.is_empty() { 0 } else { MOST_OTHER_FINDINGS };
        let findings = own.into_iter().chain(others.into_iter().take(most_others));
        let left_out = |seq| effects(seq).filter(|it| !shown.contains(it)).count();
        let events = shown.iter().map(|&seq| (seq, left_out(seq))).collect();
        Self { outline, events, findings: findings.collect(), trail, root }
    }

    pub fn events(&self) -> impl Iterator<Item = u64> {
        self.events.keys().copied()
    }

    /// Whether opening a node would show nothing more.
    pub fn is_full(&self) -> bool {
        self.events.len() >= MOST_EVENTS
    }
}
