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
use crate::jar::history::History;
use crate::jar::sides::Host;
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

    /// Whether it also takes Claude Code's exit status 2 as a refusal, and its added context.
    fn answers_as_claude(&self) -> bool {
        false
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
        if self.answers_as_claude() {
            Answer::default().with_refusal(reason)
        } else {
            self.deny(reason)
        }
    }

    fn allow(&self, warning: &str) -> Answer {
        self.acknowledge(warning)
    }

    /// The answer to anything but a tool call.
    fn acknowledge(&self, warning: &str) -> Answer {
        Answer::default().with_warning(warning)
    }

    fn inform(&self, to: To, context: &str) -> Option<Answer> {
        claude::inform(to, context).filter(|_| self.answers_as_claude())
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

    /// Whether the last rows of a turn may still be unwritten when its hooks last fire.
    fn writes_late(&self) -> bool {
        false
    }

    /// How it stores a transcript, if belljar can read one.
    fn store(&self) -> Option<Store> {
        None
    }

    /// Where under the home a session's transcript is, if its payloads may not say.
    fn transcript_of(&self, _session: &str) -> Option<String> {
        None
    }

    /// Notes what one row of a transcript says.
    fn transcribe(&self, _row: &Value, _notes: &mut Notes) {}

    /// Settings files that run no code, and so are not among the catalog's.
    fn preferences(&self) -> &'static [&'static str] {
        &[]
    }

    /// For a file in which the agent keeps whatever it likes: the entries that may name folders
    /// outside the project.
    fn scratch_file(&self, _path: &str) -> Option<&'static [&'static str]> {
        None
    }

    /// The skills, instructions and plugins that a jar gets copies of.
    fn belongings(&self, _project: &str) -> Vec<String> {
        Vec::new()
    }

    /// Where the sessions are that were started in a directory.
    fn history(&self, _cwd: &str, _host: &Host) -> Option<History> {
        None
    }

    /// The SQLite file that holds its sessions instead.
    fn database(&self) -> Option<String> {
        None
    }

    /// Variables that it needs in a jar, where it can neither update itself nor leave a daemon.
    fn jar_variables(&self) -> Vec<(String, &'static str)> {
        Vec::new()
    }

    /// A variable that holds settings as JSON.
    fn settings_variable(&self) -> Option<String> {
        None
    }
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
        "kilo" => &opencode::OpenCode { name: "kilo" },
        "opencode" => &opencode::OpenCode { name: "opencode" },
        "qwen" => &qwen::Qwen,
        "windsurf" => &windsurf::Windsurf,
        _ => &Plain,
    }
}

/// Cursor runs the hooks that are installed for Claude Code too, and sends them its own payloads.
pub fn sender(hooked: &'static Agent, payload: &Value) -> &'static Agent {
    if hooked.name == "claude" && payload["cursor_version"].is_string() { &CURSOR } else { hooked }
}

/// Paths in a directory.
fn under(directory: &str, names: &[&str]) -> Vec<String> {
    names.iter().map(|name| format!("{directory}/{name}")).collect()
}

/// An agent with no hooks, of which only the catalog's facts are known.
struct Plain;

impl Adapter for Plain {}
