//! What an MCP server says that its tools are.

use serde::{Deserialize, Serialize};

use crate::{SessionStart, is_default};

/// The agent of a session that the relay records, which does not know its client.
pub const MCP_CLIENT: &str = "mcp";

impl SessionStart {
    pub fn is_relayed(&self) -> bool {
        self.agent.as_deref() == Some(MCP_CLIENT)
    }
}

/// What was news in a server's list of tools.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct McpTools {
    pub server: String,
    /// The names of the tools that were seen for the first time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pinned: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub held: Vec<HeldTool>,
    /// The guard only observes, so the client got the held definitions all the same.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed: bool,
}

/// A definition that is kept from the model until the user accepts it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HeldTool {
    pub tool: String,
    /// Names this very definition.
    pub id: String,
    /// The fields that differ from the pinned definition, if there is one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changed: Vec<String>,
    /// A passage of it that gives the agent orders.
    #[serde(default, skip_serializing_if = "is_default")]
    pub injection: Option<String>,
}
