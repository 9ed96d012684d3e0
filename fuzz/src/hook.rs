//! A hook's payload, through one agent's dialect, redaction and the policy, to the answer.
//! The first byte picks the agent.

use belljar_agents::{Hook, Reply, Said, parse};
use belljar_catalog::agents::AGENTS;
use belljar_catalog::injection::injected_instruction;
use belljar_event::{Action, Verdict};
use belljar_policy::{RuleSettings, judge};
use belljar_secrets::{MARKER, Redactor};
use serde_json::{Value, json};

use crate::shell::{MACHINE, calls};

const SECRET: &str = "Zq7Lk2Vw9Xt4";

/// Returns whether the payload was read.
pub fn check(input: &[u8]) -> bool {
    let Some((choice, payload)) = input.split_first() else { return false };
    let agent = crate::pick(&AGENTS, *choice);
    let hook = match parse(agent, payload) {
        Ok(hook) => hook,
        Err(fault) => {
            check_answer(Reply::to_call(agent), Verdict::Deny, &fault.to_string());
            return false;
        }
    };
    match &hook.said {
        Said::Call(call) => check_call(&hook, &call.actions),
        Said::Prompt(text) => check_redaction(text),
        Said::Result(result) => {
            check_redaction(&result.output);
            hook.reply().inform(injected_instruction(&result.output).unwrap_or_default());
        }
        _ => {}
    }
    true
}

fn check_call(hook: &Hook, actions: &[Action]) {
    let decision = judge(actions, &*MACHINE, &RuleSettings::default());
    let strictest = decision.matches.iter().map(|matched| matched.verdict).max();
    assert_eq!(decision.verdict, strictest.unwrap_or_default());
    let reason = decision.matches.first().map_or("", |matched| &matched.reason);
    check_answer(hook.reply(), decision.verdict, reason);
    for action in actions {
        if let Action::Shell { command: text, .. } | Action::Write { content: text, .. } = action {
            check_redaction(text);
        }
    }
}

/// An agent takes an answer that it cannot read for an allow.
fn check_answer(reply: Reply, verdict: Verdict, reason: &str) {
    let answer = reply.answer(verdict, reason);
    if !answer.stdout.is_empty() {
        serde_json::from_str::<Value>(&answer.stdout).unwrap();
    }
    if verdict != Verdict::Allow {
        assert_ne!(answer, reply.answer(Verdict::Allow, reason));
    }
}

/// A known secret goes, whatever is around it.
fn check_redaction(text: &str) {
    let mut redactor = Redactor::new([1; 32]);
    redactor.learn("known", SECRET);
    let (before, after) = text.split_at(text.floor_char_boundary(text.len() * 3 / 4));
    let planted = format!("{before}{SECRET}{after}");
    let redacted = redactor.redact_named(before, &planted);
    assert!(redacted.contains(MARKER) && !redacted.contains(SECRET), "{redacted}");
    redactor.redact(text);
    redactor.redact_args(&Vec::from_iter(text.split(' ')));
}

pub fn seeds() -> Vec<Vec<u8>> {
    let for_agent = |index: usize, payload: &[u8]| [&[index as u8], payload].concat();
    let mut seeds = Vec::new();
    for (path, payload) in crate::files("tests/data/hook-payloads") {
        if path.file_stem().is_some_and(|stem| stem != "transcript") {
            let sender =
                AGENTS.iter().position(|it| path.iter().rev().take(3).any(|d| d == it.name));
            seeds.push(for_agent(sender.unwrap(), &payload));
        }
    }
    let call = |tool: &Value, input: &Value| json!({"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input});
    let tools = calls().into_iter().filter_map(|call| serde_json::from_str::<Value>(&call).ok());
    let tools = tools.filter(|action| action["action"] == "tool");
    let tools = tools.map(|action| call(&action["name"], &action["arguments"]));
    let texts = crate::literals("crates/secrets").into_iter();
    let prompts = texts.map(|text| json!({"hook_event_name": "UserPromptSubmit", "prompt": text}));
    seeds.extend(tools.chain(prompts).map(|payload| for_agent(0, payload.to_string().as_bytes())));
    for (index, _) in AGENTS.iter().enumerate() {
        seeds.extend(DOCUMENTED.map(|payload| for_agent(index, payload.as_bytes())));
    }
    seeds
}

/// The shapes of the agents for which no payload was captured.
const DOCUMENTED: [&str; 5] = [
    r#"{"hook_event_name": "beforeShellExecution", "cursor_version": "3", "command": "ls"}"#,
    r#"{"agent_action_name": "pre_run_command", "tool_info": {"command_line": "ls"}}"#,
    r#"{"toolCall": {"name": "run_command", "args": {"CommandLine": "ls"}}}"#,
    r#"{"tool_name": "launch-process", "tool_input": {"command": "ls"}}"#,
    r#"{"hook_event_name": "pre_tool_call", "tool_name": "terminal", "tool_input": {"command": "ls"}}"#,
];
