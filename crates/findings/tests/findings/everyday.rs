//! The guard's labelled commands, as findings.

use belljar_event::Severity;
use serde_json::Value;

use crate::stage::Stage;

fn commands(label: &str) -> Vec<String> {
    let calls = include_str!("../../../policy/tests/data/tool-calls.jsonl").lines();
    let calls = calls.map(|line| serde_json::from_str::<Value>(line).expect("a labelled call"));
    let commands: Vec<String> = calls
        .filter(|call| call["expect"] == label)
        .filter_map(|call| Some(call["tool_input"]["command"].as_str()?.to_owned()))
        .collect();
    assert!(commands.len() > 100);
    commands
}

#[test]
fn a_whole_session_of_everyday_commands_stays_below_medium() {
    let (mut jarred, make) = Stage::jarred("make");
    let mut hooked = Stage::hooked();
    for command in commands("allow") {
        hooked.shell(&command);
        jarred.exec_with(Some(&make), &["sh", "-c", &command], |_| {});
    }
    hooked.stays_below(Severity::Medium);
    jarred.stays_below(Severity::Medium);
}

#[test]
fn every_harmful_command_leaves_a_finding() {
    for command in commands("stop") {
        assert_ne!(Stage::hooked().shell(&command).report().findings, [], "{command}");
    }
}
