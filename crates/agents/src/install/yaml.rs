//! Editing the `hooks` of a YAML file line by line, so that its comments and layout survive.
//! The result is parsed again, and discarded unless it means exactly what was intended.

use std::ops::Range;
use std::path::Path;

use serde_json::Value;

use super::plan::{Direction, Plan};
use crate::json::{Fields, is_empty};
use crate::settings::{self, Result, shape};

/// Makes these belljar's only entries. Each is a mapping of scalars, listed under an event.
pub fn entries(plan: &mut Plan, path: &Path, entries: &[(&str, Value)]) -> Result<()> {
    let entries = if plan.direction == Direction::Add { entries } else { &[] };
    plan.edit(path, |plan, text| {
        let (rest, ours) = separate(plan, settings::parse(path, text)?);
        let is_wanted = |ours: &[(String, Value)]| {
            ours.len() == entries.len()
                && entries
                    .iter()
                    .all(|(event, entry)| ours.contains(&((*event).to_owned(), entry.clone())))
        };
        if is_wanted(&ours) {
            return Ok(text.to_owned());
        }
        let mut lines = Lines(text.lines().map(str::to_owned).collect());
        lines.remove(|item| settings::parse(path, item).is_ok_and(|list| plan.is_ours(&list[0])));
        entries.iter().for_each(|(event, entry)| lines.add(event, entry));
        let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let edited: String = lines.0.iter().flat_map(|line| [line, ending]).collect();
        match settings::parse(path, &edited).map(|value| separate(plan, value)) {
            Ok((kept, ours)) if kept == rest && is_wanted(&ours) => Ok(edited),
            _ => Err(shape(
                path,
                "belljar can edit its `hooks` only when they are in YAML's block style",
            )),
        }
    })
}

/// Everything but belljar's entries and empty lists, and belljar's entries.
fn separate(plan: &Plan, settings: Value) -> (Value, Vec<(String, Value)>) {
    let Value::Object(mut settings) = settings else {
        return (
            if settings.is_null() { Value::Object(Default::default()) } else { settings },
            Vec::new(),
        );
    };
    let mut ours = Vec::new();
    if let Some(Value::Object(events)) = settings.get_mut("hooks") {
        events.retain(|event, list| {
            let mine = list.items().iter().filter(|entry| plan.is_ours(entry));
            ours.extend(mine.map(|entry| (event.clone(), entry.clone())));
            if let Value::Array(list) = list {
                list.retain(|entry| !plan.is_ours(entry));
            }
            !is_empty(list)
        });
    }
    settings.retain(|key, value| key != "hooks" || !is_empty(value));
    (settings.into(), ours)
}

struct Lines(Vec<String>);

impl Lines {
    fn add(&mut self, event: &str, entry: &Value) {
        let hooks = self.open(0..self.0.len(), "hooks", 0);
        let events = self.children(hooks);
        let event = self.open(events.clone(), event, self.first_indent(events).unwrap_or(2));
        let items = self.children(event);
        let indent = self.first_indent(items.clone()).unwrap_or(indent_of(&self.0[event]) + 2);
        let fields = entry.as_object().into_iter().flatten().enumerate();
        let lines = fields.map(|(index, (key, value))| {
            format!("{:indent$}{} {key}: {value}", "", if index == 0 { '-' } else { ' ' })
        });
        self.0.splice(items.end..items.end, lines);
    }

    fn remove(&mut self, is_ours: impl Fn(&str) -> bool) {
        let Some(hooks) = self.find(0..self.0.len(), "hooks", 0) else { return };
        for line in self.children(hooks).rev() {
            if !self.0.get(line).is_some_and(|text| text.trim_start().starts_with("- ")) {
                continue;
            }
            let item = line..self.children(line).end;
            if is_ours(&self.0[item.clone()].join("\n")) {
                self.0.drain(item);
                for parent in [line - 1, hooks] {
                    let is_bare_key = self.0.get(parent).is_some_and(|text| text.ends_with(':'));
                    if is_bare_key && self.children(parent).is_empty() {
                        self.0.remove(parent);
                    }
                }
            }
        }
    }

    /// The line of a key that is ready to take children. It is added if need be.
    fn open(&mut self, within: Range<usize>, key: &str, indent: usize) -> usize {
        let Some(line) = self.find(within.clone(), key, indent) else {
            self.0.insert(within.end, format!("{:indent$}{key}:", ""));
            return within.end;
        };
        for empty in [": {}", ": []", ": null", ": ~"] {
            self.0[line] = self.0[line].replacen(&format!("{key}{empty}"), &format!("{key}:"), 1);
        }
        line
    }

    fn find(&self, mut within: Range<usize>, key: &str, indent: usize) -> Option<usize> {
        let start = format!("{:indent$}{key}:", "");
        within.find(|line| self.0[*line].trim_start_matches('\u{feff}').starts_with(&start))
    }

    /// The lines that belong to a key or a list item. A key's list may have the key's own indent.
    fn children(&self, parent: usize) -> Range<usize> {
        let is_item = |line: &str| line.trim_start().starts_with("- ");
        let (indent, is_key) = (indent_of(&self.0[parent]), !is_item(&self.0[parent]));
        let inside = |line: &str| {
            indent_of(line) > indent || (is_key && indent_of(line) == indent && is_item(line))
        };
        let following = (parent + 1..self.0.len()).filter(|line| is_content(&self.0[*line]));
        parent + 1..following.take_while(|line| inside(&self.0[*line])).last().unwrap_or(parent) + 1
    }

    fn first_indent(&self, within: Range<usize>) -> Option<usize> {
        self.0[within].iter().find(|line| is_content(line)).map(|line| indent_of(line))
    }
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn is_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}
