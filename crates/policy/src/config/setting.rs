//! What one value does to a configuration, and how loose it is.

use std::path::Path;
use std::time::Duration;

use belljar_event::{Layer, Verdict};

use super::{Config, Mount, Offers, PathRule, Recipient, Source, SshAgent, Treatment, Written};
use crate::downloads::DownloadSetting;
use crate::network::{HostPattern, RequestRule};
use crate::packages::IntelSetting;
use crate::{CommandPattern, CustomRule, Layered, Mode, PathPattern, Rule, Subject};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry {
    pub setting: Setting,
    pub written: Written,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Setting {
    Access(Access),
    AllowHost(HostPattern),
    AllowRequest(RequestRule),
    DenyHost(HostPattern),
    HostPort(u16),
    Publish(u16),
    AgentHosts(bool),
    Registries(bool),
    CodeHosts(bool),
    EnvPorts(bool),
    Path(PathPattern, Treatment),
    AskPath(PathPattern),
    Command(CommandPattern, Verdict),
    Mount(Mount),
    Secret(String, Recipient),
    SecretSource(String, Source),
    ReadOnly(bool),
    Contain(bool),
    SshAgent(SshAgent),
    Image(String),
    Memory(Option<u64>),
    Processes(Option<u64>),
    Time(Option<Duration>),
    UndoKeep(Duration),
    Intel(IntelSetting),
    Download(DownloadSetting),
    Quarantine(bool),
    ObserveOnly(bool),
    FailOpen(bool),
    Unattended(bool),
    RecordOutputs(bool),
    Rule(&'static Rule, Mode),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    None,
    Listed,
    Open,
}

pub(super) enum Looseness {
    /// An item of a list that gives something.
    Grant,
    /// An item of a list that takes something away.
    Restriction,
    /// A single value. Of two for one key, the higher is the looser.
    Level(u64),
}

impl Setting {
    pub fn looseness(&self) -> Looseness {
        Looseness::Level(match *self {
            Self::AllowHost(_)
            | Self::AllowRequest(_)
            | Self::HostPort(_)
            | Self::Publish(_)
            | Self::Mount(_)
            | Self::Image(_)
            | Self::Secret(..)
            | Self::SecretSource(..)
            | Self::Path(_, Treatment::Allow)
            | Self::Command(_, Verdict::Allow) => return Looseness::Grant,
            Self::DenyHost(_) | Self::Path(..) | Self::AskPath(_) | Self::Command(..) => {
                return Looseness::Restriction;
            }
            Self::AgentHosts(loose)
            | Self::Registries(loose)
            | Self::CodeHosts(loose)
            | Self::EnvPorts(loose)
            | Self::ObserveOnly(loose)
            | Self::FailOpen(loose)
            | Self::Quarantine(loose)
            | Self::RecordOutputs(loose) => loose.into(),
            Self::ReadOnly(strict) | Self::Contain(strict) | Self::Unattended(strict) => {
                (!strict).into()
            }
            Self::Access(access) => access as u64,
            Self::SshAgent(forwarding) => forwarding as u64,
            Self::Memory(limit) | Self::Processes(limit) => limit.unwrap_or(u64::MAX),
            Self::Time(limit) => limit.map_or(u64::MAX, |time| time.as_secs()),
            Self::Intel(ref setting) => {
                return setting.level().map_or(Looseness::Restriction, Looseness::Level);
            }
            Self::Download(ref setting) => {
                return setting.level().map_or(Looseness::Grant, Looseness::Level);
            }
            Self::UndoKeep(time) => u64::MAX - time.as_secs(),
            Self::Rule(_, mode) => Mode::Deny as u64 - mode as u64,
        })
    }

    /// Whether not even a trusted project may set it.
    pub fn is_user_only(&self) -> bool {
        matches!(
            self,
            Self::FailOpen(true) | Self::Intel(_) | Self::Secret(..) | Self::SecretSource(..)
        )
    }

    /// Whether, from the system's file, it only ever limits what other layers set.
    pub fn is_cap(&self) -> bool {
        use IntelSetting::{Block, Corroborated};
        matches!(self, Self::Rule(..) | Self::Intel(Block(_) | Corroborated(_)))
    }

    pub fn is_looser_than(&self, other: &Self) -> bool {
        matches!(
            (self.looseness(), other.looseness()),
            (Looseness::Level(this), Looseness::Level(that)) if this > that
        )
    }

    pub fn apply(self, config: &mut Config, layer: Layer, home: &Path) {
        let mut guard = |subject, verdict| {
            config.rules.custom.push(Layered { value: CustomRule { subject, verdict }, layer });
        };
        match self {
            Self::Access(access) => {
                config.network.open = access == Access::Open;
                if access == Access::None {
                    config.network.allow.clear();
                    config.network.registries.clear();
                    config.network.requests.clear();
                    config.network.code_hosts = false;
                    config.network.host_ports.clear();
                    config.offers =
                        Offers { agent_hosts: false, registries: false, env_ports: false };
                }
            }
            // Letting a jar reach a host is no reason to let a call send it secrets.
            Self::AllowHost(host) => config.network.allow.push(host),
            Self::AllowRequest(rule) => add(&mut config.network.requests, rule),
            Self::DenyHost(host) => {
                guard(Subject::Host(host.clone()), Verdict::Deny);
                config.network.deny.push(host);
            }
            Self::HostPort(port) => config.network.host_ports.extend([port]),
            Self::Publish(port) => add(&mut config.publish, port),
            Self::AgentHosts(offered) => config.offers.agent_hosts = offered,
            Self::Registries(offered) => config.offers.registries = offered,
            Self::CodeHosts(offered) => config.network.code_hosts = offered,
            Self::EnvPorts(offered) => config.offers.env_ports = offered,
            Self::Path(pattern, treatment) => {
                let verdict = match treatment {
                    Treatment::Allow => Verdict::Allow,
                    Treatment::Shadow | Treatment::Deny => Verdict::Deny,
                };
                guard(Subject::Path(pattern.clone()), verdict);
                config.paths.push(PathRule { pattern, treatment });
            }
            Self::AskPath(pattern) => guard(Subject::Path(pattern), Verdict::Ask),
            Self::Command(pattern, verdict) => guard(Subject::Command(pattern), verdict),
            Self::Mount(mount) => add(&mut config.jar.mounts, mount.expanded(home)),
            Self::Secret(variable, recipient) => {
                let mut registries = config.network.registries.iter();
                let is_registry = registries.any(|it| recipient.includes(&it.host, it.port));
                match &recipient {
                    Recipient::Hosts(hosts) if !hosts.is_exact() => {
                        add(&mut config.network.allow, hosts.clone())
                    }
                    // A private registry's token must not open it for publishing.
                    _ if is_registry && layer != Layer::Flags => {}
                    Recipient::Hosts(hosts) => add(&mut config.network.allow, hosts.clone()),
                    Recipient::HostPort(port) => config.network.host_ports.extend(port),
                }
                config.secrets.recipients.entry(variable).or_default().insert(recipient);
            }
            Self::SecretSource(variable, source) => {
                config.secrets.sources.insert(variable, source);
            }
            Self::ReadOnly(read_only) => config.jar.read_only = read_only,
            Self::Contain(contain) => config.jar.contain = contain,
            Self::SshAgent(forwarding) => config.jar.ssh_agent = forwarding,
            Self::Image(name) => config.jar.image = Some(name).filter(|name| !name.is_empty()),
            Self::Memory(bytes) => config.limits.memory = bytes,
            Self::Processes(count) => config.limits.processes = count,
            Self::Time(time) => config.limits.time = time,
            Self::Intel(setting) => config.intel.apply(setting, layer),
            Self::Download(setting) => {
                if let DownloadSetting::Private(scope) = &setting {
                    config.network.registries.push(scope.registry.clone());
                }
                config.downloads.apply(setting);
            }
            Self::UndoKeep(time) => config.undo_keep = time,
            Self::Quarantine(enabled) => config.quarantine_enabled = enabled,
            Self::ObserveOnly(observe) => config.rules.observe_only = observe,
            Self::FailOpen(open) => config.guard.fail_open = open,
            Self::Unattended(unattended) => config.guard.unattended = unattended,
            Self::RecordOutputs(record) => config.guard.record_outputs = record,
            Self::Rule(rule, mode) => {
                config.rules.modes.push(Layered { value: (rule, mode), layer });
            }
        }
    }
}

impl Mount {
    pub(super) fn expanded(self, home: &Path) -> Self {
        match &self {
            Self::Path(path) => match path.strip_prefix("~") {
                Ok(inside) => Self::Path(home.join(inside)),
                Err(_) => self,
            },
            Self::Variable(_) => self,
        }
    }
}

fn add<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
