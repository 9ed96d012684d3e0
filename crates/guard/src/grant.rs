//! Lasting grants of a host, a host port, requests or packages, written into a configuration file.

use std::fmt;
use std::fs::{self, File};
use std::path::Path;
use std::str::FromStr;

use belljar_policy::config::Config;
use belljar_policy::downloads::{PackagePattern, PrivateScope};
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
    /// Packages that may be downloaded however new they are.
    Young(PackagePattern),
    Private(PrivateScope),
    /// An item of `secrets.broker`.
    Secret(String),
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
        let destination = match self {
            Self::Host(_) | Self::HostPort(_) => Host::with_port(&self.to_string()).ok(),
            Self::Private(scope) => Some((scope.registry.host.clone(), Some(scope.registry.port))),
            Self::Request(rule) => {
                return policy.ceiling.requests.as_ref().is_some_and(|most| !most.contains(rule))
                    || Self::Host(rule.hosts.clone()).is_forbidden(policy);
            }
            Self::Young(_) | Self::Secret(_) => None,
        };
        destination.is_some_and(|(host, port)| {
            policy.judge(&host, port) == Err(belljar_event::Refusal::Denied)
        })
    }

    pub fn is_in(&self, config: &Config) -> bool {
        match self {
            Self::Request(rule) => config.network.requests.contains(rule),
            Self::Host(pattern) => config.network.allow.contains(pattern),
            Self::HostPort(port) => config.network.host_ports.contains(port),
            Self::Young(packages) => config.downloads.allow_young.contains(packages),
            Self::Private(scope) => config.downloads.private.contains(scope),
            Self::Secret(_) => false,
        }
    }

    /// Whether the file changed.
    pub fn add_to(&self, file: &Path) -> Result<bool, GrantError> {
        self.edit(file, |list| {
            if !list.iter().any(|item| self.is(item)) {
                let value = match self {
                    Self::HostPort(port) => Value::from(i64::from(*port)),
                    other => Value::from(other.to_string()),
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
        text.is_some_and(|text| text == self.to_string() || text.parse().as_ref() == Ok(self))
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
        let (table, key) = match self {
            Self::Host(_) => ("network", "allow"),
            Self::HostPort(_) => ("network", "host_ports"),
            Self::Request(_) => ("network", "requests"),
            Self::Young(_) => ("downloads", "allow_young"),
            Self::Private(_) => ("downloads", "private"),
            Self::Secret(_) => ("secrets", "broker"),
        };
        let invalid = || GrantError::Invalid(file.display().to_string());
        let mut document = with_table(text.trim_start_matches(BOM), table).ok_or_else(invalid)?;
        if !change(list(&mut document, table, key).ok_or_else(invalid)?) {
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
fn with_table(text: &str, table: &str) -> Option<DocumentMut> {
    let document: DocumentMut = text.parse().ok()?;
    if document.contains_key(table) {
        return Some(document);
    }
    format!("{text}{}[{table}]\n", if text.is_empty() { "" } else { "\n" }).parse().ok()
}

fn list<'a>(document: &'a mut DocumentMut, table: &str, key: &str) -> Option<&'a mut Array> {
    let table = document.get_mut(table)?.as_table_like_mut()?;
    let value = table.entry(key).or_insert(Item::Value(Array::new().into())).as_value_mut()?;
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

/// A place on the network, `ECOSYSTEM:NAME[@VERSION]`, or `PACKAGES=URL`.
impl FromStr for Grant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let is_package = text.split_once(':').is_some_and(|(ecosystem, rest)| {
            belljar_catalog::packages::ecosystem(ecosystem).is_some()
                && rest.parse::<u16>().is_err()
        });
        if text.contains("=http") {
            text.parse().map(Self::Private)
        } else if is_package {
            text.parse().map(Self::Young)
        } else {
            Self::of_place(text).map_err(|error| error.to_string())
        }
    }
}

impl Grant {
    /// `HOST[:PORT]`, a request rule, or a host port as `PORT` or `localhost:PORT`.
    fn of_place(text: &str) -> Result<Self, RuleError> {
        if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Self::of_place(&format!("localhost:{text}"));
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
            Self::Young(packages) => packages.fmt(f),
            Self::Private(scope) => scope.fmt(f),
            Self::Secret(item) => item.fmt(f),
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
