//! Where a jar may connect.

mod address;
mod host;
mod requests;
mod risk;
mod url;

use std::collections::BTreeSet;

pub use address::Reach;
use belljar_event::Refusal;
pub use host::{Host, HostError, HostPattern, Name};
pub use requests::{
    MAX_QUERY_BODY, Request, RequestRule, RuleError, downloads_from, may_be_query, overrides,
};
pub use risk::risk;
pub use url::Url;

/// The default is closed: nothing is reachable.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NetworkPolicy {
    /// What the user allowed. Only an exact name or address here may lead to a private address.
    pub allow: Vec<HostPattern>,
    /// What belljar allows on the user's behalf, such as an agent's model hosts.
    pub implied: Vec<HostPattern>,
    /// Their hosts can be reached, for these requests only.
    pub requests: Vec<RequestRule>,
    /// The user's own, which can be reached wherever they are, for downloads only.
    pub registries: Vec<Url>,
    /// Whether GitHub and GitLab can be read.
    pub code_hosts: bool,
    /// Outranks every grant. A pattern without a port denies all ports.
    pub deny: Vec<HostPattern>,
    /// Allows every public host that is not denied.
    pub open: bool,
    /// The ports of the host's loopback that are offered to the jar.
    pub host_ports: BTreeSet<u16>,
    pub ceiling: Ceiling,
}

/// The most that any grant can give. `None` sets no limit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ceiling {
    pub hosts: Option<Vec<HostPattern>>,
    pub host_ports: Option<BTreeSet<u16>>,
    pub requests: Option<Vec<RequestRule>>,
}

impl NetworkPolicy {
    /// The ports that its grants name, other than those of the host's loopback.
    pub fn ports(&self) -> impl Iterator<Item = u16> {
        let patterns =
            self.allow.iter().chain(&self.implied).chain(self.requests.iter().map(|it| &it.hosts));
        patterns.filter_map(HostPattern::port).chain(self.registries.iter().map(|it| it.port))
    }

    /// Judges a connection or, without a port, whether any port of the host is reachable.
    pub fn judge(&self, host: &Host, port: Option<u16>) -> Result<Reach, Refusal> {
        if host.is_loopback() {
            return self.judge_host_port(host, port);
        }
        let grants = |pattern: &HostPattern| pattern.grants(host, port);
        if self.deny.iter().any(|pattern| pattern.denies(host, port))
            || self.ceiling.hosts.as_ref().is_some_and(|hosts| !hosts.iter().any(grants))
        {
            return Err(Refusal::Denied);
        }
        if let Host::Address(address) = host {
            // No grant would help, so this must not be reported as a missing one.
            Reach::Private.check(*address)?;
        }
        let mut named = self.allow.iter().chain(self.requests.iter().map(|rule| &rule.hosts));
        if named.clone().any(|pattern| pattern.is_exact() && grants(pattern))
            || self.is_registry(host, port)
        {
            return Ok(Reach::Private);
        }
        let is_readable = self.code_hosts && requests::is_code_host(host, port);
        if !(self.allows_outright(host, port) || named.any(grants) || is_readable) {
            return Err(Refusal::NotAllowed);
        }
        if let Host::Address(address) = host {
            Reach::Public.check(*address)?;
        }
        Ok(Reach::Public)
    }

    fn is_registry(&self, host: &Host, port: Option<u16>) -> bool {
        self.registries.iter().any(|it| it.is_at(host, port.unwrap_or(it.port)))
    }

    fn allows_outright(&self, host: &Host, port: Option<u16>) -> bool {
        self.open || self.allow.iter().chain(&self.implied).any(|it| it.grants(host, port))
    }

    fn judge_host_port(&self, host: &Host, port: Option<u16>) -> Result<Reach, Refusal> {
        let port = port.ok_or(Refusal::HostPortNotOffered)?;
        if self.ceiling.host_ports.as_ref().is_some_and(|ports| !ports.contains(&port)) {
            Err(Refusal::Denied)
        } else if self.host_ports.contains(&port) || self.is_registry(host, Some(port)) {
            Ok(Reach::Loopback)
        } else {
            Err(Refusal::HostPortNotOffered)
        }
    }
}

#[cfg(test)]
mod tests {
    use Refusal::{Denied, ForbiddenAddress, HostPortNotOffered, NotAllowed};

    use super::*;

    fn patterns(texts: &[&str]) -> Vec<HostPattern> {
        texts.iter().map(|text| text.parse().unwrap()).collect()
    }

    fn judge(policy: &NetworkPolicy, host: &str, port: u16) -> Result<Reach, Refusal> {
        policy.judge(&host.parse().unwrap(), Some(port))
    }

    #[test]
    fn the_default_is_closed() {
        let policy = NetworkPolicy::default();
        assert_eq!(judge(&policy, "example.com", 443), Err(NotAllowed));
        assert_eq!(judge(&policy, "203.0.113.10", 443), Err(NotAllowed));
        assert_eq!(judge(&policy, "localhost", 5432), Err(HostPortNotOffered));
    }

    #[test]
    fn grants_cover_their_hosts_and_ports_only() {
        let policy = NetworkPolicy {
            allow: patterns(&["a.test", "*.b.test", "git.test:22", "10.1.2.3:8080"]),
            implied: patterns(&["model.test"]),
            ..NetworkPolicy::default()
        };
        for (host, port, expected) in [
            ("a.test", 80, Ok(Reach::Private)),
            ("A.Test.", 443, Ok(Reach::Private)),
            ("a.test", 22, Err(NotAllowed)),
            ("x.a.test", 443, Err(NotAllowed)),
            ("x.y.b.test", 443, Ok(Reach::Public)),
            ("b.test", 443, Err(NotAllowed)),
            ("xb.test", 443, Err(NotAllowed)),
            ("x.b.test.other.test", 443, Err(NotAllowed)),
            ("git.test", 22, Ok(Reach::Private)),
            ("git.test", 443, Err(NotAllowed)),
            ("10.1.2.3", 8080, Ok(Reach::Private)),
            ("[::ffff:10.1.2.3]", 8080, Ok(Reach::Private)),
            ("model.test", 443, Ok(Reach::Public)),
        ] {
            assert_eq!(judge(&policy, host, port), expected, "{host}:{port}");
        }
        assert_eq!(policy.judge(&"git.test".parse().unwrap(), None), Ok(Reach::Private));
    }

    #[test]
    fn a_denial_outranks_every_grant() {
        let policy = NetworkPolicy {
            allow: patterns(&["a.test:22", "b.test"]),
            deny: patterns(&["a.test", "b.test:80"]),
            open: true,
            ..NetworkPolicy::default()
        };
        assert_eq!(judge(&policy, "a.test", 22), Err(Denied));
        assert_eq!(judge(&policy, "b.test", 80), Err(Denied));
        assert_eq!(judge(&policy, "b.test", 443), Ok(Reach::Private));
        assert_eq!(policy.judge(&"b.test".parse().unwrap(), None), Ok(Reach::Private));
    }

    #[test]
    fn an_open_network_is_the_public_one() {
        let policy = NetworkPolicy { open: true, ..NetworkPolicy::default() };
        assert_eq!(judge(&policy, "any.test", 9999), Ok(Reach::Public));
        assert_eq!(judge(&policy, "10.0.0.1", 80), Err(ForbiddenAddress("10.0.0.1".into())));
        assert_eq!(judge(&policy, "127.0.0.1", 80), Err(HostPortNotOffered));
    }

    #[test]
    fn no_grant_opens_a_link_local_address() {
        let policy = NetworkPolicy { allow: patterns(&["169.254.1.1"]), ..Default::default() };
        assert_eq!(judge(&policy, "169.254.1.1", 80), Err(ForbiddenAddress("169.254.1.1".into())));
    }

    #[test]
    fn nothing_passes_the_ceiling() {
        let policy = NetworkPolicy {
            allow: patterns(&["a.corp.test", "other.test"]),
            open: true,
            host_ports: [5432, 6379].into(),
            ceiling: Ceiling {
                hosts: Some(patterns(&["*.corp.test"])),
                host_ports: Some([5432].into()),
                requests: None,
            },
            ..NetworkPolicy::default()
        };
        assert_eq!(judge(&policy, "a.corp.test", 443), Ok(Reach::Private));
        assert_eq!(judge(&policy, "a.corp.test", 22), Err(Denied));
        assert_eq!(judge(&policy, "other.test", 443), Err(Denied));
        assert_eq!(judge(&policy, "localhost", 5432), Ok(Reach::Loopback));
        assert_eq!(judge(&policy, "[::1]", 6379), Err(Denied));
    }
}
