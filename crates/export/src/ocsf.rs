//! Events in the Open Cybersecurity Schema Framework.

use std::net::IpAddr;

use belljar_event::{Action, Body, Change, Outcome, Process, command_line};
use belljar_findings::{Finding, RULESET};
use serde_json::{Map, Value, json};

use crate::events::{Item, Source};

const VERSION: &str = "1.8.0";

/// Each class's id and name.
type Class = (u64, &'static str);
const BASE: Class = (0, "Base Event");
const FILE: Class = (1001, "File System Activity");
const PROCESS: Class = (1007, "Process Activity");
const FINDING: Class = (2004, "Detection Finding");
const NETWORK: Class = (4001, "Network Activity");
const HTTP: Class = (4002, "HTTP Activity");
const DNS: Class = (4003, "DNS Activity");
const APPLICATION: Class = (6002, "Application Lifecycle");
const API: Class = (6003, "API Activity");

const OTHER: u64 = 99;
/// In the order of their activity ids.
const HTTP_METHODS: [&str; 9] =
    ["CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "POST", "PUT", "TRACE", "PATCH"];

/// An `action_id` and a `disposition_id`.
const ALLOWED: (u8, u8) = (1, 1);
const DENIED: (u8, u8) = (2, 2);
const DETECTED: (u8, u8) = (3, 15);
const OBSERVED: (u8, u8) = (3, 17);

pub(crate) fn event(item: Item) -> Value {
    let Item { source, recorded, .. } = item;
    let (class, activity, particular) = classify(&item);
    let (action, disposition) = match item.fields["verdict"].as_str() {
        _ if item.is_refusal() => DENIED,
        Some("allow") => ALLOWED,
        _ => OBSERVED,
    };
    let own = json!({
        "activity_name": (activity == OTHER).then(|| item.kind()),
        "time": recorded.event.time.as_millisecond(),
        "severity_id": if item.is_refusal() { 2 } else { 1 },
        "action_id": action,
        "disposition_id": disposition,
        "message": recorded.event.body.describe(),
    });
    let mut event =
        merged([common(source, class, activity, actor(&item).as_ref()), particular, own]);
    event["metadata"]["uid"] = source.uid(recorded.seq).into();
    event["metadata"]["event_code"] = item.kind().into();
    event["unmapped"]["witness"] = recorded.event.witness.name().into();
    event["unmapped"]["event"] = item.fields;
    event
}

pub(crate) fn finding(source: &Source, finding: &Finding) -> Value {
    let (action, disposition) = if finding.outcome == Outcome::Refused { DENIED } else { DETECTED };
    let evidence: Vec<_> =
        finding.evidence.iter().map(|seq| json!({"uid": source.uid(seq)})).collect();
    let own = json!({
        "time": finding.time.as_millisecond(),
        "severity_id": finding.severity as u8 + 1,
        "action_id": action,
        "disposition_id": disposition,
        "message": finding.summary,
        "finding_info": {
            "uid": source.uid(&finding.id),
            "title": finding.summary,
            "analytic": {"name": finding.rule, "type_id": 1, "version": RULESET.to_string()},
            "related_events": evidence,
        },
        "remediation": {"desc": finding.next},
    });
    let mut event = merged([common(source, FINDING, 1, finding.process.as_ref()), own]);
    event["metadata"]["uid"] = source.uid(&finding.id).into();
    event["metadata"]["event_code"] = "finding".into();
    event["unmapped"]["subject"] = finding.subject.as_str().into();
    event
}

fn common(source: &Source, (class, name): Class, activity: u64, actor: Option<&Process>) -> Value {
    let start = source.start;
    json!({
        "category_uid": class / 1000,
        "class_uid": class,
        "class_name": name,
        "activity_id": activity,
        "type_uid": class * 100 + activity,
        "device": {"hostname": source.device, "type_id": 0},
        "actor": {
            "app_name": start.agent.as_ref().or(start.command.first()),
            "session": {"uid": source.session},
            "process": actor.map(process),
        },
        "metadata": {
            "version": VERSION,
            "profiles": ["host", "security_control"],
            "product": {"name": "belljar", "version": env!("CARGO_PKG_VERSION")},
            "correlation_uid": source.session,
        },
        "unmapped": {"project": start.project, "jarred": start.jarred},
    })
}

fn merged<const N: usize>(objects: [Value; N]) -> Value {
    let fields = objects.into_iter().flat_map(|object| match object {
        Value::Object(fields) => fields,
        _ => Map::new(),
    });
    let mut merged = Value::Object(fields.collect());
    drop_nulls(&mut merged);
    merged
}

/// The class, the activity, and the attributes that are particular to the class.
fn classify(item: &Item) -> (Class, u64, Value) {
    let here = || json!({"hostname": item.source.device});
    let app = || json!({"app": {"name": item.source.start.agent.as_deref().unwrap_or("belljar")}});
    let file =
        |path: &str| json!({"file": {"path": path, "name": path.rsplit('/').next(), "type_id": 1}});
    let api = |operation: &str, call: Option<&str>| json!({"api": {"operation": operation, "request": call.map(|uid| json!({"uid": uid}))}, "src_endpoint": here()});
    let network = |host: &str, port: u16, protocol: &str| {
        let field = if host.parse::<IpAddr>().is_ok() { "ip" } else { "hostname" };
        let connection = json!({"direction_id": 2, "protocol_name": protocol});
        json!({"src_endpoint": here(), "dst_endpoint": {field: host, "port": port}, "connection_info": connection})
    };
    match &item.recorded.event.body {
        Body::SessionStart(_) => (APPLICATION, 3, app()),
        Body::SessionEnd(_) => (APPLICATION, 4, app()),
        Body::Exec(exec) => {
            let mut launched = process(&exec.process);
            launched["cmd_line"] = command_line(&exec.args).into();
            launched["path"] = exec.program.as_str().into();
            launched["working_directory"] = exec.cwd.as_str().into();
            launched["parent_process"] = exec.parents.first().map(process).into();
            (PROCESS, 1, json!({"process": launched}))
        }
        Body::FileOpen(open) => (FILE, 14, file(&open.path)),
        Body::FileWrite(write) => (FILE, 3, file(&write.path)),
        Body::Held(held) => {
            let activity = match held.change {
                Change::Created => 1,
                Change::Modified => 3,
                Change::Deleted => 4,
            };
            (FILE, activity, file(&held.path))
        }
        Body::Dns(dns) => {
            (DNS, 1, json!({"query": {"hostname": dns.name}, "src_endpoint": here()}))
        }
        Body::Connect(it) => {
            (NETWORK, if item.is_refusal() { 5 } else { 1 }, network(&it.host, it.port, "tcp"))
        }
        Body::Datagram(it) => (NETWORK, 5, network(&it.host, it.port, "udp")),
        Body::Sinkhole(it) => (NETWORK, 5, network(&it.host, it.port, "tcp")),
        Body::Exfiltration(it) => match it.port {
            Some(port) => (NETWORK, 5, network(&it.host, port, "tcp")),
            None => (DNS, 1, json!({"query": {"hostname": it.host}, "src_endpoint": here()})),
        },
        Body::Request(it) => {
            let known = HTTP_METHODS.iter().position(|method| *method == it.method);
            let mut asked = network(&it.host, it.port, "tcp");
            asked["http_request"] = json!({
                "http_method": known.map(|_| &it.method),
                "url": {"hostname": it.host, "port": it.port, "path": it.path},
            });
            asked["http_response"] = it.status.map(|code| json!({"code": code})).into();
            (HTTP, known.map_or(OTHER, |index| index as u64 + 1), asked)
        }
        Body::Disconnect(it) => {
            let mut closed = network(&it.host, it.port, "tcp");
            closed["traffic"] = json!({"bytes_out": it.sent, "bytes_in": it.received});
            (NETWORK, if it.error.is_some() { 4 } else { 2 }, closed)
        }
        Body::Listen(it) => {
            (NETWORK, 7, json!({"src_endpoint": {"hostname": item.source.device, "port": it.port}}))
        }
        Body::Download(it) => (APPLICATION, 1, package(&it.package)),
        Body::Steer(it) => (APPLICATION, OTHER, package(&it.package)),
        Body::InstallScript(it) => (APPLICATION, OTHER, package(&it.package)),
        Body::Prompt(_) => (API, OTHER, api("prompt", None)),
        Body::McpTools(_) => (API, 2, api("tools/list", None)),
        Body::ToolCall(call) => {
            let activity = match call.actions.first() {
                Some(Action::Write { .. }) => 1,
                Some(Action::Read { .. } | Action::Search { .. } | Action::List { .. }) => 2,
                Some(Action::Edit { .. }) => 3,
                Some(Action::Delete { .. }) => 4,
                _ => OTHER,
            };
            let mut called = api(&call.tool, Some(&call.call));
            called["policy"] = call
                .decision
                .matches
                .first()
                .map(|it| json!({"name": it.rule, "desc": it.reason}))
                .into();
            (API, activity, called)
        }
        Body::ToolResult(result) => {
            let mut ended = api(&result.tool, Some(&result.call));
            ended["duration"] = result.duration_ms.into();
            ended["status_id"] = match result.outcome {
                Outcome::Succeeded => 1.into(),
                Outcome::Failed | Outcome::Refused => 2.into(),
                Outcome::Attempted | Outcome::Unknown => 0.into(),
            };
            (API, OTHER, ended)
        }
        _ => (BASE, OTHER, json!({})),
    }
}

/// The process that did it: for an exec, the parent.
fn actor(item: &Item) -> Option<Process> {
    match &item.recorded.event.body {
        Body::Exec(exec) => exec.parents.first().cloned(),
        _ => serde::Deserialize::deserialize(&item.fields["process"]).ok(),
    }
}

fn package(package: &belljar_event::Package) -> Value {
    json!({"app": {"name": package.name, "version": package.version, "uid": package.to_string()}})
}

fn process(process: &Process) -> Value {
    json!({"pid": process.pid, "uid": process.id.to_string(), "name": process.name})
}

/// OCSF leaves out what it does not know.
fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null());
        fields.values_mut().for_each(drop_nulls);
    }
}
