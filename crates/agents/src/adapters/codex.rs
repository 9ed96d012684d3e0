//! Codex. It runs a command that it is told to ask about.

use belljar_event::Outcome;

use super::{Adapter, claude};
use crate::Answer;
use crate::hook::answer::To;
use crate::hook::tools::Tool;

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

    fn deny_unread(&self, reason: &str) -> Answer {
        Answer::default().with_refusal(reason)
    }

    fn acknowledge(&self, warning: &str) -> Answer {
        Answer::system_message(warning)
    }

    fn inform(&self, to: To, context: &str) -> Option<Answer> {
        claude::inform(to, context)
    }
}
