//! The coding agent that a command starts: which it is, and what it needs.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use belljar_agents::Home;
use belljar_agents::jar::{self, Stay};
use belljar_catalog::agents::{self, Agent};
use belljar_policy::network::{Host, NetworkPolicy, Url};
use belljar_sys::Dirs;
use belljar_workspace::{JarWritable, Project};

use crate::Result;

pub(crate) const PACKAGE_RUNNER: &str = "npx";

/// What an agent is given that no other command is.
#[derive(Default)]
pub(crate) struct Needs {
    pub(crate) keys: Vec<String>,
    pub(crate) model: Vec<(Host, u16)>,
    pub(crate) other_hosts: Vec<(Host, u16)>,
    /// Variables that it is given unless the user has set them.
    pub(crate) settings: Vec<(String, &'static str)>,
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
