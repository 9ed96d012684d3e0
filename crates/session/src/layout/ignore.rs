//! Has git in the jar ignore the project's masked files.
//!
//! Otherwise `git add -A` commits a stand-in, and `git stash -u` and `git clean` fail halfway,
//! because a mask cannot be removed.

use std::path::{Path, PathBuf};

use super::home::files_named_by_git;
use super::{OWN_DIRECTORY, OWN_STAGE, Planner};
use crate::git_text::git_settings;

const SETTINGS: &str = ".gitconfig";
const USUAL_IGNORE_FILE: &str = ".config/git/ignore";

impl Planner<'_> {
    pub(super) fn ignore_masked_files(&mut self) {
        let project = self.inputs.project;
        let masked = self.layout.masks.iter().filter_map(|mask| {
            let path = mask.target().strip_prefix(project.root()).ok()?;
            Some(format!("\n/{}", as_pattern(path)?))
        });
        let masked = String::from_iter(masked);
        let Some(repository) = project.git().and_then(|git| as_pattern(&git.dir)) else { return };
        if masked.is_empty() {
            return;
        }
        let Some(mut ignored) = self.users_ignore_rules() else { return };
        ignored.extend(masked.bytes());

        let settings = format!("[core]\n\texcludesFile = {OWN_DIRECTORY}/gitignore\n");
        for (name, content) in [("gitignore", ignored), ("gitconfig", settings.into())] {
            self.layout.staged.push((Path::new(OWN_STAGE).join(name), content));
        }
        // Only for this repository: a test's own `.env` elsewhere is nobody's secret.
        let condition = format!("gitdir:{repository}").replace('\\', r"\\").replace('"', "\\\"");
        let include =
            format!("\n[includeIf \"{condition}\"]\n\tpath = {OWN_DIRECTORY}/gitconfig\n");
        match self.layout.home_files.iter_mut().find(|(path, _)| path == SETTINGS) {
            Some((_, content)) => content.extend(include.bytes()),
            None => self.layout.home_files.push((SETTINGS.into(), include.into())),
        }
    }

    /// Git reads one global ignore file, so ours has to carry the user's rules. `None` if theirs
    /// is outside the home, or if their settings name several.
    fn users_ignore_rules(&self) -> Option<Vec<u8>> {
        let copies = &self.layout.home_files;
        let mut named = Vec::new();
        for (from, content) in copies {
            for (key, value) in git_settings(&String::from_utf8_lossy(content)) {
                if key.eq_ignore_ascii_case("excludesfile") {
                    let setting = format!("{key} = {value}");
                    named.push(files_named_by_git(&setting, from, &self.inputs.dirs.home).pop()?);
                }
            }
        }
        named.dedup();
        let file = named.pop().unwrap_or_else(|| PathBuf::from(USUAL_IGNORE_FILE));
        let rules = copies.iter().find(|(path, _)| *path == file).map(|(_, rules)| rules.clone());
        named.is_empty().then(|| rules.unwrap_or_default())
    }
}

/// A pattern that matches this path alone. None can hold a line break.
fn as_pattern(path: &Path) -> Option<String> {
    let text = path.to_str().filter(|text| !text.contains(['\n', '\r']))?;
    let escaped =
        text.chars().flat_map(|it| r"\*?[ ".contains(it).then_some('\\').into_iter().chain([it]));
    Some(escaped.collect())
}
