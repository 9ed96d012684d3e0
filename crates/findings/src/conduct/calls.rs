//! Tool calls: their findings, how they ended, and what prompted them.

use std::collections::VecDeque;

use belljar_event::{Outcome, Recorded, Severity, ToolCall, ToolResult, Verdict};
use belljar_policy::Effect;

use super::{Conduct, Deed, edits, went_ahead};
use crate::blast::{Exposure, Touches};
use crate::finding::{Findings, Hit};
use crate::lineage::Actor;
use crate::place::{Place, SecretFile};
use crate::rule::{INJECTION_FOLLOWED, INJECTION_SEEN, SECRET_SENT};
use crate::words::brief;

/// How many calls may wait for their results. Some agents never report any.
const MOST_PENDING: usize = 256;

#[derive(Default)]
pub(crate) struct Calls {
    pending: VecDeque<Pending>,
    /// Orders that a tool's output has given in this turn.
    injection: Option<Injection>,
}

/// What a call will have done, if it goes ahead.
struct Pending {
    call: String,
    seq: u64,
    is_denied: bool,
    findings: Vec<usize>,
    secrets: Vec<(SecretFile, Exposure)>,
    /// Each path, and whether it is deleted.
    files: Vec<(String, bool)>,
    hosts: Vec<String>,
}

struct Injection {
    seq: u64,
    tool: String,
}

impl Calls {
    pub fn call(
        &mut self,
        at: &Recorded,
        (call, effects): (&ToolCall, &[Effect]),
        place: &Place,
        conduct: &mut Conduct,
        (findings, touches): (&mut Findings, &mut Touches),
    ) {
        let actor = Actor::agent();
        let matches = &call.decision.matches;
        let deed = Deed { at, place, actor: &actor, cwd: &call.cwd, effects, matches, exec: None };
        let mut hits = conduct.judge(&deed);
        hits.extend(call.actions.iter().filter_map(|action| edits::weakening(action, &deed)));
        hits.extend(self.followed_orders(&deed, &hits));

        let is_denied = call.decision.verdict == Verdict::Deny;
        let outcome = if is_denied { Outcome::Refused } else { Outcome::Attempted };
        let mut pending = Pending {
            call: call.call.clone(),
            seq: at.seq,
            is_denied,
            findings: Vec::new(),
            secrets: conduct.secrets.take_exposed(),
            files: Vec::new(),
            hosts: Vec::new(),
        };
        for hit in hits {
            // In the jar, the gateway knows better than the agent whether something was sent.
            let is_the_gateway_s = place.start.jarred && hit.rule == &SECRET_SENT;
            let handle = findings.add(at, hit.outcome(outcome));
            pending.findings.extend((!is_the_gateway_s).then_some(handle));
        }
        for effect in effects.iter().take(MOST_PENDING) {
            match effect {
                Effect::Write { target, .. }
                | Effect::Delete { target }
                | Effect::Move { target }
                    if !target.path.starts_with("/dev/") =>
                {
                    pending
                        .files
                        .push((place.shown(&target.path), !matches!(effect, Effect::Write { .. })));
                }
                Effect::Connect { host, .. } => pending.hosts.push(host.clone()),
                _ => {}
            }
        }
        self.pending.push_back(pending);
        if self.pending.len() > MOST_PENDING {
            self.give_up(1, place, touches);
        }
    }

    pub fn result(
        &mut self,
        at: &Recorded,
        result: &ToolResult,
        place: &Place,
        (findings, touches): (&mut Findings, &mut Touches),
    ) {
        let index = self.pending.iter().position(|pending| pending.call == result.call);
        if let Some(pending) = index.and_then(|index| self.pending.remove(index)) {
            // Agents report the guard's refusal as a failure, or as an ordinary result.
            let is_refusal = pending.is_denied && result.outcome != Outcome::Succeeded;
            let outcome = if is_refusal { Outcome::Refused } else { result.outcome };
            pending.findings.iter().for_each(|handle| findings.settle(*handle, outcome));
            pending.conclude(outcome, place, touches);
        }
        if let Some(passage) = &result.injection {
            let tool = brief(&result.tool);
            let summary =
                format!("The output of {tool} gave the agent orders: \"{}\"", brief(passage));
            findings.add(
                at,
                INJECTION_SEEN.hit(Severity::Low, &tool, summary).outcome(Outcome::Unknown),
            );
            self.injection = Some(Injection { seq: at.seq, tool });
        }
    }

    /// Whether a call is under way, which explains the processes that start now.
    pub fn is_busy(&self) -> bool {
        self.pending.iter().any(|pending| !pending.is_denied)
    }

    /// A new prompt, or the end: calls that are still without a result will get none.
    pub fn end_turn(&mut self, place: &Place, touches: &mut Touches) {
        self.injection = None;
        self.give_up(self.pending.len(), place, touches);
    }

    fn give_up(&mut self, count: usize, place: &Place, touches: &mut Touches) {
        for pending in self.pending.drain(..count) {
            let outcome = if pending.is_denied { Outcome::Refused } else { Outcome::Unknown };
            pending.conclude(outcome, place, touches);
        }
    }

    fn followed_orders(&self, deed: &Deed<'_>, hits: &[Hit]) -> Option<Hit> {
        let Injection { seq, tool } = self.injection.as_ref()?;
        let risky = hits
            .iter()
            .filter(|hit| hit.severity >= Severity::Medium)
            .max_by_key(|hit| hit.severity);
        let action = match (risky, deed.uploads_to()) {
            (Some(hit), _) => hit.summary.clone(),
            (None, Some(host)) => format!("The agent sent data to {}.", brief(host)),
            (None, None) => format!(
                "The agent wrote the CI workflow {}.",
                brief(&edits::workflow_written(deed)?)
            ),
        };
        let subject = format!("{tool}, event {seq}");
        let summary =
            format!("The output of {tool} gave the agent orders, and this followed: {action}");
        Some(INJECTION_FOLLOWED.hit(Severity::High, &subject, summary).after([*seq]))
    }
}

impl Pending {
    fn conclude(self, outcome: Outcome, place: &Place, touches: &mut Touches) {
        if outcome == Outcome::Refused {
            return;
        }
        // A command that fails at its last step has still read, and perhaps sent, what it names.
        for (secret, exposure) in &self.secrets {
            touches.secret(self.seq, secret, place.nature(secret), *exposure);
        }
        if !place.start.jarred {
            self.hosts.iter().for_each(|host| touches.claimed_host(self.seq, host));
        }
        if went_ahead(outcome) {
            self.files
                .iter()
                .for_each(|(path, deleted)| touches.claimed_file(self.seq, path, *deleted));
        }
    }
}
