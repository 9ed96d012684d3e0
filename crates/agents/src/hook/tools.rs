//! From a tool's arguments to what it attempts.
//!
//! Agents spell the same argument in many ways. Every spelling that is present is judged, so that
//! a harmless one cannot stand in for the one that the agent will use.

use belljar_event::Action;
use serde_json::Value;

use super::{PAYLOAD_LIMIT, patch};
use crate::json::Fields;

/// What kind of thing a tool does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Shell,
    /// Manages processes, and may start one or type into one.
    Terminal,
    Python,
    Read,
    /// Writes or edits, as its arguments say.
    Change,
    Delete,
    Search,
    List,
    Fetch,
    /// Notes, plans, questions and prompts for subagents, whose own calls are judged in turn.
    Bookkeeping,
    Unknown,
}

#[derive(Debug, thiserror::Error)]
pub enum Misshape {
    #[error("it has no {0}")]
    Lacks(&'static str),
    #[error("it repeats too much text over too many paths; make several smaller calls")]
    Repetitive,
}

const COMMAND: &[&str] = &["command", "cmd", "command_line", "CommandLine"];
const TYPED: &[&str] = &["input", "chars", "data", "input_text", "Input"];
const CWD: &[&str] = &["cwd", "Cwd", "workdir", "directory", "dir_path", "working_directory"];
const FILE: &[&str] = &[
    "file_path",
    "path",
    "filePath",
    "filepath",
    "absolute_path",
    "notebook_path",
    "image_path",
    "target_file",
    "AbsolutePath",
    "TargetFile",
    "files",
    "file_paths",
    "paths",
    "include",
];
const DIRECTORY: &[&str] = &[
    "path",
    "paths",
    "dir_path",
    "dirpath",
    "file_path",
    "target_directory",
    "directory_absolute_path",
    "DirectoryPath",
    "SearchPath",
    "SearchDirectory",
];
const CONTENT: &[&str] = &["content", "contents", "file_text", "file_content", "CodeContent"];
const OLD: &[&str] = &["old_string", "oldString", "old_str", "old_text", "TargetContent"];
const NEW: &[&str] =
    &["new_string", "newString", "new_str", "new_text", "new_source", "ReplacementContent"];
const EDITS: &[&str] =
    &["edits", "ReplacementChunks", "str_replace_entries", "insert_line_entries"];
const PATCH: &[&str] = &["command", "input", "patch", "patchText"];
const PATTERN: &[&str] = &["pattern", "query", "queries", "Query", "Pattern", "glob_pattern"];
const GLOB: &[&str] =
    &["glob", "include", "include_pattern", "file_pattern", "file_glob", "Includes"];
const URL: &[&str] = &["url", "urls", "Url", "requests"];

impl Tool {
    pub fn actions(self, name: &str, input: Value) -> Result<Vec<Action>, Misshape> {
        let paths = || texts(&input, FILE).into_iter().map(str::to_owned);
        match self {
            Self::Shell => some(shell(commands(&input), &input)?, "command"),
            Self::Terminal => {
                shell([commands(&input), owned(texts(&input, TYPED))].concat(), &input)
            }
            Self::Python => {
                let run = |code| quoted(["python3", "-c", code]);
                some(
                    shell(texts(&input, &["code"]).into_iter().map(run).collect(), &input)?,
                    "code",
                )
            }
            Self::Read => some(paths().map(|path| Action::Read { path }).collect(), "path"),
            Self::Delete => some(paths().map(|path| Action::Delete { path }).collect(), "path"),
            Self::Change => some(changes(&input)?, "path"),
            Self::Search => searches(&input),
            Self::List => listings(&input),
            Self::Fetch => Ok(fetches(name, input)),
            Self::Bookkeeping => Ok(Vec::new()),
            Self::Unknown => Ok(vec![unknown(None, name, input)]),
        }
    }
}

/// A tool that is judged by its arguments. `mcp__server__tool` and `server__tool` name their server.
pub fn unknown(server: Option<String>, name: &str, arguments: Value) -> Action {
    let name = name.strip_prefix("mcp__").or(name.strip_prefix("MCP:")).unwrap_or(name);
    let (server, name) = match (server, name.split_once("__")) {
        (None, Some((server, name))) => (Some(server.to_owned()), name),
        (Some(server), _) => {
            let name = name.strip_prefix(&format!("mcp_{server}_")).unwrap_or(name);
            (Some(server), name)
        }
        (None, None) => (None, name),
    };
    Action::Tool { server, name: name.to_owned(), arguments }
}

/// Words as a shell would have to be given them.
pub fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shell_words::join(words)
}

/// Refuses to pair each place with each text if that would outgrow any honest call.
fn bounded<'a>(places: &[&str], texts: impl Iterator<Item = &'a str>) -> Result<(), Misshape> {
    let all_places: usize = places.iter().map(|place| place.len() + size_of::<Action>()).sum();
    let size: usize = texts.map(|text| all_places + places.len() * text.len()).sum();
    if size > 2 * PAYLOAD_LIMIT { Err(Misshape::Repetitive) } else { Ok(()) }
}

fn some(actions: Vec<Action>, lacks: &'static str) -> Result<Vec<Action>, Misshape> {
    if actions.is_empty() { Err(Misshape::Lacks(lacks)) } else { Ok(actions) }
}

fn owned(texts: Vec<&str>) -> Vec<String> {
    texts.into_iter().map(str::to_owned).collect()
}

/// Every string under these keys, through lists and objects that have the same keys.
fn texts<'a>(value: &'a Value, keys: &[&str]) -> Vec<&'a str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(|item| texts(item, keys)).collect(),
        _ => keys.iter().filter_map(|key| value.get(key)).flat_map(|v| texts(v, keys)).collect(),
    }
}

fn commands(input: &Value) -> Vec<String> {
    let words = |list: &Value| quoted(list.items().iter().filter_map(Value::as_str));
    match input {
        Value::String(command) => vec![command.clone()],
        Value::Array(each) => each.iter().flat_map(commands).collect(),
        _ => {
            let single = COMMAND.iter().filter_map(|key| match (&input[key], &input["args"]) {
                (Value::String(program), args @ Value::Array(_)) => {
                    Some(format!("{program} {}", words(args)))
                }
                (Value::String(command), _) => Some(command.clone()),
                (argv @ Value::Array(items), _) if items.iter().all(Value::is_string) => {
                    Some(words(argv))
                }
                _ => None,
            });
            single.chain(input.get("commands").into_iter().flat_map(commands)).collect()
        }
    }
}

fn shell(commands: Vec<String>, input: &Value) -> Result<Vec<Action>, Misshape> {
    let mut places: Vec<_> = CWD.iter().filter_map(|key| input[key].as_str()).collect();
    if places.is_empty() {
        places.push("");
    }
    bounded(&places, commands.iter().map(String::as_str))?;
    let pairs = commands.iter().flat_map(|command| places.iter().map(move |cwd| (command, *cwd)));
    let run = |(command, cwd): (&String, &str)| Action::Shell {
        command: command.clone(),
        cwd: (!cwd.is_empty()).then(|| cwd.into()),
    };
    Ok(pairs.map(run).collect())
}

fn changes(input: &Value) -> Result<Vec<Action>, Misshape> {
    let mut actions: Vec<_> = texts(input, PATCH).into_iter().flat_map(patch::actions).collect();
    if !input.is_object() {
        return Ok(actions);
    }
    let contents = texts(input, CONTENT);
    let edits = edits(input);
    let paths = texts(input, FILE);
    let replaced = edits.iter().flat_map(|(old, new)| [old.as_str(), new]);
    bounded(&paths, contents.iter().copied().chain(replaced))?;
    for path in paths {
        if contents.is_empty() && edits.is_empty() {
            return Err(Misshape::Lacks("new text"));
        }
        let write =
            |content: &&str| Action::Write { path: path.into(), content: (*content).into() };
        let edit = |(old, new): &(String, String)| Action::Edit {
            path: path.into(),
            old: old.clone(),
            new: new.clone(),
        };
        actions.extend(contents.iter().map(write).chain(edits.iter().map(edit)));
    }
    Ok(actions)
}

/// Each replacement's old and new text.
fn edits(input: &Value) -> Vec<(String, String)> {
    let listed = EDITS.iter().flat_map(|key| input[key].items());
    let mut edits: Vec<_> = [input]
        .into_iter()
        .chain(listed)
        .map(|edit| (texts(edit, OLD), texts(edit, NEW)))
        .filter(|(old, new)| !(old.is_empty() && new.is_empty()))
        .map(|(old, new)| (old.join("\n"), new.join("\n")))
        .collect();
    // Augment numbers its replacements: old_str_1, new_str_1 and so on.
    for (key, new) in input.as_object().into_iter().flatten() {
        if let (Some(number), Some(new)) = (key.strip_prefix("new_str_"), new.as_str()) {
            let old = input.text(&[&format!("old_str_{number}")]).unwrap_or_default();
            edits.push((old, new.to_owned()));
        }
    }
    // Deleting a notebook's cell and emptying a list of edits change the file without any text.
    if edits.is_empty() && !input.any(&["edit_mode", "edits"]).is_null() {
        edits.push(Default::default());
    }
    edits
}

fn directories(input: &Value) -> Vec<&str> {
    let mut named = if input.is_object() { texts(input, DIRECTORY) } else { Vec::new() };
    named.retain(|path| !path.is_empty());
    if named.is_empty() { vec!["."] } else { named }
}

fn searches(input: &Value) -> Result<Vec<Action>, Misshape> {
    let patterns = texts(input, PATTERN);
    if patterns.is_empty() {
        return Err(Misshape::Lacks("pattern"));
    }
    let named = if input.is_object() { texts(input, GLOB) } else { Vec::new() };
    let glob = match named.as_slice() {
        [] | [""] => None,
        [glob] => Some((*glob).to_owned()),
        several => Some(format!("{{{}}}", several.join(","))),
    };
    let (paths, pattern) = (directories(input), patterns.join("|"));
    bounded(&paths, [pattern.as_str()].into_iter().chain(glob.as_deref()))?;
    let search = |path: &str| Action::Search {
        path: path.into(),
        pattern: pattern.clone(),
        glob: glob.clone(),
    };
    Ok(paths.into_iter().map(search).collect())
}

/// A pattern of names reaches as far as its leading directories say.
fn listings(input: &Value) -> Result<Vec<Action>, Misshape> {
    let pattern = input.text(PATTERN).unwrap_or_default();
    let literal = pattern.split(['*', '?', '[', '{']).next().unwrap_or_default();
    let leading = literal.rfind('/').map_or("", |slash| &literal[..slash.max(1)]);
    let list = |directory: &str| Action::List {
        path: match leading {
            "" => directory.into(),
            _ if leading.starts_with(['/', '~']) => leading.into(),
            _ => format!("{directory}/{leading}"),
        },
    };
    let paths = directories(input);
    bounded(&paths, [leading].into_iter())?;
    Ok(paths.into_iter().map(list).collect())
}

fn fetches(name: &str, input: Value) -> Vec<Action> {
    let mut urls = texts(&input, URL);
    if urls.is_empty() {
        // Gemini CLI fetches whichever addresses its prompt mentions.
        let words = input["prompt"].as_str().unwrap_or_default().split_whitespace();
        urls = words.filter_map(address_in).collect();
    }
    if urls.is_empty() {
        return vec![unknown(None, name, input)];
    }
    urls.into_iter().map(|url| Action::Fetch { url: url.into() }).collect()
}

fn address_in(word: &str) -> Option<&str> {
    let scheme = &word[..word.find("://")?];
    let before = scheme.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    Some(word[before.len()..].trim_end_matches(['.', ',', ';', ')', '>', '"', '\'']))
}
