//! Google Antigravity. Its payloads name no event, and it refuses a call that gets no decision.

use std::path::Path;

use serde_json::{Value, json};

use super::Adapter;
use crate::hook::shape::{Envelope, Moment, first_text, take};
use crate::hook::tools::Tool;
use crate::install::plan::{Plan, TIMEOUT_SECONDS, handler};
use crate::json::Fields;
use crate::settings;
use crate::{Answer, PayloadError};

pub struct Antigravity;

impl Adapter for Antigravity {
    fn envelope(&self, mut payload: Value) -> Result<Envelope, PayloadError> {
        // The event after a tool looks like the one before it, so belljar is not installed for it.
        let mut call = take(&mut payload, &["toolCall"]);
        let (event, moment) = match () {
            () if !call.is_null() => ("PreToolUse", Moment::BeforeTool),
            () if payload.get("terminationReason").is_some() => ("Stop", Moment::TurnEnd),
            () if payload.get("invocationNum").is_some() => ("Invocation", Moment::Other),
            () => return Err(PayloadError::Lacks("tool call")),
        };
        Ok(Envelope {
            event: event.to_owned(),
            moment,
            session: payload.text(&["conversationId"]),
            cwd: first_text(&payload["workspacePaths"]),
            transcript: payload.text(&["transcriptPath"]),
            tool: call.text(&["name"]),
            input: take(&mut call, &["args"]),
            ..Envelope::default()
        })
    }

    fn tool(&self, name: &str) -> Tool {
        match name {
            "run_command" => Tool::Shell,
            "send_command_input" => Tool::Terminal,
            "view_file" => Tool::Read,
            "write_to_file" | "replace_file_content" | "multi_replace_file_content" => Tool::Change,
            "grep_search" => Tool::Search,
            "list_dir" | "find_by_name" => Tool::List,
            "read_url_content" => Tool::Fetch,
            "ask_question" | "command_status" | "define_subagent" | "invoke_subagent"
            | "notify_user" | "send_message" | "task_boundary" => Tool::Bookkeeping,
            _ => Tool::Unknown,
        }
    }

    fn deny(&self, reason: &str) -> Answer {
        Answer::json(&json!({"decision": "deny", "reason": reason}))
    }

    /// This hands the call to Antigravity's own policy; `auto_approve` would skip that.
    fn allow(&self, warning: &str) -> Answer {
        Answer::json(&json!({"decision": "allow"})).with_warning(warning)
    }

    fn acknowledge(&self, warning: &str) -> Answer {
        Answer::json(&json!({})).with_warning(warning)
    }

    fn install(&self, plan: &mut Plan, file: &Path) -> settings::Result<()> {
        let handler = handler(plan.command(), TIMEOUT_SECONDS);
        let entries =
            [("PreToolUse", json!({"matcher": "*", "hooks": [handler]})), ("Stop", handler)];
        plan.entries(file, Some("belljar"), &entries)
    }
}
