//! One layer's text, checked and turned into settings.

use std::collections::BTreeMap;
use std::ops::Range;

use belljar_event::Layer;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::keys::{self, KEYS, Key};
use super::setting::{Entry, Setting};
use super::{ConfigError, Flags, Mount, Origin, Written};
use crate::{RULES, Rule};

#[derive(Clone, Debug, Default)]
pub struct Document {
    pub(super) top: Section,
    pub(super) profiles: BTreeMap<String, Section>,
}

/// The top of a file, or one profile.
#[derive(Clone, Debug, Default)]
pub(super) struct Section {
    pub entries: Vec<Entry>,
    /// `profile` at the top, `extends` in a profile.
    pub base: Option<Written>,
    /// The lists that are given, even if empty.
    pub lists: Vec<&'static str>,
}

impl Document {
    /// `name` is what errors and notices call the file.
    pub fn parse(text: &str, name: &str, layer: Layer) -> Result<Self, ConfigError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        // The hook reads this on every call, and the file that `init` writes is mostly comments.
        let is_idle = |line: &str| {
            let line = line.trim();
            line.is_empty() || line.starts_with('#') || is_known_header(line)
        };
        if text.split(['\n', '\r']).all(is_idle) {
            return Ok(Self::default());
        }
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        let reader = Reader { line_ends, file: Origin { layer, source: name.into(), line: None } };
        let table = DeTable::parse(text).map_err(|error| {
            let origin = error.span().map_or_else(|| reader.file.clone(), |span| reader.at(span));
            let line = origin.line.and_then(|line| text.lines().nth(line - 1)).unwrap_or_default();
            let start: String = line.chars().take(60).collect();
            origin.error(format!("{start:?} is not valid TOML: {}", error.message()))
        })?;
        reader.document(table.get_ref())
    }

    pub(super) fn from_flags(flags: &Flags) -> Result<Self, ConfigError> {
        let origin = |flag: &str| Origin { layer: Layer::Flags, source: flag.into(), line: None };
        let texts = |ports: &[u16]| ports.iter().map(u16::to_string).collect();
        let mut top = Section::default();
        for (flag, name, values) in [
            ("--allow-host", "network.allow", flags.allow_hosts.clone()),
            ("--allow-request", "network.requests", flags.allow_requests.clone()),
            ("--host-port", "network.host_ports", texts(&flags.host_ports)),
            ("--publish", "network.publish", texts(&flags.publish)),
            ("--mount", "jar.mounts", flags.mounts.clone()),
            ("--image", "jar.image", Vec::from_iter(flags.image.clone())),
            ("--secret", "secrets.broker", flags.secrets.clone()),
            ("--secret-file", "secrets.files", flags.secret_files.clone()),
            ("--secret-command", "secrets.commands", flags.secret_commands.clone()),
        ] {
            for value in values {
                let read = Key::find(name).expect("each flag has a key").read;
                top.add(Written { key: name.to_owned(), value, origin: origin(flag) }, read)?;
            }
        }
        top.base = flags.profile.clone().map(|value| Written {
            key: "profile".to_owned(),
            value,
            origin: origin("--profile"),
        });
        Ok(Self { top, profiles: BTreeMap::new() })
    }
}

impl Section {
    fn add(
        &mut self,
        written: Written,
        read: impl Fn(&str) -> Result<Setting, String>,
    ) -> Result<(), ConfigError> {
        let Written { key, value, origin } = &written;
        let fault = |why: &str| match origin.layer {
            Layer::Flags => origin.error(format!("cannot use {value:?}: {why}")),
            _ => origin.error(format!("cannot use {value:?} for {key}: {why}")),
        };
        let setting = read(value).map_err(|why| fault(&why))?;
        if let Setting::Mount(Mount::Path(path)) = &setting
            && origin.layer != Layer::Flags
            && !(path.is_absolute() || path.starts_with("~"))
        {
            return Err(fault("start the path with / or ~/"));
        }
        self.entries.push(Entry { setting, written });
        Ok(())
    }
}

struct Reader {
    line_ends: Vec<usize>,
    file: Origin,
}

type Value<'a> = Spanned<DeValue<'a>>;

impl Reader {
    fn document(&self, table: &DeTable) -> Result<Document, ConfigError> {
        let mut document = Document::default();
        for (name, value) in table {
            let origin = self.at(name.span());
            match name.get_ref().as_ref() {
                "profile" | "profiles" if self.file.layer == Layer::System => {
                    return Err(origin.error(
                        "this file is a ceiling for every profile, so it cannot choose or define one",
                    ));
                }
                "profile" => document.top.base = Some(self.written("profile", value)?),
                "profiles" => {
                    for (name, profile) in self.table("profiles", value)? {
                        let name = name.get_ref().to_string();
                        let section = self.profile(&format!("profiles.{name}"), profile)?;
                        document.profiles.insert(name, section);
                    }
                }
                name => self.key(&mut document.top, name, origin, value)?,
            }
        }
        for section in document.profiles.values_mut().chain([&mut document.top]) {
            let position = |entry: &Entry| KEYS.iter().position(|k| k.name == entry.written.key);
            section.entries.sort_by_cached_key(position);
        }
        Ok(document)
    }

    fn profile(&self, name: &str, table: &Value) -> Result<Section, ConfigError> {
        let mut section = Section::default();
        for (name, value) in self.table(name, table)? {
            match name.get_ref().as_ref() {
                "extends" => section.base = Some(self.written("extends", value)?),
                other => self.key(&mut section, other, self.at(name.span()), value)?,
            }
        }
        Ok(section)
    }

    fn key(
        &self,
        section: &mut Section,
        name: &str,
        origin: Origin,
        value: &Value,
    ) -> Result<(), ConfigError> {
        if is_table(name) {
            return self.table(name, value)?.iter().try_for_each(|(inner, value)| {
                let full = format!("{name}.{}", inner.get_ref());
                self.key(section, &full, self.at(inner.span()), value)
            });
        }
        if let Some(rule) = name.strip_prefix("rules.").and_then(Rule::find) {
            return section.add(self.written(name, value)?, |text| keys::rule_mode(rule, text));
        }
        let Some(key) = Key::find(name) else { return Err(origin.error(unknown(name))) };
        if !key.is_list() {
            return section.add(self.written(name, value)?, key.read);
        }
        section.lists.push(key.name);
        let items = match value.get_ref() {
            DeValue::Array(items) => items,
            _ => std::slice::from_ref(value),
        };
        items.iter().try_for_each(|item| section.add(self.written(name, item)?, key.read))
    }

    fn table<'a>(&self, name: &str, value: &'a Value) -> Result<&'a DeTable<'a>, ConfigError> {
        value.get_ref().as_table().ok_or_else(|| {
            self.at(value.span()).error(format!("{name} is a table; put its keys under [{name}]"))
        })
    }

    fn written(&self, key: &str, value: &Value) -> Result<Written, ConfigError> {
        let origin = self.at(value.span());
        let value = match value.get_ref() {
            DeValue::String(text) => text.to_string(),
            DeValue::Integer(number) => number.to_string(),
            DeValue::Boolean(switch) => switch.to_string(),
            other => {
                let found = other.type_str();
                return Err(
                    origin.error(format!("{key} takes a plain value here, not this {found}"))
                );
            }
        };
        Ok(Written { key: key.to_owned(), value, origin })
    }

    fn at(&self, span: Range<usize>) -> Origin {
        let line = self.line_ends.partition_point(|&end| end < span.start) + 1;
        Origin { line: Some(line), ..self.file.clone() }
    }
}

fn tables() -> impl Iterator<Item = &'static str> {
    KEYS.iter().filter_map(|key| key.name.split('.').next()).chain(["rules"])
}

fn is_table(name: &str) -> bool {
    tables().any(|table| table == name)
}

fn is_known_header(line: &str) -> bool {
    line.strip_prefix('[').and_then(|line| line.strip_suffix(']')).is_some_and(is_table)
}

fn unknown(name: &str) -> String {
    let last = name.rsplit('.').next().unwrap_or(name);
    if matches!(last, "profile" | "extends") {
        let place = match last {
            "profile" => "at the top of the file, above every [table]",
            _ => "directly under [profiles.NAME]",
        };
        return format!("unknown key {name}; {last} belongs {place}");
    }
    let rules = RULES.iter().map(|rule| format!("rules.{}", rule.id));
    let others = tables().chain(["profile", "profiles", "extends"]);
    let valid = KEYS.iter().map(|key| key.name).chain(others).map(str::to_owned).chain(rules);
    format!("unknown key {name}; the nearest valid key is {}", nearest(name, valid))
}

/// A right key under the wrong table counts as near.
fn nearest(name: &str, valid: impl Iterator<Item = String>) -> String {
    let name: String = name.chars().take(100).flat_map(char::to_lowercase).collect();
    let last = |name: &str| name.rsplit('.').next().unwrap_or_default().to_owned();
    let distance = |key: &String| {
        let whole = strsim::osa_distance(&name, key);
        (whole.min(strsim::osa_distance(&last(&name), &last(key)) + 2), whole)
    };
    valid.min_by_key(distance).unwrap_or_default()
}
