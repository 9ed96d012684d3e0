//! Agents' settings files: reading any of their formats, and changing values without disturbing
//! the rest of the text.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use belljar_sys::Tree;
use belljar_sys::dirs::real_path;
use belljar_sys::files::{AtPath, FileError, if_exists};
use belljar_sys::tree::split;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde::Serialize;
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

/// The largest settings file that is read, in bytes.
pub const LIMIT: u64 = 64 << 20;

const BOM: &str = "\u{feff}";

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{} was left alone because it does not parse: {cause}", path.display())]
    Syntax { path: PathBuf, cause: String },
    #[error("{} was left alone because {cause}", path.display())]
    Shape { path: PathBuf, cause: String },
}

pub type Result<T> = std::result::Result<T, SettingsError>;

/// Gives the setting at these keys a value, or removes it.
pub type Assignment = (Vec<String>, Option<Value>);

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Toml,
    Yaml,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "json" | "jsonc" | "info" => Some(Self::Json),
            "toml" => Some(Self::Toml),
            "yaml" | "yml" => Some(Self::Yaml),
            _ => None,
        }
    }
}

/// The settings in a file's text. An empty file holds null.
pub fn parse(path: &Path, text: &str) -> Result<Value> {
    let text = without_bom(text);
    match Format::of(path) {
        Some(Format::Toml) => toml::from_str(text)
            .map_err(|error| toml_syntax(path, text, error.span(), error.message())),
        Some(Format::Yaml) => {
            serde_saphyr::from_str(text).map_err(|error| syntax(path, error.without_snippet()))
        }
        _ => jsonc_parser::parse_to_serde_value(text, &json_options(true))
            .map_err(|error| syntax(path, error)),
    }
}

/// The settings in a file, if it is one that the agent could read them from too.
pub fn load(path: &Path) -> Option<Value> {
    Format::of(path)?;
    parse(path, &read(path).ok()??).ok()
}

/// A file's text, if it exists. A project's may be a link to a pipe, or have no end.
pub fn read(path: &Path) -> Result<Option<String>> {
    let read = || {
        let real = real_path(path);
        let (directory, name) = split(&real)?;
        String::from_utf8(Tree::open(directory)?.read(name, LIMIT)?).map_err(io::Error::other)
    };
    Ok(if_exists(read()).at("read", path)?)
}

/// The text with the assignments made, and its comments and layout kept.
pub fn assign(path: &Path, text: &str, assignments: &[Assignment]) -> Result<String> {
    if assignments.is_empty() {
        return Ok(text.to_owned());
    }
    if Format::of(path) == Some(Format::Toml) {
        return edit_toml(path, text, |table| {
            assignments
                .iter()
                .try_for_each(|(keys, value)| assign_toml(path, table, keys, value.as_ref()))
        });
    }
    edit_json(path, text, true, |root| {
        assignments.iter().for_each(|(keys, value)| assign_json(root, keys, value.as_ref()));
        Ok(())
    })
}

pub fn without_bom(text: &str) -> &str {
    text.strip_prefix(BOM).unwrap_or(text)
}

/// The value at a path of keys.
pub fn at<'a>(value: &'a Value, keys: &[impl AsRef<str>]) -> Option<&'a Value> {
    keys.iter().try_fold(value, |value, key| value.get(key.as_ref()))
}

/// Calls `visit` with every string, and the keys that lead to it.
pub fn each_text<'a>(value: &'a Value, visit: &mut impl FnMut(&[&'a str], &'a str)) {
    fn walk<'a>(
        value: &'a Value,
        keys: &mut Vec<&'a str>,
        visit: &mut impl FnMut(&[&'a str], &'a str),
    ) {
        match value {
            Value::String(text) => visit(keys, text),
            Value::Array(items) => items.iter().for_each(|item| walk(item, keys, visit)),
            Value::Object(fields) => {
                for (key, field) in fields {
                    keys.push(key);
                    walk(field, keys, visit);
                    keys.pop();
                }
            }
            _ => {}
        }
    }
    walk(value, &mut Vec::new(), visit);
}

pub fn edit_json(
    path: &Path,
    text: &str,
    trailing_commas: bool,
    edit: impl FnOnce(&CstObject) -> Result<()>,
) -> Result<String> {
    let body = without_bom(text);
    let root = CstRootNode::parse(body, &json_options(trailing_commas))
        .map_err(|error| syntax(path, error))?;
    edit(
        &root
            .object_value_or_create()
            .ok_or_else(|| shape(path, "it does not hold a JSON object"))?,
    )?;
    Ok(format!("{}{root}", &text[..text.len() - body.len()]))
}

/// Of several properties with one name, the last is the one that agents read.
pub fn property(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    object
        .properties()
        .into_iter()
        .rfind(|property| property.decoded_name().as_deref() == Some(name))
}

pub fn json_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(json_input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(key, field)| (key.clone(), json_input(field))).collect(),
        ),
    }
}

pub fn shape(path: &Path, cause: impl Display) -> SettingsError {
    SettingsError::Shape { path: path.to_owned(), cause: cause.to_string() }
}

pub fn syntax(path: &Path, cause: impl Display) -> SettingsError {
    SettingsError::Syntax { path: path.to_owned(), cause: cause.to_string() }
}

/// Names the line without quoting it, since it may hold a key.
fn toml_syntax(
    path: &Path,
    text: &str,
    span: Option<std::ops::Range<usize>>,
    message: &str,
) -> SettingsError {
    let before = text.bytes().take(span.map_or(0, |span| span.start));
    syntax(path, format!("{message} on line {}", before.filter(|byte| *byte == b'\n').count() + 1))
}

fn json_options(trailing_commas: bool) -> ParseOptions {
    ParseOptions {
        allow_comments: true,
        allow_trailing_commas: trailing_commas,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    }
}

fn assign_json(object: &CstObject, keys: &[String], value: Option<&Value>) {
    let Some((key, deeper)) = keys.split_first() else { return };
    match (property(object, key), value) {
        (None, None) => {}
        (Some(property), None) if deeper.is_empty() => property.remove(),
        (property, _) => {
            let property = property.unwrap_or_else(|| object.append(key, CstInputValue::Null));
            match value {
                Some(value) if deeper.is_empty() => property.set_value(json_input(value)),
                _ => assign_json(&property.object_value_or_set(), deeper, value),
            }
        }
    }
}

fn edit_toml(
    path: &Path,
    text: &str,
    edit: impl FnOnce(&mut Table) -> Result<()>,
) -> Result<String> {
    let body = without_bom(text);
    let mut document: DocumentMut = body.parse().map_err(|error: toml_edit::TomlError| {
        toml_syntax(path, body, error.span(), error.message())
    })?;
    edit(&mut document)?;
    let mut edited = document.to_string();
    if body.contains("\r\n") {
        edited = edited.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    Ok(format!("{}{edited}", &text[..text.len() - body.len()]))
}

fn assign_toml(
    path: &Path,
    table: &mut dyn TableLike,
    keys: &[String],
    value: Option<&Value>,
) -> Result<()> {
    match (keys, value) {
        ([], _) => {}
        ([key], None) => drop(table.remove(key)),
        ([key], Some(value)) => {
            let value = value
                .serialize(toml_edit::ser::ValueSerializer::new())
                .map_err(|error| shape(path, error))?;
            table.insert(key, Item::Value(value));
        }
        ([key, ..], None) if !table.contains_key(key) => {}
        ([key, deeper @ ..], _) => {
            if !table.contains_key(key) {
                let mut implied = Table::new();
                implied.set_implicit(true);
                table.insert(key, Item::Table(implied));
            }
            let inner = table.get_mut(key).and_then(Item::as_table_like_mut);
            let inner = inner.ok_or_else(|| shape(path, format!("`{key}` is not a table")))?;
            assign_toml(path, inner, deeper, value)?;
        }
    }
    Ok(())
}
