//! Which commands begin a tree. The probes' filter lets a few more through than this does.

use std::path::Path;

use belljar_catalog::agents::{self, AGENTS, Agent};
use belljar_catalog::programs::EDITORS;
use belljar_session::runs::script_or_program;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Programs {
    pub known: bool,
    pub listed: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Known {
    Agent(&'static Agent),
    Editor,
}

impl Programs {
    pub fn has(&self, program: &Path, args: &[String]) -> bool {
        let run = script_or_program(program, args);
        self.known && Known::of(run).is_some()
            || self.listed.iter().any(|name| run.ends_with(name) || program.ends_with(name))
    }
}

impl Known {
    /// Takes a program or a script.
    pub fn of(run: &Path) -> Option<Self> {
        let path = run.to_string_lossy();
        let is_inside = |package| path.contains(&format!("node_modules/{package}/"));
        let packaged = || AGENTS.into_iter().find(|agent| agent.package.is_some_and(is_inside));
        let editor = || EDITORS.iter().any(|name| run.ends_with(name)).then_some(Self::Editor);
        agents::by_program(&path).or_else(packaged).map(Self::Agent).or_else(editor)
    }
}
