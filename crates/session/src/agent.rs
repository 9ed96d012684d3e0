//! The coding agent that a command starts: what it needs, and which processes are it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use belljar_agents::Home;
use belljar_agents::jar::{self, Stay};
use belljar_catalog::agents::{self, Agent};
use belljar_catalog::toolchains::SCRIPT_RUNTIMES;
use belljar_policy::network::{Host, NetworkPolicy};
use belljar_sys::Dirs;
use belljar_workspace::{JarWritable, Project};

use crate::Result;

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
}

pub(crate) fn recognise(command: &[OsString]) -> Option<&'static Agent> {
    agents::by_program(command.first()?.to_str()?)
}

impl Needs {
    pub(crate) fn of(stay: &Stay, command: &[OsString]) -> Self {
        let jar::Needs { model, others, keys, settings } = stay.needs(command);
        let endpoints =
            |urls: BTreeSet<String>| urls.iter().filter_map(|url| endpoint(url)).collect();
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
        Self { agent, program: belljar_sys::dirs::real_path(program) }
    }

    /// Whether something that the agent starts is more of the agent.
    pub fn includes(&self, program: &Path, args: &[String]) -> bool {
        fs::canonicalize(script_or_program(program, args)).is_ok_and(|real| self.holds(&real))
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

fn endpoint(url: &str) -> Option<(Host, u16)> {
    let (scheme, rest) = url.split_once("://")?;
    let (host, port) =
        Host::with_port(rest.split(['/', '?', '#']).next()?.rsplit('@').next()?).ok()?;
    Some((host, port.unwrap_or(if scheme == "http" { 80 } else { 443 })))
}

/// What a command really runs: a runtime's script, or else the program.
pub fn script_or_program<'a>(program: &'a Path, args: &'a [String]) -> &'a Path {
    let is_runtime = SCRIPT_RUNTIMES.iter().any(|runtime| program.ends_with(runtime));
    let script = args.iter().skip(1).find(|arg| !arg.starts_with('-')).filter(|_| is_runtime);
    script.map_or(program, Path::new)
}
