//! From what an agent says to what is reported of it.

use std::collections::BTreeSet;

use belljar_agents::{Call, Finished, Said};
use belljar_catalog::injection::injected_instruction;
use belljar_event::{
    Decision, Layer, Lifecycle, McpTools, Prompt, RuleMatch, ToolCall, ToolResult, Verdict,
};
use belljar_policy::config::Config;
use belljar_policy::{Effect, Facts, Source, judge_and_tell};
use serde::{Deserialize, Serialize};

/// Stands where a rule's id would, when the guard could not judge a call.
pub(crate) const GUARD_ERROR: &str = "guard-error";

pub struct Guard<'a> {
    pub config: &'a Config,
    pub facts: &'a dyn Facts,
    /// Whether anyone would be asked. If not, ask means deny.
    pub can_ask: bool,
}

/// All that an agent's side can put in the record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Report {
    SessionStart(Lifecycle),
    Prompt(Prompt),
    Call(ToolCall),
    Result(ToolResult),
    TurnEnd(Lifecycle),
    SessionEnd(Lifecycle),
    Other(Lifecycle),
    Tools(McpTools),
}

/// The moments at which more is done than recording the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Occasion {
    SessionStart,
    Prompt,
    TurnEnd,
    SessionEnd,
    Other,
}

impl Occasion {
    /// Both, because some agents write their last rows after the turn's hook has run.
    pub fn reads_transcript(self) -> bool {
        matches!(self, Self::TurnEnd | Self::SessionEnd)
    }
}

impl Report {
    pub(crate) fn occasion(&self) -> Occasion {
        match self {
            Self::SessionStart(_) => Occasion::SessionStart,
            Self::Prompt(_) => Occasion::Prompt,
            Self::TurnEnd(_) => Occasion::TurnEnd,
            Self::SessionEnd(_) => Occasion::SessionEnd,
            _ => Occasion::Other,
        }
    }
}

impl Guard<'_> {
    /// `event` is the agent's name for the occasion.
    pub fn report(&self, event: String, said: Said) -> Report {
        let lifecycle = Lifecycle { event };
        match said {
            Said::Call(call) => Report::Call(self.judge(call)),
            Said::Result(finished) => Report::Result(result(finished)),
            Said::Prompt(text) => Report::Prompt(Prompt { text }),
            Said::SessionStart => Report::SessionStart(lifecycle),
            Said::TurnEnd => Report::TurnEnd(lifecycle),
            Said::SessionEnd => Report::SessionEnd(lifecycle),
            Said::Other => Report::Other(lifecycle),
        }
    }

    pub fn judge(&self, Call { id, tool, actions, subagent }: Call) -> ToolCall {
        let (mut variables_set, mut lists_variables) = (BTreeSet::new(), false);
        let mut note = |effect: &Effect| match effect {
            Effect::SetVariable { name, .. } => variables_set.extend([name.clone()]),
            Effect::Print { from: Source::Environment } => lists_variables = true,
            _ => {}
        };
        let mut decision = judge_and_tell(&actions, self.facts, &self.config.rules, &mut note);
        if decision.verdict == Verdict::Ask && (!self.can_ask || self.config.guard.unattended) {
            decision.verdict = Verdict::Deny;
        }
        ToolCall {
            call: id,
            tool,
            cwd: self.facts.cwd().to_string_lossy().into_owned(),
            actions,
            decision,
            allowed_once: false,
            variables_set: Vec::from_iter(variables_set),
            lists_variables,
            subagent,
        }
    }
}

/// The decision on a call that could not be judged, for this cause.
pub(crate) fn unjudged(cause: &str, fail_open: bool) -> Decision {
    let verdict = if fail_open { Verdict::Allow } else { Verdict::Deny };
    let matched = RuleMatch {
        rule: GUARD_ERROR.to_owned(),
        verdict,
        subject: String::new(),
        reason: cause.to_owned(),
        layer: if fail_open { Layer::User } else { Layer::BuiltIn },
    };
    Decision { verdict, matches: vec![matched] }
}

fn result(Finished { id, tool, outcome, output, duration_ms }: Finished) -> ToolResult {
    let injection = injected_instruction(&output).map(str::to_owned);
    ToolResult { call: id, tool, outcome, duration_ms, injection, output, ..ToolResult::default() }
}
