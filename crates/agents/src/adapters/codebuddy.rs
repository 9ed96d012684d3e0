//! CodeBuddy.

use std::path::Path;

use super::{Adapter, claude};
use crate::Answer;
use crate::hook::answer::To;
use crate::hook::tools::Tool;
use crate::install::plan::Plan;
use crate::settings;

pub struct CodeBuddy;

impl Adapter for CodeBuddy {
    fn tool(&self, name: &str) -> Tool {
        match name {
            // The tool that it wraps fires a hook of its own.
            "DeferExecuteTool" => Tool::Bookkeeping,
            _ => claude::tool(name),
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
