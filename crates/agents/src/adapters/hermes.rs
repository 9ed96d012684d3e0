//! Hermes Agent. Claude Code's shape with other event names, and the details under `extra`.

use std::path::Path;

use serde_json::{Value, json};

use super::{Adapter, under};
use crate::hook::shape::{Envelope, Moment, milliseconds, take};
use crate::hook::tools::Tool;
use crate::install::plan::{Plan, TIMEOUT_SECONDS};
use crate::install::yaml;
use crate::json::{self, Fields};
use crate::settings;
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

    fn install(&self, plan: &mut Plan, file: &Path) -> settings::Result<()> {
        let events = [
            "on_session_start",
            "pre_llm_call",
            "pre_tool_call",
            "post_tool_call",
            "on_session_end",
            "on_session_finalize",
        ];
        let command = plan.command();
        let entry = |event| {
            let fail_closed = event == "pre_tool_call";
            (
                event,
                json!({"command": command, "timeout": TIMEOUT_SECONDS, "fail_closed": fail_closed}),
            )
        };
        yaml::entries(plan, file, &events.map(entry))?;
        // Hermes skips a hook that the user has not consented to.
        let consents =
            events.map(|event| ("approvals", json!({"event": event, "command": command})));
        plan.entries(&plan.locate(".hermes/shell-hooks-allowlist.json"), None, &consents)
    }

    fn belongings(&self, _project: &str) -> Vec<String> {
        under(".hermes", &["*.md", "skills/"])
    }
}
