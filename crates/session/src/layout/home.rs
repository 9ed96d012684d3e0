//! The jar's home: the project's own, with decoys and with copies of the user's settings.

use std::path::{Path, PathBuf};
use std::{env, fs};

use belljar_catalog::credentials::{
    DECOYS, Decoy, Target, Treatment, home_credential, home_credentials,
};
use belljar_catalog::toolchains::{
    PREFERENCE_FILES, SETTINGS_DIRECTORY_VARIABLES, SETTINGS_FILE_VARIABLES,
};
use belljar_event::{Bait, Watched};
use belljar_jar::{Access, Mount, Source};
use belljar_policy::config::Treatment as Rule;
use belljar_secrets::{DecoyFile, decoy_file};

use super::{OWN_DIRECTORY, OWN_STAGE, Planner, Watch, home_of};
use crate::git_text::{git_settings, has_git_setting};

/// Under belljar's own directory: where honest tools are sent in place of the decoys.
const STEERED: &str = "steered";
const MAX_INCLUDE_DEPTH: usize = 10;
/// Keys of git's configuration that name another file for it to read.
const GIT_FILE_KEYS: [&str; 5] =
    ["path", "excludesfile", "attributesfile", "template", "allowedsignersfile"];
/// ssh would otherwise try each default key, and so open the decoys.
const SSH_WITHOUT_KEYS: &str = "Host *\n  IdentityFile none\n";

impl Planner<'_> {
    pub(super) fn add_home(&mut self) {
        let home = &self.inputs.dirs.home;
        let own = Source::Host(home_of(self.inputs.project).into(), Access::Writable);
        self.layout.mounts.push(Mount::place(home, own));
        // HOME may lead there through links.
        env::var_os("HOME").and_then(|named| self.toolchains.follow(named.as_ref()));

        let steered = Path::new(OWN_STAGE).join(STEERED);
        self.layout.staged.push((steered.join(".keep"), Vec::new()));
        self.layout.mounts.extend([
            Mount::place(OWN_DIRECTORY, Source::Stage(OWN_STAGE.into(), Access::ReadOnly)),
            Mount::place(
                Path::new(OWN_DIRECTORY).join(STEERED),
                Source::Stage(steered.into(), Access::Writable),
            ),
        ]);
        DECOYS.iter().for_each(|decoy| self.add_decoy(decoy));

        for credential in
            home_credentials().filter(|it| !matches!(it.treatment, Treatment::Decoy(_)))
        {
            let path = home.join(credential.path);
            if self.is_exposed(&path) {
                if path.exists() && !credential.path.ends_with('/') {
                    self.mask_credential(&path, credential.holds, credential.treatment);
                }
            } else if credential.treatment == Treatment::Scrubbed {
                self.copy_settings(Path::new(credential.path), credential.holds, 0);
            }
        }
        for path in PREFERENCE_FILES {
            self.copy_settings(Path::new(path), "settings", 0);
        }
        for login in self.inputs.agent.iter().flat_map(|agent| agent.logins) {
            self.watch(&home.join(login), Watched::Login, "the agent's login", None);
        }
        self.add_ssh_settings();
        self.stop_impossible_signing();
    }

    /// Puts a decoy at `path`, on the session's tmpfs.
    pub(super) fn place_decoy(
        &mut self,
        path: &Path,
        kind: &'static Decoy,
        decoy: Option<&'static Decoy>,
    ) {
        let content = self.plant(path, kind);
        let staged = if self.is_exposed(path) {
            self.replace(path, content)
        } else {
            let staged = self.layout.stage(content);
            self.layout
                .mounts
                .push(Mount::place(path, Source::Stage(staged.clone().into(), Access::ReadOnly)));
            staged
        };
        self.layout.decoys.push(self.inputs.dirs.display(path));
        let holds = kind.credential.holds;
        self.layout.watches.push(Watch {
            path: path.to_owned(),
            watched: Watched::Decoy,
            holds: holds.to_owned(),
            staged: Some(staged),
            decoy: decoy.and_then(|it| {
                DECOYS.iter().position(|own| own.credential.path == it.credential.path)
            }),
        });
    }

    /// A decoy's text, whose values the sinkhole then looks for.
    pub(super) fn plant(&self, path: &Path, kind: &Decoy) -> String {
        let DecoyFile { content, secrets } = decoy_file(kind, &self.inputs.seed);
        let path = Some(self.inputs.dirs.display(path));
        let bait = |name| Bait { name, path: path.clone(), decoy: true };
        self.inputs.lender.vault.plant(secrets.into_iter().map(|it| (bait(it.name), it.value)));
        content
    }

    fn add_decoy(&mut self, decoy: &'static Decoy) {
        let path = self.inputs.dirs.home.join(decoy.credential.path);
        let rule = self.treatment(&path);
        if rule != Some(Rule::Deny) && self.passed.contains(&path) {
            return;
        }
        if matches!(rule, None | Some(Rule::Shadow)) {
            self.place_decoy(&path, decoy, Some(decoy));
        }
        for steering in decoy.steering {
            let inside = |path| Path::new(OWN_DIRECTORY).join(STEERED).join(path).into_os_string();
            let value = match steering.target {
                Target::Vacant(path) => inside(path),
                Target::Value(value) => value.into(),
                Target::Directory { path, file, content } => {
                    self.layout.staged.push((
                        Path::new(OWN_STAGE).join(STEERED).join(path).join(file),
                        content.into(),
                    ));
                    inside(path)
                }
            };
            if !self.passes_variable(steering.variable) {
                self.layout.environment.insert(steering.variable.into(), value);
            }
        }
    }

    /// Copies a file of the user's settings, without its secrets, to its usual place in the home.
    fn copy_settings(&mut self, usual: &Path, holds: &'static str, depth: usize) {
        let path = self.inputs.dirs.home.join(usual);
        if self.is_exposed(&path) || self.is_settled(&path) {
            return;
        }
        let Some(content) = self.read_settings(&self.settings_path(usual)) else {
            return;
        };
        let is_git = depth > 0 || usual.ends_with(".gitconfig") || usual.ends_with("git/config");
        let format = if is_git { Path::new(".gitconfig") } else { usual };
        let (scrubbed, handling) =
            self.copy_of(usual, &format.to_string_lossy(), &belljar_sys::files::decode(&content));
        if let Some(handling) = handling {
            self.list(&path, holds, handling);
        }
        if is_git && depth < MAX_INCLUDE_DEPTH {
            for named in files_named_by_git(&scrubbed.content, usual, &self.inputs.dirs.home) {
                let is_new = self.layout.home_files.iter().all(|(copied, _)| *copied != named);
                if is_new && named != usual && home_credential(&named.to_string_lossy()).is_none() {
                    self.copy_settings(&named, holds, depth + 1);
                }
            }
        }
        self.layout.secrets.extend(scrubbed.removed);
        self.layout.home_files.push((usual.to_owned(), scrubbed.content.into()));
    }

    pub(super) fn settings_path(&self, usual: &Path) -> PathBuf {
        moved(usual).unwrap_or_else(|| self.inputs.dirs.home.join(usual))
    }

    /// People link their settings into a repository of dotfiles. If a jar has had that
    /// repository, the user's own link is followed and no other.
    pub(super) fn read_settings(&self, path: &Path) -> Option<Vec<u8>> {
        let writable = self.inputs.project.jar_writable();
        fs::symlink_metadata(path).ok()?;
        let real = writable.follow_trusted(path).map(|(real, _)| real).or_else(|| {
            let (directory, _) = writable.follow_trusted(path.parent()?)?;
            std::path::absolute(directory.join(fs::read_link(path).ok()?)).ok()
        })?;
        self.read(&real).ok()
    }

    /// Every commit would fail for want of a key, so signing is switched off, and the user told.
    fn stop_impossible_signing(&mut self) {
        let copies =
            || self.layout.home_files.iter().map(|(_, content)| String::from_utf8_lossy(content));
        let is_set =
            |key: &str, values: &[&str]| copies().any(|text| has_git_setting(&text, key, values));
        if is_set("gpgsign", &["true", "yes", "on", "1"])
            && !(self.inputs.ssh_agent && is_set("format", &["ssh"]))
        {
            let is_git = |path: &Path| path == ".gitconfig" || path == ".config/git/config";
            for (_, content) in self.layout.home_files.iter_mut().filter(|(path, _)| is_git(path)) {
                content.extend(b"\n[commit]\n\tgpgsign = false\n[tag]\n\tgpgsign = false\n");
            }
            let notice =
                "commits in the jar are not signed: that needs an SSH key in a forwarded agent";
            self.layout.notices.push(notice.to_owned());
        }
    }

    fn add_ssh_settings(&mut self) {
        let ssh = self.inputs.dirs.home.join(".ssh");
        if self.is_exposed(&ssh) {
            return;
        }
        let mut settings = SSH_WITHOUT_KEYS.as_bytes().to_vec();
        if self.inputs.ssh_agent {
            let user = self.read_settings(&ssh.join("config")).unwrap_or_default();
            settings.splice(
                0..0,
                crate::ssh::settings_for_jar(&String::from_utf8_lossy(&user)).into_bytes(),
            );
            for name in crate::ssh::public_files(&ssh) {
                if let Some(content) = self.read_settings(&ssh.join(&name)) {
                    self.layout.home_files.push((Path::new(".ssh").join(name), content));
                }
            }
        }
        self.layout.home_files.push((".ssh/config".into(), settings));
    }
}

/// Where the user's variables have moved a file of settings.
fn moved(usual: &Path) -> Option<PathBuf> {
    SETTINGS_FILE_VARIABLES.iter().chain(SETTINGS_DIRECTORY_VARIABLES).find_map(
        |(variable, place)| {
            let below = usual.strip_prefix(place).ok()?;
            let path = PathBuf::from(env::var_os(variable)?).join(below);
            path.is_absolute().then(|| path.components().collect())
        },
    )
}

/// The files under the home, relative to it, that a git configuration at `from` refers to.
pub(super) fn files_named_by_git(text: &str, from: &Path, home: &Path) -> Vec<PathBuf> {
    let named = git_settings(text).filter_map(|(key, value)| {
        GIT_FILE_KEYS.iter().find(|known| key.eq_ignore_ascii_case(known))?;
        let value = Path::new(value);
        match value.strip_prefix("~").or_else(|_| value.strip_prefix(home)) {
            Ok(inside) => Some(inside.to_owned()),
            Err(_) => value.is_relative().then(|| from.with_file_name(value)),
        }
    });
    named.filter(|path| path.components().all(|part| part.as_os_str() != "..")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn git_includes_are_found_under_the_home_only() {
        let text = "[include]\r\n\tPath = ~/.work # why\n[include] path = \"local\"\n\
                    [core]\nexcludesFile=/h/.ignore\n[include]\npath = /etc/x\npath = ../../up\n";
        let found = files_named_by_git(text, Path::new(".config/git/config"), Path::new("/h"));
        assert_eq!(found, [".work", ".config/git/local", ".ignore"].map(PathBuf::from));
    }
}
