//! Codex. It runs a command that it is told to ask about.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use belljar_event::Outcome;

use super::{Adapter, claude, under};
use crate::Answer;
use crate::hook::tools::Tool;
use crate::install::plan::{Plan, TIMEOUT_SECONDS};
use crate::jar::history::History;
use crate::jar::sides::Host;
use crate::json::{self, Fields};
use crate::settings;
use crate::transcript::Store;
use crate::transcript::notes::{Notes, model_use, typed_text};
use belljar_sys::dirs::real_path;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// The most that Codex allows at the end of a session.
const END_TIMEOUT_SECONDS: u32 = 3;

pub struct Codex;

impl Adapter for Codex {
    fn tool(&self, name: &str) -> Tool {
        match name {
            "exec_command" | "shell" | "shell_command" | "local_shell" => Tool::Shell,
            "write_stdin" => Tool::Terminal,
            "apply_patch" => Tool::Change,
            "view_image" | "read_file" => Tool::Read,
            "followup_task"
            | "interrupt_agent"
            | "list_agent_models"
            | "list_agents"
            | "request_user_input"
            | "request_user_input_async"
            | "send_input"
            | "send_message"
            | "send_message_to_user_async"
            | "sleep"
            | "spawn_agent"
            | "update_plan"
            | "wait"
            | "wait_agent" => Tool::Bookkeeping,
            _ => claude::tool(name),
        }
    }

    fn outcome(&self, tool: &str, output: &str) -> Outcome {
        match tool {
            // The hook is given a command's output, but not its exit status.
            "Bash" => Outcome::Unknown,
            "apply_patch" if !output.contains("Success. ") => Outcome::Failed,
            _ => Outcome::Succeeded,
        }
    }

    fn answers_as_claude(&self) -> bool {
        true
    }

    fn acknowledge(&self, warning: &str) -> Answer {
        Answer::system_message(warning)
    }

    fn install(&self, plan: &mut Plan, file: &Path) -> settings::Result<()> {
        let events =
            ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SessionEnd"];
        let before = handlers(&plan.value(file)?);
        plan.groups(file, &events, |plan, event| {
            claude::fail_closed(
                plan,
                event,
                if event == "SessionEnd" { END_TIMEOUT_SECONDS } else { TIMEOUT_SECONDS },
            )
        })?;
        trust(plan, file, before)
    }

    fn store(&self) -> Option<Store> {
        Some(Store::Lines)
    }

    fn transcribe(&self, row: &Value, notes: &mut Notes) {
        let (payload, item) = (&row["payload"], &row["payload"]["item"]);
        let kind = item["type"].as_str().or(payload["type"].as_str()).or(row["type"].as_str());
        let mut ran = |id: &Value, tool: &str, input: Value| {
            notes.call(id, &json!(tool), &input);
            notes.result(id, true);
        };
        match kind.unwrap_or_default() {
            // The items that report on a tool exist in both of Codex's tool modes, unlike its calls.
            _ if item["status"] == "declined" => {}
            "CommandExecution" if item["source"] != "user_shell" => {
                let script = item["command"].items().last();
                ran(&item["id"], "Bash", json!({"command": script}));
            }
            "FileChange" => {
                let paths: Vec<_> =
                    item["changes"].as_object().into_iter().flat_map(|it| it.keys()).collect();
                ran(&item["id"], "apply_patch", json!({"paths": paths, "new_string": ""}));
            }
            "McpToolCall" => {
                let [server, tool] =
                    ["server", "tool"].map(|key| item[key].as_str().unwrap_or_default());
                ran(&item["id"], &format!("mcp__{server}__{tool}"), Value::Null);
            }
            // Typing into a running shell fires no hook. With no text, it only polls.
            "function_call" if payload["name"] == "write_stdin" => {
                let arguments = json::unwrapped(payload["arguments"].clone());
                if arguments
                    .text(&["chars"])
                    .is_some_and(|typed| typed.contains(char::is_alphanumeric))
                {
                    ran(&payload["call_id"], "write_stdin", arguments);
                }
            }
            "function_call_output" | "custom_tool_call_output" => {
                notes.result(&payload["call_id"], false)
            }
            "UserMessage" => notes.prompt(typed_text(&item["content"])),
            "reasoning" => notes.reasoning(typed_text(&payload["summary"])),
            "token_usage_record" => {
                let keys = ["input_tokens", "output_tokens", "cached_input_tokens"];
                notes.model_use(
                    &payload["response_id"],
                    model_use(&payload["model"], &payload["usage"], keys),
                );
            }
            _ => {}
        }
    }

    fn belongings(&self, _project: &str) -> Vec<String> {
        under(
            ".codex",
            &["*.md", "*.config.toml", "skills/", "prompts/", "agents/", "plugins/cache/"],
        )
    }

    fn history(&self, _cwd: &str, _host: &Host) -> Option<History> {
        Some(History {
            folder: ".codex/sessions".into(),
            depth: 3,
            head: ".jsonl",
            places: &["/payload/cwd"],
            ..History::default()
        })
    }
}

/// One handler in `hooks.json`.
struct Handler {
    /// As Codex spells it in a key: `pre_tool_use`.
    event: String,
    /// Its group's index and its own.
    position: String,
    value: Value,
}

fn handlers(file: &Value) -> Vec<Handler> {
    let mut found = Vec::new();
    for (name, groups) in file["hooks"].as_object().into_iter().flatten() {
        let words = name
            .chars()
            .flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase()));
        let event: String = words.skip(1).collect();
        for (group, handlers) in groups.items().iter().enumerate() {
            for (index, value) in handlers["hooks"].items().iter().enumerate() {
                found.push(Handler {
                    event: event.clone(),
                    position: format!("{group}:{index}"),
                    value: value.clone(),
                });
            }
        }
    }
    found
}

/// Codex silently skips a hook until `config.toml` holds its hash, under a key that names its
/// position. The user's trust in their own hooks follows them when they move.
fn trust(plan: &mut Plan, file: &Path, before: Vec<Handler>) -> settings::Result<()> {
    let config = plan.locate(".codex/config.toml");
    let state = plan.value(&config)?["hooks"]["state"].clone();
    let (ours, theirs): (Vec<_>, Vec<_>) =
        handlers(&plan.value(file)?).into_iter().partition(|it| plan.is_ours(&it.value));
    let mut wanted = BTreeMap::new();
    // Codex resolves the links in its directory only when a variable names it.
    let resolved = real_path(file.parent().unwrap_or(file)).join("hooks.json");
    for file in BTreeSet::from([file, &resolved]) {
        let key = |handler: &Handler| {
            format!("{}:{}:{}", file.display(), handler.event, handler.position)
        };
        wanted.extend(before.iter().map(|handler| (key(handler), None)));
        let earlier = before.iter().filter(|handler| !plan.is_ours(&handler.value));
        wanted
            .extend(earlier.zip(&theirs).map(|(was, is)| (key(is), state.get(key(was)).cloned())));
        wanted.extend(
            ours.iter().map(|handler| (key(handler), Some(json!({"trusted_hash": hash(handler)})))),
        );
    }
    let mut assignments = Vec::new();
    for (key, entry) in wanted.into_iter().filter(|(key, entry)| state.get(key) != entry.as_ref()) {
        let keys = |last: &[&str]| {
            ["hooks", "state", &key].iter().chain(last).map(|key| key.to_string()).collect()
        };
        assignments.push((keys(&[]), None));
        let fields = entry.iter().filter_map(Value::as_object).flatten();
        assignments.extend(fields.map(|(name, value)| (keys(&[name]), Some(value.clone()))));
    }
    plan.edit(&config, |_, text| settings::assign(&config, text, &assignments))
}

/// SHA-256 of the handler as compact JSON with sorted keys and Codex's defaults filled in.
fn hash(handler: &Handler) -> String {
    let mut value = handler.value.clone();
    value["async"] = json!(false);
    let mut identity = json!({"event_name": handler.event, "hooks": [value]});
    identity.sort_all_objects();
    format!("sha256:{}", hex::encode(Sha256::digest(identity.to_string())))
}
