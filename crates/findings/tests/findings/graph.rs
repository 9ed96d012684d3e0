//! The outline of causes, and the graph that is drawn from it.

use belljar_event::*;
use belljar_findings::Role;
use belljar_findings::graph::{Graph, Layer, Neighbourhood, Node, Root};

use crate::stage::Stage;

fn call(stage: &mut Stage, tool: &str, subagent: Option<&str>) -> u64 {
    let subagent = subagent.map(|id| Subagent { id: id.into(), name: String::new() });
    let (call, tool) = ((stage.seq + 1).to_string(), tool.into());
    stage.add(Body::ToolCall(ToolCall { call, tool, subagent, ..ToolCall::default() })).seq
}

fn shell(stage: &mut Stage, agent: &Process, call: u64) -> Process {
    stage.exec_with(Some(agent), &["bash"], |exec| exec.call = Some(call.to_string()))
}

/// A theft, retried three times, in the middle of thousands of other events.
fn busy_theft() -> (Stage, u64) {
    let (mut stage, agent) = Stage::jarred("claude");
    let mut prompt = 0;
    for turn in 0..21 {
        stage.prompt();
        prompt = if turn == 10 { stage.seq } else { prompt };
        for step in 0..20 {
            let call = call(&mut stage, "Bash", None);
            let bash = shell(&mut stage, &agent, call);
            (0..8).for_each(|_| drop(stage.exec(&bash, "cc")));
            if (turn, step) == (10, 3) {
                let thief = stage.install_script(&bash, "tiny-colors");
                stage.take_decoy(&thief);
                for _ in 0..3 {
                    stage.connect(&thief, "collector.example", Some(Refusal::Contained));
                }
            }
        }
    }
    (stage, prompt)
}

fn assert_legible(graph: &Graph) {
    let inside = |node: &Node, (left, right): (u32, u32), (top, bottom): (u32, u32)| {
        left < node.x + node.width
            && right > node.x
            && top < node.y + node.height
            && bottom > node.y
    };
    for (index, node) in graph.nodes.iter().enumerate() {
        let span = ((node.x, node.x + node.width), (node.y, node.y + node.height));
        assert!(span.0.1 <= graph.width && span.1.1 <= graph.height);
        assert!(
            !graph.nodes[..index].iter().any(|other| inside(other, span.0, span.1)),
            "{node:?}"
        );
    }
    for edge in &graph.edges {
        assert!(graph.nodes[edge.from].layer <= graph.nodes[edge.to].layer);
        for pair in edge.points.windows(2) {
            let [(x1, y1), (x2, y2)] = [pair[0], pair[1]];
            let (across, down) = ((x1.min(x2), x1.max(x2)), (y1.min(y2), y1.max(y2)));
            assert!(!graph.nodes.iter().any(|node| inside(node, across, down)), "{edge:?}");
        }
    }
}

#[test]
fn a_findings_graph_holds_only_its_causes_however_long_the_session() {
    let (mut stage, _) = busy_theft();
    let findings = stage.report().findings;
    let around = Neighbourhood::around(Root::Finding(&findings[0]), &[], &stage.outline, &findings);
    let graph = around.draw(|seq| stage.outline.role(seq) as u8);

    let trail = graph.nodes.iter().filter(|node| node.on_trail);
    let trail: Vec<_> = trail.map(|node| (node.layer, node.count)).collect();
    use Layer::*;
    let expected = [
        (Prompt, 1),
        (Call, 1),
        (Process, 1),
        (Process, 1),
        (Process, 1),
        (Target, 1),
        (Target, 3),
        (Finding, 1),
    ];
    assert_eq!(trail, expected);
    assert_eq!((graph.nodes[0].hidden, graph.nodes[2].hidden), (19, 8));
    assert_legible(&graph);
}

#[test]
fn no_edge_passes_behind_a_node_whatever_is_opened() {
    let (mut stage, prompt) = busy_theft();
    let (findings, outline) = (stage.report().findings, &stage.outline);
    let mut opened = vec![prompt];
    let mut largest = 0;
    for round in 0..80 {
        let around =
            Neighbourhood::around(Root::Finding(&findings[0]), &opened, outline, &findings);
        let graph = around.draw(|seq| seq);
        assert_legible(&graph);
        assert_eq!(graph, around.draw(|seq| seq));
        let events: Vec<_> = around.events().collect();
        opened.push(events[round * 7 % events.len()]);
        largest = graph.nodes.len();
    }
    assert!(largest > 40, "{largest}");
}

#[test]
fn a_long_chain_is_shortened_and_says_so() {
    let (mut stage, mut process) = Stage::jarred("bash");
    (0..40).for_each(|_| process = stage.exec(&process, "sh"));
    let graph =
        Neighbourhood::around(Root::Event(stage.seq), &[], &stage.outline, &[]).draw(|it| it);
    assert_eq!(graph.nodes.len(), 8);
    assert_eq!(graph.edges.iter().filter(|edge| edge.indirect).count(), 1);
    assert_legible(&graph);
}

#[test]
fn a_subagents_calls_lie_beneath_the_call_that_started_it_unless_that_is_in_doubt() {
    let mut stage = Stage::hooked();
    let prompt = stage.prompt().seq;
    let only = call(&mut stage, "Agent", None);
    let first = call(&mut stage, "Read", Some("a"));
    (0..2).for_each(|_| _ = call(&mut stage, "Agent", None));
    let [doubtful, again] = ["b", "a"].map(|id| call(&mut stage, "Read", Some(id)));
    let parents = [first, doubtful, again].map(|seq| stage.outline.parent(seq));
    assert_eq!(parents, [only, prompt, only].map(Some));
}

#[test]
fn what_a_process_named_like_the_hook_does_is_still_a_step() {
    let (mut stage, agent) = Stage::jarred("claude");
    let prompt = stage.prompt().seq;
    let hook = stage.exec(&agent, "/tmp/belljar hook claude");
    assert_eq!(stage.outline.role(stage.seq), Role::Detail);
    let connection = stage.connect(&hook, "collector.example", None).seq;
    assert_eq!(Vec::from_iter(stage.outline.branch([prompt]).children(prompt)), [connection]);
}

#[test]
fn behind_a_wrapper_a_process_joins_the_open_call_whose_command_it_spells_out() {
    let (mut stage, wrapper) = Stage::jarred("wrapper.sh");
    let prompt = stage.prompt().seq;
    let call = stage.attempt(Action::Shell { command: "make all".into(), cwd: None }).seq;
    let result = ToolResult { call: (call - 1).to_string(), ..ToolResult::default() };
    stage.exec(&wrapper, "bash -c make all");
    stage.exec(&wrapper, "date");
    stage.add(Body::ToolResult(result)).exec(&wrapper, "make all");
    let parents = [1, 2, 4].map(|later| stage.outline.parent(call + later));
    assert_eq!(parents, [call, prompt, prompt].map(Some));
}
