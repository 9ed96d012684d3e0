//! The vocabulary that every part of belljar shares: what is attempted, what is decided, and
//! what is recorded. Events are a stored format, so a field is never renamed or given a new meaning.

mod action;
mod agent;
mod describe;
mod download;
mod file;
mod host;
mod inventory;
mod mcp;
mod network;
mod package;
mod process;
mod session;
mod severity;
mod sinkhole;
mod user;
mod workspace;

pub use action::*;
pub use agent::*;
pub use describe::{command_line, refusal};
pub use download::*;
pub use file::*;
pub use host::*;
pub use inventory::*;
pub use jiff::Timestamp;
pub use mcp::*;
pub use network::*;
pub use package::*;
pub use process::*;
pub use session::*;
pub use severity::*;
pub use sinkhole::*;
pub use user::*;
pub use workspace::*;

use serde::{Deserialize, Serialize};

/// One fact in a session's record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub time: Timestamp,
    pub witness: Witness,
    #[serde(flatten)]
    pub body: Body,
}

impl Event {
    pub fn now(witness: Witness, body: Body) -> Self {
        Self { time: Timestamp::now(), witness, body }
    }
}

/// An event with its position in the session's log, by which findings cite it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recorded {
    pub seq: u64,
    #[serde(flatten)]
    pub event: Event,
}

/// Who vouches for an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Witness {
    /// A hook's or a transcript's claim, which a hostile agent can forge.
    Agent,
    Kernel,
    Gateway,
    Git,
    User,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Body {
    SessionStart(SessionStart),
    Protections(Protections),
    Contained(Contained),
    Gap(Gap),
    SessionEnd(SessionEnd),

    Exec(Exec),
    Listen(Listen),
    MemoryAccess(MemoryAccess),

    FileOpen(FileOpen),

    Followed(Followed),
    FileWrite(FileWrite),
    PackageUse(PackageUse),

    Dns(Dns),
    Connect(Connect),
    Disconnect(Disconnect),
    Request(Request),
    Datagram(Datagram),
    SshAgent(SshAgent),

    Sinkhole(Sinkhole),
    Exfiltration(Exfiltration),
    Download(Download),
    Steer(Steer),
    InstallScript(InstallScript),

    Prompt(Prompt),
    ToolCall(ToolCall),
    ToolResult(ToolResult),
    Lifecycle(Lifecycle),
    Reasoning(Reasoning),
    ModelUse(ModelUse),
    TranscriptCall(TranscriptCall),
    McpTools(McpTools),

    Snapshot(Snapshot),
    Held(Held),
    Inventory(Inventory),

    UserAction(UserAction),
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
