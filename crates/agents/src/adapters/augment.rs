//! Augment's Auggie.

use std::path::Path;

use super::{Adapter, claude, under};
use crate::Answer;
use crate::hook::tools::Tool;
use crate::install::plan::{Plan, TIMEOUT_SECONDS, handler};
use crate::settings;
use serde_json::json;

pub struct Augment;

impl Adapter for Augment {
    fn tool(&self, name: &str) -> Tool {
        match name {
            "launch-process" | "terminal" | "bash" => Tool::Shell,
            "write-process" => Tool::Terminal,
            "view" | "read" => Tool::Read,
            "save-file" | "str-replace-editor" | "apply_patch" | "write" | "edit" => Tool::Change,
            "remove-files" => Tool::Delete,
            "grep-search" => Tool::Search,
            "web-fetch" => Tool::Fetch,
            "add_tasks"
            | "codebase-retrieval"
            | "kill-process"
            | "list-processes"
            | "read-process"
            | "remember"
            | "reorganize_tasklist"
            | "update_tasks"
            | "view_tasklist" => Tool::Bookkeeping,
            _ => claude::tool(name),
        }
    }

    fn deny(&self, reason: &str) -> Answer {
        Answer::permission("deny", reason).with_refusal(reason)
    }

    fn install(&self, plan: &mut Plan, file: &Path) -> settings::Result<()> {
        let handler = handler(plan.command(), TIMEOUT_SECONDS * 1000);
        let tools =
            json!({"matcher": ".*", "metadata": {"includeMCPMetadata": true}, "hooks": [handler]});
        let tools = ["PreToolUse", "PostToolUse"].map(|event| (event, tools.clone()));
        let others = ["SessionStart", "Stop", "SessionEnd"]
            .map(|event| (event, json!({"hooks": [handler]})));
        plan.entries(file, Some("hooks"), &[&tools[..], &others].concat())
    }

    fn belongings(&self, _project: &str) -> Vec<String> {
        under(".augment", &["*.md", "skills/", "commands/", "agents/", "rules/"])
    }
}
