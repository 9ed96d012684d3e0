//! Gemini CLI. Told to ask when it runs without a terminal, it hangs, and its payload does not
//! say whether it has one.

use std::path::Path;

use belljar_event::Outcome;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Adapter, under};
use crate::Answer;
use crate::hook::answer::To;
use crate::hook::tools::Tool;
use crate::install::plan::{Plan, TIMEOUT_SECONDS, handler};
use crate::jar::history::History;
use crate::jar::sides::{Files, Host};
use crate::json::Fields;
use crate::settings;
use crate::transcript::Store;
use crate::transcript::notes::{Notes, model_use, typed_text};

pub struct Gemini;

impl Adapter for Gemini {
    fn tool(&self, name: &str) -> Tool {
        tool(name)
    }

    fn outcome(&self, tool: &str, output: &str) -> Outcome {
        let mut last_lines = output.lines().rev().take(5);
        let failed = |line: &str| line.strip_prefix("Exit Code: ").is_some_and(|code| code != "0");
        if tool == "run_shell_command" && last_lines.any(failed) {
            Outcome::Failed
        } else {
            Outcome::Succeeded
        }
    }

    fn deny(&self, reason: &str) -> Answer {
        Answer::json(&json!({"decision": "deny", "reason": reason}))
    }

    fn acknowledge(&self, warning: &str) -> Answer {
        Answer::system_message(warning)
    }

    fn inform(&self, to: To, context: &str) -> Option<Answer> {
        let event = match to {
            To::SessionStart => "SessionStart",
            To::Prompt => "BeforeAgent",
            To::Result { .. } => "AfterTool",
            _ => return None,
        };
        Some(Answer::context(event, context))
    }

    fn install(&self, plan: &mut Plan, file: &Path) -> settings::Result<()> {
        let events =
            ["SessionStart", "BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent", "SessionEnd"];
        plan.groups(file, &events, |plan, event| {
            let command =
                if event == "BeforeTool" { plan.command_or_refusal() } else { plan.command() };
            let mut handler = handler(command, TIMEOUT_SECONDS * 1000);
            handler["name"] = json!("belljar");
            handler
        })
    }

    fn hooks_call_ids(&self) -> bool {
        false
    }

    fn store(&self) -> Option<Store> {
        Some(Store::Lines)
    }

    /// A row is appended again each time that it changes.
    fn transcribe(&self, row: &Value, notes: &mut Notes) {
        let id = row["id"].as_str();
        if row["type"] == "user" {
            let text = typed_text(&row["content"]);
            if !text.starts_with("<session_context>") && notes.is_new(id) {
                notes.prompt(text);
            }
        } else if row["type"] == "gemini" {
            for thought in row["thoughts"].items() {
                let text = [thought.text(&["subject"]), thought.text(&["description"])];
                if notes.is_new((id, &text)) {
                    notes.reasoning(text.into_iter().flatten().collect::<Vec<_>>().join("\n"));
                }
            }
            if row["tokens"].is_object() {
                notes.model_use(
                    &row["id"],
                    model_use(&row["model"], &row["tokens"], ["input", "output", "cached"]),
                );
            }
            for call in row["toolCalls"].items().iter().filter(|call| call["status"] == "success") {
                notes.call(&call["id"], &call["name"], &call["args"]);
                notes.result(&call["id"], true);
            }
        }
    }

    fn preferences(&self) -> &'static [&'static str] {
        &[".gemini/google_accounts.json", ".gemini/keybindings.json"]
    }

    fn belongings(&self, _project: &str) -> Vec<String> {
        under(".gemini", &["*.md", "skills/", "commands/", "agents/", "extensions/"])
    }

    /// A directory's folder is whichever one is labelled with its path.
    fn history(&self, cwd: &str, host: &Host) -> Option<History> {
        const LABEL: &str = "/.project_root";
        let is_label = |path: &str| {
            path.ends_with(LABEL)
                && host.text(path).is_ok_and(|it| it.is_some_and(|it| it.trim() == cwd))
        };
        let labelled = host
            .walk(".gemini/tmp", 1)
            .into_iter()
            .map(|(path, _)| path)
            .filter(|path| is_label(path))
            .min();
        let label = labelled.unwrap_or_else(|| {
            format!(".gemini/tmp/project-{}{LABEL}", hex::encode(&Sha256::digest(cwd)[..6]))
        });
        Some(History {
            folder: label.replace(LABEL, "/chats"),
            depth: 1,
            head: ".jsonl",
            label: Some((label, cwd.to_owned())),
            ..History::default()
        })
    }
}

pub fn tool(name: &str) -> Tool {
    match name {
        "run_shell_command" => Tool::Shell,
        "read_file" | "read_many_files" => Tool::Read,
        "write_file" | "replace" => Tool::Change,
        "grep_search" | "search_file_content" => Tool::Search,
        "glob" | "list_directory" => Tool::List,
        "web_fetch" => Tool::Fetch,
        "activate_skill"
        | "ask_user"
        | "complete_task"
        | "enter_plan_mode"
        | "exit_plan_mode"
        | "invoke_agent"
        | "list_background_processes"
        | "read_background_output"
        | "save_memory"
        | "update_topic"
        | "write_todos" => Tool::Bookkeeping,
        _ => Tool::Unknown,
    }
}
