//! Which processes are the agent.

use std::fs;
use std::path::{Component, Path, PathBuf};

use belljar_catalog::agents::Agent;
use belljar_catalog::toolchains::SCRIPT_RUNTIMES;

use crate::agent::PACKAGE_RUNNER;

/// Where an agent's own programs are, since many start through a launcher.
pub struct Installation {
    agent: &'static Agent,
    program: PathBuf,
    /// A package runner fetches it, and has not started it yet.
    is_awaited: bool,
    /// It lies in the jar's own home or `/tmp`, where its links cannot be followed from outside.
    is_fetched: bool,
}

impl Installation {
    pub fn new(agent: &'static Agent, program: &Path) -> Self {
        let is_fetched = program.ends_with(PACKAGE_RUNNER);
        let program = belljar_sys::dirs::real_path(program);
        Self { agent, program, is_awaited: is_fetched, is_fetched }
    }

    /// Whether this program begins the agent: the session's first, or the one that `npx` fetched.
    pub(crate) fn begins_with(&mut self, program: &Path, is_first: bool) -> bool {
        let is_linked = |name: &&str| program.ends_with(Path::new("node_modules/.bin").join(name));
        if self.is_awaited && self.agent.programs.iter().any(is_linked) {
            (self.program, self.is_awaited) = (program.to_owned(), false);
            return true;
        }
        is_first && !self.is_fetched
    }

    /// Whether something that the agent starts is more of the agent.
    pub fn includes(&self, program: &Path, args: &[String]) -> bool {
        let path = script_or_program(program, args);
        match self.is_fetched {
            true => path.components().all(|part| part != Component::ParentDir) && self.holds(path),
            false => fs::canonicalize(path).is_ok_and(|real| self.holds(&real)),
        }
    }

    fn holds(&self, real: &Path) -> bool {
        let packages = self.program.ancestors().filter(|dir| dir.ends_with("node_modules")).last();
        // A native binary comes in a package of its own, named after the agent.
        let inside = packages.and_then(|packages| real.strip_prefix(packages).ok()?.to_str());
        let is_named = |path: &str| {
            [Some(self.agent.name), self.agent.package]
                .into_iter()
                .flatten()
                .any(|name| path.contains(name))
        };
        real == self.program || inside.is_some_and(is_named)
    }
}

/// What a command really runs: a runtime's script, or else the program.
pub fn script_or_program<'a>(program: &'a Path, args: &'a [String]) -> &'a Path {
    let is_runtime = SCRIPT_RUNTIMES.iter().any(|runtime| program.ends_with(runtime));
    let script = args.iter().skip(1).find(|arg| !arg.starts_with('-')).filter(|_| is_runtime);
    script.map_or(program, Path::new)
}
