//! Events as OpenTelemetry log records, in OTLP's JSON encoding.

use std::fmt::Display;

use belljar_event::{Recorded, Severity, Timestamp};
use belljar_findings::Finding;
use serde_json::{Value, json};

use crate::events::{Item, Source};

/// Protobuf parsers refuse deep messages, and each level of a value is three of theirs.
const DEEPEST: usize = 12;

/// Fields that also go under the names that OpenTelemetry's conventions give them.
const CONVENTIONS: [(&str, &str); 6] = [
    ("/host", "server.address"),
    ("/port", "server.port"),
    ("/process/pid", "process.pid"),
    ("/process/name", "process.executable.name"),
    ("/tool", "gen_ai.tool.name"),
    ("/call", "gen_ai.tool.call.id"),
];

pub(crate) fn event(item: &Item) -> Value {
    let Recorded { seq, event } = item.recorded;
    let mut attributes = attributes(item.source, seq, &item.fields);
    attributes.push(pair("belljar.witness", &json!(event.witness), 0));
    let severity = if item.is_refusal() { Severity::Low } else { Severity::Info };
    record(item.kind(), event.time, severity, &event.body.describe(), attributes)
}

pub(crate) fn finding(source: &Source, finding: &Finding) -> Value {
    let attributes = attributes(source, &finding.id, &json!(finding));
    record("finding", finding.time, finding.severity, &finding.summary, attributes)
}

/// One line: an `ExportLogsServiceRequest` around records that are joined with commas.
pub(crate) fn request(records: &[u8], device: &str) -> Vec<u8> {
    let version = env!("CARGO_PKG_VERSION");
    let resource =
        json!({"service.name": "belljar", "service.version": version, "host.name": device});
    let resource = json!({"attributes": pairs(&resource, "", 0)});
    let opening = format!(
        r#"{{"resourceLogs":[{{"resource":{resource},"scopeLogs":[{{"scope":{{"name":"belljar"}},"logRecords":["#
    );
    [opening.as_bytes(), records, b"]}]}]}\n"].concat()
}

/// What a collector says when it has taken a request but dropped some of its records.
pub(crate) fn rejection(answer: &[u8]) -> Option<String> {
    let partial = &serde_json::from_slice::<Value>(answer).ok()?["partialSuccess"];
    let count = &partial["rejectedLogRecords"];
    let count =
        count.as_u64().or_else(|| count.as_str()?.parse().ok()).filter(|&count| count > 0)?;
    Some(format!(
        "{count} events were rejected: {}",
        partial["errorMessage"].as_str().unwrap_or_default()
    ))
}

fn record(
    kind: &str,
    time: Timestamp,
    severity: Severity,
    body: &str,
    attributes: Vec<Value>,
) -> Value {
    let (number, text) = match severity {
        Severity::Info => (9, "INFO"),
        Severity::Low => (13, "WARN"),
        Severity::Medium => (15, "WARN3"),
        Severity::High => (17, "ERROR"),
        Severity::Critical => (21, "FATAL"),
    };
    let mut record = json!({
        "timeUnixNano": time.as_nanosecond().max(0).to_string(),
        "severityNumber": number,
        "severityText": text,
        "eventName": format!("belljar.{kind}"),
        "body": {"stringValue": body},
    });
    record["attributes"] = attributes.into();
    record
}

fn attributes(source: &Source, within: impl Display, fields: &Value) -> Vec<Value> {
    let context = json!({
        "log.record.uid": source.uid(within),
        "session.id": source.session,
        "gen_ai.agent.name": source.start.agent,
        "belljar.session.project": source.start.project,
    });
    let conventional = CONVENTIONS
        .iter()
        .filter_map(|(pointer, name)| Some(pair(name, fields.pointer(pointer)?, 0)));
    pairs(&context, "", 0)
        .into_iter()
        .chain(pairs(fields, "belljar.", 0))
        .chain(conventional)
        .collect()
}

fn pairs(object: &Value, prefix: &str, depth: usize) -> Vec<Value> {
    let fields = object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    fields.map(|(name, value)| pair(&format!("{prefix}{name}"), value, depth)).collect()
}

fn pair(name: &str, value: &Value, depth: usize) -> Value {
    json!({"key": name, "value": any_value(value, depth)})
}

fn any_value(value: &Value, depth: usize) -> Value {
    match value {
        Value::Null => json!({}),
        Value::Bool(_) => json!({"boolValue": value}),
        Value::Number(number) if number.is_i64() => json!({"intValue": number.to_string()}),
        Value::Number(number) => json!({"doubleValue": number.as_f64()}),
        Value::String(_) => json!({"stringValue": value}),
        _ if depth == DEEPEST => json!({"stringValue": value.to_string()}),
        Value::Array(items) => {
            let values: Vec<_> = items.iter().map(|item| any_value(item, depth + 1)).collect();
            json!({"arrayValue": {"values": values}})
        }
        Value::Object(_) => json!({"kvlistValue": {"values": pairs(value, "", depth + 1)}}),
    }
}
