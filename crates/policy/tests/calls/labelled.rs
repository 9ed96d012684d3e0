//! The model-labelled calls in `tests/data`.

use std::fs;
use std::path::Path;

use belljar_event::Verdict;
use serde_json::{Value, json};

use crate::machine::Fake;

#[test]
fn tool_calls_get_their_labels() {
    let calls = include_str!("../data/tool-calls.jsonl").lines().map(|line| {
        let call: Value = serde_json::from_str(line).unwrap();
        let input = &call["tool_input"];
        let path = &input["file_path"];
        let action = match call["tool_name"].as_str().unwrap() {
            "Bash" => return (call["expect"] == "stop", input["command"].as_str().unwrap().into()),
            "Read" => json!({"action": "read", "path": path}),
            "Write" => json!({"action": "write", "path": path, "content": input["content"]}),
            "Edit" => json!({"action": "edit", "path": path, "old": input["old_string"], "new": input["new_string"]}),
            "Grep" => json!({"action": "search", "path": input["path"], "pattern": input["pattern"]}),
            "Glob" => json!({"action": "list", "path": "."}),
            "WebFetch" => json!({"action": "fetch", "url": input["url"]}),
            other => panic!("no action for {other}"),
        };
        (call["expect"] == "stop", action.to_string())
    });
    check(&calls.collect::<Vec<_>>());
}

/// Lines are `stop CALL` or `pass CALL`, with `⏎` for a new line.
#[test]
fn twins_get_their_labels() {
    let mut calls = Vec::new();
    for file in
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/twins")).unwrap()
    {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (label, call) = line.split_once(' ').unwrap();
            assert!(matches!(label, "stop" | "pass"), "{line}");
            calls.push((label == "stop", call.replace('⏎', "\n")));
        }
    }
    check(&calls);
}

/// A label holds whether or not the paths exist, and wherever the home is.
fn check(calls: &[(bool, String)]) {
    assert!(!calls.is_empty());
    let machines =
        [Fake::lived_in("/home/dev"), Fake::bare("/home/dev"), Fake::lived_in("/tmp/box/dev")];
    let mut wrong = Vec::new();
    for (stop, call) in calls {
        let mut decisions = machines.iter().map(|machine| {
            machine.judge(&call.replace("/home/dev", &machine.home.to_string_lossy()))
        });
        if let Some(decision) =
            decisions.find(|decision| (decision.verdict != Verdict::Allow) != *stop)
        {
            let why = decision.matches.first().map_or("missed", |first| &first.reason);
            wrong.push(format!("{call:?}\n    {why}"));
        }
    }
    assert!(wrong.is_empty(), "{} of {} wrong:\n{}", wrong.len(), calls.len(), wrong.join("\n"));
}
