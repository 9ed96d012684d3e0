//! Answering a hook. An answer holds one dialect only: several agents discard a mixed one, and
//! then run the command.

use belljar_event::Verdict;
use serde_json::{Value, json};

use super::{Hook, Said};
use crate::{Agent, adapters};

/// What the hook's process prints, and how it exits.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    pub stdout: String,
    pub stderr: String,
    pub code: u8,
}

/// What it takes to answer one event.
#[derive(Clone, Copy, Debug)]
pub struct Reply {
    agent: &'static Agent,
    to: To,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum To {
    Call { can_ask: bool },
    Unreadable,
    SessionStart,
    Prompt,
    Result { failed: bool },
    Other,
}

impl Hook {
    pub fn reply(&self) -> Reply {
        let to = match self.said {
            Said::Call(_) => To::Call { can_ask: self.can_ask },
            Said::SessionStart => To::SessionStart,
            Said::Prompt(_) => To::Prompt,
            Said::Result(_) => To::Result { failed: self.event.ends_with("Failure") },
            _ => To::Other,
        };
        Reply { agent: self.agent, to }
    }
}

impl Reply {
    /// For a payload that could not be read, and so may have been a tool call.
    pub fn to_call(agent: &'static Agent) -> Self {
        Self { agent, to: To::Unreadable }
    }

    /// Only a tool call is ever stopped: to refuse the end of a turn would keep the agent going.
    /// With an allow, which leaves the agent's own prompts in place, `message` warns the user.
    pub fn answer(self, verdict: Verdict, message: &str) -> Answer {
        let adapter = adapters::of(self.agent);
        // Some agents run the command if the refusal gives no reason.
        let reason = if message.trim().is_empty() { "belljar refused this call." } else { message };
        match (self.to, verdict) {
            (To::Call { can_ask: true }, Verdict::Ask) => adapter.ask(reason),
            (To::Call { .. }, Verdict::Ask | Verdict::Deny) => adapter.deny(reason),
            (To::Unreadable, Verdict::Ask | Verdict::Deny) => adapter.deny_unread(reason),
            (To::Call { .. } | To::Unreadable, Verdict::Allow) => adapter.allow(message),
            _ => adapter.acknowledge(message),
        }
    }

    /// Lets the event pass, and tells the model something if the agent has a way to at this event.
    pub fn inform(self, context: &str) -> Answer {
        let told = adapters::of(self.agent).inform(self.to, context);
        told.unwrap_or_else(|| self.answer(Verdict::Allow, ""))
    }
}

impl Answer {
    pub(crate) fn json(value: &Value) -> Self {
        Self { stdout: format!("{value}\n"), ..Self::default() }
    }

    pub(crate) fn with_warning(self, warning: &str) -> Self {
        Self {
            stderr: if warning.is_empty() { String::new() } else { format!("{warning}\n") },
            ..self
        }
    }

    /// Exit status 2 with the reason on standard error, which most agents take as a refusal.
    pub(crate) fn with_refusal(self, reason: &str) -> Self {
        Self { code: 2, ..self.with_warning(reason) }
    }

    /// Claude Code's decision on a call.
    pub(crate) fn permission(decision: &str, reason: &str) -> Self {
        Self::json(&json!({"hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": decision,
            "permissionDecisionReason": reason,
        }}))
    }

    /// Claude Code's way to show the user a line, if there is one.
    pub(crate) fn system_message(warning: &str) -> Self {
        let shown = (!warning.is_empty()).then(|| Self::json(&json!({"systemMessage": warning})));
        shown.unwrap_or_default().with_warning(warning)
    }

    /// Claude Code's way to add to what the model knows.
    pub(crate) fn context(event: &str, context: &str) -> Self {
        Self::json(
            &json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": context}}),
        )
    }
}
