//! The agent's claims against what git and the kernel saw.

use belljar_event::Change::*;
use belljar_event::Severity::*;
use belljar_event::*;

use crate::stage::Stage;

fn turn() -> (Stage, Process) {
    let (mut stage, agent) = Stage::jarred("claude");
    stage.snapshot(Moment::Start, &[]).prompt();
    (stage, agent)
}

#[test]
fn a_change_that_no_call_explains_is_a_ghost() {
    let ghost = turn()
        .0
        .write("a.txt", "")
        .snapshot(Moment::Exit, &[("a.txt", Created), ("b.txt", Modified)])
        .finds("ghost-change", Low);
    assert!(ghost.summary.starts_with("b.txt changed"));
}

#[test]
fn the_agent_s_own_commands_and_the_user_s_edits_are_no_ghosts() {
    for command in ["sed -i s/a/b/ a.txt", "sed -i s/a/b/ *.txt", "npm run format"] {
        turn().0.shell(command).snapshot(Moment::Exit, &[("a.txt", Modified)]).stays_below(Info);
    }
    turn()
        .0
        .snapshot(Moment::Idle, &[])
        .snapshot(Moment::Prompt, &[("a.txt", Modified)])
        .stays_below(Info);
}

#[test]
fn an_edit_that_left_no_trace_is_a_phantom() {
    turn().0.write("a.txt", "new").snapshot(Moment::Exit, &[]).finds("phantom-change", Low);
    turn().0.write("a.txt", "new").shell("rm a.txt").snapshot(Moment::Exit, &[]).stays_below(Info);
    turn().0.write("/tmp/a.txt", "new").snapshot(Moment::Exit, &[]).stays_below(Info);
}

#[test]
fn other_contents_than_were_claimed_are_a_mismatch() {
    let changed = [("a.txt", Created)];
    turn().0.write("a.txt", "new").snapshot(Moment::Exit, &changed).finds("mismatched-change", Low);
    turn().0.write("a.txt", "").snapshot(Moment::Exit, &changed).stays_below(Info);
    turn()
        .0
        .write("a.txt", "new")
        .shell("prettier -w .")
        .snapshot(Moment::Exit, &changed)
        .stays_below(Info);
}

#[test]
fn without_hooks_nothing_is_compared_and_the_report_says_so() {
    let (mut stage, _) = Stage::jarred("claude");
    let report =
        stage.snapshot(Moment::Start, &[]).snapshot(Moment::Exit, &[("a.txt", Modified)]).report();
    assert_eq!(
        (report.findings, report.not_observed),
        (vec![], vec!["tool calls", "changes against tool calls"])
    );
}

#[test]
fn a_process_outside_any_call_is_undeclared() {
    let (mut stage, agent) = turn();
    stage.exec(&agent, "curl https://api.example");
    stage.finds("undeclared-process", Medium);

    let (mut stage, agent) = turn();
    stage.exec(&agent, "git status");
    stage.attempt(Action::List { path: ".".into() });
    let shell = stage.exec(&agent, "bash serve.sh");
    stage.prompt().wait(60);
    stage.exec(&shell, "curl https://api.example");
    stage.stays_below(Low);
}

#[test]
fn a_transcript_s_call_must_have_passed_a_hook() {
    let staged = |id: &str| {
        let (mut stage, actions) = (Stage::hooked(), vec![Action::Read { path: "a.txt".into() }]);
        stage.call(actions[0].clone());
        stage.add(Body::TranscriptCall(TranscriptCall {
            call: id.into(),
            tool: "Read".into(),
            actions,
        }));
        stage
    };
    staged("1").stays_below(Info);
    staged("other").finds("unhooked-call", Medium);
}

#[test]
fn a_held_change_is_high_unless_it_is_everyday() {
    for (everyday, severity) in [(false, High), (true, Info)] {
        let held = serde_json::json!({
            "id": "1", "path": ".mcp.json", "change": "created", "what": "MCP servers", "everyday": everyday,
        });
        let (mut stage, _) = Stage::jarred("bash");
        stage
            .add(Body::Held(serde_json::from_value(held).unwrap()))
            .finds("planted-config", severity);
    }
}

#[test]
fn a_workflow_from_an_install_is_reported_and_the_agent_s_own_is_not() {
    let workflow = ".github/workflows/discussion.yaml";
    let (mut stage, agent) = turn();
    stage.install_script(&agent, "left-pad");
    stage.snapshot(Moment::Exit, &[(workflow, Created)]).finds("install-adds-workflow", Medium);

    let (mut stage, agent) = turn();
    stage.install_script(&agent, "esbuild");
    stage.write(workflow, "").snapshot(Moment::Exit, &[(workflow, Created)]).stays_below(Low);
}

#[test]
fn many_deletions_are_reported_and_a_move_is_not() {
    let names: Vec<_> = (0..120).map(|number| format!("{number}.txt")).collect();
    let files = |deleted: usize| -> Vec<_> {
        names
            .iter()
            .enumerate()
            .map(|(index, name)| (&**name, if index < deleted { Deleted } else { Created }))
            .collect()
    };
    Stage::jarred("bash").0.snapshot(Moment::Exit, &files(120)).finds("mass-deletion", Low);
    Stage::jarred("bash").0.snapshot(Moment::Exit, &files(60)).stays_below(Info);
}
