//! The commands, scripts and SQL among a tool's arguments.

use belljar_shell::{Effect, Operation, Target, analyse, destroys_data};
use serde_json::Value;

use super::Tool;
use super::names::{Words, fields};
use super::paths::{DIRECTORIES, PATHS};

const COMMANDS: &str = "command commands cmd cmdline argv shell bash";
const ARGUMENTS: [&str; 2] = ["args", "arguments"];
const SHELLS: &str = "shell bash terminal";
const RUNNERS: &str = "exec execute run eval evaluate python node repl";
/// Tools whose `query` is a question in words.
const SEARCHERS: &str = "search docs find research ask lookup retrieve recall chat";
/// Each command is read with all the fields beside it.
const MAX_BESIDE: usize = 1024;

impl Tool<'_> {
    /// What a value does as a command, if its key says that it is one.
    pub(super) fn run(&self, key: &Words, value: &Value, parent: &Value) -> Option<Vec<Effect>> {
        let has_arguments = || ARGUMENTS.iter().any(|name| parent.get(name).is_some());
        let is_command = key.has(COMMANDS) && !key.has(PATHS) && !key.ends_in("description")
            || key.are_all("exec run")
            || key.has("program executable binary") && has_arguments();
        if !is_command {
            return None;
        }
        if parent.as_object().is_some_and(|it| it.len() > MAX_BESIDE) {
            return Some(unclear("a command has too many arguments beside it"));
        }
        // Other tools have commands too, in languages of their own.
        let is_shell = self.is(SHELLS) || self.is("exec execute run process");
        Some(self.command(&command_line(value, parent)?, parent, is_shell))
    }

    /// What a text does, if it is SQL, code or what is typed into a terminal.
    pub(super) fn script(&self, key: &Words, text: &str, parent: &Value) -> Option<Vec<Effect>> {
        if key.has(PATHS) || key.ends_in("url uri") {
            return None;
        }
        let is_query = key.has("query") && !self.is(SEARCHERS);
        if is_query || key.has("sql") || key.are_all("statement statements") {
            return Some(Vec::from_iter(statements(text)));
        }
        let language = parent["language"].as_str();
        let is_shell = self.is(SHELLS) || matches!(language, Some("sh" | "bash" | "zsh" | "shell"));
        if key.has("code script") && (self.is(SHELLS) || self.is(RUNNERS)) {
            if is_shell {
                return Some(self.command(text, parent, true));
            }
            let is_clear = self.is("exec execute run");
            let mut effects =
                self.command(&format!("python -c {}", quoted(text)), parent, is_clear);
            if key.has("script") && language.is_none() && !self.is("evaluate browser python node") {
                effects.extend(self.command(text, parent, false));
            }
            return Some(effects);
        }
        // It may be meant for any program that runs there.
        let is_typed = key.are_all("input stdin text keys")
            && (self.is(SHELLS) || self.is("process") && self.is("interact write send"));
        is_typed.then(|| self.command(text, parent, false))
    }

    /// A git server takes as fields what the command line has as options.
    pub(super) fn forced_push(&self) -> Vec<Effect> {
        if !(self.arguments["force"] == true && self.is("git") && self.is("push")) {
            return Vec::new();
        }
        let field = |key: &str| self.arguments[key].as_str().map(quoted);
        let remote = field("remote").unwrap_or_else(|| "origin".to_owned());
        let command = format!("git push --force {remote} {}", field("branch").unwrap_or_default());
        self.command(&command, self.arguments, false)
    }

    /// Unless it `is_shell`, what a shell would make no sense of is let be.
    fn command(&self, command: &str, parent: &Value, is_shell: bool) -> Vec<Effect> {
        if DIRECTORIES.iter().chain(&ARGUMENTS).any(|key| fields(parent, key).count() > 1) {
            return unclear("two of its arguments' names differ only in letter case");
        }
        let directory = DIRECTORIES.iter().find_map(|key| fields(parent, key).next()?.as_str());
        let directory = Target::named(directory.unwrap_or("."), self.machine).path;
        let mut effects = analyse(command, &directory, self.machine);
        effects.retain(|effect| is_shell || !matches!(effect, Effect::NotUnderstood { .. }));
        effects.extend(statements(command));
        effects
    }
}

fn unclear(why: &str) -> Vec<Effect> {
    vec![Effect::NotUnderstood { why: why.to_owned() }]
}

fn statements(script: &str) -> Option<Effect> {
    destroys_data(script)
        .map(|command| Effect::Operate { operation: Operation::DestroyData, command })
}

/// A command given as a line or as a list of words, with any arguments beside it.
fn command_line(value: &Value, parent: &Value) -> Option<String> {
    if let Value::Array(list) = value
        && list.first()?.as_str()?.contains(' ')
    {
        return None;
    }
    let parts = [value].into_iter().chain(ARGUMENTS.iter().flat_map(|key| fields(parent, key)));
    let words = parts.flat_map(|part| match part {
        Value::Array(list) => list.iter().filter_map(Value::as_str).map(quoted).collect(),
        other => Vec::from_iter(other.as_str().map(str::to_owned)),
    });
    Some(Vec::from_iter(words).join(" "))
}

fn quoted(word: &str) -> String {
    match word.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
        Some(rest) => format!("\"$HOME\"{}", quoted(rest)),
        None => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
