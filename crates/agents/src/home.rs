//! The user's home, and the variables that move agents' files out of it.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use belljar_sys::Dirs;

use crate::Agent;

#[derive(Clone, Debug)]
pub struct Home {
    pub path: PathBuf,
    pub variables: BTreeMap<String, OsString>,
}

impl Home {
    pub fn from_env(dirs: &Dirs) -> Self {
        let named =
            env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
        Self { path: dirs.home.clone(), variables: named.collect() }
    }

    /// Where one of the agent's paths under the home really is.
    pub fn locate(&self, agent: &Agent, path: impl AsRef<Path>) -> PathBuf {
        agent.locate(path, &self.path, |name| self.variables.get(name).cloned())
    }

    /// Whether the agent has ever been used here.
    pub fn has_used(&self, agent: &Agent) -> bool {
        agent.state.iter().any(|state| self.locate(agent, state.path).exists())
    }

    /// Where the agent looks for the user's settings and a project's.
    pub(crate) fn settings_files(&self, agent: &Agent, project: &Path) -> BTreeSet<PathBuf> {
        let in_home = agent.home_settings.iter().map(|path| self.locate(agent, path));
        in_home.chain(agent.project_settings.iter().map(|path| project.join(path))).collect()
    }

    /// A variable's value, if it is set to some text.
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name)?.to_str().filter(|value| !value.is_empty())
    }
}
