//! Cline. It ignores exit codes, and a refusal ends its whole run.

use serde_json::{Value, json};

use super::Adapter;
use crate::hook::shape::{Envelope, Moment, first_text, is_set, milliseconds, take};
use crate::hook::tools::Tool;
use crate::json::Fields;
use crate::{Answer, PayloadError};

pub struct Cline;

impl Adapter for Cline {
    fn envelope(&self, mut payload: Value) -> Result<Envelope, PayloadError> {
        let event = payload.text(&["hookName"]).ok_or(PayloadError::Lacks("event name"))?;
        // The editor extension sends only the last two, and names its events as the hook files are named.
        let mut call =
            take(&mut payload, &["tool_call", "tool_result", "preToolUse", "postToolUse"]);
        Ok(Envelope {
            moment: match event.as_str() {
                "agent_start" | "agent_resume" | "TaskStart" | "TaskResume" => Moment::SessionStart,
                "prompt_submit" | "UserPromptSubmit" => Moment::Prompt,
                "tool_call" | "PreToolUse" => Moment::BeforeTool,
                "tool_result" | "PostToolUse" => Moment::AfterTool,
                "agent_end" | "TaskComplete" => Moment::TurnEnd,
                "session_shutdown" => Moment::SessionEnd,
                _ => Moment::Other,
            },
            event,
            session: payload["sessionContext"]
                .text(&["rootSessionId"])
                .or(payload.text(&["taskId"])),
            cwd: first_text(&payload["workspaceRoots"]),
            prompt: payload["userPromptSubmit"].text(&["prompt"]),
            call: call.text(&["id"]),
            tool: call.text(&["name", "toolName"]),
            input: take(&mut call, &["input", "parameters"]),
            response: take(&mut call, &["output", "result"]),
            failed: is_set(&call["error"]) || call["success"] == false,
            duration_ms: milliseconds(call.any(&["durationMs", "executionTimeMs"])),
            ..Envelope::default()
        })
    }

    fn tool(&self, name: &str) -> Tool {
        match name {
            "run_commands" | "execute_command" => Tool::Shell,
            "read_files" | "read_file" => Tool::Read,
            "editor" | "apply_patch" | "write_to_file" => Tool::Change,
            "search_codebase" => Tool::Search,
            "list_files" => Tool::List,
            "fetch_web_content" | "web_fetch" => Tool::Fetch,
            "ask_question" | "attempt_completion" | "skills" | "spawn_agent"
            | "submit_and_exit" | "ux_verifier" => Tool::Bookkeeping,
            _ if name.starts_with("team_") && !name.contains("__") => Tool::Bookkeeping,
            _ => Tool::Unknown,
        }
    }

    fn deny(&self, reason: &str) -> Answer {
        Answer::json(&json!({"cancel": true, "errorMessage": reason}))
    }
}
