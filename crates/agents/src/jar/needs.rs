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

const MCP_KEYS: [&str; 3] = ["mcpServers", "mcp_servers", "mcp"];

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

impl Stay {
    pub fn needs(&self, command: &[OsString]) -> Needs {
        let (agent, home) = (self.agent, &self.host.home);
        let mut needs = Needs {
            model: https(agent.model_hosts).collect(),
            others: https(agent.login_hosts).collect(),
            keys: agent.key_variables.iter().map(ToString::to_string).collect(),
            settings: self.adapter().jar_variables(),
        };
        let inline = self.adapter().settings_variable();
        let in_variable = inline.iter().filter_map(|name| as_json(home.variable(name)?));
        let variables =
            agent.base_url_variables.iter().map(|name| json!({*name: home.variable(name)}));
        let mut providers = BTreeSet::new();
        for value in
            self.users_settings().chain(in_variable).chain(variables).chain(in_arguments(command))
        {
            each_text(&value, &mut |keys, text| {
                needs.note(agent, keys, text);
                providers.extend(named_provider(keys, text).map(str::to_owned));
            });
        }
        needs.keys.extend(inline);
        for provider in PROVIDERS.iter().filter(|_| agent.any_provider) {
            let has_key = provider.key_variables.iter().any(|name| home.variable(name).is_some());
            if has_key || provider.names.iter().any(|name| providers.contains(*name)) {
                needs.model.extend(https(provider.hosts));
                needs.keys.extend(provider.key_variables.iter().map(ToString::to_string));
            }
        }
        needs
    }

    /// Files that cannot be read are reported when the jar's home is seeded.
    fn users_settings(&self) -> impl Iterator<Item = Value> {
        let trusted = documents::paths(self)
            .filter(|path| !(self.host.jar_writable)(&self.host.locate(path)));
        trusted.filter_map(|path| {
            let text = documents::filtered(self, path).ok()??;
            match Format::of(path.as_ref()) {
                Some(_) => settings::parse(path.as_ref(), &text).ok(),
                None => Some(assignments(&text)),
            }
        })
    }
}

impl Needs {
    fn note(&mut self, agent: &Agent, keys: &[&str], text: &str) {
        let Some(key) = keys.last() else { return };
        let name = key.to_ascii_lowercase().replace(['_', '-'], "");
        let is_url = text.starts_with("https://") || text.starts_with("http://");
        if keys.iter().any(|key| MCP_KEYS.contains(key)) {
            // A bridge such as mcp-remote has the server's address among its arguments.
            let is_address =
                matches!(name.as_str(), "url" | "httpurl" | "serverurl" | "args" | "command");
            self.others.extend((is_url && is_address).then(|| text.to_owned()));
        } else if keys.contains(&"env") && !agent.base_url_variables.contains(key) {
            // The user's settings may set any variable for their own programs.
        } else if is_url
            && (matches!(
                name.as_str(),
                "baseurl" | "apibase" | "openaibaseurl" | "chatgptbaseurl" | "tenanturl"
            ) || agent.base_url_variables.contains(key)
                || keys[0] == "models" && name == "url")
        {
            self.model.insert(text.to_owned());
        } else if name == "envkey" {
            self.keys.insert(text.to_owned());
        } else if name == "apikey" {
            let spellings = [("{env:", "}"), ("${", "}"), ("$", "")];
            let variable = spellings
                .iter()
                .find_map(|(start, end)| text.strip_prefix(start)?.strip_suffix(end));
            self.keys.extend(variable.map(str::to_owned));
        }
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

fn https(hosts: &[&str]) -> impl Iterator<Item = String> {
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
