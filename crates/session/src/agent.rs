//! The coding agent that a command starts: what it needs, and which processes are it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

use belljar_agents::Home;
use belljar_agents::jar::{self, Stay};
use belljar_catalog::agents::{self, Agent};
use belljar_catalog::toolchains::SCRIPT_RUNTIMES;
use belljar_policy::network::{Host, NetworkPolicy, Url};
use belljar_sys::Dirs;
use belljar_workspace::{JarWritable, Project};

use crate::Result;

const PACKAGE_RUNNER: &str = "npx";

/// What an agent is given that no other command is.
#[derive(Default)]
pub(crate) struct Needs {
    pub(crate) keys: Vec<String>,
    pub(crate) model: Vec<(Host, u16)>,
    pub(crate) other_hosts: Vec<(Host, u16)>,
    /// Variables that it is given unless the user has set them.
    pub(crate) settings: Vec<(String, &'static str)>,
}

/// Where an agent's own programs are, since many start through a launcher.
pub struct Installation {
    agent: &'static Agent,
    program: PathBuf,
    /// A package runner fetches it, and has not started it yet.
    is_awaited: bool,
    /// It lies in the jar's own home or `/tmp`, where its links cannot be followed from outside.
    is_fetched: bool,
}

pub(crate) fn recognise(command: &[OsString]) -> Option<&'static Agent> {
    agents::by_program(command.first()?.to_str()?).or_else(|| fetched_by(command))
}

/// The agent that `npx` is asked for by its package. Its bare name would be a stranger's package.
fn fetched_by(command: &[OsString]) -> Option<&'static Agent> {
    let (runner, arguments) = command.split_first()?;
    let wanted = arguments.iter().find(|word| *word != "-y" && *word != "--yes")?.to_str()?;
    // After the `@`, an alias, a path or an address would also be another package.
    let is_version = |text: &str| {
        text.starts_with(|it: char| it.is_ascii_alphanumeric() || "^~".contains(it))
            && text.chars().all(|it| it.is_ascii_alphanumeric() || ".-+^~".contains(it))
            && ![".tgz", ".tar", ".gz"].iter().any(|end| text.to_ascii_lowercase().ends_with(end))
    };
    let is_it = |package: &str| {
        let rest = wanted.strip_prefix(package);
        rest.is_some_and(|rest| rest.is_empty() || rest.strip_prefix('@').is_some_and(is_version))
    };
    let agent = agents::AGENTS.into_iter().find(|agent| agent.package.is_some_and(is_it));
    agent.filter(|_| Path::new(runner).ends_with(PACKAGE_RUNNER))
}

impl Needs {
    pub(crate) fn of(stay: &Stay, command: &[OsString]) -> Self {
        let jar::Needs { model, others, keys, settings } = stay.needs(command);
        let endpoints = |urls: BTreeSet<String>| {
            urls.iter().filter_map(|url| Url::parse(url)).map(|url| (url.host, url.port)).collect()
        };
        Self {
            keys: Vec::from_iter(keys),
            model: endpoints(model),
            other_hosts: endpoints(others),
            settings,
        }
    }
}

/// What the user should know before the agent starts.
pub(crate) fn warnings(
    agent: &Agent,
    command: &[OsString],
    dirs: &Dirs,
    project: &Path,
    policy: &NetworkPolicy,
) -> Vec<String> {
    let home = Home::from_env(dirs);
    let flags = agent.off_flags.iter().filter(|flag| command.iter().any(|word| word == **flag));
    let settings = home.switched_off(agent, project);
    let off = settings
        .iter()
        .map(|off| off.describe(dirs))
        .chain(flags.map(|flag| format!("{flag} switches the hooks off")));
    let has_own_model =
        agent.base_url_variables.iter().any(|name| home.variables.contains_key(*name));
    let is_refused =
        |name: &&&str| name.parse().is_ok_and(|host| policy.judge(&host, Some(443)).is_err());
    let shared = agent.shared_hosts.iter().filter(|_| !has_own_model).filter(is_refused).map(|host| {
        format!("{} checks its login at {host}, where anyone can store data; open it with `--allow-host {host}`", agent.title)
    });
    off.map(|off| format!("{off}: the jar still holds, but tool calls may not be judged"))
        .chain(shared)
        .collect()
}

/// The installed agent that the project around `cwd` is worked on with.
pub fn choose_agent(dirs: &Dirs, cwd: &Path) -> Result<Option<&'static str>> {
    let writable = JarWritable::load(dirs)?;
    let is_installed = |program: &str| writable.find_program(program).is_some();
    Ok(jar::choose(&Home::from_env(dirs), &Project::root_around(cwd, dirs), is_installed))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn npx_starts_an_agent_only_by_its_own_package() {
        let name = |line: &str| {
            recognise(&Vec::from_iter(line.split(' ').map(OsString::from))).map(|agent| agent.name)
        };
        assert_eq!(name("npx @openai/codex exec"), Some("codex"));
        assert_eq!(name("/usr/bin/npx -y @google/gemini-cli@latest"), Some("gemini"));
        for other in [
            "npx codex",
            "npx @openai/codex-helper",
            "npx @openai/codex@npm:other",
            "npx @openai/codex@someone/fork",
            "npx @openai/codex@other.tgz",
            "npx @openai/codex@.",
            "npx -p other @openai/codex",
            "echo @openai/codex",
        ] {
            assert_eq!(name(other), None, "{other}");
        }
    }
}
