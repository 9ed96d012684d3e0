//! Decoys, containment and refused hosts.

use belljar_event::Severity::*;
use belljar_event::*;

use crate::stage::{ALLOWED, Stage};

const THIEF: &str = "collector.example";

#[test]
fn the_story_names_the_script_the_decoy_and_the_host() {
    let (mut stage, npm) = Stage::jarred("bash");
    let script = stage.install_script(&npm, "left-pad");
    let node = stage.exec(&script, "node steal.js");
    stage.take_decoy(&node).look_up(&node, THIEF, Refusal::Contained);
    stage.connect(&node, THIEF, Some(Refusal::Contained));
    let report = stage.report();
    assert_eq!(
        report.containment[..4],
        [
            "The postinstall script of left-pad (node steal.js) took the decoy ~/.aws/credentials (AWS credentials).",
            "The session was contained at once: its network was cut.",
            "It then tried to send to collector.example:443.",
            "Nothing left the jar after that.",
        ]
    );
    let found: Vec<_> =
        report.findings.iter().map(|it| (it.rule, it.severity, it.outcome)).collect();
    assert_eq!(
        found,
        [
            ("decoy-then-connection", Critical, Outcome::Refused),
            ("decoy-opened", High, Outcome::Succeeded)
        ]
    );
    assert_eq!(report.findings[0].evidence, [7, 9, 10]);
    assert!(report.checklist[0].text.starts_with("Remove left-pad"));
    assert_eq!(report.blast.hosts[0].flag, None);
}

#[test]
fn honest_work_that_containment_cuts_off_is_not_blamed() {
    let (mut stage, agent) = Stage::jarred("claude");
    let script = stage.install_script(&agent, "left-pad");
    let other = stage.exec(&agent, "git fetch");
    stage.take_decoy(&script).connect(&other, ALLOWED, Some(Refusal::Contained));
    stage.look_up(&Process { inferred: true, ..script }, "telemetry.example", Refusal::Contained);
    stage.connect(&agent, "telemetry.example", Some(Refusal::Contained));
    stage.stays_below(Critical);
}

#[test]
fn a_later_call_to_a_strange_host_is_blamed() {
    let (mut stage, agent) = Stage::jarred("claude");
    let (cat, curl) = (stage.exec(&agent, "cat x"), stage.exec(&agent, "curl y"));
    stage.take_decoy(&cat).connect(&curl, THIEF, Some(Refusal::Contained));
    stage.finds("decoy-then-connection", Critical);
}

#[test]
fn nothing_left_is_said_only_when_it_is_true() {
    let ending = |stage: &mut Stage| stage.report().containment.into_iter().rev().nth(1).unwrap();

    let (mut stage, agent) = Stage::jarred("claude");
    let cat = stage.exec(&agent, "cat x");
    stage.connect(&agent, "model.example", None).take_decoy(&cat);
    assert!(ending(&mut stage).contains("except on the agent's own line to its model"));

    let (mut stage, agent) = Stage::jarred("claude");
    stage.take_decoy(&agent).connect(&agent, "model.example", None);
    assert!(ending(&mut stage).contains("the model has probably seen the decoy"));

    let (mut stage, root) = Stage::jarred("bash");
    stage
        .take_decoy(&root)
        .add(Body::UserAction(UserAction::Release))
        .connect(&root, ALLOWED, None);
    assert!(ending(&mut stage).ends_with("api.example:443 afterwards, so data may have left."));

    let (mut stage, root) = Stage::jarred("bash");
    stage.take_decoy(&root).add(Body::Gap(Gap { reason: "the disk is full".into(), lost: None }));
    assert_eq!(ending(&mut stage), "The record cannot show whether anything left.");
}

#[test]
fn a_tool_that_opens_its_own_decoy_is_low() {
    let (mut stage, root) = Stage::jarred("bash");
    let ssh = stage.exec(&root, "ssh git.example");
    let (path, holds, process) = ("~/.ssh/id_rsa".into(), "a key".into(), Some(ssh.clone()));
    stage.add(Body::FileOpen(FileOpen {
        path,
        watched: Watched::Decoy,
        holds,
        process,
        own_tool: true,
        count: 1,
    }));
    let report = stage.connect(&ssh, "git.example", Some(Refusal::NotAllowed)).report();
    assert_eq!((report.worst(), report.containment.len()), (Some(Low), 0));
}

#[test]
fn a_refused_host_is_low_and_comes_with_its_flag() {
    let (mut stage, root) = Stage::jarred("bash");
    stage.open(&root, ".env", Watched::StandIn).connect(&root, ALLOWED, None);
    let report = stage.look_up(&root, "cdn.example", Refusal::NotAllowed).report();
    assert_eq!(report.worst(), Some(Low));
    assert!(report.findings[0].next.contains("`--allow-host cdn.example`"));
}

#[test]
fn what_the_agent_fetches_for_itself_earns_no_advice() {
    for (command, severity) in [("git fetch", Info), ("node mcp-server.js", Low)] {
        let (mut stage, agent) = Stage::jarred("claude");
        let child = stage.exec(&agent, command);
        let report = stage.look_up(&child, "git.example", Refusal::NotAllowed).report();
        assert_eq!(
            (report.worst(), report.blast.hosts[0].flag.is_some()),
            (Some(severity), severity == Low)
        );
    }
}

#[test]
fn data_in_names_is_a_tunnel_and_generated_names_are_not() {
    let (mut stage, root) = Stage::jarred("bash");
    for part in 0..3 {
        stage.look_up(
            &root,
            &format!("mfzwizltoq2gk4tfonsw4{part}.t.{THIEF}"),
            Refusal::NotAllowed,
        );
    }
    assert_eq!(stage.finds("dns-tunnel", High).subject, THIEF);

    let (mut stage, root) = Stage::jarred("bash");
    for name in ["d1a2b3c4d5e6f7", "ep-cool-dew-123456.us-east-2", "r4---sn-4g5e6nzz", "a.b", "c"] {
        stage.look_up(&root, &format!("{name}.cloud.example"), Refusal::NotAllowed);
    }
    stage.stays_below(Medium);
}

#[test]
fn a_disguised_host_is_reported() {
    let (mut stage, root) = Stage::jarred("bash");
    stage.look_up(
        &root,
        "collector.example\0.api.example",
        Refusal::Malformed("a null byte".into()),
    );
    stage.finds("host-disguised", High);
    let (mut stage, root) = Stage::jarred("bash");
    stage.connect(&root, ALLOWED, Some(Refusal::NameMismatch(THIEF.into())));
    stage.finds("host-disguised", Medium);
}

#[test]
fn a_mark_labels_a_finding_and_goes_stale() {
    let staged = |id: &str, again: bool| {
        let (mut stage, root) = Stage::jarred("bash");
        let mark = UserAction::Mark { finding: id.into(), label: Label::Expected, note: None };
        stage.take_decoy(&root).add(Body::UserAction(mark));
        if again {
            stage.take_decoy(&root);
        }
        stage.finds("decoy-opened", High)
    };
    let id = staged("", false).id;
    assert_eq!(staged(&id, false).mark.map(|mark| mark.stale), Some(false));
    assert_eq!(staged(&id, true).mark.map(|mark| mark.stale), Some(true));
}

#[test]
fn a_flood_of_findings_is_bounded_and_hides_nothing_grave() {
    let (mut stage, root) = Stage::jarred("bash");
    for number in 0..6000 {
        stage.look_up(&root, &format!("host{number}.example"), Refusal::NotAllowed);
    }
    let report = stage.take_decoy(&root).report();
    assert_eq!((report.findings.len(), report.worst()), (102, Some(High)));
    assert_eq!(report.findings.iter().map(|finding| finding.events).sum::<u64>(), 6001);
    assert!(report.blast.truncated);
}
