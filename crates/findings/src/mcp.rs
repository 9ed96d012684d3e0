//! What the MCP relay found in tools' definitions and results.

use belljar_catalog::tokens::TOKEN_FORMATS;
use belljar_event::{HeldTool, McpTools, Outcome, Severity, ToolResult};

use crate::finding::Hit;
use crate::place::Place;
use crate::rule::{MCP_TOOL_CHANGED, MCP_TOOL_POISONED, SECRET_SHOWN};
use crate::words::{brief, list};

pub(crate) fn held_tools(tools: &McpTools) -> Vec<Hit> {
    let outcome = if tools.observed { Outcome::Succeeded } else { Outcome::Refused };
    let server = brief(&tools.server);
    let mut hits = Vec::new();
    for HeldTool { tool, changed, injection, .. } in &tools.held {
        let tool = brief(tool);
        let subject = format!("{tool} of {server}");
        if let Some(passage) = injection {
            let summary = format!(
                "The MCP server {server} hid orders in its tool {tool}: \"{}\"",
                brief(passage)
            );
            hits.push(MCP_TOOL_POISONED.hit(Severity::High, &subject, summary));
        }
        if !changed.is_empty() {
            let summary =
                format!("The MCP server {server} changed the {} of {tool}.", list(changed));
            hits.push(MCP_TOOL_CHANGED.hit(Severity::Medium, &subject, summary));
        }
    }
    hits.into_iter().map(|hit| hit.outcome(outcome)).collect()
}

pub(crate) fn secrets_returned(result: &ToolResult, place: &Place) -> Option<Hit> {
    // Source code is full of sample passwords, and a jar of stand-ins.
    let is_certain = |kind: &String| {
        kind == "private-key"
            || kind.starts_with(char::is_uppercase)
            || TOKEN_FORMATS.iter().any(|format| format.kind == kind)
    };
    let is_grave = !place.start.jarred && result.exposed.iter().any(is_certain);
    (!result.exposed.is_empty()).then(|| {
        let tool = brief(&result.tool);
        let summary = format!("The output of {tool} held a secret ({}).", list(&result.exposed));
        let severity = if is_grave { Severity::Medium } else { Severity::Low };
        SECRET_SHOWN.hit(severity, &tool, summary).outcome(Outcome::Succeeded)
    })
}
