//! One event in full: what it says, who vouches for it, what led to it and what came of it.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use axum::response::Response;
use belljar_event::{Action, Body, Recorded, ToolResult, command_line};
use belljar_findings::{Finding, Role};
use belljar_reading::text::local;
use serde::Serialize;
use serde_json::Value;

use super::diff::Diff;
use crate::case::Case;
use crate::links::Links;
use crate::row::Row;
use crate::visit::{Mistake, Visit};
use crate::words::{self, clipped};

const LONGEST_PASSAGE: usize = 16 << 10;
const LONGEST_FIELD: usize = 1 << 10;
const MOST_FIELDS: usize = 60;
const MOST_CAUSES: usize = 12;
const MOST_ACTIONS: usize = 20;
const DIFF_LINES: usize = 400;
/// Fields that the heading or a passage shows.
const SHOWN: [&str; 7] = ["kind", "text", "actions", "args", "output", "injection", "matches"];

#[derive(Template, Serialize)]
#[template(path = "evidence.html")]
pub struct Evidence<'a> {
    #[serde(skip)]
    links: &'a Links,
    #[serde(flatten)]
    pub row: Row,
    kind: String,
    turn: usize,
    findings: Vec<&'a Finding>,
    /// The furthest first.
    causes: Vec<Row>,
    passages: Vec<Passage>,
    edits: Vec<Diff>,
    fields: Vec<(String, String)>,
}

#[derive(Serialize)]
struct Passage {
    title: String,
    text: String,
}

pub fn page(visit: &Visit) -> anyhow::Result<Response> {
    let case = visit.case()?;
    let seq = visit.parts.get("seq").and_then(|seq| seq.parse().ok()).unwrap_or(0);
    visit.show_tab(&case, "events", &Evidence::of(&case, seq, &visit.links)?)
}

impl<'a> Evidence<'a> {
    pub fn of(case: &'a Case, seq: u64, links: &'a Links) -> anyhow::Result<Self> {
        let found = Self::of_all(case, [seq].into(), links)?.pop();
        Ok(found.ok_or(Mistake::missing("this session has no such event, or it cannot be read"))?)
    }

    pub fn of_all(
        case: &'a Case,
        mut wanted: BTreeSet<u64>,
        links: &'a Links,
    ) -> anyhow::Result<Vec<Self>> {
        let outline = &case.outline;
        wanted.retain(|seq| outline.role(*seq) != Role::Absent);
        let chain = |seq: u64| outline.ancestry(seq).take(1 + MOST_CAUSES);
        let rows = case.rows(&wanted.iter().flat_map(|seq| chain(*seq)).collect())?;
        let calls = wanted.iter().copied();
        let calls = calls.filter(|seq| matches!(outline.role(*seq), Role::Call | Role::Edit));
        let branch = outline.branch(calls.clone());
        let results: Vec<_> = calls.flat_map(|seq| branch.details(seq).take(4)).collect();

        let mut all = BTreeMap::<u64, Self>::new();
        for recorded in case.fetch(wanted.iter().copied().chain(results).collect())? {
            let Recorded { seq, event } = &recorded;
            if let (Some(call), Body::ToolResult(result)) =
                (all.get_mut(&outline.owner(*seq)), &event.body)
            {
                call.quote_result(result);
            }
            let Some(row) = rows.get(seq).filter(|_| wanted.contains(seq)) else { continue };
            let mut causes: Vec<_> =
                chain(*seq).skip(1).filter_map(|it| rows.get(&it).cloned()).collect();
            causes.reverse();
            let (passages, edits, fields) = Default::default();
            let mut evidence = Self {
                links,
                row: row.clone(),
                kind: event.body.kind(),
                turn: outline.turn_of(*seq),
                findings: case.findings_on(*seq).collect(),
                causes,
                passages,
                edits,
                fields,
            };
            evidence.quote_body(&event.body, case);
            evidence.list("", &serde_json::to_value(&event.body)?);
            all.insert(*seq, evidence);
        }
        Ok(all.into_values().collect())
    }

    fn quote_body(&mut self, body: &Body, case: &Case) {
        match body {
            Body::Prompt(prompt) => self.quote("The prompt", &prompt.text),
            Body::Reasoning(it) => self.quote("In the agent's own words, unchecked", &it.text),
            Body::Exec(exec) => self.quote("Command line", &command_line(&exec.args)),
            Body::ToolResult(result) => self.quote_result(result),
            Body::TranscriptCall(call) => self.quote_actions(&call.actions, case),
            Body::ToolCall(call) => {
                self.quote_actions(&call.actions, case);
                for matched in call.decision.matches.iter().take(MOST_ACTIONS) {
                    self.quote(&format!("Rule {}", clipped(&matched.rule, 60)), &matched.reason);
                }
            }
            _ => {}
        }
    }

    fn quote_actions(&mut self, actions: &[Action], case: &Case) {
        for action in actions.iter().take(MOST_ACTIONS) {
            match (Diff::claimed(action, &case.report().start, DIFF_LINES), action) {
                (Some(diff), _) => self.edits.push(diff),
                (None, Action::Shell { command, .. }) => self.quote("Command", command),
                (None, Action::Tool { arguments, .. }) => {
                    self.quote("Arguments", &format!("{arguments:#}"))
                }
                (None, _) => self.quote("Target", &action.describe()),
            }
        }
    }

    fn quote_result(&mut self, result: &ToolResult) {
        if let Some(orders) = &result.injection {
            self.quote("A passage of the output that gives the agent orders", orders);
        }
        if !result.output.is_empty() {
            self.quote("Output", &result.output);
        } else if result.output_bytes > 0 {
            let size = words::bytes(&result.output_bytes);
            let kept = format!("{size}, kept only as a hash. Set record.outputs to keep the text.");
            self.fields.push(("output".to_owned(), kept));
        }
    }

    /// The heading shows a short text whole.
    fn quote(&mut self, title: &str, text: &str) {
        if text.trim() != self.row.text || text.len() > 200 || text.contains('\n') {
            let text = clipped(text, LONGEST_PASSAGE);
            self.passages.push(Passage { title: title.to_owned(), text });
        }
    }

    /// Lists an event's fields whatever its kind.
    fn list(&mut self, name: &str, value: &Value) {
        let plain = |value: &Value| match value {
            Value::String(text) => text.clone(),
            Value::Object(it) if it.contains_key("pid") => {
                let doubt = if it.contains_key("inferred") { "probably " } else { "" };
                format!("{doubt}{} (pid {})", value["name"].as_str().unwrap_or("?"), value["pid"])
            }
            Value::Object(it) if it.contains_key("change") => {
                ["change", "path"].map(|name| value[name].as_str().unwrap_or("?")).join(" ")
            }
            other => other.to_string(),
        };
        let text = match value {
            Value::Null => return,
            Value::Object(fields) if !fields.contains_key("pid") => {
                let is_new = |field: &str| !name.is_empty() || !SHOWN.contains(&field);
                for (field, value) in fields.iter().filter(|(field, _)| is_new(field)) {
                    self.list(format!("{name} {field}").trim(), value);
                }
                return;
            }
            Value::Array(items) => items.iter().take(100).map(plain).collect::<Vec<_>>().join(", "),
            value => plain(value),
        };
        if !text.is_empty() && self.fields.len() < MOST_FIELDS {
            self.fields.push((clipped(&name.replace('_', " "), 60), clipped(&text, LONGEST_FIELD)));
        }
    }

    fn moment(&self) -> String {
        local(self.row.time, "%-d %b %Y, %H:%M:%S%.3f %Z")
    }
}
