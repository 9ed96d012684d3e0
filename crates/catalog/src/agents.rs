//! The coding agents: where each keeps its files, whom it talks to, and what switches its hooks off.
//!
//! Paths are relative to the home or to a project, and one that ends in `/` is a directory.

mod documented;
mod observed;
mod providers;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use documented::*;
pub use observed::*;
pub use providers::{PROVIDERS, Provider};

/// Where several would do, the first is chosen.
pub static AGENTS: [&Agent; 18] = [
    &CLAUDE,
    &CODEX,
    &GEMINI,
    &QWEN,
    &COPILOT,
    &CODEBUDDY,
    &OPENCODE,
    &KILO,
    &CLINE,
    &CONTINUE,
    &CURSOR,
    &WINDSURF,
    &ANTIGRAVITY,
    &AUGMENT,
    &HERMES,
    &TRAE,
    &OPENCLAW,
    &CLAUDE_DESKTOP,
];

#[derive(Debug)]
pub struct Agent {
    /// As `belljar hook` and the record name it.
    pub name: &'static str,
    pub title: &'static str,
    /// The commands that start it, the usual one first.
    pub programs: &'static [&'static str],
    /// Its npm package.
    pub package: Option<&'static str>,
    /// Everything that it keeps under the home.
    pub state: &'static [State],
    /// Files under the home that hold its login or its API keys.
    pub logins: &'static [&'static str],
    /// Set if its OAuth login, in the first of those files, can be brokered.
    pub oauth: Option<OAuth>,
    pub key_variables: &'static [&'static str],
    pub base_url_variables: &'static [&'static str],
    /// Whether it can also use any of the [`PROVIDERS`].
    pub any_provider: bool,
    pub model_hosts: &'static [&'static str],
    pub login_hosts: &'static [&'static str],
    /// Hosts that its login needs but where anyone can store data, so that the user must allow them.
    pub shared_hosts: &'static [&'static str],
    /// What a project that is worked on with this agent holds.
    pub markers: &'static [&'static str],
    /// Where belljar's hook goes, under the home. `None` if the agent has no working hook.
    pub hook_file: Option<&'static str>,
    /// Under the home: what names hooks, MCP servers, plugins or permissions, and so runs code.
    pub home_settings: &'static [&'static str],
    /// The same, in a project.
    pub project_settings: &'static [&'static str],
    /// Those of the home's in which `belljar install` puts the relay before each MCP server.
    pub mcp_settings: &'static [&'static str],
    /// Settings, in any of those files, that switch hooks off.
    pub off_settings: &'static [Switch],
    pub off_flags: &'static [&'static str],
    pub off_variables: &'static [&'static str],
}

/// The object of a login file that holds the tokens, their fields in it, and where they go.
#[derive(Debug)]
pub struct OAuth {
    pub holder: &'static str,
    pub access: &'static str,
    pub refresh: &'static str,
    pub identity: Option<&'static str>,
    pub token_url: &'static str,
    pub token_url_variable: Option<&'static str>,
    /// Who takes the access token, besides the model and login hosts.
    pub other_hosts: &'static [&'static str],
}

/// A file or directory under the home.
#[derive(Debug)]
pub struct State {
    pub path: &'static str,
    /// The first of these variables that is set puts it at `$VARIABLE/rest` instead.
    pub moved_by: &'static [(&'static str, &'static str)],
}

/// A setting at this path of keys with this value.
#[derive(Debug)]
pub struct Switch {
    pub key: &'static [&'static str],
    pub value: bool,
}

/// The agent that a user means by a name, a program or a title, in any letter case.
pub fn find(name: &str) -> Option<&'static Agent> {
    let is_it = |known: &&str| known.eq_ignore_ascii_case(name);
    AGENTS
        .into_iter()
        .find(|agent| [agent.name, agent.title].iter().chain(agent.programs).any(is_it))
}

/// The agent that a command starts, going by the last name in the program's path.
pub fn by_program(program: &str) -> Option<&'static Agent> {
    let name = program.rsplit('/').next()?;
    AGENTS.into_iter().find(|agent| agent.programs.contains(&name))
}

/// Whether a key in an agent's settings holds something that it runs, or decides where its model is.
pub fn setting_runs_code(key: &str) -> bool {
    const KEYS: [&str; 19] = [
        "hooks",
        "hooksconfig",
        "mcp",
        "mcpservers",
        "plugin",
        "plugins",
        "enabledplugins",
        "extraknownmarketplaces",
        "statusline",
        "filesuggestion",
        "awsauthrefresh",
        "awscredentialexport",
        "env",
        "notify",
        "formatter",
        "lsp",
        "provider",
        "modelproviders",
        "shellenvironmentpolicy",
    ];
    let key = key.to_ascii_lowercase().replace('_', "");
    KEYS.contains(&key.as_str())
        || ["command", "helper", "baseurl"].iter().any(|end| key.ends_with(end))
}

impl Agent {
    /// Where one of its paths under the home really is, given the environment.
    pub fn locate(
        &self,
        path: impl AsRef<Path>,
        home: &Path,
        variable: impl Fn(&str) -> Option<OsString>,
    ) -> PathBuf {
        let path = path.as_ref();
        // Desktop applications keep their settings elsewhere on macOS, whatever the variables say.
        if cfg!(target_os = "macos")
            && let Ok(rest) = path.strip_prefix(".config")
            && ["Claude", "Trae"].iter().any(|application| rest.starts_with(application))
        {
            return home.join("Library/Application Support").join(rest).components().collect();
        }
        let moved = self.state.iter().find_map(|state| {
            let below = path.strip_prefix(state.path).ok()?;
            state.moved_by.iter().find_map(|(name, rest)| {
                let root = PathBuf::from(variable(name).filter(|value| !value.is_empty())?);
                let root = root.strip_prefix("~").map_or(root.clone(), |rest| home.join(rest));
                Some(root.join(rest).join(below))
            })
        });
        moved.unwrap_or_else(|| home.join(path)).components().collect()
    }

    /// The variables that move some of its state.
    pub fn moving_variables(&self) -> impl Iterator<Item = &'static str> {
        self.state.iter().flat_map(|state| state.moved_by).map(|(name, _)| *name)
    }
}

impl PartialEq for Agent {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

const NONE: Agent = Agent {
    name: "",
    title: "",
    programs: &[],
    package: None,
    state: &[],
    logins: &[],
    oauth: None,
    key_variables: &[],
    base_url_variables: &[],
    any_provider: false,
    model_hosts: &[],
    login_hosts: &[],
    shared_hosts: &[],
    markers: &[],
    hook_file: None,
    home_settings: &[],
    project_settings: &[],
    mcp_settings: &[],
    off_settings: &[],
    off_flags: &[],
    off_variables: &[],
};

const fn at(path: &'static str, moved_by: &'static [(&'static str, &'static str)]) -> State {
    State { path, moved_by }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_is_found_by_name_program_or_title() {
        for (asked, name) in [("Claude", "claude"), ("agy", "antigravity"), ("continue", "cn")] {
            assert_eq!(find(asked).unwrap().name, name);
        }
        assert_eq!(by_program("/usr/bin/cursor-agent"), Some(&CURSOR));
        assert_eq!(by_program("continue"), None);
    }

    #[test]
    fn variables_move_state() {
        let locate = |agent: &Agent, path, name: &str, value: &str| {
            agent.locate(path, Path::new("/h"), |asked| (asked == name).then(|| value.into()))
        };
        for (agent, path, name, value, moved) in [
            (&CLAUDE, ".claude/settings.json", "CLAUDE_CONFIG_DIR", "/c", "/c/settings.json"),
            (&CLAUDE, ".claude.json", "CLAUDE_CONFIG_DIR", "~/c", "/h/c/.claude.json"),
            (&CLAUDE, ".claude.json", "CLAUDE_CONFIG_DIR", "", "/h/.claude.json"),
            (&GEMINI, ".gemini/.env", "GEMINI_CLI_HOME", "/g", "/g/.gemini/.env"),
            (&KILO, ".config/kilo/plugins/", "XDG_CONFIG_HOME", "/x", "/x/kilo/plugins"),
            (&KILO, ".local/share/kilo", "XDG_CONFIG_HOME", "/x", "/h/.local/share/kilo"),
        ] {
            assert_eq!(locate(agent, path, name, value).to_str(), Some(moved));
        }
    }

    #[test]
    fn every_file_in_the_home_lies_in_the_agents_state() {
        for agent in AGENTS {
            for path in agent.logins.iter().chain(agent.home_settings).chain(&agent.hook_file) {
                let inside = |state: &State| Path::new(path).starts_with(state.path);
                assert!(agent.state.iter().any(inside), "{path}");
            }
        }
    }

    #[test]
    fn every_hook_file_is_among_the_settings() {
        for agent in AGENTS {
            let holds = |hook: &str| agent.home_settings.iter().any(|path| hook.starts_with(path));
            assert!(agent.hook_file.is_none_or(holds), "{}", agent.name);
            assert!(agent.mcp_settings.iter().all(|path| holds(path)), "{}", agent.name);
        }
    }
}
