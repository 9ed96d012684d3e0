//! What an agent must reach and be given, going by the user's own settings, variables and
//! arguments. A project's settings, and any that a jar could have written, open nothing.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use belljar_catalog::agents::PROVIDERS;
use serde_json::{Value, json};

use super::{Stay, documents};
use crate::settings::{self, Format, each_text};
use crate::{Agent, Home};

pub(super) const MCP_KEYS: [&str; 3] = ["mcpServers", "mcp_servers", "mcp"];

#[derive(Debug, Default)]
pub struct Needs {
    /// The URLs of its model.
    pub model: BTreeSet<String>,
    /// The URLs of its login and of the user's MCP servers.
    pub others: BTreeSet<String>,
    /// The secret variables that it is given.
    pub keys: BTreeSet<String>,
    /// Variables that fit it to the jar, unless the user has set them.
    pub settings: Vec<(String, &'static str)>,
}

pub(super) enum Role<'t> {
    ModelUrl,
    /// An MCP server's.
    ServerUrl,
    Key,
    /// The name of a variable that holds a key.
    Variable(&'t str),
}

impl Stay {
    pub fn needs(&self, command: &[OsString]) -> Needs {
        let (agent, home) = (self.agent, &self.host.home);
        let mut needs = Needs {
            model: https(agent.model_hosts).collect(),
            others: https(agent.login_hosts).collect(),
            keys: agent.key_variables.iter().map(ToString::to_string).collect(),
            settings: self.adapter().jar_variables(),
        };
        let settings = self.all_settings(command);
        self.lend_keys(&settings);
        let mut providers = BTreeSet::new();
        for value in settings {
            each_text(&value, &mut |keys, text| {
                needs.note(agent, keys, text);
                providers.extend(named_provider(keys, text).map(str::to_owned));
            });
        }
        needs.keys.extend(self.adapter().settings_variable());
        for provider in PROVIDERS.iter().filter(|_| agent.any_provider) {
            let has_key = provider.key_variables.iter().any(|name| home.variable(name).is_some());
            if has_key || provider.names.iter().any(|name| providers.contains(*name)) {
                needs.model.extend(https(provider.hosts));
                needs.keys.extend(provider.key_variables.iter().map(ToString::to_string));
            }
        }
        needs
    }

    pub(super) fn all_settings(&self, command: &[OsString]) -> Vec<Value> {
        let names = self.agent.base_url_variables.iter();
        let variables = names.map(|name| json!({*name: self.host.home.variable(name)}));
        let written = self.users_settings().chain(self.inline_settings());
        written.chain(variables).chain(in_arguments(command)).collect()
    }

    pub(super) fn inline_settings(&self) -> Option<Value> {
        as_json(self.host.home.variable(&self.adapter().settings_variable()?)?)
    }

    /// Files that cannot be read are reported when the jar's home is seeded.
    pub(super) fn users_settings(&self) -> impl Iterator<Item = Value> {
        let trusted = documents::paths(self)
            .filter(|path| !(self.host.jar_writable)(&self.host.locate(path)));
        trusted.filter_map(|path| settings_in(path, &documents::private(self, path).ok()??))
    }
}

impl Needs {
    fn note(&mut self, agent: &Agent, keys: &[&str], text: &str) {
        match role(agent, keys, text) {
            Some(Role::ServerUrl) => drop(self.others.insert(text.to_owned())),
            Some(Role::ModelUrl) => drop(self.model.insert(text.to_owned())),
            Some(Role::Variable(name)) => drop(self.keys.insert(name.to_owned())),
            Some(Role::Key) | None => {}
        }
    }
}

/// What a text in the settings is to the agent, going by the keys that lead to it.
pub(super) fn role<'t>(agent: &Agent, keys: &[&str], text: &'t str) -> Option<Role<'t>> {
    let key = keys.last()?;
    let name = key.to_ascii_lowercase().replace(['_', '-'], "");
    let is_url = text.starts_with("https://") || text.starts_with("http://");
    if keys.iter().any(|key| MCP_KEYS.contains(key)) {
        // A bridge such as mcp-remote has the server's address among its arguments.
        let is_address =
            matches!(name.as_str(), "url" | "httpurl" | "serverurl" | "args" | "command");
        return (is_url && is_address).then_some(Role::ServerUrl);
    }
    match name.as_str() {
        _ if is_url && agent.base_url_variables.contains(key) => Some(Role::ModelUrl),
        // The user's settings may set any variable for their own programs.
        _ if keys.contains(&"env") => None,
        "baseurl" | "apibase" | "openaibaseurl" | "chatgptbaseurl" | "tenanturl" if is_url => {
            Some(Role::ModelUrl)
        }
        "url" if is_url && keys[0] == "models" => Some(Role::ModelUrl),
        "envkey" => Some(Role::Variable(text)),
        "apikey" | "primaryapikey" | "experimentalbearertoken" => {
            let spellings = [("{env:", "}"), ("${{ secrets.", " }}"), ("${", "}"), ("$", "")];
            let variable = spellings
                .iter()
                .find_map(|(start, end)| text.strip_prefix(start)?.strip_suffix(end));
            variable.map(Role::Variable).or((!text.starts_with('{')).then_some(Role::Key))
        }
        // A login file with an entry for each provider.
        "key" if agent.any_provider && keys.len() == 2 => Some(Role::Key),
        _ => None,
    }
}

pub(super) fn settings_in(path: &str, text: &str) -> Option<Value> {
    match Format::of(path.as_ref()) {
        Some(_) => settings::parse(path.as_ref(), text).ok(),
        None => Some(assignments(settings::without_bom(text))),
    }
}

/// The names of the MCP servers that the user's settings and the project's give the agent.
pub fn mcp_servers(agent: &Agent, project: &Path, home: &Home) -> Vec<String> {
    let mut names = BTreeSet::new();
    for value in home.settings_files(agent, project).iter().filter_map(|file| settings::load(file))
    {
        for scope in [&value, &value["projects"][&*project.to_string_lossy()]] {
            let servers = MCP_KEYS.iter().filter_map(|key| scope[key].as_object()).flatten();
            names.extend(
                servers.filter(|(_, server)| server.is_object()).map(|(name, _)| name.clone()),
            );
        }
    }
    names.into_iter().collect()
}

pub(super) fn https(hosts: &[&str]) -> impl Iterator<Item = String> {
    hosts.iter().map(|host| format!("https://{host}"))
}

/// The provider that a setting chooses or holds a login for.
fn named_provider<'a>(keys: &[&'a str], text: &'a str) -> Option<&'a str> {
    match keys {
        ["provider" | "providers", name, ..] | [name, "type"] => Some(name),
        [.., "provider"] => Some(text),
        ["model"] => text.split('/').next(),
        _ => None,
    }
}

fn as_json(text: &str) -> Option<Value> {
    settings::parse(Path::new("argument.json"), text).ok()
}

/// The `NAME=value` lines of a `.env` file.
fn assignments(text: &str) -> Value {
    let pairs =
        text.lines().filter_map(|line| line.trim().trim_start_matches("export ").split_once('='));
    pairs.map(|(name, value)| (name.trim(), value.trim().trim_matches(['"', '\'']))).collect()
}

/// Settings that are given on the command line.
fn in_arguments(command: &[OsString]) -> Vec<Value> {
    let words: Vec<_> = command.iter().filter_map(|word| word.to_str()).collect();
    let apart = words.windows(2).map(|pair| (pair[0], pair[1]));
    let options = apart.chain(words.iter().filter_map(|word| word.split_once('=')));
    let setting = |(option, value): (&str, &str)| match option {
        "--settings" | "--mcp-config" | "--additional-mcp-config" => as_json(value),
        "-c" | "--config" => {
            let toml = |text: &str| settings::parse(Path::new("argument.toml"), text).ok();
            // Codex takes what is not TOML as a string.
            toml(value).or_else(|| {
                value
                    .split_once('=')
                    .and_then(|(key, text)| toml(&format!("{key}={}", json!(text))))
            })
        }
        _ if option.starts_with("--") && option.ends_with("base-url") => {
            Some(json!({"base_url": value}))
        }
        _ => None,
    };
    options.filter_map(setting).collect()
}
