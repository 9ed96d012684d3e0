//! MCP tools, and others of unknown meaning: judged by their name and their arguments' names.

use belljar_shell::{
    Effect, Machine, Operation, Source, Target, analyse, destroys_data, glob, url_host,
};
use serde_json::Value;

use crate::effects::{fetched, shown};

/// What a tool does to the paths that it is given.
#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Name,
    Read,
    Search,
    Write,
    Copy,
    Move,
    Delete,
    Send,
}

pub(crate) fn effects(
    server: Option<&str>,
    name: &str,
    arguments: &Value,
    machine: &dyn Machine,
) -> Vec<Effect> {
    let tool = Tool { server: server.unwrap_or(name), words: words(name), arguments, machine };
    let mut effects = Vec::new();
    if tool.is("delete drop destroy terminate") && tool.is(RESOURCES) {
        effects.push(Effect::Operate {
            operation: Operation::DestroyInfrastructure,
            command: name.to_owned(),
        });
    }
    tool.walk(("", arguments, arguments), true, &mut effects);
    effects
}

const COMMANDS: &str = "command commands cmd cmdline argv shell bash";
const PATHS: &str = "path paths file files filename filepath dir directory folder source src destination \
    dest dst attachment attachments";
const DIRECTORIES: [&str; 4] = ["cwd", "workdir", "working_directory", "directory"];
const PROSE: &str = "body content contents text message title description comment prompt summary note \
    notes pattern regex query old new thought todos plan question";
const TEXTS: &str = "content contents text";
const RESOURCES: &str =
    "repository repo database project cluster namespace bucket table instance stack";

struct Tool<'a> {
    server: &'a str,
    words: Vec<String>,
    arguments: &'a Value,
    machine: &'a dyn Machine,
}

impl Tool<'_> {
    /// Starts at a key, its value and the object that has them.
    fn walk(&self, start: (&str, &Value, &Value), opens_text: bool, effects: &mut Vec<Effect>) {
        let mut pending = vec![start];
        while let Some((name, value, parent)) = pending.pop() {
            if let Value::Object(fields) = value {
                pending.extend(fields.iter().map(|(key, field)| (key.as_str(), field, value)));
                continue;
            }
            if !value.is_string() && !value.is_array() {
                continue;
            }
            let key = words(name);
            let is_command = has(&key, COMMANDS) && !has(&key, PATHS);
            match value {
                _ if is_command && parent.as_object().is_some_and(|it| it.len() > MAX_BESIDE) => {
                    let why = "a command has too many arguments beside it".to_owned();
                    effects.push(Effect::NotUnderstood { why });
                }
                _ if is_command && let Some(command) = command_line(value, parent) => {
                    effects.extend(self.command(&command, parent));
                }
                Value::Array(items) => {
                    pending.extend(items.iter().map(|item| (name, item, parent)))
                }
                // Servers accept a list or an object as JSON text, since models often send it so.
                Value::String(text)
                    if opens_text
                        && text.trim_start().starts_with(['[', '{'])
                        && !has(&key, PROSE)
                        && !has(&key, "data value code")
                        && let Ok(inner) = serde_json::from_str(text) =>
                {
                    self.walk((name, &inner, parent), false, effects);
                }
                Value::String(text) => effects.extend(self.argument(&key, text, parent)),
                _ => {}
            }
        }
    }

    fn is(&self, list: &str) -> bool {
        has(&self.words, list)
    }

    fn verb(&self) -> Verb {
        [
            ("delete remove rm unlink", Verb::Delete),
            ("move rename mv", Verb::Move),
            ("copy cp", Verb::Copy),
            ("upload send attach post publish share", Verb::Send),
            ("write edit append save create update put patch replace insert", Verb::Write),
            ("grep search", Verb::Search),
            ("list ls tree stat info exists glob find", Verb::Name),
        ]
        .into_iter()
        .find(|(list, _)| self.is(list))
        .map_or(Verb::Read, |(_, verb)| verb)
    }

    fn command(&self, command: &str, parent: &Value) -> Vec<Effect> {
        if DIRECTORIES.iter().chain(&["args"]).any(|key| fields(parent, key).count() > 1) {
            let why = "two of its arguments' names differ only in letter case".to_owned();
            return vec![Effect::NotUnderstood { why }];
        }
        let directory = DIRECTORIES.iter().find_map(|key| fields(parent, key).next()?.as_str());
        let mut effects = analyse(
            command,
            &Target::named(directory.unwrap_or("."), self.machine).path,
            self.machine,
        );
        // Other tools have commands too, in languages of their own.
        if !self.is("shell bash terminal exec execute run process") {
            effects.retain(|effect| !matches!(effect, Effect::NotUnderstood { .. }));
        }
        effects.extend(self.statements(command));
        effects
    }

    fn statements(&self, script: &str) -> Option<Effect> {
        destroys_data(script)
            .map(|command| Effect::Operate { operation: Operation::DestroyData, command })
    }

    fn argument(&self, key: &[String], text: &str, parent: &Value) -> Vec<Effect> {
        if has(key, "sql statement statements")
            || (has(key, "query") && !self.is("search docs find"))
        {
            return self.statements(text).into_iter().collect();
        }
        if has(key, "code script") && !has(key, PATHS) && self.is("exec execute run eval evaluate")
        {
            let is_shell = self.is("shell bash")
                || matches!(parent["language"].as_str(), Some("sh" | "bash" | "shell"));
            return self.command(
                &if is_shell { text.to_owned() } else { format!("python -c {}", quoted(text)) },
                parent,
            );
        }
        // `file_content` is the text of a file, and `new_path` a path.
        let is_text = key.last().is_some_and(|last| TEXTS.split(' ').any(|word| word == last));
        let is_path_key = has(key, PATHS) && !is_text;
        let text = if is_path_key { text.trim() } else { text };
        if is_text || text.is_empty() || text.contains('\n') || (has(key, PROSE) && !is_path_key) {
            return Vec::new();
        }
        let is_file_uri = text.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("file:"));
        if is_file_uri || url_host(text).is_some() {
            return fetched(text, self.machine);
        }
        if !is_path_key
            && !["/", "~/", "./", "../", "$HOME/"].iter().any(|start| text.starts_with(start))
        {
            return Vec::new();
        }
        let target =
            Target { pattern: glob::has_wildcard(text), ..Target::named(text, self.machine) };
        self.path(target, key, is_path_key)
    }

    fn path(&self, target: Target, key: &[String], is_path_key: bool) -> Vec<Effect> {
        let write = |target| {
            let text =
                ["content", "contents", "text"].iter().find_map(|key| self.arguments[key].as_str());
            vec![Effect::Write { target, text: text.map(str::to_owned), from: Vec::new() }]
        };
        let read = Effect::Read { target: target.clone() };
        match self.verb() {
            _ if has(key, "destination dest dst output to new") => write(target),
            Verb::Name => Vec::new(),
            Verb::Send => {
                let sends = vec![Source::File(target)];
                vec![
                    read,
                    Effect::Connect {
                        host: self.server.to_owned(),
                        sends,
                        signs_in_with: Vec::new(),
                    },
                ]
            }
            Verb::Move => vec![read, Effect::Move { target: target.recursive(true) }],
            Verb::Copy => vec![Effect::Read { target: target.recursive(true) }],
            // Under another name, text that starts with a slash may be an address in some other system.
            _ if !is_path_key => vec![Effect::Pass { target, program: self.server.to_owned() }],
            Verb::Read => shown(target),
            Verb::Search => shown(target.recursive(true)),
            Verb::Write => write(target),
            Verb::Delete => vec![Effect::Delete { target: target.recursive(true) }],
        }
    }
}

/// A command given as a line or as a list of words, with any `args` beside it.
fn command_line(value: &Value, parent: &Value) -> Option<String> {
    let quote_all = |list: &[Value]| {
        list.iter().filter_map(Value::as_str).map(quoted).collect::<Vec<_>>().join(" ")
    };
    let start = match value {
        Value::String(line) => line.clone(),
        Value::Array(list) if list.first()?.as_str()?.contains(' ') => return None,
        Value::Array(list) => quote_all(list),
        _ => return None,
    };
    Some(
        fields(parent, "args")
            .find_map(Value::as_array)
            .map_or(start.clone(), |list| format!("{start} {}", quote_all(list))),
    )
}

/// An object's fields of one name, in any letter case.
fn fields<'a>(object: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> {
    let all = object.as_object().into_iter().flatten();
    all.filter(move |(key, _)| folded(key).eq(name.chars())).map(|(_, value)| value)
}

/// A key as decoders that ignore letter case compare it. To Go's, `ſ` is an `s`.
pub fn folded(key: &str) -> impl Iterator<Item = char> {
    key.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
}

fn quoted(word: &str) -> String {
    match word.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
        Some(rest) => format!("\"$HOME\"{}", quoted(rest)),
        None => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// The lower-case words of `read_file`, `readFile` or `read-file`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in name.chars().take(MAX_NAME) {
        if c.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        previous = c;
    }
    let mut words: Vec<_> = spaced.split_whitespace().map(str::to_owned).collect();
    // A server may take `cOmMand` for `command`.
    if name.len() <= MAX_NAME && name.contains(|c: char| c.is_uppercase() || !c.is_ascii()) {
        let whole: String = folded(name).collect();
        words.splice(0..0, whole.split(|c: char| !c.is_alphanumeric()).map(str::to_owned));
    }
    words
}

const MAX_NAME: usize = 128;
/// Each command is read with all the fields beside it.
const MAX_BESIDE: usize = 1024;

fn has(words: &[String], list: &str) -> bool {
    list.split_whitespace().any(|wanted| words.iter().any(|word| word == wanted))
}
