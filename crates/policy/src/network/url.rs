//! The web address of a registry or of one of its files.

use std::fmt;

use super::{Host, HostPattern};

/// Holds no user, password or query, and so may be stored.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Url {
    pub secure: bool,
    pub host: Host,
    pub port: u16,
    /// Without a final slash.
    pub path: String,
}

impl Url {
    pub fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.trim_start_matches("sparse+").split_once("://")?;
        let secure = match &scheme.to_ascii_lowercase()[..] {
            "https" => true,
            "http" => false,
            _ => return None,
        };
        let rest = rest.split(['?', '#']).next()?;
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        // Not left to a URL parser: a user may be an unexpanded `${VARIABLE}`.
        let (host, port) = Host::with_port(authority.rsplit('@').next()?).ok()?;
        let port = port.unwrap_or(default_port(secure));
        Some(Self { secure, host, port, path: path.trim_end_matches('/').to_owned() })
    }

    /// Every address in a text, in order.
    pub fn all_in(text: &str) -> impl Iterator<Item = Self> {
        let words = text.split(|c: char| c.is_whitespace() || "\"'`<>(),|=\\".contains(c));
        words.filter_map(Self::parse)
    }

    pub fn origin(&self) -> Self {
        Self { path: String::new(), ..self.clone() }
    }

    /// Every name of the loopback is one host.
    pub fn is_at(&self, host: &Host, port: u16) -> bool {
        self.port == port && (self.host == *host || self.host.is_loopback() && host.is_loopback())
    }

    /// Whether a file at `other` belongs to the registry whose index is here.
    pub fn holds(&self, other: &Self) -> bool {
        // Files lie beside these indexes, not below them.
        let indexes = ["/simple", "/+simple", "/index", "/v3/index.json", "/index.json"];
        let root = indexes.iter().find_map(|it| self.path.strip_suffix(it)).unwrap_or(&self.path);
        let rest = other.path.strip_prefix(root).filter(|_| self.is_at(&other.host, other.port));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// `None` for the host's loopback, which only `--host-port` opens.
    pub fn pattern(&self) -> Option<HostPattern> {
        format!("{}:{}", self.host, self.port).parse().ok()
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { secure, host, port, path } = self;
        write!(f, "{}://{host}", if *secure { "https" } else { "http" })?;
        if *port != default_port(*secure) {
            write!(f, ":{port}")?;
        }
        f.write_str(path)
    }
}

fn default_port(secure: bool) -> u16 {
    if secure { 443 } else { 80 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_keeps_no_credentials() {
        for (text, kept) in [
            ("https://me:p@ss@Registry.example/a/?token=1", "https://registry.example/a"),
            ("sparse+http://${USER}:${KEY}@registry.example:81/", "http://registry.example:81"),
        ] {
            assert_eq!(Url::parse(text).unwrap().to_string(), kept);
        }
        assert_eq!(Url::parse("file:///srv/packages"), None);
    }

    #[test]
    fn a_grant_is_for_one_port_and_never_for_loopback() {
        let pattern = |text| Url::parse(text).unwrap().pattern().map(|p| p.to_string());
        assert_eq!(pattern("https://registry.example/a").unwrap(), "registry.example:443");
        assert_eq!(pattern("http://localhost:4873"), None);
    }
}
