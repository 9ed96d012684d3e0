//! What an agent says that it was told and what it did.

use serde::{Deserialize, Serialize};

use crate::{Action, Decision, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The agent's id for the call, or a digest of the call where it gives none.
    pub call: String,
    /// As the agent names it.
    pub tool: String,
    pub cwd: String,
    pub actions: Vec<Action>,
    #[serde(flatten)]
    pub decision: Decision,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call: String,
    pub tool: String,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "is_default")]
    pub duration_ms: Option<u64>,
    /// A passage of the output that gives the agent orders.
    #[serde(default, skip_serializing_if = "is_default")]
    pub injection: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Attempted,
    Refused,
    Succeeded,
    Failed,
    Unknown,
}

/// Any other hook event, such as the start or end of the agent's own session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lifecycle {
    /// As the agent names it.
    pub event: String,
}
