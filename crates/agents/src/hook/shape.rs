//! The parts that every payload has, and the flat shape in which most agents send them.

use std::hash::{DefaultHasher, Hash, Hasher};

use belljar_event::{Outcome, Subagent, Timestamp};
use serde_json::Value;

use super::{Call, Finished, Hook, PayloadError, Said};
use crate::json::{self, Fields};
use crate::{Agent, adapters};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Moment {
    SessionStart,
    Prompt,
    BeforeTool,
    AfterTool,
    TurnEnd,
    SessionEnd,
    #[default]
    Other,
}

/// A payload with its parts found, but not yet interpreted.
#[derive(Default)]
pub struct Envelope {
    pub event: String,
    pub moment: Moment,
    pub session: Option<String>,
    pub cwd: Option<String>,
    pub transcript: Option<String>,
    pub prompt: Option<String>,
    pub call: Option<String>,
    pub tool: Option<String>,
    /// Set when the payload itself says that the tool is this MCP server's.
    pub server: Option<String>,
    pub subagent: Option<Subagent>,
    pub input: Value,
    pub response: Value,
    pub failed: bool,
    pub duration_ms: Option<u64>,
    /// The user has told the agent not to ask before it acts.
    pub no_prompts: bool,
}

impl Envelope {
    /// Reads Claude Code's shape, and those that differ from it only in their spelling.
    pub fn flat(mut payload: Value) -> Result<Self, PayloadError> {
        let tool = payload.text(&["tool_name", "toolName"]);
        let mut response = take(&mut payload, RESPONSE);
        let error = take(&mut payload, &["error", "error_message", "tool_error"]);
        let event = match payload.text(&["hook_event_name", "hookEventName", "hookName"]) {
            Some(event) => event,
            None if !response.is_null() => "PostToolUse".to_owned(),
            None if tool.is_some() => "PreToolUse".to_owned(),
            None => return Err(PayloadError::Lacks("event name")),
        };
        let failed = event.ends_with("Failure") || is_set(&error);
        if response.is_null() {
            response = error;
        }
        Ok(Self {
            moment: moment(&event),
            event,
            session: payload.text(&["conversation_id", "session_id", "sessionId"]),
            cwd: payload.text(&["cwd"]).or_else(|| first_text(&payload["workspace_roots"])),
            transcript: payload.text(&["transcript_path", "transcriptPath"]),
            prompt: payload.text(&["prompt", "user_prompt"]),
            // Where there are both, the first is the model's id, which the transcript repeats.
            call: payload.text(&["tool_call_id", "tool_use_id"]),
            tool,
            server: payload.any(&["mcp_context", "mcp_metadata"]).text(SERVER),
            subagent: payload
                .text(&["agent_id"])
                .map(|id| Subagent { id, name: payload.text(&["agent_type"]).unwrap_or_default() }),
            input: json::unwrapped(take(&mut payload, &["tool_input", "toolArgs"])),
            response,
            failed,
            duration_ms: milliseconds(payload.any(&["duration_ms", "duration"])),
            no_prompts: matches!(
                payload["permission_mode"].as_str(),
                Some("bypassPermissions" | "dontAsk" | "yolo")
            ),
        })
    }

    pub fn open(
        self,
        agent: &'static Agent,
        time: Option<Timestamp>,
    ) -> Result<Hook, PayloadError> {
        let adapter = adapters::of(agent);
        let id = || self.call.unwrap_or_else(|| digest(&self.input));
        let said = match (self.moment, self.tool) {
            (Moment::BeforeTool, None) => return Err(PayloadError::Lacks("tool name")),
            (Moment::BeforeTool, Some(tool)) => {
                let id = id();
                let actions = adapter.actions(&tool, self.server, self.input)?;
                Said::Call(Call { id, tool, actions, subagent: self.subagent })
            }
            (Moment::AfterTool, Some(tool)) => {
                let output = plain_text(&self.response);
                let outcome = if self.failed || reports_failure(&self.response) {
                    Outcome::Failed
                } else {
                    adapter.outcome(&tool, &output)
                };
                Said::Result(Finished {
                    id: id(),
                    tool,
                    outcome,
                    output,
                    duration_ms: self.duration_ms,
                })
            }
            (Moment::Prompt, _) => self.prompt.map_or(Said::Other, Said::Prompt),
            (Moment::SessionStart, _) => Said::SessionStart,
            (Moment::TurnEnd, _) => Said::TurnEnd,
            (Moment::SessionEnd, _) => Said::SessionEnd,
            (Moment::AfterTool | Moment::Other, _) => Said::Other,
        };
        Ok(Hook {
            agent,
            time,
            session: self.session,
            cwd: self.cwd,
            transcript: self.transcript,
            event: self.event,
            said,
            can_ask: adapter.can_ask() && !self.no_prompts,
        })
    }
}

const RESPONSE: &[&str] = &["tool_response", "tool_result", "toolResult", "tool_output"];
const SERVER: &[&str] = &["server_name", "mcpExecutedToolServerName"];

pub fn moment(event: &str) -> Moment {
    match event.to_ascii_lowercase().as_str() {
        "sessionstart" => Moment::SessionStart,
        "userpromptsubmit" | "userpromptsubmitted" | "promptsubmit" | "beforeagent" => {
            Moment::Prompt
        }
        "pretooluse" | "beforetool" => Moment::BeforeTool,
        "posttooluse" | "posttoolusefailure" | "aftertool" => Moment::AfterTool,
        "stop" | "agentstop" | "afteragent" => Moment::TurnEnd,
        "sessionend" => Moment::SessionEnd,
        _ => Moment::Other,
    }
}

/// Moves out the first of these fields that is present, sparing a copy of a large one.
pub fn take(object: &mut Value, keys: &[&str]) -> Value {
    keys.iter().find_map(|key| Some(object.get_mut(key)?.take())).unwrap_or_default()
}

pub fn first_text(list: &Value) -> Option<String> {
    list[0].as_str().map(str::to_owned)
}

pub fn milliseconds(number: &Value) -> Option<u64> {
    number.as_f64().map(|ms| ms as u64)
}

/// Stands for the id of a call that has none, so that its result can be paired with it.
pub fn digest(input: &Value) -> String {
    let mut hasher = DefaultHasher::new();
    input.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// The text that a tool's response or a message shows to the model.
pub fn plain_text(value: &Value) -> String {
    const TEXT: [&str; 11] = [
        "llmContent",
        "text_result_for_llm",
        "textResultForLlm",
        "stdout",
        "stderr",
        "output",
        "result",
        "error",
        "file",
        "content",
        "text",
    ];
    let parts: Vec<&Value> = match value {
        Value::Null => return String::new(),
        Value::String(text) => return text.clone(),
        Value::Array(items) => items.iter().collect(),
        _ if TEXT.iter().all(|key| value.get(key).is_none()) => return value.to_string(),
        _ => TEXT.iter().map(|key| &value[key]).collect(),
    };
    let texts = parts.into_iter().map(plain_text).filter(|text| !text.is_empty());
    texts.collect::<Vec<_>>().join("\n")
}

fn reports_failure(response: &Value) -> bool {
    let exit = response.any(&["exitCode", "exit_code", "metadata"]);
    response.items().iter().any(reports_failure)
        || exit.get("exit").unwrap_or(exit).as_i64().is_some_and(|code| code != 0)
        || response["success"] == false
        || is_set(response.any(&["error", "isError"]))
        || response.text(&["result_type", "resultType"]).is_some_and(|kind| kind != "success")
}

pub fn is_set(value: &Value) -> bool {
    !(value.is_null() || value == false || value == "")
}
