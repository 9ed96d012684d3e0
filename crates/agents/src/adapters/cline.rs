//! Cline. It ignores exit codes, and a refusal ends its whole run.

use std::path::Path;

use serde_json::{Value, json};

use super::{Adapter, under};
use crate::hook::shape::{Envelope, Moment, first_text, is_set, milliseconds, take};
use crate::hook::tools::{Tool, quoted};
use crate::install::plan::{Plan, SIGNATURE};
use crate::jar::history::History;
use crate::jar::sides::Host;
use crate::json::Fields;
use crate::settings;
use crate::transcript::Store;
use crate::transcript::notes::{Notes, model_use, typed_text};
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

    /// A hook is an executable that is named after its event.
    fn install(&self, plan: &mut Plan, directory: &Path) -> settings::Result<()> {
        for event in [
            "TaskStart",
            "TaskResume",
            "PreToolUse",
            "PostToolUse",
            "TaskComplete",
            "SessionShutdown",
        ] {
            let run = if event == "PreToolUse" {
                let refusal =
                    self.deny("belljar failed, so this call is refused. Run `belljar doctor`.");
                format!("{} || echo {}", plan.command(), quoted([refusal.stdout.trim_end()]))
            } else {
                format!("exec {}", plan.command())
            };
            // Cline runs both, so the second name serves where the user has a hook of their own.
            let (plain, second) = (directory.join(event), directory.join(format!("{event}.sh")));
            let has_second = plan.read(&second)?.is_some() && plan.is_free(&second)?;
            let file = if plan.is_free(&plain)? && !has_second { plain } else { second };
            plan.own_file(&file, format!("#!/bin/sh\n# {SIGNATURE}\n{run}\n"), true)?;
        }
        Ok(())
    }

    fn hooks_prompts(&self) -> bool {
        false
    }

    fn store(&self) -> Option<Store> {
        Some(Store::Document("messages"))
    }

    fn transcript_of(&self, session: &str) -> Option<String> {
        Some(format!(".cline/data/sessions/{session}/{session}.messages.json"))
    }

    fn transcribe(&self, row: &Value, notes: &mut Notes) {
        if row["role"] == "user" {
            let text = typed_text(&row["content"]);
            let inner = text.strip_suffix("</user_input>").and_then(|text| text.split_once('>'));
            notes.prompt(inner.map_or(text.as_str(), |(_, inner)| inner).to_owned());
        } else if row["metrics"].is_object() {
            let keys = ["inputTokens", "outputTokens", "cacheReadTokens"];
            notes.model_use(&row["id"], model_use(&row["modelInfo"]["id"], &row["metrics"], keys));
        }
        notes.blocks(&row["content"]);
    }

    fn preferences(&self) -> &'static [&'static str] {
        &[".cline/data/settings/global-settings.json"]
    }

    fn belongings(&self, _project: &str) -> Vec<String> {
        under(".cline", &["skills/", "rules/", "workflows/"])
    }

    fn history(&self, _cwd: &str, _host: &Host) -> Option<History> {
        Some(History {
            folder: ".cline/data/sessions".into(),
            depth: 1,
            head: ".json",
            places: &["/cwd", "/workspace_root", "/messages_path"],
            companions: &["*.messages.json"],
            ..History::default()
        })
    }

    fn jar_variables(&self) -> Vec<(String, &'static str)> {
        vec![("CLINE_SESSION_BACKEND_MODE".into(), "local"), ("CLINE_NO_AUTO_UPDATE".into(), "1")]
    }
}
