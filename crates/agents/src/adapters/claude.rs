//! Claude Code.

use std::path::Path;

use super::{Adapter, under};
use crate::Answer;
use crate::hook::answer::To;
use crate::hook::tools::Tool;
use crate::install::plan::{Plan, TIMEOUT_SECONDS, handler};
use crate::jar::history::History;
use crate::jar::sides::Host;
use crate::settings;
use crate::transcript::Store;
use crate::transcript::notes::{Notes, model_use, typed_text, with_cache};
use serde_json::{Value, json};

pub const EVENTS: [&str; 7] = [
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "Stop",
    "SessionEnd",
];

pub struct Claude;

impl Adapter for Claude {
    fn can_ask(&self) -> bool {
        true
    }

    fn answers_as_claude(&self) -> bool {
        true
    }

    fn acknowledge(&self, warning: &str) -> Answer {
        Answer::system_message(warning)
    }

    fn install(&self, plan: &mut Plan, file: &Path) -> settings::Result<()> {
        plan.groups(file, &EVENTS, |plan, event| fail_closed(plan, event, TIMEOUT_SECONDS))
    }

    fn store(&self) -> Option<Store> {
        Some(Store::Lines)
    }

    fn transcribe(&self, row: &Value, notes: &mut Notes) {
        let message = &row["message"];
        match row["type"].as_str() {
            Some("user") if row["isMeta"] != true && row["isCompactSummary"] != true => {
                notes.prompt(typed_text(&message["content"]));
            }
            // Claude Code writes its own error messages as if from a model of this name.
            Some("assistant") if message["model"] != "<synthetic>" => {
                let usage = &message["usage"];
                let used = model_use(
                    &message["model"],
                    usage,
                    ["input_tokens", "output_tokens", "cache_read_input_tokens"],
                );
                notes.model_use(
                    &message["id"],
                    with_cache(used, &usage["cache_creation_input_tokens"]),
                );
            }
            _ => return,
        }
        notes.blocks(&message["content"]);
    }

    fn preferences(&self) -> &'static [&'static str] {
        &[
            ".claude/keybindings.json",
            ".claude/plugins/installed_plugins.json",
            ".claude/plugins/known_marketplaces.json",
        ]
    }

    fn scratch_file(&self, path: &str) -> Option<&'static [&'static str]> {
        (path == ".claude.json").then_some(&["projects", "mcpServers"])
    }

    fn belongings(&self, project: &str) -> Vec<String> {
        let mut paths = under(
            ".claude",
            &[
                "*.md",
                "skills/",
                "commands/",
                "agents/",
                "rules/",
                "output-styles/",
                "scripts/",
                "themes/",
                "plugins/cache/",
                "plugins/marketplaces/",
            ],
        );
        paths.push(format!(".claude/projects/{}/memory/", folder_name(project)));
        paths
    }

    fn history(&self, cwd: &str, _host: &Host) -> Option<History> {
        Some(History {
            folder: format!(".claude/projects/{}", folder_name(cwd)),
            head: ".jsonl",
            places: &["/cwd"],
            companions: &["*/subagents/", "*/tool-results/"],
            ..History::default()
        })
    }

    fn jar_variables(&self) -> Vec<(String, &'static str)> {
        vec![("DISABLE_AUTOUPDATER".into(), "1")]
    }
}

pub fn tool(name: &str) -> Tool {
    match name {
        "Bash" => Tool::Shell,
        "Monitor" => Tool::Terminal,
        "Read" | "NotebookRead" | "ViewImage" => Tool::Read,
        "Write" | "Edit" | "MultiEdit" | "NotebookEdit" => Tool::Change,
        "Grep" => Tool::Search,
        "Glob" | "LS" => Tool::List,
        "WebFetch" => Tool::Fetch,
        "Agent" | "AskUserQuestion" | "BashOutput" | "CronCreate" | "CronDelete" | "CronList"
        | "EnterPlanMode" | "ExitPlanMode" | "KillShell" | "ListAgents" | "ReportFindings"
        | "ScheduleWakeup" | "SendMessage" | "Skill" | "SlashCommand" | "StructuredOutput"
        | "Task" | "TaskCreate" | "TaskGet" | "TaskList" | "TaskOutput" | "TaskStop"
        | "TaskUpdate" | "TodoWrite" | "ToolSearch" | "WaitForMcpServers" | "Workflow" => {
            Tool::Bookkeeping
        }
        _ => Tool::Unknown,
    }
}

pub fn inform(to: To, context: &str) -> Option<Answer> {
    let event = match to {
        To::SessionStart => "SessionStart",
        To::Prompt => "UserPromptSubmit",
        To::Result { failed: false } => "PostToolUse",
        To::Result { failed: true } => "PostToolUseFailure",
        _ => return None,
    };
    Some(Answer::context(event, context))
}

/// With `onFailure`, a crash, a timeout or a missing belljar refuses the call.
pub fn fail_closed(plan: &Plan, event: &str, timeout: u32) -> Value {
    let mut handler = handler(plan.command(), timeout);
    if event == "PreToolUse" {
        handler["onFailure"] = json!("block");
    }
    handler
}

/// For the agents that copy these events but ignore `onFailure`.
pub fn install_without_on_failure(plan: &mut Plan, file: &Path) -> settings::Result<()> {
    plan.groups(file, &EVENTS, |plan, event| {
        let command =
            if event == "PreToolUse" { plan.command_or_refusal() } else { plan.command() };
        handler(command, TIMEOUT_SECONDS)
    })
}

/// The name under which a directory's sessions are filed. Several directories can share one.
pub fn folder_name(directory: &str) -> String {
    let unit =
        |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    directory.encode_utf16().map(unit).collect()
}
