//! Findings as a SARIF 2.1.0 log.

use belljar_event::Severity;
use belljar_findings::{Finding, RULES};
use serde_json::{Value, json};

use crate::Reading;

/// Findings from `fail_on` up are errors.
pub fn log(reading: &Reading, fail_on: Severity) -> Value {
    let report = &reading.report;
    let rules: Vec<_> = (RULES.iter())
        .filter(|rule| report.findings.iter().any(|finding| finding.rule == rule.id))
        .map(|rule| json!({"id": rule.id, "shortDescription": {"text": rule.reports}, "help": {"text": rule.next}}))
        .collect();
    let doubts: Vec<_> = reading
        .doubt()
        .iter()
        .map(|doubt| json!({"level": "error", "message": message(doubt)}))
        .collect();
    let results: Vec<_> =
        report.findings.iter().map(|finding| result(reading, finding, fail_on)).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "belljar", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": doubts.is_empty(), "toolExecutionNotifications": doubts}],
            "results": results,
            "properties": {"session": reading.session, "ruleset": report.ruleset, "notObserved": report.not_observed},
        }],
    })
}

fn result(reading: &Reading, finding: &Finding, fail_on: Severity) -> Value {
    let level = match finding.severity {
        severity if severity >= fail_on => "error",
        Severity::Info | Severity::Low => "note",
        _ => "warning",
    };
    // Code scanning drops a result that has no place, so each points at its line of the log.
    let log = json!({
        "artifactLocation": {"uri": format!("sessions/{}/events.jsonl", reading.session)},
        "region": {"startLine": finding.evidence.last()},
    });
    json!({
        "ruleId": finding.rule,
        "level": level,
        "message": message(&format!("{} {}", finding.summary, finding.next)),
        "locations": [{"physicalLocation": log}],
        "partialFingerprints": {"belljar/v1": finding.id},
        "properties": {"severity": finding.severity, "outcome": finding.outcome, "evidence": finding.evidence, "mark": finding.mark},
    })
}

/// In SARIF's plain text, brackets make links and braces make placeholders.
fn message(text: &str) -> Value {
    let text = text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}
