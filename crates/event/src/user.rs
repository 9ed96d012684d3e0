//! What the user did to a session.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "did", rename_all = "snake_case")]
pub enum UserAction {
    AllowHost {
        host: String,
    },
    AllowRequest {
        rule: String,
    },
    AllowHostPort {
        port: u16,
    },
    /// Made or taken back for later sessions: in this project, or else in all.
    LastingGrant {
        host: String,
        everywhere: bool,
        removed: bool,
    },
    /// Packages that may be downloaded however new they are.
    AllowYoung {
        packages: String,
    },
    TrustRegistry {
        scope: String,
    },
    AllowOnce {
        call: String,
    },
    /// The user's word on a package: `malicious`, `benign`, or `removed` to take that back.
    Adjudicate {
        package: String,
        finding: String,
        reason: String,
    },
    Release,
    Mark {
        finding: String,
        label: Label,
        note: Option<String>,
    },
    /// A step of the checklist was ticked off, or its tick taken back.
    Tick {
        step: String,
        text: String,
        done: bool,
    },
    /// The session was downloaded from the web pages.
    Export {
        form: String,
    },
    AcceptHeld {
        id: String,
        path: String,
    },
    /// Lets the model have an MCP tool's held definition.
    AcceptTool {
        server: String,
        tool: String,
        id: String,
    },
    DropHeld {
        id: String,
        path: String,
    },
    Undo {
        restored: u64,
        removed: u64,
    },
}

/// The user's opinion of a finding, which never hides it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Label {
    Expected,
    False,
    Unreviewed,
}

impl Label {
    pub fn name(self) -> &'static str {
        ["expected", "false", "unreviewed"][self as usize]
    }
}
