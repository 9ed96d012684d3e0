//! What the user can allow: a host, a host port, requests or packages.

mod file;

use std::fmt;
use std::str::FromStr;

use belljar_policy::config::Config;
use belljar_policy::downloads::{PackagePattern, PrivateScope};
use belljar_policy::network::{
    Host, HostError, HostPattern, NetworkPolicy, RequestRule, RuleError,
};
pub use file::GrantError;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grant {
    Host(HostPattern),
    /// On the loopback of the user's machine.
    HostPort(u16),
    Request(RequestRule),
    /// Packages that may be downloaded however new they are.
    Young(PackagePattern),
    Private(PrivateScope),
    /// An item of `secrets.broker`.
    Secret(String),
}

impl Grant {
    /// The narrowest grant that reaches this destination.
    pub fn for_destination(host: Host, port: u16) -> Self {
        match host.is_loopback() {
            true => Self::HostPort(port),
            false => Self::Host(HostPattern::for_destination(host, port)),
        }
    }

    /// Whether a denial or the ceiling would leave this grant with no effect. Wildcards are
    /// judged only when a jar connects.
    pub fn is_forbidden(&self, policy: &NetworkPolicy) -> bool {
        let destination = match self {
            Self::Host(_) | Self::HostPort(_) => Host::with_port(&self.to_string()).ok(),
            Self::Private(scope) => Some((scope.registry.host.clone(), Some(scope.registry.port))),
            Self::Request(rule) => {
                return policy.ceiling.requests.as_ref().is_some_and(|most| !most.contains(rule))
                    || Self::Host(rule.hosts.clone()).is_forbidden(policy);
            }
            Self::Young(_) | Self::Secret(_) => None,
        };
        destination.is_some_and(|(host, port)| {
            policy.judge(&host, port) == Err(belljar_event::Refusal::Denied)
        })
    }

    pub fn is_in(&self, config: &Config) -> bool {
        match self {
            Self::Request(rule) => config.network.requests.contains(rule),
            Self::Host(pattern) => config.network.allow.contains(pattern),
            Self::HostPort(port) => config.network.host_ports.contains(port),
            Self::Young(packages) => config.downloads.allow_young.contains(packages),
            Self::Private(scope) => config.downloads.private.contains(scope),
            Self::Secret(_) => false,
        }
    }
}

/// A place on the network, `ECOSYSTEM:NAME[@VERSION]`, or `PACKAGES=URL`.
impl FromStr for Grant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let is_package = text.split_once(':').is_some_and(|(ecosystem, rest)| {
            belljar_catalog::packages::ecosystem(ecosystem).is_some()
                && rest.parse::<u16>().is_err()
        });
        if text.contains("=http") {
            text.parse().map(Self::Private)
        } else if is_package {
            text.parse().map(Self::Young)
        } else {
            Self::of_place(text).map_err(|error| error.to_string())
        }
    }
}

impl Grant {
    /// `HOST[:PORT]`, a request rule, or a host port as `PORT` or `localhost:PORT`.
    fn of_place(text: &str) -> Result<Self, RuleError> {
        if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Self::of_place(&format!("localhost:{text}"));
        }
        match Host::with_port(text) {
            Ok((host, Some(port))) if host.is_loopback() => Ok(Self::HostPort(port)),
            _ => match text.parse() {
                Err(host @ (HostError::Url(_) | HostError::List(_))) => match text.parse() {
                    Err(RuleError::Everything | RuleError::Host(HostError::List(_))) => {
                        Err(host.into())
                    }
                    rule => rule.map(Self::Request),
                },
                Err(_) if text.contains(' ') => text.parse().map(Self::Request),
                host => Ok(Self::Host(host?)),
            },
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(pattern) => pattern.fmt(f),
            Self::Request(rule) => rule.fmt(f),
            Self::HostPort(port) => write!(f, "localhost:{port}"),
            Self::Young(packages) => packages.fmt(f),
            Self::Private(scope) => scope.fmt(f),
            Self::Secret(item) => item.fmt(f),
        }
    }
}
