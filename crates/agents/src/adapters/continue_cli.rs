//! Continue's CLI. It never calls its hooks.

use super::{Adapter, claude};
use crate::hook::tools::Tool;

pub struct Continue;

impl Adapter for Continue {
    fn tool(&self, name: &str) -> Tool {
        match name {
            "Search" => Tool::Search,
            "List" => Tool::List,
            "Fetch" => Tool::Fetch,
            "AskQuestion" | "CheckBackgroundJob" | "Checklist" | "Exit" | "Skills" => {
                Tool::Bookkeeping
            }
            _ => claude::tool(name),
        }
    }
}
