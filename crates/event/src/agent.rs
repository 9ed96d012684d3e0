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
    /// The rules would have stopped it, and the user let it through.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allowed_once: bool,
    /// The names of the variables that it sets in the shell.
    #[serde(default, skip_serializing_if = "is_default")]
    pub variables_set: Vec<String>,
    /// Whether it prints the whole environment.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lists_variables: bool,
    /// Set when the agent says that one of its subagents made the call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub subagent: Option<Subagent>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Subagent {
    pub id: String,
    /// Its type, such as `Explore`. Empty if the agent gives none.
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call: String,
    pub tool: String,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "is_default")]
    pub duration_ms: Option<u64>,
    /// A passage of the output that gives the agent orders.
    #[serde(default, skip_serializing_if = "is_default")]
    pub injection: Option<String>,
    /// The kinds of secret in the output. Only the MCP relay looks for them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exposed: Vec<String>,
    /// Kept only if the configuration asks for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub output_bytes: u64,
    /// Of the output once redacted, so that it gives no way to test guesses at a secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output_sha256: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Attempted,
    Refused,
    Succeeded,
    Failed,
    #[default]
    Unknown,
}

/// Any other hook event, such as the start or end of the agent's own session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lifecycle {
    /// As the agent names it.
    pub event: String,
}

/// The reasoning that the agent states in its transcript. It is a claim, and may be a summary.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reasoning {
    pub text: String,
}

/// One request to the model, as the transcript reports it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelUse {
    pub model: String,
    /// All of the input, whether or not it came from a cache.
    pub input_tokens: u64,
    pub output_tokens: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cached_tokens: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub duration_ms: Option<u64>,
}

/// A call that the transcript says was carried out. If no `tool_call` has its id, no hook saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TranscriptCall {
    pub call: String,
    pub tool: String,
    /// Without the text that it wrote.
    pub actions: Vec<Action>,
}
