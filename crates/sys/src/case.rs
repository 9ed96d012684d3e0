//! Directories in which `A` and `a` name one file, as is usual on macOS and possible on Linux.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Whether most of this system's directories ignore case.
pub const IS_USUALLY_IGNORED: bool = cfg!(target_os = "macos");
const MOST_NAMES: usize = 50_000;

/// What is equal for names that differ only in case. That includes the likes of `ſ` for `s`.
pub fn fold(name: &str) -> Cow<'_, str> {
    match name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        true => name.into(),
        false => name.to_lowercase().to_uppercase().to_lowercase().into(),
    }
}

/// Whether two paths are equal, or end in the same name, in any case, and lead to one file.
pub fn is_same_place(a: &Path, b: &Path) -> bool {
    let [one, other] = [a, b].map(|path| path.file_name().unwrap_or_default());
    let are_alike = match one.is_ascii() && other.is_ascii() {
        true => one.eq_ignore_ascii_case(other),
        false => fold(&one.to_string_lossy()) == fold(&other.to_string_lossy()),
    };
    a == b || are_alike && identity(a).is_some_and(|it| identity(b) == Some(it))
}

/// Finds out how names are really spelled. Each directory is listed once.
#[derive(Default)]
pub struct Spellings(RefCell<HashMap<PathBuf, HashMap<String, String>>>);

impl Spellings {
    /// The last name of `path` as it is stored, if case is ignored there. A name that does not
    /// exist yet is given in lower case if it is hidden or in a hidden directory, since that is how
    /// programs will look for it.
    pub fn of(&self, path: &Path) -> Option<String> {
        ignores_case(path).then(|| self.stored(path))?
    }

    fn stored(&self, path: &Path) -> Option<String> {
        let (directory, name) = (path.parent()?, fold(path.file_name()?.to_str()?));
        let mut listings = self.0.borrow_mut();
        let names = listings.entry(directory.to_owned()).or_insert_with(|| {
            let entries = fs::read_dir(directory).into_iter().flatten().flatten().take(MOST_NAMES);
            let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
            names.map(|name| (fold(&name).into_owned(), name)).collect()
        });
        let is_hidden = || path.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
        names.get(&*name).cloned().or_else(|| is_hidden().then(|| name.into_owned()))
    }
}

/// Looks for the nearest name that exists and has letters, under another spelling.
fn ignores_case(path: &Path) -> bool {
    let probe = |path: &Path| {
        let name = path.file_name().and_then(OsStr::to_str)?;
        let spellings = [name.to_ascii_lowercase(), name.to_ascii_uppercase()];
        let other = spellings.into_iter().find(|other| other != name)?;
        let found = identity(path)?;
        Some(identity(&path.with_file_name(other)) == Some(found))
    };
    path.ancestors().find_map(probe).unwrap_or(false)
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::symlink_metadata(path).ok().map(|status| (status.dev(), status.ino()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_that_only_fold_to_ascii_count_too() {
        assert_eq!(fold(".ſſH/Conﬁg.\u{212a}"), ".ssh/config.k");
    }

    /// A hard link gives one file two spellings, on any file system.
    #[test]
    fn the_file_system_decides() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |name| scratch.path().join(name);
        for name in ["one", "two", "TWO"] {
            fs::write(at(name), "").unwrap();
        }
        fs::hard_link(at("one"), at("ONE")).unwrap();
        assert!(ignores_case(&at("ONE")) && ignores_case(&at("one/absent")));
        assert!(is_same_place(&at("one"), &at("ONE")));
        assert!(!ignores_case(&at("TWO")) && !is_same_place(&at("two"), &at("TWO")));
        assert_eq!(Spellings::default().of(&at("TWO")), None);
    }

    #[test]
    fn a_name_is_spelled_as_it_is_stored() {
        let scratch = tempfile::Builder::new().prefix("plain").tempdir().unwrap();
        fs::create_dir(scratch.path().join("Library")).unwrap();
        let stored = |name| Spellings::default().stored(&scratch.path().join(name));
        assert_eq!(stored("lIBRARY").as_deref(), Some("Library"));
        assert_eq!(stored(".MCP.json").as_deref(), Some(".mcp.json"));
        assert_eq!(stored("New.txt"), None);
    }
}
