//! Qwen Code: Claude Code's events and answers, with Gemini CLI's tools.

use std::path::Path;

use serde_json::Value;

use super::{Adapter, claude, gemini, under};
use crate::hook::tools::Tool;
use crate::install::plan::Plan;
use crate::jar::history::History;
use crate::jar::sides::Host;
use crate::json::Fields;
use crate::settings;
use crate::transcript::Store;
use crate::transcript::notes::{Notes, model_use, typed_text};

pub struct Qwen;

impl Adapter for Qwen {
    fn tool(&self, name: &str) -> Tool {
        match name {
            "monitor" => Tool::Terminal,
            "edit" | "notebook_edit" => Tool::Change,
            "agent" | "ask_user_question" | "get_goal" | "list_agents" | "send_message"
            | "skill" | "task" | "todo_write" | "tool_search" | "update_goal" => Tool::Bookkeeping,
            _ => gemini::tool(name),
        }
    }

    fn can_ask(&self) -> bool {
        true
    }

    fn answers_as_claude(&self) -> bool {
        true
    }

    fn install(&self, plan: &mut Plan, file: &Path) -> settings::Result<()> {
        claude::install_without_on_failure(plan, file)
    }

    fn writes_late(&self) -> bool {
        true
    }

    fn store(&self) -> Option<Store> {
        Some(Store::Lines)
    }

    fn transcribe(&self, row: &Value, notes: &mut Notes) {
        let (parts, result) = (&row["message"]["parts"], &row["toolCallResult"]);
        match row["type"].as_str() {
            Some("user") => notes.prompt(typed_text(parts)),
            Some("assistant") => {
                let keys = ["promptTokenCount", "candidatesTokenCount", "cachedContentTokenCount"];
                notes
                    .model_use(&row["uuid"], model_use(&row["model"], &row["usageMetadata"], keys));
                for part in parts.items() {
                    let call = &part["functionCall"];
                    notes.call(&call["id"], &call["name"], &call["args"]);
                    if part["thought"] == true {
                        notes.reasoning(typed_text(&part["text"]));
                    }
                }
            }
            Some("tool_result") => {
                let ran = result["status"] == "success"
                    || result["resultDisplay"]["exitCode"].is_number();
                notes.result(&result["callId"], ran);
            }
            _ => {}
        }
    }

    fn belongings(&self, _project: &str) -> Vec<String> {
        under(".qwen", &["*.md", "skills/", "commands/", "agents/", "extensions/"])
    }

    fn history(&self, cwd: &str, _host: &Host) -> Option<History> {
        Some(History {
            folder: format!(".qwen/projects/{}/chats", claude::folder_name(cwd)),
            head: ".jsonl",
            places: &["/cwd"],
            ..History::default()
        })
    }
}
