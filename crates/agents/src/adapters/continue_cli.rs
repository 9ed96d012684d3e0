//! Continue's CLI. It never calls its hooks.

use serde_json::Value;

use super::{Adapter, claude, under};
use crate::hook::tools::Tool;
use crate::jar::history::History;
use crate::jar::sides::Host;
use crate::json::Fields;
use crate::transcript::Store;
use crate::transcript::notes::{Notes, model_use, typed_text};

pub struct Continue;

impl Adapter for Continue {
    fn tool(&self, name: &str) -> Tool {
        match name {
            "Search" => Tool::Search,
            "List" => Tool::List,
            "Fetch" => Tool::Fetch,
            "AskQuestion" | "CheckBackgroundJob" | "Checklist" | "Exit" | "Skills" => {
                Tool::Bookkeeping
            }
            _ => claude::tool(name),
        }
    }

    fn store(&self) -> Option<Store> {
        Some(Store::Document("history"))
    }

    fn transcribe(&self, row: &Value, notes: &mut Notes) {
        let (message, usage) = (&row["message"], &row["message"]["usage"]);
        if message["role"] == "user" {
            notes.prompt(typed_text(&message["content"]));
        } else if usage.is_object() {
            let keys =
                ["prompt_tokens", "completion_tokens", "prompt_tokens_details/cached_tokens"];
            notes.model_use(&Value::Null, model_use(&usage["model"], usage, keys));
        }
        for state in row["toolCallStates"].items() {
            notes.call(
                &state["toolCallId"],
                &state["toolCall"]["function"]["name"],
                &state["parsedArgs"],
            );
            notes.result(&state["toolCallId"], state["status"] == "done");
        }
    }

    fn belongings(&self, _project: &str) -> Vec<String> {
        under(".continue", &[".onboarding_complete", "rules/", "prompts/", "skills/"])
    }

    fn history(&self, _cwd: &str, _host: &Host) -> Option<History> {
        Some(History {
            folder: ".continue/sessions".into(),
            head: ".json",
            places: &["/workspaceDirectory"],
            ..History::default()
        })
    }
}
