//! CodeBuddy.

use std::path::Path;

use belljar_event::ModelUse;
use serde_json::Value;

use super::{Adapter, claude, under};
use crate::hook::tools::Tool;
use crate::install::plan::Plan;
use crate::jar::history::History;
use crate::jar::sides::Host;
use crate::settings;
use crate::transcript::Store;
use crate::transcript::notes::{Notes, model_use, typed_text};

pub struct CodeBuddy;

impl Adapter for CodeBuddy {
    fn tool(&self, name: &str) -> Tool {
        match name {
            // The tool that it wraps fires a hook of its own.
            "DeferExecuteTool" => Tool::Bookkeeping,
            _ => claude::tool(name),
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
        let data = &row["providerData"];
        if data["usage"].is_object() {
            let keys = ["inputTokens", "outputTokens", "inputTokensDetails/0/cached_tokens"];
            let duration_ms = data["rawUsage"]["model_calls"][0]["duration_ms"].as_u64();
            notes.model_use(
                &data["messageId"],
                ModelUse { duration_ms, ..model_use(&data["model"], &data["usage"], keys) },
            );
        }
        match row["type"].as_str() {
            Some("message") if row["role"] == "user" => notes.prompt(typed_text(&row["content"])),
            Some("reasoning") => notes.reasoning(typed_text(&row["rawContent"])),
            Some("function_call") => notes.call(&row["callId"], &row["name"], &row["arguments"]),
            Some("function_call_result") => notes.result(
                &row["callId"],
                row["status"] == "completed" && data["toolResult"]["error"].is_null(),
            ),
            _ => {}
        }
    }

    fn belongings(&self, _project: &str) -> Vec<String> {
        under(
            ".codebuddy",
            &["*.md", "skills/", "commands/", "agents/", "rules/", "plugins/marketplaces/"],
        )
    }

    fn history(&self, cwd: &str, _host: &Host) -> Option<History> {
        let words: Vec<_> =
            cwd.split(['/', '\\', ':', '-']).filter(|word| !word.is_empty()).collect();
        Some(History {
            folder: format!(".codebuddy/projects/{}", words.join("-")),
            head: ".jsonl",
            places: &["/cwd"],
            companions: &["*/subagents/"],
            ..History::default()
        })
    }

    fn jar_variables(&self) -> Vec<(String, &'static str)> {
        vec![("DISABLE_AUTOUPDATER".into(), "1")]
    }
}
