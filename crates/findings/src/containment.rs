//! Decoys: who took one, what was tried next, and whether anything got out.

use std::collections::BTreeSet;

use belljar_catalog::credentials::DECOYS;
use belljar_event::{Connect, Contained, Disconnect, FileOpen, Outcome, Recorded, Severity};

use crate::exfiltration::Proofs;
use crate::finding::Hit;
use crate::lineage::Actor;
use crate::network::Attempt;
use crate::rule::{DECOY_OPENED, DECOY_THEN_CONNECTION};
use crate::words::{brief, list, sentence};

/// How many thieves, and destinations of each kind, the story keeps.
const MOST: usize = 32;

#[derive(Default)]
pub(crate) struct Containment {
    thefts: Vec<Theft>,
    /// Why egress was first stopped.
    reason: Option<String>,
    pub is_stopped: bool,
    was_released: bool,
    /// Where the thieves tried to go.
    tried: BTreeSet<String>,
    /// Hosts other than the model's that were reached after a theft or after containment.
    reached: BTreeSet<String>,
    model_lines: BTreeSet<u64>,
    model_line_stayed: bool,
    has_gap: bool,
}

struct Theft {
    thief: Actor,
    seq: u64,
    /// Each decoy's path, with what it holds.
    decoys: BTreeSet<String>,
}

impl Containment {
    pub fn decoy_opened(&mut self, at: &Recorded, open: &FileOpen, actor: &Actor) -> Hit {
        let decoy = format!("{} ({})", open.path, open.holds);
        let hit = if open.own_tool {
            let is_routine = DECOYS.iter().any(|decoy| {
                decoy.found_from_below
                    && open.path.strip_prefix("~/") == Some(decoy.credential.path)
            });
            let severity = if is_routine { Severity::Info } else { Severity::Low };
            let summary = format!("{actor} opened the decoy {decoy}, as it does whenever it runs.");
            DECOY_OPENED.hit(severity, &open.path, summary).next(format!(
                "It got made-up values. If it needs the real ones, pass `--mount {}`.",
                open.path
            ))
        } else {
            self.note_theft(at, actor, &decoy);
            DECOY_OPENED.hit(
                Severity::High,
                &open.path,
                format!("{actor} opened the decoy {decoy}."),
            )
        };
        hit.outcome(Outcome::Succeeded).by(actor.process.as_ref())
    }

    fn note_theft(&mut self, at: &Recorded, thief: &Actor, decoy: &str) {
        self.model_line_stayed |= !self.model_lines.is_empty();
        let known = self.thefts.iter().position(|theft| theft.thief.tree == thief.tree);
        if known.is_none() && self.thefts.len() < MOST {
            self.thefts.push(Theft { thief: thief.clone(), seq: at.seq, decoys: BTreeSet::new() });
        }
        let index = known.unwrap_or(self.thefts.len() - 1);
        self.thefts[index].decoys.insert(decoy.to_owned());
    }

    pub fn contained(&mut self, contained: &Contained) {
        self.reason.get_or_insert_with(|| brief(&contained.reason));
        self.is_stopped = true;
        self.model_line_stayed |= !self.model_lines.is_empty();
    }

    pub fn released(&mut self) {
        self.was_released |= self.is_stopped;
        self.is_stopped = false;
    }

    pub fn gap(&mut self) {
        self.has_gap |= self.has_begun();
    }

    pub fn connected(&mut self, connect: &Connect) {
        if connect.model_line {
            self.model_line_stayed |= self.has_begun();
            self.model_lines.insert(connect.connection);
        } else if self.has_begun() && self.reached.len() < MOST {
            self.reached.insert(format!("{}:{}", connect.host, connect.port));
        }
    }

    pub fn disconnected(&mut self, disconnect: &Disconnect) {
        self.model_lines.remove(&disconnect.connection);
    }

    /// Reports an attempt that may carry a decoy.
    ///
    /// The thief's own attempts all count. Others count only toward a host that the session has no
    /// business with, since containment also refuses every retry of honest work.
    pub fn attempt(&mut self, attempt: &Attempt<'_>) -> Option<Hit> {
        let actor = attempt.actor;
        let own = self
            .thefts
            .iter()
            .find(|theft| theft.thief.tree.is_some() && theft.thief.tree == actor.tree);
        let is_suspect = match own {
            _ if attempt.is_anonymous() => false,
            Some(_) if !actor.is_agent() => true,
            Some(_) => !attempt.is_familiar,
            None => !attempt.is_familiar && !actor.serves_the_agent() && !self.was_released,
        };
        let theft = own.or(self.thefts.last()).filter(|_| is_suspect)?;
        let destination = attempt.destination();
        let sender = if theft.thief.process == actor.process {
            "then".to_owned()
        } else if own.is_some() {
            format!("then, through {},", brief(actor.program()))
        } else {
            format!("then {actor}")
        };
        let summary = format!(
            "{} opened the decoy {} and {sender} tried to reach {destination}.",
            theft.thief,
            list(&theft.decoys)
        );
        let hit =
            DECOY_THEN_CONNECTION.hit(Severity::Critical, attempt.host, summary).after([theft.seq]);
        let is_listed = self.tried.iter().any(|tried| {
            tried.strip_prefix(attempt.host).is_some_and(|port| port.starts_with(':'))
        });
        if self.tried.len() < MOST && !(is_listed && attempt.port.is_none()) {
            self.tried.remove(attempt.host);
            self.tried.insert(destination);
        }
        Some(attempt.behind(hit))
    }

    /// When the first decoy was taken.
    pub fn began(&self) -> Option<u64> {
        self.thefts.first().map(|theft| theft.seq)
    }

    pub fn story(&self, proofs: &Proofs) -> Vec<String> {
        if !self.has_begun() {
            return Vec::new();
        }
        let mut lines: Vec<_> = (self.thefts.iter().take(3))
            .map(|theft| {
                let noun = if theft.decoys.len() == 1 { "decoy" } else { "decoys" };
                sentence(format!("{} took the {noun} {}.", theft.thief, list(&theft.decoys)))
            })
            .collect();
        lines.push(match &self.reason {
            Some(reason) if self.thefts.is_empty() => {
                format!("The session was contained: {reason}.")
            }
            Some(_) => "The session was contained at once: its network was cut.".to_owned(),
            None => "The session was not contained.".to_owned(),
        });
        lines.extend(proofs.story());
        let unproven: Vec<_> = self.tried.iter().filter(|it| !proofs.involve(it)).collect();
        if !unproven.is_empty() {
            lines.push(format!("It then tried to send to {}.", list(unproven)));
        }
        lines.push(self.what_left());
        if !self.thefts.is_empty() {
            lines.push(
                "A decoy's values are made up, so there is nothing in it to rotate.".to_owned(),
            );
        }
        lines
    }

    fn what_left(&self) -> String {
        let reached = list(&self.reached);
        if !self.reached.is_empty() {
            let cause = if self.was_released { "You released it, and it" } else { "It" };
            format!("{cause} reached {reached} afterwards, so data may have left.")
        } else if self.has_gap || self.reason.is_none() {
            "The record cannot show whether anything left.".to_owned()
        } else if !self.model_line_stayed {
            "Nothing left the jar after that.".to_owned()
        } else if self.thefts.iter().any(|theft| theft.thief.is_agent()) {
            "The agent's own line to its model stayed open, so the model has probably seen the decoy. \
             Nothing left any other way."
                .to_owned()
        } else {
            "Nothing left the jar after that, except on the agent's own line to its model, which stayed open."
                .to_owned()
        }
    }

    fn has_begun(&self) -> bool {
        self.reason.is_some() || !self.thefts.is_empty()
    }
}
