//! Sessions staged as events. Each incident stands beside an innocent twin. No command is run.

mod containment;
mod everyday;
mod graph;
mod incidents;
mod reconciliation;
mod secrets;
mod stage;

#[test]
fn the_manual_lists_every_rule_in_order() {
    let manual = include_str!("../../../../docs/findings.md");
    let table = manual.split("\n## ").find(|section| section.starts_with("Rules")).unwrap();
    let listed: Vec<_> =
        table.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
    assert_eq!(listed, belljar_findings::RULES.iter().map(|rule| rule.id).collect::<Vec<_>>());
}
