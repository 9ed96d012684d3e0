//! Hermes Agent. Claude Code's shape with other event names, and the details under `extra`.

use serde_json::{Value, json};

use super::Adapter;
use crate::hook::shape::{Envelope, Moment, milliseconds, take};
use crate::hook::tools::Tool;
use crate::json::{self, Fields};
use crate::{Answer, PayloadError};

pub struct Hermes;

impl Adapter for Hermes {
    fn envelope(&self, mut payload: Value) -> Result<Envelope, PayloadError> {
        let mut extra = take(&mut payload, &["extra"]);
        let flat = Envelope::flat(payload)?;
        Ok(Envelope {
            moment: match flat.event.as_str() {
                "on_session_start" => Moment::SessionStart,
                "pre_llm_call" => Moment::Prompt,
                "pre_tool_call" => Moment::BeforeTool,
                "post_tool_call" => Moment::AfterTool,
                // Despite its name, this comes after every turn.
                "on_session_end" => Moment::TurnEnd,
                "on_session_finalize" => Moment::SessionEnd,
                _ => flat.moment,
            },
            prompt: extra.text(&["user_message"]),
            call: extra.text(&["tool_call_id"]),
            response: json::unwrapped(take(&mut extra, &["result"])),
            duration_ms: milliseconds(&extra["duration_ms"]),
            ..flat
        })
    }

    fn tool(&self, name: &str) -> Tool {
        match name {
            "terminal" => Tool::Shell,
            "process" => Tool::Terminal,
            "execute_code" => Tool::Python,
            "read_file" => Tool::Read,
            "write_file" | "patch" => Tool::Change,
            "search_files" => Tool::Search,
            "web_extract" | "browser_navigate" => Tool::Fetch,
            "clarify" | "delegate_task" | "memory" | "session_search" | "skill_view"
            | "skills_list" | "todo" => Tool::Bookkeeping,
            _ => Tool::Unknown,
        }
    }

    fn deny(&self, reason: &str) -> Answer {
        Answer::json(&json!({"action": "block", "message": reason}))
    }
}
