//! Writes a grant into a configuration file, and keeps the file's comments and style.

use std::fs;
use std::path::Path;

use belljar_sys::dirs::real_path;
use belljar_sys::files::{self, AtPath, FileError, if_exists};
use belljar_sys::lock::Lock;
use toml_edit::{Array, DocumentMut, Item, RawString, Value};

use super::Grant;

const BOM: &str = "\u{feff}";

#[derive(Debug, thiserror::Error)]
pub enum GrantError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("cannot edit {0}: it is not a valid configuration; `belljar rules` names the line")]
    Invalid(String),
}

impl Grant {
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
        files::create_private_dir(directory)?;
        let _lock = Lock::on(directory)?;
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
