//! `belljar allow --once`: letting one refused call through.

use std::io::{self, Write};
use std::process::ExitCode;

use belljar_event::{Action, ToolCall};
use belljar_guard::once::Refused;

use crate::here::Here;
use crate::output::Output;
use crate::text::inert;

pub fn run(here: &Here, code: &str) -> anyhow::Result<ExitCode> {
    let refused = Refused::find(&here.dirs, code)?;
    let mut out = Output;
    describe(&mut out, &refused.call, here)?;
    if !crate::confirm::ask(
        "Allow it once?",
        "only a person can allow a call; run this in your own terminal",
    )? {
        writeln!(out, "Nothing was allowed.")?;
        return Ok(ExitCode::FAILURE);
    }
    refused.allow()?;
    writeln!(out, "Allowed. Tell the agent to make exactly the same call again, within an hour.")?;
    Ok(ExitCode::SUCCESS)
}

/// All of the call, since all of it is what the user allows.
fn describe(out: &mut impl Write, call: &ToolCall, here: &Here) -> io::Result<()> {
    writeln!(out, "{} in {}:", inert(&call.tool), inert(&here.dirs.display(call.cwd.as_ref())))?;
    for action in &call.actions {
        let text = match action {
            Action::Shell { command, cwd: Some(cwd) } => format!("(in {cwd})\n{command}"),
            Action::Shell { command, .. } => command.clone(),
            Action::Write { path, content: text } | Action::Edit { path, new: text, .. } => {
                format!("write to {path}:\n{text}")
            }
            Action::Delete { path } => format!("delete {path}"),
            Action::Read { path } => format!("read {path}"),
            Action::Tool { name, arguments, .. } => format!("{name} {arguments}"),
            other => other.describe(),
        };
        text.lines().try_for_each(|line| writeln!(out, "  | {}", inert(line)))?;
    }
    let mut matches = call.decision.matches.iter();
    matches.try_for_each(|it| writeln!(out, "Rule {}: {}", inert(&it.rule), inert(&it.reason)))
}
