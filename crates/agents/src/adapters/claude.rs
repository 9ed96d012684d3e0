//! Claude Code.

use super::Adapter;
use crate::Answer;
use crate::hook::answer::To;
use crate::hook::tools::Tool;

pub struct Claude;

impl Adapter for Claude {
    fn can_ask(&self) -> bool {
        true
    }

    fn deny_unread(&self, reason: &str) -> Answer {
        Answer::default().with_refusal(reason)
    }

    fn acknowledge(&self, warning: &str) -> Answer {
        Answer::system_message(warning)
    }

    fn inform(&self, to: To, context: &str) -> Option<Answer> {
        inform(to, context)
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
