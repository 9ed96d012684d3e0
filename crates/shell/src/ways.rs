//! The ways through a command.
//!
//! Every branch is followed, but only one can leave its variables and directory behind. So the
//! command is followed again for each combination of such choices.

use std::collections::VecDeque;

use crate::limits::WAYS;

#[derive(Default)]
pub(crate) struct Ways {
    /// The choices on the present way. Past its end, the first is taken.
    plan: Vec<usize>,
    /// How many there were to choose from, at each point so far.
    met: Vec<usize>,
    waiting: VecDeque<Vec<usize>>,
    pub followed: usize,
}

impl Ways {
    /// One of several things, any of which may turn out to be so.
    pub fn choose<T>(&mut self, mut choices: Vec<T>) -> Option<T> {
        if choices.len() > 1 {
            let planned = self.plan.get(self.met.len()).copied().unwrap_or(0);
            self.met.push(choices.len());
            choices.truncate(planned.saturating_add(1));
        }
        choices.pop()
    }

    pub fn maybe(&mut self) -> bool {
        self.choose(vec![true, false]) == Some(true)
    }

    /// Turns to another way, if one is left: the last choice at every point, and then those that
    /// differ least from the first way.
    pub fn advance(&mut self) -> bool {
        let met = std::mem::take(&mut self.met);
        if self.followed == 0 && !matches!(met[..], [] | [2]) {
            self.waiting.push_back(vec![usize::MAX; 2 * met.len()]);
        }
        self.followed += 1;
        let points = met.iter().enumerate().skip(self.plan.len());
        let turns = points.flat_map(|(at, count)| (1..*count).map(move |choice| (at, choice)));
        for (at, choice) in turns.take(WAYS.saturating_sub(self.followed + self.waiting.len())) {
            let mut plan = self.plan.clone();
            plan.resize(at, 0);
            plan.push(choice);
            self.waiting.push_back(plan);
        }
        self.waiting.pop_front().map(|plan| self.plan = plan).is_some()
    }
}
