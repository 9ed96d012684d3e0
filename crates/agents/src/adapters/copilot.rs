//! GitHub Copilot CLI. The case of an event's name in the hook file picks the payload's shape:
//! `PreToolUse` gets Claude Code's, and `preToolUse` one of its own that names no event.

use std::path::Path;

use belljar_event::{ModelUse, Outcome};
use serde_json::{Value, json};

use super::{Adapter, claude, under};
use crate::hook::answer::To;
use crate::hook::shape::Envelope;
use crate::hook::tools::Tool;
use crate::install::plan::{Plan, TIMEOUT_SECONDS, handler};
use crate::jar::history::History;
use crate::jar::sides::Host;
use crate::settings;
use crate::transcript::Store;
use crate::transcript::notes::{Notes, model_use, typed_text};
use crate::{Answer, PayloadError};

pub struct Copilot;

impl Adapter for Copilot {
    fn envelope(&self, mut payload: Value) -> Result<Envelope, PayloadError> {
        const EVENT_BY_FIELD: [(&str, &str); 7] = [
            ("toolResult", "postToolUse"),
            ("error", "postToolUseFailure"),
            ("toolName", "preToolUse"),
            ("prompt", "userPromptSubmitted"),
            ("source", "sessionStart"),
            ("stopReason", "agentStop"),
            ("reason", "sessionEnd"),
        ];
        if ["hook_event_name", "hookName"].iter().all(|key| payload.get(key).is_none())
            && let Some((_, event)) =
                EVENT_BY_FIELD.iter().find(|(key, _)| payload.get(key).is_some())
        {
            payload["hookName"] = json!(event);
        }
        Envelope::flat(payload)
    }

    fn tool(&self, name: &str) -> Tool {
        match name {
            "bash" => Tool::Shell,
            "write_bash" => Tool::Terminal,
            "view" => Tool::Read,
            "create" | "edit" | "apply_patch" => Tool::Change,
            "grep" | "rg" => Tool::Search,
            "glob" => Tool::List,
            "web_fetch" => Tool::Fetch,
            // `sql` reaches only the session's own to-do database.
            "ask_user" | "exit_plan_mode" | "list_agents" | "list_bash" | "read_agent"
            | "read_bash" | "report_intent" | "session_store_sql" | "skill" | "sql"
            | "stop_bash" | "store_memory" | "task" | "task_complete" | "update_todo"
            | "write_agent" => Tool::Bookkeeping,
            _ => claude::tool(name),
        }
    }

    fn outcome(&self, _tool: &str, output: &str) -> Outcome {
        let status = output.strip_suffix('>').and_then(|text| text.rsplit_once(" with exit code "));
        if status.is_some_and(|(_, code)| code != "0") {
            Outcome::Failed
        } else {
            Outcome::Succeeded
        }
    }

    fn can_ask(&self) -> bool {
        true
    }

    fn ask(&self, reason: &str) -> Answer {
        decision("ask", reason)
    }

    fn deny(&self, reason: &str) -> Answer {
        decision("deny", reason)
    }

    fn inform(&self, to: To, context: &str) -> Option<Answer> {
        matches!(to, To::SessionStart | To::Result { .. })
            .then(|| Answer::json(&json!({"additionalContext": context})))
    }

    fn install(&self, plan: &mut Plan, file: &Path) -> settings::Result<()> {
        plan.version(file)?;
        plan.groups(file, &claude::EVENTS, |plan, _| handler(plan.command(), TIMEOUT_SECONDS))
    }

    fn hooks_call_ids(&self) -> bool {
        false
    }

    fn writes_late(&self) -> bool {
        true
    }

    fn store(&self) -> Option<Store> {
        Some(Store::Lines)
    }

    fn transcript_of(&self, session: &str) -> Option<String> {
        Some(format!(".copilot/session-state/{session}/events.jsonl"))
    }

    fn transcribe(&self, row: &Value, notes: &mut Notes) {
        let (data, usage) = (&row["data"], &row["data"]["usage"]);
        match row["type"].as_str() {
            Some("user.message") => notes.prompt(typed_text(&data["content"])),
            Some("assistant.message") => notes.reasoning(typed_text(&data["reasoningText"])),
            Some("session.usage_record") => {
                let used = model_use(
                    &usage["model"],
                    usage,
                    ["inputTokens", "outputTokens", "cacheReadTokens"],
                );
                notes.model_use(
                    &row["id"],
                    ModelUse { duration_ms: usage["duration"].as_u64(), ..used },
                );
            }
            Some("tool.execution_start") => {
                notes.call(&data["toolCallId"], &data["toolName"], &data["arguments"])
            }
            Some("tool.execution_complete") => {
                notes.result(&data["toolCallId"], data["success"] == true)
            }
            _ => {}
        }
    }

    fn belongings(&self, _project: &str) -> Vec<String> {
        under(".copilot", &["*.md", "skills/", "agents/", "instructions/", "installed-plugins/"])
    }

    fn history(&self, _cwd: &str, _host: &Host) -> Option<History> {
        Some(History {
            folder: ".copilot/session-state".into(),
            depth: 1,
            head: "/events.jsonl",
            places: &["/data/context/cwd"],
            companions: &["workspace.yaml", "plan.md"],
            ..History::default()
        })
    }

    fn jar_variables(&self) -> Vec<(String, &'static str)> {
        vec![("COPILOT_AUTO_UPDATE".into(), "false")]
    }
}

fn decision(decision: &str, reason: &str) -> Answer {
    Answer::json(&json!({"permissionDecision": decision, "permissionDecisionReason": reason}))
}
