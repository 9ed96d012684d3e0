//! Following one chain from line to line, whether a log or the ledger.

use std::ops::RangeInclusive;

use super::fault::{Fault, FaultKind, Noun};
use crate::chain::{Head, Line};
use crate::{Error, FORMAT, Result};

/// Past this many, the faults of a chain are no longer located one by one.
const MOST_FAULTS: usize = 20;

pub(super) struct Walk {
    noun: Noun,
    /// What the line before claimed. `None` if it claimed nothing.
    previous: Option<Head>,
    /// The highest line number so far.
    pub reached: u64,
    /// Heads that the chain is known to have had, latest first.
    expected: Vec<Head>,
    /// The last line that matched one.
    confirmed: u64,
    faults: Vec<(FaultKind, RangeInclusive<u64>)>,
}

impl Walk {
    pub fn new(noun: Noun, origin: Head, expected: impl Iterator<Item = Head>) -> Self {
        let mut expected: Vec<_> = expected.filter(|head| head.seq > 0).collect();
        expected.sort_by_key(|head| std::cmp::Reverse(head.seq));
        Self {
            noun,
            previous: Some(origin),
            reached: 0,
            expected,
            confirmed: 0,
            faults: Vec::new(),
        }
    }

    /// Gives back a line that follows from the one before, with that one's head.
    pub fn step<'a>(&mut self, line: &'a [u8]) -> Result<Option<(Head, Line<'a>)>> {
        let previous = self.previous.take();
        let next = self.reached.saturating_add(1);
        let Some(line) = Line::parse(line) else {
            self.reached = next;
            self.fault(FaultKind::Edited, next..=next);
            return Ok(None);
        };
        let seq = line.head.seq;
        self.previous = Some(line.head);
        self.reached = self.reached.max(seq);
        if seq > next {
            self.fault(FaultKind::Dropped, next..=seq - 1);
        } else if seq < next {
            self.came_late(seq, previous.is_none());
        }
        let Some(previous) = previous.filter(|it| seq == next && it.seq == seq - 1) else {
            return Ok(None);
        };
        if previous.hash_next(line.covered) != line.head.hash {
            self.fault(FaultKind::Edited, seq..=seq);
            return Ok(None);
        }
        if let Some(format) = line.format().filter(|&format| format > FORMAT) {
            return Err(Error::NewerFormat(format));
        }
        self.compare(line.head);
        Ok(Some((previous, line)))
    }

    pub fn fault(&mut self, kind: FaultKind, lines: RangeInclusive<u64>) {
        let count = self.faults.len();
        match self.faults.last_mut() {
            Some((last, run)) if *last == kind && lines.start().saturating_sub(1) <= *run.end() => {
                *run = *run.start().min(lines.start())..=*run.end().max(lines.end());
            }
            _ if count < MOST_FAULTS => self.faults.push((kind, lines)),
            _ => {}
        }
    }

    /// `shortened` is the fault if the chain ends before a head that it is known to have had.
    pub fn finish(mut self, shortened: FaultKind) -> Vec<Fault> {
        let is_cut_off = self.has(FaultKind::Undecodable);
        if let Some(last) = self.expected.first().filter(|it| it.seq > self.reached && !is_cut_off)
        {
            self.faults.push((shortened, self.reached + 1..=last.seq));
        }
        self.faults.into_iter().map(|(kind, lines)| Fault::at(kind, self.noun, lines)).collect()
    }

    /// A line whose number has been passed: one that seemed dropped or edited, or a second copy.
    fn came_late(&mut self, seq: u64, after_garbage: bool) {
        let is_gap = |(kind, run): &(FaultKind, RangeInclusive<u64>)| {
            *kind == FaultKind::Dropped && run.contains(&seq)
        };
        if let Some(at) = self.faults.iter().position(is_gap) {
            let (first, last) = self.faults.remove(at).1.into_inner();
            let rest = [first..=seq - 1, seq + 1..=last].into_iter().filter(|run| !run.is_empty());
            self.faults.splice(at..at, rest.map(|run| (FaultKind::Dropped, run)));
            return self.fault(FaultKind::Reordered, seq..=seq);
        }
        if after_garbage && self.faults.last() == Some(&(FaultKind::Edited, seq..=seq)) {
            self.faults.pop();
        }
        self.fault(FaultKind::Inserted, seq..=seq);
    }

    fn compare(&mut self, head: Head) {
        let unconfirmed = self.confirmed + 1..=head.seq;
        while let Some(expected) = self.expected.pop_if(|it| it.seq <= head.seq) {
            if expected == head {
                self.confirmed = head.seq;
            } else if expected.seq == head.seq && !self.has(FaultKind::Rewritten) {
                // Once only: every later head differs too, and says nothing more about where.
                self.fault(FaultKind::Rewritten, unconfirmed.clone());
            }
        }
    }

    fn has(&self, kind: FaultKind) -> bool {
        self.faults.iter().any(|fault| fault.0 == kind)
    }
}
