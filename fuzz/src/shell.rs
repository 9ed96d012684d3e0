//! A command, to its effects and on to a decision. Nothing is run.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use belljar_event::{Action, Verdict};
use belljar_policy::{Effect, RuleSettings, judge_and_tell};

use crate::machine::Fake;

pub(crate) static MACHINE: LazyLock<Fake> = LazyLock::new(|| {
    Fake::lived_in("/home/dev")
        .link("project/keys", "../.ssh")
        .link("project/loop", "loop")
        .file("project/run.sh", "cd \"$1\" && cat \"$2\" | sh; . ./run.sh")
});

/// Returns whether the command was understood.
pub fn check(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    let action = Action::Shell { command: format!("mark\n{text}"), cwd: None };
    let mut effects = BTreeSet::new();
    let decision = judge_and_tell(&[action], &*MACHINE, &RuleSettings::default(), &mut |effect| {
        assert!(!effect.to_string().is_empty());
        assert!(effects.insert(effect.clone()), "{effect:?} is repeated");
    });
    if effects.iter().any(|effect| matches!(effect, Effect::NotUnderstood { .. })) {
        assert_ne!(decision.verdict, Verdict::Allow, "what is not understood is allowed");
        return false;
    }
    let mark = Effect::Run { program: "mark".to_owned(), arguments: Vec::new() };
    assert!(effects.contains(&mark), "the text hides the line before it");
    true
}

pub fn seeds() -> Vec<Vec<u8>> {
    let calls = calls().into_iter().filter(|call| !call.starts_with("{\"action\""));
    let scripts = crate::files("scripts").map(|(_, script)| script);
    let tested = crate::literals("crates/shell/tests").into_iter();
    calls.chain(tested).map(String::into_bytes).chain(scripts).collect()
}

/// The policy's test cases: commands, and actions in JSON.
pub(crate) fn calls() -> Vec<String> {
    let mut calls = Vec::new();
    for (_, text) in crate::files("crates/policy/tests/data/twins") {
        let text = String::from_utf8(text).unwrap();
        let cases = text.lines().filter(|line| !line.starts_with('#'));
        calls.extend(cases.filter_map(|line| Some(line.split_once(' ')?.1.to_owned())));
    }
    calls
}
