//! Working out the edits that add or remove belljar's hooks. The same edits serve the user's own
//! files and the copies in a jar.

use std::path::{Path, PathBuf};

use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject};
use serde_json::{Value, json};

use super::Change;
use crate::hook::tools::quoted;
use crate::json::Fields;
use crate::settings::{self, Result, json_input, property, shape};
use crate::{Agent, Home, adapters};

/// How long an agent waits for the hook. The guard's own deadline is shorter.
pub const TIMEOUT_SECONDS: u32 = 30;

/// Tells a file that belljar wrote whole from one of the user's.
pub const SIGNATURE: &str = "Written by `belljar install`; `belljar uninstall` removes it.";

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Add,
    Remove,
}

pub struct Plan<'a> {
    pub agent: &'static Agent,
    pub direction: Direction,
    home: &'a Home,
    binary: &'a str,
    source: &'a dyn Fn(&Path) -> Result<Option<String>>,
    changes: Vec<Change>,
}

impl<'a> Plan<'a> {
    /// Every file that the hooks need, whether or not it has to change.
    pub fn make(
        agent: &'static Agent,
        home: &'a Home,
        binary: &'a Path,
        direction: Direction,
        source: &'a dyn Fn(&Path) -> Result<Option<String>>,
    ) -> Result<Vec<Change>> {
        let Some(file) = agent.hook_file else { return Ok(Vec::new()) };
        let file = home.locate(agent, file);
        let binary =
            binary.to_str().ok_or_else(|| shape(&file, "belljar's own path is not UTF-8"))?;
        let mut plan = Self { agent, direction, home, binary, source, changes: Vec::new() };
        adapters::of(agent).install(&mut plan, &file)?;
        Ok(plan.changes)
    }

    pub fn words(&self) -> [&'a str; 3] {
        [self.binary, "hook", self.agent.name]
    }

    /// The hook, as a shell command.
    pub fn command(&self) -> String {
        quoted(self.words())
    }

    /// The same, for an agent that would run the call if belljar were killed or missing.
    pub fn command_or_refusal(&self) -> String {
        format!("{} || exit 2", self.command())
    }

    /// Whether a hook's command is belljar's, wherever belljar was at the time.
    pub fn is_ours(&self, entry: &Value) -> bool {
        let words = entry.text(&["command"]).and_then(|command| shell_words::split(&command).ok());
        let Some([program, verb, agent, ..]) = words.as_deref() else { return false };
        is_belljar(program, self.binary) && verb == "hook" && agent == self.agent.name
    }

    pub fn locate(&self, path: &str) -> PathBuf {
        self.home.locate(self.agent, path)
    }

    /// A file's text, with the edits that are planned so far.
    pub fn read(&self, path: &Path) -> Result<Option<String>> {
        match self.changes.iter().find(|change| change.path == path) {
            Some(change) => Ok(change.after.clone()),
            None => (self.source)(path),
        }
    }

    pub fn value(&self, path: &Path) -> Result<Value> {
        settings::parse(path, &self.read(path)?.unwrap_or_default())
    }

    /// Changes a file's text. When removing, a file that does not exist is left so.
    pub fn edit(
        &mut self,
        path: &Path,
        edit: impl FnOnce(&Self, &str) -> Result<String>,
    ) -> Result<()> {
        let text = self.read(path)?;
        if text.is_none() && self.direction == Direction::Remove {
            return Ok(());
        }
        let edited = edit(self, &text.unwrap_or_default())?;
        self.put(path, Some(edited), false)
    }

    /// Adds or removes a file that holds nothing but belljar's hook.
    pub fn own_file(&mut self, path: &Path, text: String, executable: bool) -> Result<()> {
        match (self.is_free(path)?, self.direction) {
            (true, Direction::Add) => self.put(path, Some(text), executable),
            (true, Direction::Remove) => self.put(path, None, false),
            (false, Direction::Add) => Err(shape(path, "belljar did not write it; move it aside")),
            (false, Direction::Remove) => Ok(()),
        }
    }

    /// Whether a file is absent or belljar's own.
    pub fn is_free(&self, path: &Path) -> Result<bool> {
        Ok(self.read(path)?.is_none_or(|text| text.contains(SIGNATURE)))
    }

    /// Claude Code's shape: under `hooks`, each event lists groups of handlers.
    pub fn groups(
        &mut self,
        path: &Path,
        events: &[&'static str],
        handler: impl Fn(&Self, &str) -> Value,
    ) -> Result<()> {
        let groups: Vec<_> =
            events.iter().map(|event| (*event, json!({"hooks": [handler(self, event)]}))).collect();
        self.entries(path, Some("hooks"), &groups)
    }

    /// Makes these belljar's only entries in the lists that are under one key of a JSON file.
    pub fn entries(
        &mut self,
        path: &Path,
        key: Option<&str>,
        entries: &[(&str, Value)],
    ) -> Result<()> {
        let entries = if self.direction == Direction::Add { entries } else { &[] };
        self.edit(path, |plan, text| {
            let mut changed = false;
            let edited = settings::edit_json(path, text, false, |root| {
                let Some(key) = key else {
                    return plan.set_lists(path, root, entries).map(|done| changed = done);
                };
                let holder = match property(root, key) {
                    None if entries.is_empty() => return Ok(()),
                    None => root.append(key, CstInputValue::Object(Vec::new())),
                    Some(holder) => holder,
                };
                match holder.object_value() {
                    None if entries.is_empty() => {}
                    None => return Err(shape(path, format!("its `{key}` is not an object"))),
                    Some(lists) => {
                        changed = plan.set_lists(path, &lists, entries)?;
                        if changed && lists.properties().is_empty() {
                            holder.remove();
                        }
                    }
                }
                Ok(())
            })?;
            Ok(if changed { edited } else { text.to_owned() })
        })
    }

    /// Sets the `version` that some agents require of a hook file.
    pub fn version(&mut self, path: &Path) -> Result<()> {
        if self.direction == Direction::Remove || self.value(path)?.get("version").is_some() {
            return Ok(());
        }
        self.edit(path, |_, text| {
            settings::assign(path, text, &[(vec!["version".into()], Some(json!(1)))])
        })
    }

    fn put(&mut self, path: &Path, after: Option<String>, executable: bool) -> Result<()> {
        match self.changes.iter_mut().find(|change| change.path == path) {
            Some(change) => change.after = after,
            None => {
                let before = (self.source)(path)?;
                let change =
                    Change { path: path.to_owned(), before, after, executable, original: None };
                self.changes.push(change);
            }
        }
        Ok(())
    }

    /// Returns whether anything changed.
    fn set_lists(&self, path: &Path, lists: &CstObject, entries: &[(&str, Value)]) -> Result<bool> {
        let mut names: Vec<_> =
            lists.properties().iter().filter_map(|list| list.decoded_name()).collect();
        names.extend(entries.iter().map(|(name, _)| (*name).to_owned()));
        let mut changed = false;
        for name in names {
            let wanted: Vec<_> = entries
                .iter()
                .filter(|(event, _)| *event == name)
                .map(|(_, entry)| entry)
                .collect();
            let holder = match property(lists, &name) {
                None if wanted.is_empty() => continue,
                None => lists.append(&name, CstInputValue::Array(Vec::new())),
                Some(holder) => holder,
            };
            match holder.array_value() {
                None if wanted.is_empty() => {}
                None => return Err(shape(path, format!("its `{name}` is not a list"))),
                Some(list) if self.set_list(&list, &wanted) => {
                    changed = true;
                    if list.elements().is_empty() {
                        holder.remove();
                    }
                }
                Some(_) => {}
            }
        }
        Ok(changed)
    }

    fn set_list(&self, list: &CstArray, wanted: &[&Value]) -> bool {
        let value = |node: &CstNode| node.to_serde_value().unwrap_or_default();
        let holds_ours = |entry: &Value| {
            self.is_ours(entry) || entry["hooks"].items().iter().any(|it| self.is_ours(it))
        };
        let present: Vec<_> =
            list.elements().into_iter().filter(|node| holds_ours(&value(node))).collect();
        if present.iter().map(value).eq(wanted.iter().copied().cloned()) {
            return false;
        }
        for node in present {
            let handlers = node.as_object().and_then(|group| group.array_value("hooks"));
            let (ours, theirs): (Vec<_>, Vec<_>) = handlers
                .iter()
                .flat_map(CstArray::elements)
                .partition(|it| self.is_ours(&value(it)));
            if theirs.is_empty() {
                node.remove()
            } else {
                ours.into_iter().for_each(CstNode::remove)
            }
        }
        for entry in wanted {
            list.append(json_input(entry));
        }
        true
    }
}

/// Whether a program is `binary`, or a belljar that was somewhere else.
pub fn is_belljar(program: &str, binary: &str) -> bool {
    program == binary || program.rsplit('/').next().is_some_and(|name| name.starts_with("belljar"))
}

/// A handler in Claude Code's shape.
pub fn handler(command: String, timeout: u32) -> Value {
    json!({"type": "command", "command": command, "timeout": timeout})
}
