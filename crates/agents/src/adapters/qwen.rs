//! Qwen Code: Claude Code's events and answers, with Gemini CLI's tools.

use std::path::Path;

use super::{Adapter, claude, gemini};
use crate::Answer;
use crate::hook::answer::To;
use crate::hook::tools::Tool;
use crate::install::plan::Plan;
use crate::settings;

pub struct Qwen;

impl Adapter for Qwen {
    fn tool(&self, name: &str) -> Tool {
        match name {
            "monitor" => Tool::Terminal,
            "edit" | "notebook_edit" => Tool::Change,
            "agent" | "ask_user_question" | "get_goal" | "list_agents" | "send_message"
            | "skill" | "task" | "todo_write" | "tool_search" | "update_goal" => Tool::Bookkeeping,
            _ => gemini::tool(name),
        }
    }

    fn can_ask(&self) -> bool {
        true
    }

    fn deny_unread(&self, reason: &str) -> Answer {
        Answer::default().with_refusal(reason)
    }

    fn inform(&self, to: To, context: &str) -> Option<Answer> {
        claude::inform(to, context)
    }

    fn install(&self, plan: &mut Plan, file: &Path) -> settings::Result<()> {
        claude::install_without_on_failure(plan, file)
    }
}
