//! Whose session an event belongs to.

use std::path::Path;

use belljar_agents::Hook;
use belljar_event::SessionStart;
use belljar_record::{Error, Session, Store};
use belljar_sys::Dirs;
use belljar_workspace::Project;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caller {
    pub agent: String,
    /// The agent's own id for the session.
    pub session: String,
    pub cwd: String,
}

impl Caller {
    pub fn of(hook: &Hook, cwd: &Path) -> Self {
        let cwd = cwd.to_string_lossy().into_owned();
        let session = hook.session.clone().unwrap_or_else(|| cwd.clone());
        Self { agent: hook.agent.name.to_owned(), session, cwd }
    }

    pub fn session(&self, dirs: &Dirs, store: &Store) -> Result<Session, Error> {
        let start = || self.start(&Project::root_around(self.cwd.as_ref(), dirs), &dirs.home);
        store.hooked(&self.agent, &self.session, start)
    }

    pub fn start(&self, project: &Path, home: &Path) -> SessionStart {
        SessionStart {
            belljar: env!("CARGO_PKG_VERSION").to_owned(),
            project: project.to_string_lossy().into_owned(),
            cwd: self.cwd.clone(),
            home: home.to_string_lossy().into_owned(),
            agent: Some(self.agent.clone()),
            ..SessionStart::default()
        }
    }
}
