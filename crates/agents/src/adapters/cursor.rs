//! Cursor. It accepts "ask" but runs the call, and takes silence for a failure of the hook.

use std::path::Path;

use serde_json::{Value, json};

use super::{Adapter, claude, under};
use crate::hook::shape::Envelope;
use crate::hook::tools::Tool;
use crate::install::plan::{Plan, TIMEOUT_SECONDS};
use crate::json::Fields;
use crate::settings;
use crate::{Answer, PayloadError};

pub struct Cursor;

impl Adapter for Cursor {
    fn envelope(&self, mut payload: Value) -> Result<Envelope, PayloadError> {
        let event = payload.text(&["hook_event_name"]);
        let server = payload.text(&["mcp_server_name", "url", "command"]);
        // The events for one kind of tool put its arguments beside their own fields.
        let own_tool = match event.as_deref() {
            Some("beforeShellExecution") => Some(("Shell", "command")),
            Some("beforeReadFile" | "beforeTabFileRead") => Some(("Read", "file_path")),
            None if payload.get("tool_name").is_some() => None,
            None if payload.get("command").is_some() => Some(("Shell", "command")),
            None if payload.get("file_path").is_some() => Some(("Read", "file_path")),
            _ => None,
        };
        if let Some((tool, argument)) = own_tool {
            payload["tool_input"] = json!({argument: payload[argument]});
            payload["tool_name"] = json!(tool);
        }
        let is_mcp = event.as_deref() == Some("beforeMCPExecution");
        if is_mcp || own_tool.is_some() {
            payload["hook_event_name"] = json!("preToolUse");
        } else if event.as_deref() == Some("beforeSubmitPrompt") {
            payload["hook_event_name"] = json!("userPromptSubmit");
        }
        let flat = Envelope::flat(payload)?;
        Ok(Envelope {
            event: event.unwrap_or(flat.event),
            server: is_mcp.then(|| server.unwrap_or_else(|| "unnamed".to_owned())),
            ..flat
        })
    }

    fn tool(&self, name: &str) -> Tool {
        match name {
            "Shell" => Tool::Shell,
            "WriteShellStdin" => Tool::Terminal,
            "StrReplace" | "ApplyPatch" => Tool::Change,
            "Delete" => Tool::Delete,
            "List" => Tool::List,
            "Fetch" => Tool::Fetch,
            "AskQuestion" | "CreatePlan" | "SwitchMode" => Tool::Bookkeeping,
            _ => claude::tool(name),
        }
    }

    fn deny(&self, reason: &str) -> Answer {
        Answer::json(
            &json!({"permission": "deny", "user_message": reason, "agent_message": reason}),
        )
        .with_refusal(reason)
    }

    /// This only lets the call go on to Cursor's own approval.
    fn allow(&self, warning: &str) -> Answer {
        Answer::json(&json!({"permission": "allow"})).with_warning(warning)
    }

    fn acknowledge(&self, warning: &str) -> Answer {
        Answer::json(&json!({"continue": true})).with_warning(warning)
    }

    fn install(&self, plan: &mut Plan, file: &Path) -> settings::Result<()> {
        // `preToolUse` covers every tool; with the events for single tools, calls would count twice.
        let events = [
            "sessionStart",
            "beforeSubmitPrompt",
            "preToolUse",
            "postToolUse",
            "postToolUseFailure",
            "stop",
            "sessionEnd",
        ];
        let entry = |event| {
            let fail_closed = event == "preToolUse";
            (
                event,
                json!({"command": plan.command(), "timeout": TIMEOUT_SECONDS, "failClosed": fail_closed}),
            )
        };
        let entries = events.map(entry);
        plan.version(file)?;
        plan.entries(file, Some("hooks"), &entries)
    }

    fn belongings(&self, _project: &str) -> Vec<String> {
        under(".cursor", &["skills/", "commands/", "agents/", "rules/"])
    }
}
