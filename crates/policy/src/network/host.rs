//! Host names, and the patterns that people write for them.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;
use std::sync::Arc;

/// The ports of a pattern that names none.
pub(super) const WEB_PORTS: [u16; 2] = [80, 443];

/// A valid host name, in lower case and without a final dot, that no resolver reads as an address.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Arc<str>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Host {
    Name(Name),
    Address(IpAddr),
}

/// `name`, `*.domain`, an IPv4 address or `[IPv6]`, with an optional `:PORT`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostPattern {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Hosts {
    Exact(Host),
    /// At any depth, but not the domain itself.
    Under(Name),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HostError {
    #[error("the host is empty; write a name such as example.com")]
    Empty,
    #[error("this is a URL; write only its host: {0}")]
    Url(String),
    #[error("address ranges are not supported; write each address")]
    Range,
    #[error("this is your machine's own loopback; offer its port with --host-port {0}")]
    Loopback(String),
    #[error("to allow every host, use --profile observe")]
    Everything,
    #[error("`*` can stand only at the start of a domain, as in *.example.com")]
    Wildcard,
    #[error("{0:?} is not a port; write a number from 1 to 65535")]
    Port(String),
    #[error("write an IPv6 address in brackets: [{0}]")]
    Unbracketed(Ipv6Addr),
    #[error("this is not a valid address; write one like 203.0.113.7 or [2001:db8::7]")]
    Address,
    #[error("write an international name in its ASCII form, which starts with xn--")]
    International,
    #[error("{0:?} separates hosts; give each host on its own")]
    List(char),
    #[error("a host name cannot contain {0:?}")]
    Character(char),
    #[error("a host name has at most 253 characters, and 1 to 63 between its dots")]
    Length,
}

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn is_under(&self, domain: &str) -> bool {
        self.0.strip_suffix(domain).is_some_and(|rest| rest.ends_with('.'))
    }
}

impl FromStr for Name {
    type Err = HostError;

    fn from_str(text: &str) -> Result<Self, HostError> {
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        match name.chars().find(|c| !c.is_ascii_alphanumeric() && !"-_.".contains(*c)) {
            Some('*') => return Err(HostError::Wildcard),
            Some(c @ (',' | ' ')) => return Err(HostError::List(c)),
            Some(c) if c.is_alphabetic() => return Err(HostError::International),
            Some(c) => return Err(HostError::Character(c)),
            None if name.is_empty() => return Err(HostError::Empty),
            None => {}
        }
        if name.len() > 253 || name.split('.').any(|label| !(1..=63).contains(&label.len())) {
            return Err(HostError::Length);
        }
        // `getaddrinfo` reads `127.1` and `0x7f000001` as addresses.
        let last = name.rsplit('.').next().unwrap_or_default();
        let (digits, radix) = last.strip_prefix("0x").map_or((last, 10), |hex| (hex, 16));
        if digits.chars().all(|c| c.is_digit(radix)) {
            return Err(HostError::Address);
        }
        Ok(Self(name.into()))
    }
}

impl Host {
    /// Splits `HOST[:PORT]`, as it stands in a URL or a Host header.
    pub fn with_port(text: &str) -> Result<(Self, Option<u16>), HostError> {
        if let Ok(address) = text.parse() {
            return Err(HostError::Unbracketed(address));
        }
        match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => match port.parse() {
                Ok(number @ 1..) => Ok((host.parse()?, Some(number))),
                _ => Err(HostError::Port(port.to_owned())),
            },
            None => Ok((text.parse()?, None)),
        }
    }

    pub fn is_loopback(&self) -> bool {
        match self {
            Self::Name(name) => name.as_str() == "localhost" || name.is_under("localhost"),
            Self::Address(address) => address.is_loopback() || address.is_unspecified(),
        }
    }
}

impl From<IpAddr> for Host {
    fn from(address: IpAddr) -> Self {
        Self::Address(address.to_canonical())
    }
}

impl FromStr for Host {
    type Err = HostError;

    fn from_str(text: &str) -> Result<Self, HostError> {
        if let Some(rest) = text.strip_prefix('[') {
            let address = rest.strip_suffix(']').and_then(|inner| inner.parse().ok());
            return address.map(|address| IpAddr::V6(address).into()).ok_or(HostError::Address);
        }
        text.parse::<IpAddr>().map(Self::from).or_else(|_| text.parse().map(Self::Name))
    }
}

impl HostPattern {
    pub fn port(&self) -> Option<u16> {
        self.port
    }

    /// The narrowest pattern to offer someone who wants this destination.
    pub fn for_destination(host: Host, port: u16) -> Self {
        Self { hosts: Hosts::Exact(host), port: (!WEB_PORTS.contains(&port)).then_some(port) }
    }

    /// Whether the pattern allows this port of the host or, given no port, any port of it.
    pub fn grants(&self, host: &Host, port: Option<u16>) -> bool {
        self.names(host)
            && port.is_none_or(|port| self.port.map_or(WEB_PORTS.contains(&port), |p| p == port))
    }

    pub(super) fn or_port(self, port: u16) -> Self {
        Self { port: self.port.or(Some(port)), ..self }
    }

    pub(crate) fn denies(&self, host: &Host, port: Option<u16>) -> bool {
        self.names(host) && (self.port.is_none() || self.port == port)
    }

    pub(crate) fn is_exact(&self) -> bool {
        matches!(self.hosts, Hosts::Exact(_))
    }

    fn names(&self, host: &Host) -> bool {
        match (&self.hosts, host) {
            (Hosts::Exact(exact), _) => exact == host,
            (Hosts::Under(domain), Host::Name(name)) => name.is_under(domain.as_str()),
            (Hosts::Under(_), Host::Address(_)) => false,
        }
    }
}

impl FromStr for HostPattern {
    type Err = HostError;

    fn from_str(text: &str) -> Result<Self, HostError> {
        let text = text.trim();
        if text == "*" {
            return Err(HostError::Everything);
        }
        if text.split_once('/').is_some_and(|(address, bits)| {
            address.parse::<IpAddr>().is_ok() && bits.parse::<u8>().is_ok()
        }) {
            return Err(HostError::Range);
        }
        if text.contains(['/', '@']) {
            let after_scheme = text.split_once("://").map_or(text, |(_, rest)| rest);
            let authority = after_scheme.split(['/', '?', '#']).next().unwrap_or_default();
            let pattern: Self = authority.rsplit('@').next().unwrap_or_default().parse()?;
            return Err(HostError::Url(pattern.to_string()));
        }
        let domain = text.strip_prefix("*.");
        let (host, port) = Host::with_port(domain.unwrap_or(text))?;
        if host.is_loopback() {
            return Err(HostError::Loopback(port.map_or("PORT".to_owned(), |p| p.to_string())));
        }
        let hosts = match (domain, host) {
            (None, host) => Hosts::Exact(host),
            (Some(_), Host::Name(name)) => Hosts::Under(name),
            (Some(_), Host::Address(_)) => return Err(HostError::Wildcard),
        };
        Ok(Self { hosts, port })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(f),
            Self::Address(IpAddr::V4(address)) => address.fmt(f),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.hosts {
            Hosts::Exact(host) => host.fmt(f)?,
            Hosts::Under(domain) => write!(f, "*.{domain}")?,
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_fold_to_one_pattern() {
        for (text, folded) in [
            ("Example.COM.", "example.com"),
            (" *.Example.com.:8443\r", "*.example.com:8443"),
            ("my_service", "my_service"),
            ("203.0.113.7:22", "203.0.113.7:22"),
            ("[2001:DB8:0::7]", "[2001:db8::7]"),
            ("[::ffff:203.0.113.7]:80", "203.0.113.7:80"),
        ] {
            assert_eq!(text.parse::<HostPattern>().unwrap().to_string(), folded);
        }
    }

    #[test]
    fn mistakes_are_named() {
        use HostError::*;
        for (text, error) in [
            ("", Empty),
            (":80", Empty),
            ("https://me:pw@Example.com:8443/a@b?c", Url("example.com:8443".into())),
            ("example.com/path", Url("example.com".into())),
            ("10.0.0.0/8", Range),
            ("localhost:5432", Loopback("5432".into())),
            ("http://127.0.0.1:3000/", Loopback("3000".into())),
            ("[::1]", Loopback("PORT".into())),
            ("app.localhost", Loopback("PORT".into())),
            ("*", Everything),
            ("*example.com", Wildcard),
            ("a.*.com", Wildcard),
            ("*.203.0.113.7", Wildcard),
            ("example.com:0", Port("0".into())),
            ("example.com:65536", Port("65536".into())),
            ("example.com:", Port(String::new())),
            ("2001:db8::7", Unbracketed("2001:db8::7".parse().unwrap())),
            ("[example.com]", Address),
            ("127.1", Address),
            ("0x7f000001", Address),
            ("203.0.113.256", Address),
            ("bücher.example", International),
            ("a.test,b.test", List(',')),
            ("other.test\0.example.com", Character('\0')),
            ("a..test", Length),
            (&format!("{}.test", "a".repeat(64)), Length),
        ] {
            assert_eq!(text.parse::<HostPattern>(), Err(error), "{text:?}");
        }
    }
}
