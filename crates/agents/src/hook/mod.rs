//! What an agent tells its hook, and what the hook answers.

pub mod answer;
mod patch;
pub mod shape;
pub mod tools;

use std::env;

use belljar_event::{Action, Outcome, Subagent, Timestamp};

pub use answer::{Answer, Reply};

use crate::{Agent, adapters, json};

/// The largest payload that is read, in bytes.
pub const PAYLOAD_LIMIT: usize = 64 << 20;

/// One hook event, whichever agent sent it.
#[derive(Debug)]
pub struct Hook {
    /// Who sent it. Cursor also runs the hooks that are installed for Claude Code.
    pub agent: &'static Agent,
    /// When the agent says that it happened, if it says.
    pub time: Option<Timestamp>,
    /// The agent's own id for its session.
    pub session: Option<String>,
    pub cwd: Option<String>,
    pub transcript: Option<String>,
    /// As the agent names it.
    pub event: String,
    pub said: Said,
    /// Whether the agent would put a question to its user. If not, ask is answered as deny.
    pub can_ask: bool,
}

#[derive(Debug, PartialEq)]
pub enum Said {
    SessionStart,
    Prompt(String),
    /// The only event whose answer can stop anything.
    Call(Call),
    Result(Finished),
    TurnEnd,
    SessionEnd,
    Other,
}

#[derive(Debug, Default, PartialEq)]
pub struct Call {
    /// The agent's id for the call, or a digest of its input where it gives none.
    pub id: String,
    pub tool: String,
    /// Empty for the agent's own bookkeeping, such as a to-do list.
    pub actions: Vec<Action>,
    pub subagent: Option<Subagent>,
}

#[derive(Debug, PartialEq)]
pub struct Finished {
    pub id: String,
    pub tool: String,
    pub outcome: Outcome,
    pub output: String,
    pub duration_ms: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
pub enum PayloadError {
    #[error("the hook's input is larger than the limit of {} MiB", PAYLOAD_LIMIT >> 20)]
    TooLarge,
    #[error("the hook's input is not JSON: {0}")]
    NotJson(serde_json::Error),
    #[error("the hook's input is not in a shape that belljar knows: it has no {0}")]
    Lacks(&'static str),
    #[error("the call to {tool} is not in a shape that belljar knows: {cause}")]
    Arguments { tool: String, cause: tools::Misshape },
}

/// Reads the payload of any of an agent's hook events.
pub fn parse(agent: &'static Agent, payload: &[u8]) -> Result<Hook, PayloadError> {
    if payload.len() > PAYLOAD_LIMIT {
        return Err(PayloadError::TooLarge);
    }
    let payload = json::parse(payload).map_err(PayloadError::NotJson)?;
    if !payload.is_object() {
        return Err(PayloadError::Lacks("fields"));
    }
    let agent = adapters::sender(agent, &payload);
    let time = json::time(&payload["timestamp"]);
    adapters::of(agent).envelope(payload)?.open(agent, time)
}

/// Whether this process's environment shows that nobody is there to answer a question.
pub fn unattended() -> bool {
    let value = |name| env::var(name).unwrap_or_default();
    !matches!(value("CI").as_str(), "" | "0" | "false")
        || value("CLAUDE_CODE_ENTRYPOINT") == "sdk-cli"
}
