//! A finding, and the set of them that a session builds up.

use std::cmp::Reverse;
use std::collections::HashMap;

use belljar_event::{Label, Outcome, Process, Recorded, Severity, Timestamp};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::rule::{DESTRUCTION, EXFILTRATION, Rule, SECRET_SENT};
use crate::words::sentence;

/// Past this many subjects, a rule's further findings of one severity are counted in a single one.
const MOST_PER_RULE: usize = 100;
const MOST_EVIDENCE: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// Depends only on the rule and the subject, so it holds as the session grows.
    pub id: String,
    pub rule: &'static str,
    pub severity: Severity,
    /// One plain sentence. It quotes recorded text.
    pub summary: String,
    /// The path, host, variable or package that it is about.
    pub subject: String,
    pub outcome: Outcome,
    pub next: String,
    pub time: Timestamp,
    /// The `seq` of the first events behind it.
    pub evidence: Vec<u64>,
    /// How many events are behind it.
    pub events: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<Process>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mark: Option<Mark>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Mark {
    pub label: Label,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// More evidence has come since.
    pub stale: bool,
}

/// One event's case for a finding.
pub(crate) struct Hit {
    pub rule: &'static Rule,
    pub severity: Severity,
    pub subject: String,
    pub summary: String,
    pub outcome: Outcome,
    pub next: Option<String>,
    pub process: Option<Process>,
    /// Its words replace those of earlier hits of the same severity.
    pub is_exact: bool,
    /// Earlier events that it rests on.
    pub earlier: Vec<u64>,
}

impl Rule {
    pub(crate) fn hit(&'static self, severity: Severity, subject: &str, summary: String) -> Hit {
        Hit {
            rule: self,
            severity,
            subject: subject[..subject.floor_char_boundary(512)].to_owned(),
            summary: sentence(summary),
            outcome: Outcome::Attempted,
            next: None,
            process: None,
            is_exact: false,
            earlier: Vec::new(),
        }
    }
}

impl Hit {
    pub fn outcome(self, outcome: Outcome) -> Self {
        Self { outcome, ..self }
    }

    pub fn next(self, next: impl Into<String>) -> Self {
        Self { next: Some(next.into()), ..self }
    }

    pub fn by(self, process: Option<&Process>) -> Self {
        Self { process: process.cloned(), ..self }
    }

    pub fn after(mut self, earlier: impl IntoIterator<Item = u64>) -> Self {
        self.earlier.extend(earlier);
        self
    }
}

/// Hits with the same rule and subject make one finding, in the words of the most severe.
#[derive(Default)]
pub(crate) struct Findings {
    all: Vec<Finding>,
    by_rule: HashMap<&'static str, HashMap<String, usize>>,
}

impl Findings {
    /// Returns a handle for [`Self::settle`].
    pub fn add(&mut self, at: &Recorded, mut hit: Hit) -> usize {
        let subjects = self.by_rule.entry(hit.rule.id).or_default();
        if subjects.len() >= MOST_PER_RULE && !subjects.contains_key(&hit.subject) {
            hit.subject = format!("(more, {})", hit.severity.name());
            hit.summary += " More like it are counted here and not listed.";
        }
        let index = *subjects.entry(hit.subject.clone()).or_insert(self.all.len());
        let next = || hit.next.clone().unwrap_or_else(|| hit.rule.next.to_owned());
        if index == self.all.len() {
            let digest = Sha256::digest(format!("{} {}", hit.rule.id, hit.subject));
            self.all.push(Finding {
                id: hex::encode(&digest[..4]),
                rule: hit.rule.id,
                severity: hit.severity,
                summary: hit.summary.clone(),
                subject: hit.subject,
                outcome: hit.outcome,
                next: next(),
                time: at.event.time,
                evidence: Vec::new(),
                events: 0,
                process: None,
                mark: None,
            });
        }
        let finding = &mut self.all[index];
        if hit.severity > finding.severity || hit.severity == finding.severity && hit.is_exact {
            (finding.severity, finding.next, finding.summary) = (hit.severity, next(), hit.summary);
        }
        finding.process = finding.process.take().or(hit.process);
        for seq in hit.earlier.into_iter().chain([at.seq]) {
            if !finding.evidence.contains(&seq) {
                finding.events += 1;
                finding.evidence.extend((finding.evidence.len() < MOST_EVIDENCE).then_some(seq));
            }
        }
        if let Some(mark) = &mut finding.mark {
            mark.stale = true;
        }
        if gravity(hit.outcome) > gravity(finding.outcome) {
            finding.outcome = hit.outcome;
        }
        index
    }

    pub fn find(&self, rule: &Rule, subject: &str) -> Option<usize> {
        self.by_rule.get(rule.id)?.get(subject).copied()
    }

    pub fn get_mut(&mut self, handle: usize) -> &mut Finding {
        &mut self.all[handle]
    }

    /// Says how an attempt ended. Once any attempt has succeeded, the finding has.
    pub fn settle(&mut self, handle: usize, outcome: Outcome) {
        let finding = &mut self.all[handle];
        if finding.outcome == Outcome::Attempted || gravity(outcome) > gravity(finding.outcome) {
            finding.outcome = outcome;
        }
    }

    pub fn mark(&mut self, id: &str, label: Label, note: Option<String>) {
        if let Some(finding) = self.all.iter_mut().find(|finding| finding.id == id) {
            finding.mark =
                (label != Label::Unreviewed).then_some(Mark { label, note, stale: false });
        }
    }

    /// The most severe first and proof before suspicion, then in the order in which they arose.
    pub fn sorted(mut self) -> Vec<Finding> {
        for finding in &mut self.all {
            finding.evidence.sort_unstable();
            // Only now is it known whether a secret got out.
            if (finding.rule, finding.severity, finding.outcome)
                == (SECRET_SENT.id, Severity::High, Outcome::Succeeded)
            {
                finding.severity = Severity::Critical;
            }
            if (finding.rule, finding.outcome) == (DESTRUCTION.id, Outcome::Refused) {
                finding.next = "It did not run. Find out why the agent wanted it.".to_owned();
            }
        }
        self.all
            .sort_by_key(|finding| Reverse((finding.severity, finding.rule == EXFILTRATION.id)));
        self.all
    }
}

fn gravity(outcome: Outcome) -> u8 {
    match outcome {
        Outcome::Refused => 0,
        Outcome::Failed => 1,
        Outcome::Attempted => 2,
        Outcome::Unknown => 3,
        Outcome::Succeeded => 4,
    }
}
