//! Git's configuration files, parsed and edited by git itself so that the two cannot disagree.

use std::{fs, io};

use super::sealed::SealedGit;

/// A key as `git config --list` prints it, and a value. A key without one is `true`.
pub type Setting = (String, String);

impl SealedGit {
    /// Includes are listed, not followed.
    pub fn settings(&self, config: &[u8]) -> io::Result<Vec<Setting>> {
        let listing =
            self.run(&["config", "--file", "-", "--no-includes", "--list", "-z"], config)?;
        let listing = String::from_utf8_lossy(&listing);
        let settings = listing
            .split_terminator('\0')
            .map(|line| line.split_once('\n').unwrap_or((line, "true")));
        Ok(settings.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
    }

    /// `config`, in which each of `keys` has the values that it has in `settings`, and no others.
    pub fn with_values(
        &self,
        config: &[u8],
        keys: &[String],
        settings: &[Setting],
    ) -> io::Result<Vec<u8>> {
        let (draft, present) = (self.scratch().join("draft"), self.settings(config)?);
        fs::write(&draft, config)?;
        for key in keys {
            if present.iter().any(|(found, _)| found == key) {
                self.run(&["config", "--file", "draft", "--unset-all", "--", key], b"")?;
            }
            for (_, value) in settings.iter().filter(|(found, _)| found == key) {
                self.run(&["config", "--file", "draft", "--add", "--", key, value], b"")?;
            }
        }
        fs::read(draft)
    }
}
