//! Receipts as commits on a git ref, made in a repository that lasts for one delivery.

use std::env;
use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::time::Duration;

use belljar_sys::child::output_within;
use belljar_sys::files::AtPath;
use belljar_workspace::JarWritable;
use tempfile::TempDir;

use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(60);

/// Nobody is there to answer a prompt at a session's end, so none is shown.
const SETTINGS: [(&str, &str); 8] = [
    ("GIT_DIR", "."),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("GIT_AUTHOR_NAME", "belljar"),
    ("GIT_AUTHOR_EMAIL", "belljar@localhost"),
    ("GIT_COMMITTER_NAME", "belljar"),
    ("GIT_COMMITTER_EMAIL", "belljar@localhost"),
];
/// These would point git back at the repository from which belljar was started.
const UNSET: [&str; 4] =
    ["GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_WORK_TREE"];

pub(super) struct Scratch {
    dir: TempDir,
    /// `PATH` without what a jar could write, for git, and for the ssh and helpers that it runs.
    path: OsString,
}

impl Scratch {
    pub fn new(writable: &JarWritable) -> Result<Self> {
        let dir = TempDir::new().at("create", env::temp_dir())?;
        let scratch = Self { dir, path: writable.safe_path() };
        scratch.git(&["init", "--quiet", "--bare", "--template="]).map(|_| scratch)
    }

    pub fn add(&self, repository: &str, name: &str, message: &str) -> Result<()> {
        let parent = self.fetch(repository, name, &["--depth=1"])?;
        let tree = self.git(&["mktree"])?;
        let mut commit = vec!["commit-tree", "--no-gpg-sign", "-m", message, &tree];
        commit.extend(parent.iter().flat_map(|parent| ["-p", parent]));
        let commit = self.git(&commit)?;
        self.git(&["push", "--quiet", "--", repository, &format!("{commit}:{name}")]).map(drop)
    }

    pub fn messages(&self, repository: &str, name: &str) -> Result<Vec<u8>> {
        let Some(tip) = self.fetch(repository, name, &[])? else { return Ok(Vec::new()) };
        Ok(self.git(&["rev-list", "--no-commit-header", "--format=%B", &tip])?.into_bytes())
    }

    /// The commit that the ref is at, if it exists.
    fn fetch(&self, repository: &str, name: &str, options: &[&str]) -> Result<Option<String>> {
        if self.git(&["ls-remote", "--", repository, name])?.is_empty() {
            return Ok(None);
        }
        self.git(
            &[&["fetch", "--quiet", "--no-tags"], options, &["--", repository, name]].concat(),
        )?;
        self.git(&["rev-parse", "--verify", "FETCH_HEAD"]).map(Some)
    }

    fn git(&self, arguments: &[&str]) -> Result<String> {
        let mut git = Command::new("git");
        git.args(["-c", "core.hooksPath=/dev/null", "-c", "maintenance.auto=false"])
            .args(arguments);
        git.current_dir(&self.dir).env("PATH", &self.path).envs(SETTINGS).stdin(Stdio::null());
        UNSET.iter().fold(&mut git, Command::env_remove);
        let output = output_within(&mut git, TIMEOUT).at("run", "git")?;
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        let message = match output.status.code() {
            Some(0) => return Ok(text(&output.stdout)),
            Some(_) => text(&output.stderr),
            None => format!("it was stopped, or took more than {TIMEOUT:?}"),
        };
        Err(Error::Git { verb: arguments[0].to_owned(), message })
    }
}
