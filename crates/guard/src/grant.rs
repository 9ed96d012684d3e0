//! Lasting grants of a host, a host port or some requests, written into a configuration file.

use std::fmt;
use std::fs::{self, File};
use std::path::Path;
use std::str::FromStr;

use belljar_policy::network::{
    Host, HostError, HostPattern, NetworkPolicy, RequestRule, RuleError,
};
use belljar_sys::dirs::real_path;
use belljar_sys::files::{self, AtPath, FileError, create_private_dir, if_exists};
use toml_edit::{Array, DocumentMut, Item, RawString, Value};

const BOM: &str = "\u{feff}";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grant {
    Host(HostPattern),
    /// On the loopback of the user's machine.
    HostPort(u16),
    Request(RequestRule),
}

#[derive(Debug, thiserror::Error)]
pub enum GrantError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("cannot edit {0}: it is not a valid configuration; `belljar rules` names the line")]
    Invalid(String),
}

impl Grant {
    /// The narrowest grant that reaches this destination.
    pub fn for_destination(host: Host, port: u16) -> Self {
        match host.is_loopback() {
            true => Self::HostPort(port),
            false => Self::Host(HostPattern::for_destination(host, port)),
        }
    }

    /// Whether a denial or the ceiling would leave this grant with no effect. Wildcards are
    /// judged only when a jar connects.
    pub fn is_forbidden(&self, policy: &NetworkPolicy) -> bool {
        if let Self::Request(rule) = self {
            return policy.ceiling.requests.as_ref().is_some_and(|most| !most.contains(rule))
                || Self::Host(rule.hosts.clone()).is_forbidden(policy);
        }
        Host::with_port(&self.to_string()).is_ok_and(|(host, port)| {
            policy.judge(&host, port) == Err(belljar_event::Refusal::Denied)
        })
    }

    pub fn is_in(&self, policy: &NetworkPolicy) -> bool {
        match self {
            Self::Host(pattern) => policy.allow.contains(pattern),
            Self::Request(rule) => policy.requests.contains(rule),
            Self::HostPort(port) => policy.host_ports.contains(port),
        }
    }

    /// Whether the file changed.
    pub fn add_to(&self, file: &Path) -> Result<bool, GrantError> {
        self.edit(file, |list| {
            if !list.iter().any(|item| self.is(item)) {
                let value = match self {
                    Self::Host(_) | Self::Request(_) => Value::from(self.to_string()),
                    Self::HostPort(port) => Value::from(i64::from(*port)),
                };
                push(list, value);
                return true;
            }
            false
        })
    }

    /// Whether the file changed.
    pub fn remove_from(&self, file: &Path) -> Result<bool, GrantError> {
        let position = |list: &Array| list.iter().position(|item| self.is(item));
        self.edit(file, |list| {
            let before = list.len();
            while let Some(index) = position(list) {
                remove(list, index);
            }
            list.len() < before
        })
    }

    fn is(&self, item: &Value) -> bool {
        let text = item.as_str().map(str::to_owned).or(item.as_integer().map(|it| it.to_string()));
        text.is_some_and(|text| text.parse().as_ref() == Ok(self))
    }

    fn edit(
        &self,
        file: &Path,
        change: impl FnOnce(&mut Array) -> bool,
    ) -> Result<bool, GrantError> {
        // Through any link, which stays a link.
        let file = real_path(file);
        let directory = file.parent().unwrap_or(&file);
        create_private_dir(directory)?;
        let lock = File::open(directory).at("open", directory)?;
        lock.lock().at("lock", directory)?;
        let text = if_exists(fs::read_to_string(&file)).at("read", &file)?.unwrap_or_default();
        let key = match self {
            Self::Host(_) => "allow",
            Self::HostPort(_) => "host_ports",
            Self::Request(_) => "requests",
        };
        let invalid = || GrantError::Invalid(file.display().to_string());
        let mut document = with_network(text.trim_start_matches(BOM)).ok_or_else(invalid)?;
        if !change(list(&mut document, key).ok_or_else(invalid)?) {
            return Ok(false);
        }
        let mut edited = document.to_string();
        if text.contains("\r\n") {
            edited = edited.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        edited.insert_str(0, if text.starts_with(BOM) { BOM } else { "" });
        files::replace(&file, edited.as_bytes())?;
        Ok(true)
    }
}

/// A missing table is added as text, which puts it below the file's last comments.
fn with_network(text: &str) -> Option<DocumentMut> {
    let document: DocumentMut = text.parse().ok()?;
    if document.contains_key("network") {
        return Some(document);
    }
    format!("{text}{}[network]\n", if text.is_empty() { "" } else { "\n" }).parse().ok()
}

fn list<'a>(document: &'a mut DocumentMut, key: &str) -> Option<&'a mut Array> {
    let network = document.get_mut("network")?.as_table_like_mut()?;
    let value = network.entry(key).or_insert(Item::Value(Array::new().into())).as_value_mut()?;
    if !value.is_array() {
        let decor = value.decor().clone();
        *value = Array::from_iter([value.clone().decorated("", "")]).into();
        *value.decor_mut() = decor;
    }
    value.as_array_mut()
}

/// In a list with one item on each line, the new one gets a line and comments keep theirs.
fn push(list: &mut Array, value: Value) {
    let last = list.iter().last().map(Value::decor);
    let tail = text(last.and_then(|it| it.suffix())) + &text(Some(list.trailing()));
    let Some((comments, closing)) = tail.rsplit_once('\n') else { return list.push(value) };
    let prefix = text(last.and_then(|it| it.prefix()));
    let indent = prefix.rsplit_once('\n').map_or("    ", |(_, indent)| indent);
    if let Some(last) = list.iter_mut().last() {
        last.decor_mut().set_suffix("");
    }
    list.push_formatted(value.decorated(format!("{comments}\n{indent}"), ""));
    list.set_trailing_comma(true);
    list.set_trailing(format!("\n{closing}"));
}

/// The comment after one item is stored in front of the next, so it has to be handed on.
fn remove(list: &mut Array, index: usize) {
    let before = text(list.remove(index).decor().prefix());
    let joined = |after: String| match (before.rsplit_once('\n'), after.split_once('\n')) {
        (Some((above, _)), Some((_, below))) => format!("{above}\n{below}"),
        (None, Some(_)) => after,
        (_, None) => before.clone(),
    };
    match list.get_mut(index).map(Value::decor_mut) {
        Some(next) => next.set_prefix(joined(text(next.prefix()))),
        None if before.contains('\n') => list.set_trailing(joined(text(Some(list.trailing())))),
        None => {}
    }
}

fn text(raw: Option<&RawString>) -> String {
    raw.and_then(RawString::as_str).unwrap_or_default().to_owned()
}

/// `HOST[:PORT]`, a request rule, or a host port as `PORT` or `localhost:PORT`.
impl FromStr for Grant {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let text = text.trim();
        if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
            return format!("localhost:{text}").parse();
        }
        match Host::with_port(text) {
            Ok((host, Some(port))) if host.is_loopback() => Ok(Self::HostPort(port)),
            _ => match text.parse() {
                Err(host @ (HostError::Url(_) | HostError::List(_))) => match text.parse() {
                    Err(RuleError::Everything | RuleError::Host(HostError::List(_))) => {
                        Err(host.into())
                    }
                    rule => rule.map(Self::Request),
                },
                Err(_) if text.contains(' ') => text.parse().map(Self::Request),
                host => Ok(Self::Host(host?)),
            },
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(pattern) => pattern.fmt(f),
            Self::Request(rule) => rule.fmt(f),
            Self::HostPort(port) => write!(f, "localhost:{port}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_keeps_the_files_comments_and_style() {
        for (before, grant, after) in [
            ("", "5432", "[network]\nhost_ports = [5432]\n"),
            ("# mine\n", "B.test", "# mine\n\n[network]\nallow = [\"b.test\"]\n"),
            (
                "network.allow = 'a.test' # why\n",
                "b.test",
                "network.allow = ['a.test', \"b.test\"] # why\n",
            ),
            ("[network]\nallow = ['A.test']\n", "a.test", "[network]\nallow = ['A.test']\n"),
            (
                "\u{feff}[network]\r\nallow = [\r\n  'a.test' # why\r\n]\r\n",
                "b.test",
                "\u{feff}[network]\r\nallow = [\r\n  'a.test', # why\r\n  \"b.test\",\r\n]\r\n",
            ),
            (
                "[network]\n# allow = []\n\n[paths]\n",
                "b.test",
                "[network]\nallow = [\"b.test\"]\n# allow = []\n\n[paths]\n",
            ),
        ] {
            let directory = tempfile::tempdir().unwrap();
            let file = directory.path().join("config.toml");
            fs::write(&file, before).unwrap();
            let grant: Grant = grant.parse().unwrap();
            assert_eq!(grant.add_to(&file).unwrap(), before != after);
            assert_eq!(fs::read_to_string(&file).unwrap(), after);
            assert!(grant.remove_from(&file).unwrap() && !grant.remove_from(&file).unwrap());
            assert_eq!(
                fs::read_to_string(&file).unwrap().contains("# why"),
                before.contains("# why")
            );
        }
    }
}
