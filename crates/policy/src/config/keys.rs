//! Each key, once. The parser, the file that `init` writes and the manual are made from these.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use belljar_event::{Severity, Verdict};
use jiff::{Span, SpanRelativeTo};

use super::setting::{Access, Setting};
use super::{Mount, SshAgent, Treatment, broker};
use crate::downloads::DownloadSetting;
use crate::packages::IntelSetting;
use crate::{Mode, Rule};

#[derive(Debug)]
pub struct Key {
    pub name: &'static str,
    /// As TOML.
    pub default: &'static str,
    pub help: &'static str,
    /// Reads one value, or one item of a list, given as plain text.
    pub(super) read: fn(&str) -> Result<Setting, String>,
}

const LIST: &str = "[]";

/// A file's settings apply in this order, so `network.access` comes before the hosts.
pub static KEYS: &[Key] = &[
    Key {
        name: "network.access",
        default: "\"listed\"",
        help: "\"listed\" reaches only allowed hosts, \"open\" any public host. \"none\" drops every host and port allowed so far.",
        read: |text| {
            let all = [("none", Access::None), ("listed", Access::Listed), ("open", Access::Open)];
            choice(text, &all).map(Setting::Access)
        },
    },
    Key {
        name: "network.allow",
        default: LIST,
        help: "Hosts that a jar may reach: \"example.com\", \"*.example.com\", \"git.example.com:22\". No port means 80 and 443.",
        read: |text| parsed(text).map(Setting::AllowHost),
    },
    Key {
        name: "network.requests",
        default: LIST,
        help: "Requests that a jar may send to hosts that are not allowed outright: \"GET docs.example.com\", \"POST api.example.com/v1/search\", \"github.com/owner/repository\".",
        read: |text| parsed(text).map(Setting::AllowRequest),
    },
    Key {
        name: "network.deny",
        default: LIST,
        help: "Hosts that no jar and no tool call may reach. No port means every port.",
        read: |text| parsed(text).map(Setting::DenyHost),
    },
    Key {
        name: "network.host_ports",
        default: LIST,
        help: "Ports on your machine's loopback that a jar may reach, such as 5432.",
        read: |text| port(text).map(Setting::HostPort),
    },
    Key {
        name: "network.publish",
        default: LIST,
        help: "Ports in the jar that you can reach from your machine, such as 3000.",
        read: |text| port(text).map(Setting::Publish),
    },
    Key {
        name: "network.agent_hosts",
        default: "true",
        help: "Allow the agent its own model and login hosts.",
        read: |text| switch(text).map(Setting::AgentHosts),
    },
    Key {
        name: "network.registries",
        default: "true",
        help: "Allow downloads from the registries that your package managers are set to use.",
        read: |text| switch(text).map(Setting::Registries),
    },
    Key {
        name: "network.code_hosts",
        default: "true",
        help: "Let a jar read GitHub and GitLab.",
        read: |text| switch(text).map(Setting::CodeHosts),
    },
    Key {
        name: "network.env_ports",
        default: "true",
        help: "Offer the loopback ports that the project's .env and compose files name.",
        read: |text| switch(text).map(Setting::EnvPorts),
    },
    Key {
        name: "paths.allow",
        default: LIST,
        help: "Paths that the built-in rules leave alone and a jar sees as they are: \"~/notes\", \"/opt/data\", \"fixtures/*.pem\".",
        read: |text| Ok(Setting::Path(parsed(text)?, Treatment::Allow)),
    },
    Key {
        name: "paths.ask",
        default: LIST,
        help: "Paths that a tool call may touch only if you agree.",
        read: |text| parsed(text).map(Setting::AskPath),
    },
    Key {
        name: "paths.shadow",
        default: LIST,
        help: "Paths that no tool call may touch, and where a jar finds made-up contents.",
        read: |text| Ok(Setting::Path(parsed(text)?, Treatment::Shadow)),
    },
    Key {
        name: "paths.deny",
        default: LIST,
        help: "Paths that no tool call may touch and no jar can read.",
        read: |text| Ok(Setting::Path(parsed(text)?, Treatment::Deny)),
    },
    Key {
        name: "commands.allow",
        default: LIST,
        help: "Commands that the built-in rules leave alone: a program and words among its arguments, as in \"docker volume rm\".",
        read: |text| Ok(Setting::Command(parsed(text)?, Verdict::Allow)),
    },
    Key {
        name: "commands.ask",
        default: LIST,
        help: "Commands that run only if you agree.",
        read: |text| Ok(Setting::Command(parsed(text)?, Verdict::Ask)),
    },
    Key {
        name: "commands.deny",
        default: LIST,
        help: "Commands that are refused.",
        read: |text| Ok(Setting::Command(parsed(text)?, Verdict::Deny)),
    },
    Key {
        name: "guard.mode",
        default: "\"enforce\"",
        help: "\"observe\" records what the rules match and stops nothing.",
        read: |text| {
            choice(text, &[("enforce", false), ("observe", true)]).map(Setting::ObserveOnly)
        },
    },
    Key {
        name: "guard.on_error",
        default: "\"deny\"",
        help: "\"allow\" lets a call through when it cannot be judged. No project can set it.",
        read: |text| choice(text, &[("deny", false), ("allow", true)]).map(Setting::FailOpen),
    },
    Key {
        name: "guard.unattended",
        default: "false",
        help: "Nobody is there to answer, so refuse instead of asking.",
        read: |text| switch(text).map(Setting::Unattended),
    },
    Key {
        name: "intel.preset",
        default: "\"default\"",
        help: "\"corroborated\" makes one feed warn, two block and three quarantine. No project can set this or any other key of [intel].",
        read: |text| {
            let all = [("default", false), ("corroborated", true)];
            intel(choice(text, &all).map(IntelSetting::Corroborated))
        },
    },
    Key {
        name: "intel.block",
        default: "1",
        help: "How many independent feeds must list a package to block it. Fewer only warn.",
        read: |text| intel(feeds(text).map(IntelSetting::Block)),
    },
    Key {
        name: "intel.block_critical",
        default: "\"same\"",
        help: "The same for claims rated critical, or not rated.",
        read: |text| block_at(Severity::Critical, text),
    },
    Key {
        name: "intel.block_high",
        default: "\"same\"",
        help: "The same for claims rated high.",
        read: |text| block_at(Severity::High, text),
    },
    Key {
        name: "intel.block_medium",
        default: "\"same\"",
        help: "The same for claims rated medium.",
        read: |text| block_at(Severity::Medium, text),
    },
    Key {
        name: "intel.block_low",
        default: "\"same\"",
        help: "The same for claims rated low.",
        read: |text| block_at(Severity::Low, text),
    },
    Key {
        name: "intel.quarantine",
        default: "2",
        help: "How many independent feeds must list a package before installed copies may be quarantined.",
        read: |text| intel(feeds(text).map(IntelSetting::Quarantine)),
    },
    Key {
        name: "intel.signed_only",
        default: "false",
        help: "Count only feeds whose signature was verified. The others then only warn.",
        read: |text| intel(switch(text).map(IntelSetting::SignedOnly)),
    },
    Key {
        name: "intel.refresh",
        default: "\"2h\"",
        help: "The age at which feeds are fetched again in the background, or \"none\".",
        read: |text| intel(limit(text, duration).map(IntelSetting::Refresh)),
    },
    Key {
        name: "intel.osv",
        default: "\"https://storage.googleapis.com/osv-vulnerabilities\"",
        help: "Where OSV's exports are, or \"off\".",
        read: |text| intel(IntelSetting::address("osv", text)),
    },
    Key {
        name: "intel.datadog",
        default: "\"https://raw.githubusercontent.com/DataDog/malicious-software-packages-dataset/main/samples\"",
        help: "Where DataDog's manifests are, or \"off\".",
        read: |text| intel(IntelSetting::address("datadog", text)),
    },
    Key {
        name: "intel.bumblebee",
        default: "\"https://api.github.com/repos/perplexityai/bumblebee/contents/threat_intel\"",
        help: "Where Bumblebee's catalogs are listed, or \"off\".",
        read: |text| intel(IntelSetting::address("bumblebee", text)),
    },
    Key {
        name: "intel.socket",
        default: "\"https://api.socket.dev\"",
        help: "Socket's API, which is asked only if BELLJAR_SOCKET_TOKEN is set, or \"off\".",
        read: |text| intel(IntelSetting::address("socket", text)),
    },
    Key {
        name: "intel.socket_org",
        default: "\"none\"",
        help: "Your organisation at Socket, if the token has several.",
        read: |text| intel(limit(text, parsed).map(IntelSetting::SocketOrg)),
    },
    Key {
        name: "intel.feeds",
        default: LIST,
        help: "Your company's feeds in OSV format, each as \"NAME URL MINISIGN-PUBLIC-KEY\".",
        read: |text| intel(parsed(text).map(IntelSetting::Company)),
    },
    Key {
        name: "jar.mounts",
        default: LIST,
        help: "Files, directories and variables to pass into a jar: \"~/.config/tool\", \"API_TOKEN\".",
        read: |text| mount(text).map(Setting::Mount),
    },
    Key {
        name: "jar.read_only",
        default: "false",
        help: "Make the project read-only.",
        read: |text| switch(text).map(Setting::ReadOnly),
    },
    Key {
        name: "jar.contain",
        default: "true",
        help: "Cut the network when a decoy is opened.",
        read: |text| switch(text).map(Setting::Contain),
    },
    Key {
        name: "jar.ssh_agent",
        default: "\"ask\"",
        help: "Let a jar use your SSH agent: \"no\", \"ask\" or \"yes\".",
        read: |text| {
            let all = [("no", SshAgent::No), ("ask", SshAgent::Ask), ("yes", SshAgent::Yes)];
            choice(text, &all).map(Setting::SshAgent)
        },
    },
    Key {
        name: "jar.image",
        default: "\"\"",
        help: "Build jars from this image, in a Podman or Docker container. Empty uses the host's own programs.",
        read: |text| Ok(Setting::Image(text.to_owned())),
    },
    Key {
        name: "secrets.broker",
        default: LIST,
        help: "Secrets that a jar may use and not hold, each with the host that receives it: \"GH_TOKEN=api.github.com\". No project can set it.",
        read: |text| broker::recipient(text).map(|(name, to)| Setting::Secret(name, to)),
    },
    Key {
        name: "secrets.files",
        default: LIST,
        help: "Brokered secrets whose value is in a file: \"API_TOKEN=~/.config/api/token\". No project can set it.",
        read: |text| broker::file(text).map(|(name, from)| Setting::SecretSource(name, from)),
    },
    Key {
        name: "secrets.commands",
        default: LIST,
        help: "Brokered secrets whose value a command prints: \"GH_TOKEN=gh auth token\". No project can set it.",
        read: |text| broker::command(text).map(|(name, from)| Setting::SecretSource(name, from)),
    },
    Key {
        name: "downloads.min_age",
        default: "\"48h\"",
        help: "How long a version must have been out before a jar may download it, or \"none\". Versions that you locked are exempt.",
        read: |text| {
            let age = if text.trim() == "0" { None } else { limit(text, duration)? };
            Ok(Setting::Download(DownloadSetting::MinAge(age)))
        },
    },
    Key {
        name: "downloads.allow_young",
        default: LIST,
        help: "Packages that may be downloaded however new they are: \"npm:left-pad@1.3.0\", \"pypi:ruff\".",
        read: |text| Ok(Setting::Download(DownloadSetting::AllowYoung(parsed(text)?))),
    },
    Key {
        name: "downloads.private",
        default: LIST,
        help: "Your own packages and their registry, which is then allowed: \"@acme=https://npm.example\". They skip the minimum age and public advisories.",
        read: |text| Ok(Setting::Download(DownloadSetting::Private(parsed(text)?))),
    },
    Key {
        name: "downloads.scripts",
        default: "\"all\"",
        help: "\"listed\" skips the install scripts of npm packages that allow_scripts does not name.",
        read: |text| {
            let only = choice(text, &[("all", false), ("listed", true)])?;
            Ok(Setting::Download(DownloadSetting::OnlyListedScripts(only)))
        },
    },
    Key {
        name: "downloads.allow_scripts",
        default: LIST,
        help: "Packages whose install scripts run when scripts is \"listed\": \"esbuild\", \"@acme\".",
        read: |text| Ok(Setting::Download(DownloadSetting::AllowScripts(parsed(text)?))),
    },
    Key {
        name: "limits.memory",
        default: "\"none\"",
        help: "The most memory that a jar may use, such as \"8 GiB\".",
        read: |text| limit(text, size).map(Setting::Memory),
    },
    Key {
        name: "limits.processes",
        default: "\"none\"",
        help: "The most processes and threads in a jar, such as 2000.",
        read: |text| limit(text, count).map(Setting::Processes),
    },
    Key {
        name: "limits.time",
        default: "\"none\"",
        help: "The longest that a jar may run, such as \"90m\".",
        read: |text| limit(text, duration).map(Setting::Time),
    },
    Key {
        name: "record.outputs",
        default: "false",
        help: "Record tools' outputs, redacted, and not only their hashes.",
        read: |text| switch(text).map(Setting::RecordOutputs),
    },
    Key {
        name: "quarantine.enabled",
        default: "false",
        help: "Whether `belljar quarantine`, and the rescan after a sync, move corroborated malware aside. Otherwise they only say so.",
        read: |text| switch(text).map(Setting::Quarantine),
    },
    Key {
        name: "undo.keep",
        default: "\"30d\"",
        help: "How long snapshots are kept.",
        read: |text| duration(text).map(Setting::UndoKeep),
    },
];

impl Key {
    pub(super) fn find(name: &str) -> Option<&'static Self> {
        KEYS.iter().find(|key| key.name == name)
    }

    pub(super) fn is_list(&self) -> bool {
        self.default == LIST
    }
}

/// What holds for a single-valued key while no layer sets it.
pub(super) fn default_for(name: &str, setting: &Setting) -> Option<Setting> {
    match *setting {
        Setting::Rule(rule, _) => Some(Setting::Rule(rule, rule.default)),
        _ => Key::find(name).and_then(|key| (key.read)(key.default.trim_matches('"')).ok()),
    }
}

const MODES: [(&str, Mode); 4] =
    [("deny", Mode::Deny), ("ask", Mode::Ask), ("observe", Mode::Observe), ("off", Mode::Off)];

/// As it is written under `[rules]`.
pub fn mode_name(mode: Mode) -> &'static str {
    MODES.iter().find(|(_, known)| *known == mode).map_or("", |(name, _)| name)
}

pub(super) fn rule_mode(rule: &'static Rule, text: &str) -> Result<Setting, String> {
    choice(text, &MODES).map(|mode| Setting::Rule(rule, mode))
}

fn choice<T: Copy>(text: &str, all: &[(&str, T)]) -> Result<T, String> {
    let chosen = all.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
    chosen.map(|&(_, value)| value).ok_or_else(|| {
        let names: Vec<_> = all.iter().map(|(name, _)| format!("{name:?}")).collect();
        format!("write one of {}", names.join(", "))
    })
}

fn switch(text: &str) -> Result<bool, String> {
    choice(text, &[("true", true), ("false", false)]).map_err(|_| "write true or false".into())
}

fn parsed<T: FromStr<Err: Display>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: T::Err| error.to_string())
}

fn port(text: &str) -> Result<u16, String> {
    let port = text.trim().parse().ok().filter(|&port| port > 0);
    port.ok_or_else(|| "a port is a number from 1 to 65535".into())
}

pub(super) fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn mount(text: &str) -> Result<Mount, String> {
    match text.trim() {
        "" => Err("name a path or a variable".into()),
        name if is_variable(name) => Ok(Mount::Variable(name.to_owned())),
        path if path.starts_with('$') => {
            Err("write a variable's name without $, and ~ for your home".into())
        }
        path if path.split_once('=').is_some_and(|(name, _)| is_variable(name)) => {
            Err("name the variable only; its value comes from your environment".into())
        }
        path => Ok(Mount::Path(path.into())),
    }
}

fn limit<T>(text: &str, read: fn(&str) -> Result<T, String>) -> Result<Option<T>, String> {
    if text.trim().eq_ignore_ascii_case("none") { Ok(None) } else { read(text).map(Some) }
}

fn size(text: &str) -> Result<u64, String> {
    let bytes = parse_size::parse_size(text.trim()).ok().filter(|&bytes| bytes >= 1_000_000);
    bytes.ok_or_else(|| "write a size of at least 1 MB with its unit, such as \"8 GiB\"".into())
}

fn count(text: &str) -> Result<u64, String> {
    let count = text.trim().parse().ok().filter(|&count| count > 0);
    count.ok_or_else(|| "write a whole number above 0".into())
}

fn intel(read: Result<IntelSetting, String>) -> Result<Setting, String> {
    read.map(Setting::Intel)
}

fn feeds(text: &str) -> Result<usize, String> {
    count(text).map(|count| count as usize)
}

fn block_at(severity: Severity, text: &str) -> Result<Setting, String> {
    let own = if text.trim().eq_ignore_ascii_case("same") { None } else { Some(feeds(text)?) };
    Ok(Setting::Intel(IntelSetting::BlockAt(severity, own)))
}

fn duration(text: &str) -> Result<Duration, String> {
    let span = text.trim().to_ascii_lowercase().parse::<Span>();
    let signed = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let time = signed.and_then(Duration::try_from).ok().filter(|time| time.as_secs() > 0);
    time.ok_or_else(|| "write a time with its unit, such as \"30s\", \"90m\" or \"14d\"".into())
}
