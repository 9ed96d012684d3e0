//! What is particular to each agent. Many copy Claude Code, so its ways are the defaults.

mod antigravity;
mod augment;
mod claude;
mod cline;
mod codebuddy;
mod codex;
mod continue_cli;
mod copilot;
mod cursor;
mod gemini;
mod hermes;
mod opencode;
mod qwen;
mod windsurf;

use std::path::Path;

use belljar_catalog::agents::CURSOR;
use belljar_event::{Action, Outcome};
use serde_json::Value;

use crate::hook::answer::To;
use crate::hook::shape::Envelope;
use crate::hook::tools::{self, Tool};
use crate::install::plan::Plan;
use crate::transcript::Store;
use crate::transcript::notes::Notes;
use crate::{Agent, Answer, PayloadError, settings};

pub trait Adapter {
    /// Finds the parts of a payload.
    fn envelope(&self, payload: Value) -> Result<Envelope, PayloadError> {
        Envelope::flat(payload)
    }

    fn tool(&self, name: &str) -> Tool {
        claude::tool(name)
    }

    /// What became of a call whose response has no field that reports a failure.
    fn outcome(&self, _tool: &str, _output: &str) -> Outcome {
        Outcome::Succeeded
    }

    fn can_ask(&self) -> bool {
        false
    }

    fn ask(&self, reason: &str) -> Answer {
        Answer::permission("ask", reason)
    }

    fn deny(&self, reason: &str) -> Answer {
        Answer::permission("deny", reason)
    }

    /// The refusal of an event that may or may not be a tool call.
    fn deny_unread(&self, reason: &str) -> Answer {
        self.deny(reason)
    }

    fn allow(&self, warning: &str) -> Answer {
        self.acknowledge(warning)
    }

    /// The answer to anything but a tool call.
    fn acknowledge(&self, warning: &str) -> Answer {
        Answer::default().with_warning(warning)
    }

    fn inform(&self, _to: To, _context: &str) -> Option<Answer> {
        None
    }

    /// Plans the edits to the catalog's hook file, and to any other that the hook depends on.
    fn install(&self, _plan: &mut Plan, _file: &Path) -> settings::Result<()> {
        Ok(())
    }

    /// Whether its hooks are told of prompts.
    fn hooks_prompts(&self) -> bool {
        true
    }

    /// Whether its hooks are told the ids that calls have in its transcript.
    fn hooks_call_ids(&self) -> bool {
        true
    }

    /// How it stores a transcript, if belljar can read one.
    fn store(&self) -> Option<Store> {
        None
    }

    /// Where under the home a session's transcript is, if its payloads may not say.
    fn transcript_of(&self, _agent: &Agent, _session: &str) -> Option<String> {
        None
    }

    /// Notes what one row of a transcript says.
    fn transcribe(&self, _row: &Value, _notes: &mut Notes) {}
}

impl dyn Adapter {
    pub fn actions(
        &self,
        name: &str,
        server: Option<String>,
        input: Value,
    ) -> Result<Vec<Action>, PayloadError> {
        if server.is_some() {
            return Ok(vec![tools::unknown(server, name, input)]);
        }
        let misshapen = |cause| PayloadError::Arguments { tool: name.to_owned(), cause };
        self.tool(name).actions(name, input).map_err(misshapen)
    }
}

pub fn of(agent: &Agent) -> &'static dyn Adapter {
    match agent.name {
        "antigravity" => &antigravity::Antigravity,
        "auggie" => &augment::Augment,
        "claude" => &claude::Claude,
        "cline" => &cline::Cline,
        "cn" => &continue_cli::Continue,
        "codebuddy" => &codebuddy::CodeBuddy,
        "codex" => &codex::Codex,
        "copilot" => &copilot::Copilot,
        "cursor" => &cursor::Cursor,
        "gemini" => &gemini::Gemini,
        "hermes" => &hermes::Hermes,
        "kilo" | "opencode" => &opencode::OpenCode,
        "qwen" => &qwen::Qwen,
        "windsurf" => &windsurf::Windsurf,
        _ => &Plain,
    }
}

/// Cursor runs the hooks that are installed for Claude Code too, and sends them its own payloads.
pub fn sender(hooked: &'static Agent, payload: &Value) -> &'static Agent {
    if hooked.name == "claude" && payload["cursor_version"].is_string() { &CURSOR } else { hooked }
}

/// An agent with no hooks, of which only the catalog's facts are known.
struct Plain;

impl Adapter for Plain {}
