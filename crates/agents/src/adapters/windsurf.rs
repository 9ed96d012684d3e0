//! Windsurf's Cascade. It has a pair of events for each kind of tool, and reads only exit codes.

use std::path::Path;

use belljar_event::Outcome;
use serde_json::{Value, json};

use super::Adapter;
use crate::hook::shape::{Envelope, Moment, take};
use crate::hook::tools::Tool;
use crate::install::plan::Plan;
use crate::json::Fields;
use crate::settings;
use crate::{Answer, PayloadError};

pub struct Windsurf;

impl Adapter for Windsurf {
    fn envelope(&self, mut payload: Value) -> Result<Envelope, PayloadError> {
        let event =
            payload.text(&["agent_action_name"]).ok_or(PayloadError::Lacks("event name"))?;
        let mut info = take(&mut payload, &["tool_info"]);
        let (moment, tool) = match event.split_once('_').unwrap_or_default() {
            ("pre", "user_prompt") => (Moment::Prompt, None),
            ("post", "cascade_response") => (Moment::TurnEnd, None),
            ("pre", tool) => (Moment::BeforeTool, Some(tool.to_owned())),
            ("post", tool @ ("run_command" | "read_code" | "write_code" | "mcp_tool_use")) => {
                (Moment::AfterTool, Some(tool.to_owned()))
            }
            _ => (Moment::Other, None),
        };
        let server = info.text(&["mcp_server_name"]);
        Ok(Envelope {
            event,
            moment,
            session: payload.text(&["trajectory_id"]),
            cwd: info.text(&["cwd"]),
            prompt: info.text(&["user_prompt"]),
            tool: info.text(&["mcp_tool_name"]).or(tool),
            response: take(&mut info, &["mcp_result"]),
            input: if server.is_some() { take(&mut info, &["mcp_tool_arguments"]) } else { info },
            server,
            ..Envelope::default()
        })
    }

    fn tool(&self, name: &str) -> Tool {
        match name {
            "run_command" => Tool::Shell,
            "read_code" => Tool::Read,
            "write_code" => Tool::Change,
            _ => Tool::Unknown,
        }
    }

    fn outcome(&self, tool: &str, _output: &str) -> Outcome {
        if tool == "run_command" { Outcome::Unknown } else { Outcome::Succeeded }
    }

    fn deny(&self, reason: &str) -> Answer {
        Answer::default().with_refusal(reason)
    }

    fn install(&self, plan: &mut Plan, file: &Path) -> settings::Result<()> {
        let before = ["pre_run_command", "pre_read_code", "pre_write_code", "pre_mcp_tool_use"];
        let others = [
            "pre_user_prompt",
            "post_run_command",
            "post_read_code",
            "post_write_code",
            "post_mcp_tool_use",
            "post_cascade_response",
        ];
        let before = before.map(|event| (event, json!({"command": plan.command_or_refusal()})));
        let others = others.map(|event| (event, json!({"command": plan.command()})));
        plan.entries(file, Some("hooks"), &[&before[..], &others].concat())
    }
}
