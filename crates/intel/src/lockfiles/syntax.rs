//! The notations that these files are written in, with each fault placed on its line.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Malformed;

/// Parsers may quote the file at any length.
const LONGEST_REASON: usize = 160;
/// The parser compares each of an element's attributes with all the others.
const MOST_ATTRIBUTES: usize = 2000;
/// No name or version is longer.
const LONGEST_PROPERTY: usize = 256;

impl Malformed {
    pub(super) fn at(line: usize, why: impl ToString) -> Self {
        let why = why.to_string();
        let why = why.lines().next().unwrap_or_default();
        let why = why.split(" at line ").next().unwrap_or(why).chars().take(LONGEST_REASON);
        Self { line: line.max(1), why: why.collect(), is_conflict: false }
    }
}

pub(super) fn json<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Malformed> {
    // Serde would take a list for a struct.
    if !text.trim_start().starts_with('{') {
        return Err(Malformed::at(1, "expected a JSON object"));
    }
    serde_json::from_str(text).map_err(|error| Malformed::at(error.line(), error))
}

/// With comments and trailing commas.
pub(super) fn loose_json<T: DeserializeOwned>(text: &str) -> Result<T, Malformed> {
    jsonc_parser::parse_to_serde_value(text, &Default::default())
        .map_err(|error| Malformed::at(error.line_display(), error.kind()))
}

pub(super) fn toml<T: DeserializeOwned>(text: &str) -> Result<T, Malformed> {
    toml::from_str(text).map_err(|error| {
        let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start.min(text.len()))];
        Malformed::at(1 + before.iter().filter(|&&byte| byte == b'\n').count(), error.message())
    })
}

/// Each document in the file.
pub(super) fn yaml<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, Malformed> {
    // The file's size is limited already, and the usual budget is too small for a large lockfile.
    let budget = serde_saphyr::budget! { max_events: usize::MAX, max_nodes: usize::MAX };
    let options = serde_saphyr::options! { budget: budget };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line() as usize);
        Malformed::at(line, error.without_snippet())
    })
}

pub(super) fn xml(text: &str) -> Result<roxmltree::Document<'_>, Malformed> {
    let is_crowded = |tag: &&str| {
        tag.matches('=').count().min(tag.matches(['"', '\'']).count() / 2) > MOST_ATTRIBUTES
    };
    if let Some(tag) = text.split('<').find(is_crowded) {
        let line = text[..text.find(tag).unwrap_or_default()].lines().count();
        return Err(Malformed::at(
            line,
            format!("an element has over {MOST_ATTRIBUTES} attributes"),
        ));
    }
    roxmltree::Document::parse(text.trim_start()).map_err(|error| {
        let skipped = text[..text.len() - text.trim_start().len()].matches('\n').count();
        let line = match error {
            roxmltree::Error::UnexpectedEndOfStream | roxmltree::Error::UnclosedRootNode => {
                text.lines().count()
            }
            _ => skipped + error.pos().row as usize,
        };
        Malformed::at(line, error)
    })
}

/// A value that is stated once and used by name. Each use copies it, so a long one is passed over.
pub(super) fn property(value: &str) -> Option<&str> {
    (value.len() <= LONGEST_PROPERTY).then_some(value)
}

/// Hands over each line that holds more than a comment. `read` returns `None` for one that is not
/// `expected`; the others are still read.
pub(super) fn each_line<'a>(
    text: &'a str,
    (comment, expected): (&str, &str),
    mut read: impl FnMut(&'a str) -> Option<()>,
) -> Result<(), Malformed> {
    let mut outcome = Ok(());
    for (index, line) in text.lines().enumerate() {
        let line = without_comment(line, comment);
        if !line.is_empty() && read(line).is_none() && outcome.is_ok() {
            outcome = Err(Malformed::at(index + 1, format_args!("expected {expected}")));
        }
    }
    outcome
}

/// A comment starts a line or follows a space.
pub(super) fn without_comment<'a>(line: &'a str, mark: &str) -> &'a str {
    let mut starts = line.match_indices(mark).map(|(at, _)| at);
    let start = starts.find(|&at| at == 0 || line[..at].ends_with([' ', '\t']));
    line[..start.unwrap_or(line.len())].trim_end()
}

/// The texts between quotes on a line of code.
pub(super) fn quoted(line: &str) -> impl Iterator<Item = &str> {
    line.split(['"', '\'']).skip(1).step_by(2)
}

/// The line of the first merge conflict, and the file as each side has it.
pub(super) fn conflict(text: &str) -> Option<(usize, [String; 2])> {
    let first = text.lines().position(|line| line.starts_with("<<<<<<<"))?;
    let (mut sides, mut kept) = ([String::new(), String::new()], 0..2);
    for line in text.split_inclusive('\n') {
        match line.get(..7) {
            Some("<<<<<<<") => kept = 0..1,
            Some("|||||||") => kept = 0..0,
            Some("=======") => kept = 1..2,
            Some(">>>>>>>") => kept = 0..2,
            _ => sides[kept.clone()].iter_mut().for_each(|side| side.push_str(line)),
        }
    }
    Some((first + 1, sides))
}

/// A table's keys and values. None if it is no table.
pub(super) fn members(table: &Value) -> impl Iterator<Item = (&str, &Value)> {
    table.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

/// Those of a table's entries that hold text.
pub(super) fn pairs(table: &Value) -> impl Iterator<Item = (&str, &str)> {
    members(table).filter_map(|(key, value)| Some((key, value.as_str()?)))
}

/// The texts in a list.
pub(super) fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// The range in `name = "RANGE"` or `name = { version = "RANGE" }`, unless it is in no registry.
pub(super) fn registry_range(entry: &Value) -> Option<&str> {
    let is_elsewhere =
        ["path", "git", "url", "file", "workspace"].iter().any(|it| entry.get(it).is_some());
    (!is_elsewhere).then(|| entry.as_str().or(entry["version"].as_str()).unwrap_or_default())
}
