//! OpenCode, and its fork Kilo. They have no command hooks, so a plugin runs belljar with the
//! arguments that it was given, and throws if belljar fails or refuses.

use std::path::Path;

use belljar_event::ModelUse;
use serde_json::{Value, json};

use super::{Adapter, under};
use crate::hook::answer::To;
use crate::hook::shape::{Envelope, Moment, take};
use crate::hook::tools::Tool;
use crate::install::plan::{Plan, SIGNATURE, TIMEOUT_SECONDS};
use crate::json::Fields;
use crate::settings;
use crate::transcript::Store;
use crate::transcript::notes::{Notes, model_use, typed_text, with_cache};
use crate::{Answer, PayloadError};

pub struct OpenCode {
    /// What it calls its directories and, in capitals, its variables.
    pub name: &'static str,
}

impl Adapter for OpenCode {
    fn envelope(&self, mut payload: Value) -> Result<Envelope, PayloadError> {
        let (mut input, mut output) =
            (take(&mut payload, &["input"]), take(&mut payload, &["output"]));
        let tool = input.text(&["tool"]);
        // Payloads that another plugin saved hold the two arguments and no name.
        let event = match payload.text(&["hook", "type"]) {
            Some(event) => event,
            None if input.get("args").is_some() => "tool.execute.after".to_owned(),
            None if tool.is_some() => "tool.execute.before".to_owned(),
            None if output.get("parts").is_some() => "chat.message".to_owned(),
            None if output.get("env").is_some() => "shell.env".to_owned(),
            None => return Err(PayloadError::Lacks("event name")),
        };
        let (moment, arguments) = match event.as_str() {
            "session.created" => (Moment::SessionStart, Value::Null),
            "chat.message" => (Moment::Prompt, Value::Null),
            "tool.execute.before" => (Moment::BeforeTool, take(&mut output, &["args"])),
            "tool.execute.after" => (Moment::AfterTool, take(&mut input, &["args"])),
            "session.idle" => (Moment::TurnEnd, Value::Null),
            _ => (Moment::Other, Value::Null),
        };
        let properties = &payload["properties"];
        let typed = output["parts"].items().iter().filter(|part| part["synthetic"] != true);
        let typed: Vec<_> = typed.filter_map(|part| part["text"].as_str()).collect();
        Ok(Envelope {
            event,
            moment,
            session: input.text(&["sessionID"]).or(properties.text(&["sessionID"])),
            cwd: payload.text(&["cwd"]).or(properties["info"].text(&["directory"])),
            prompt: Some(typed.join("\n")),
            call: input.text(&["callID"]),
            tool,
            input: arguments,
            response: output,
            ..Envelope::default()
        })
    }

    fn tool(&self, name: &str) -> Tool {
        match name {
            "bash" => Tool::Shell,
            "background_process" => Tool::Terminal,
            "read" => Tool::Read,
            "write" | "edit" | "multiedit" | "patch" | "apply_patch" => Tool::Change,
            "grep" => Tool::Search,
            "glob" | "list" => Tool::List,
            "webfetch" => Tool::Fetch,
            "board_post" | "board_read" | "cancel_wakeup" | "invalid" | "kilo_local_recall"
            | "plan_enter" | "plan_exit" | "question" | "schedule_wakeup" | "skill" | "task"
            | "todoread" | "todowrite" => Tool::Bookkeeping,
            _ => Tool::Unknown,
        }
    }

    fn deny(&self, reason: &str) -> Answer {
        Answer::default().with_refusal(reason)
    }

    /// The plugin adds this to the tool's output.
    fn inform(&self, to: To, context: &str) -> Option<Answer> {
        matches!(to, To::Result { .. })
            .then(|| Answer { stdout: context.to_owned(), ..Answer::default() })
    }

    fn install(&self, plan: &mut Plan, file: &Path) -> settings::Result<()> {
        let plugin = include_str!("opencode.js")
            .replace("SIGNATURE", SIGNATURE)
            .replace("TIMEOUT", &(TIMEOUT_SECONDS * 1000).to_string())
            .replace("COMMAND", &json!(plan.words()).to_string());
        plan.own_file(file, plugin, false)
    }

    fn store(&self) -> Option<Store> {
        Some(Store::Database)
    }

    fn transcript_of(&self, _session: &str) -> Option<String> {
        self.database()
    }

    /// Messages and their parts are rewritten as they grow, so each is noted once it is whole.
    fn transcribe(&self, row: &Value, notes: &mut Notes) {
        let (id, data) = (row["id"].as_str(), &row["data"]);
        let state = &data["state"];
        match data["type"].as_str() {
            None if data["role"] == "assistant" && data["time"]["completed"].is_number() => {
                let tokens = &data["tokens"];
                let used = model_use(&data["modelID"], tokens, ["input", "output", "cache/read"]);
                let [start, end] = ["created", "completed"].map(|key| data["time"][key].as_u64());
                let duration_ms = end.zip(start).map(|(end, start)| end.saturating_sub(start));
                notes.model_use(
                    &row["id"],
                    ModelUse { duration_ms, ..with_cache(used, &tokens["cache"]["write"]) },
                );
            }
            // Only what the model writes is timed.
            Some("text")
                if data["time"].is_null() && data["synthetic"] != true && notes.is_new(id) =>
            {
                notes.prompt(typed_text(&data["text"]));
            }
            Some("reasoning") if data["time"]["end"].is_number() && notes.is_new(id) => {
                notes.reasoning(typed_text(&data["text"]));
            }
            Some("tool") if state["status"] == "completed" => {
                notes.call(&data["callID"], &data["tool"], &state["input"]);
                notes.result(&data["callID"], true);
            }
            _ => {}
        }
    }

    fn belongings(&self, _project: &str) -> Vec<String> {
        let own = [
            "*.md",
            "tui.json",
            "package.json",
            "package-lock.json",
            "node_modules/",
            "skill/",
            "skills/",
            "command/",
            "commands/",
            "agent/",
            "agents/",
            "themes/",
        ];
        [
            under(&format!(".config/{}", self.name), &own),
            under(".local/state", &[&format!("{}/model.json", self.name)]),
        ]
        .concat()
    }

    fn database(&self) -> Option<String> {
        Some(format!(".local/share/{0}/{0}.db", self.name))
    }

    fn jar_variables(&self) -> Vec<(String, &'static str)> {
        vec![(format!("{}_DISABLE_AUTOUPDATE", self.name.to_uppercase()), "1")]
    }

    fn settings_variable(&self) -> Option<String> {
        Some(format!("{}_CONFIG_CONTENT", self.name.to_uppercase()))
    }
}
