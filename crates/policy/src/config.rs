//! Layers of TOML in, one resolved configuration out.

mod broker;
mod handover;
mod keys;
mod parse;
mod profiles;
mod resolve;
mod setting;
mod template;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use belljar_event::Layer;
pub use broker::{Recipient, Secrets, Source};
pub use handover::Handover;
pub use keys::{KEYS, Key, mode_name};
pub use parse::Document;
pub use profiles::{BuiltInProfile, PROFILES};
pub use resolve::{Layers, loosenings, resolve};
use serde::{Deserialize, Serialize};
pub use template::template;

use crate::downloads::DownloadSettings;
use crate::network::NetworkPolicy;
use crate::packages::IntelSettings;
use crate::{PathPattern, RuleSettings};

pub const SYSTEM_FILE: &str = "/etc/belljar/config.toml";
pub const PROJECT_FILE: &str = ".belljar.toml";

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub profile: String,
    pub network: NetworkPolicy,
    pub offers: Offers,
    /// The jar's ports that the host can reach.
    pub publish: Vec<u16>,
    pub jar: Jar,
    pub secrets: Secrets,
    pub paths: Vec<PathRule>,
    pub limits: Limits,
    pub undo_keep: Duration,
    pub quarantine_enabled: bool,
    pub rules: RuleSettings,
    pub guard: GuardOptions,
    pub intel: IntelSettings,
    pub downloads: DownloadSettings,
    /// Every setting that was applied, in order.
    pub applied: Vec<Written>,
    /// Settings that had no effect. The user must be told of each.
    pub notices: Vec<Ignored>,
}

/// What belljar lets a jar reach without being asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offers {
    pub agent_hosts: bool,
    pub registries: bool,
    /// The loopback ports that the project's `.env` and compose files name.
    pub env_ports: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Jar {
    pub mounts: Vec<Mount>,
    /// Whether the project is read-only.
    pub read_only: bool,
    /// Whether opening a decoy stops egress.
    pub contain: bool,
    pub ssh_agent: SshAgent,
    /// The jar is then built from this image, in a container.
    pub image: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mount {
    /// Absolute, unless a flag gave it relative to the current directory.
    Path(PathBuf),
    Variable(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SshAgent {
    No,
    Ask,
    Yes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathRule {
    pub pattern: PathPattern,
    pub treatment: Treatment,
}

/// What a jar finds at a path, from loosest to strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Treatment {
    Allow,
    Shadow,
    Deny,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// In bytes.
    pub memory: Option<u64>,
    pub processes: Option<u64>,
    pub time: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GuardOptions {
    /// Whether a call that cannot be judged goes ahead.
    pub fail_open: bool,
    /// Nobody can answer a question, so ask means deny.
    pub unattended: bool,
    /// Whether tools' outputs are recorded, and not only their hashes.
    pub record_outputs: bool,
}

/// The flags of `belljar run` that are settings.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub image: Option<String>,
    pub profile: Option<String>,
    pub allow_hosts: Vec<String>,
    pub allow_requests: Vec<String>,
    pub host_ports: Vec<u16>,
    pub publish: Vec<u16>,
    pub mounts: Vec<String>,
    pub secrets: Vec<String>,
    pub secret_files: Vec<String>,
    pub secret_commands: Vec<String>,
}

/// Where something was written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub layer: Layer,
    /// A file, a flag or a built-in profile.
    pub source: Arc<str>,
    pub line: Option<usize>,
}

/// One value of one key. Each item of a list is one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Written {
    pub key: String,
    pub value: String,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ignored {
    pub setting: Written,
    pub because: Because,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Because {
    Untrusted,
    /// Not even a trusted project may set it.
    UserOnly,
    Ceiling,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{origin}: {message}")]
pub struct ConfigError {
    pub origin: Origin,
    pub message: String,
}

impl Config {
    /// The strictest treatment that any rule gives an absolute path.
    pub fn treatment(&self, path: &Path, home: &Path, project: &Path) -> Option<Treatment> {
        let matching = self.paths.iter().filter(|rule| rule.pattern.matches(path, home, project));
        matching.map(|rule| rule.treatment).max()
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            profile: profiles::DEFAULT.to_owned(),
            network: NetworkPolicy { code_hosts: true, ..NetworkPolicy::default() },
            offers: Offers { agent_hosts: true, registries: true, env_ports: true },
            publish: Vec::new(),
            jar: Jar {
                mounts: Vec::new(),
                read_only: false,
                contain: true,
                ssh_agent: SshAgent::Ask,
                image: None,
            },
            secrets: Secrets::default(),
            paths: Vec::new(),
            limits: Limits::default(),
            undo_keep: Duration::from_hours(30 * 24),
            quarantine_enabled: false,
            rules: RuleSettings::default(),
            guard: GuardOptions::default(),
            intel: IntelSettings::default(),
            downloads: DownloadSettings::default(),
            applied: Vec::new(),
            notices: Vec::new(),
        }
    }
}

impl Origin {
    fn error(&self, message: impl Into<String>) -> ConfigError {
        ConfigError { origin: self.clone(), message: message.into() }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

impl fmt::Display for Written {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {} ({})", self.key, self.value, self.origin)
    }
}

impl fmt::Display for Ignored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ignored {}: ", self.setting)?;
        match &self.because {
            Because::Untrusted => {
                f.write_str("a project can only tighten until you run `belljar trust`")
            }
            Because::UserOnly => f.write_str("only your own configuration can set this"),
            Because::Ceiling => write!(f, "{SYSTEM_FILE} does not permit it"),
        }
    }
}
