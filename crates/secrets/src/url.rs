//! The parts of a URL, as positions in the text, since secrets are replaced where they stand.

use std::net::IpAddr;
use std::ops::Range;

pub(crate) struct Url<'a> {
    pub scheme: &'a str,
    /// `user:password`, without the `@`.
    pub userinfo: Option<Range<usize>>,
    pub host: &'a str,
    pub port: Option<u16>,
    /// Where the host begins.
    pub host_at: usize,
}

const LONGEST_AUTHORITY: usize = 4096;

impl<'a> Url<'a> {
    /// Reads a value that is one URL. `jdbc:postgresql://…` counts.
    pub fn parse(value: &'a str) -> Option<Self> {
        let colon = value.find("://")?;
        let is_scheme = |byte: u8| byte.is_ascii_alphanumeric() || b"+-.:".contains(&byte);
        (colon > 0 && value[..colon].bytes().all(is_scheme)).then(|| Self::at(value, colon))
    }

    /// Reads the URL whose `://` is at `colon`.
    pub fn at(text: &'a str, colon: usize) -> Self {
        let bytes = text.as_bytes();
        let letters = bytes[..colon].iter().rev().take_while(|byte| byte.is_ascii_alphanumeric());
        let scheme = &text[colon - letters.count()..colon];
        let start = colon + 3;
        let run = |from: usize, stops: &[u8]| {
            let rest = bytes[from..].iter().take(LONGEST_AUTHORITY);
            let length = rest.take_while(|byte| **byte > b' ' && !stops.contains(byte)).count();
            text.floor_char_boundary(from + length)
        };
        // People leave `@`, `#` and `?` unescaped in passwords, so the last `@` ends them.
        let mut authority = &text[start..run(start, b"/\"'`<>")];
        // A slash after something that cannot be a port is in a password as well.
        let is_no_port = |(_, rest): (&str, &str)| {
            rest.contains(char::is_alphabetic) && !rest.contains(['$', '{', ']'])
        };
        if !authority.contains('@') && authority.split_once(':').is_some_and(is_no_port) {
            let longer = &text[start..run(start + authority.len(), b"\"'`<>@:")];
            authority = text[start..].get(..=longer.len()).unwrap_or(longer);
        }
        let userinfo = authority
            .rfind('@')
            .filter(|at| !authority[..*at].split(':').next().unwrap_or("").contains(['?', ',']))
            .map(|at| start..start + at);
        let host_at = userinfo.as_ref().map_or(start, |userinfo| userinfo.end + 1);
        let address = &text[host_at..run(host_at, b"/\"'`<>?#,;)\\")];
        let (host, port) = match address.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => (host, port.parse().ok()),
            _ => (address, None),
        };
        Self { scheme, userinfo, host, port, host_at }
    }

    pub fn is_loopback(&self) -> bool {
        is_loopback(self.host)
    }

    /// The port given, or else the one that the scheme's service usually has.
    pub fn service_port(&self) -> Option<u16> {
        self.port.or(match self.scheme {
            "postgres" | "postgresql" | "psycopg" | "psycopg2" | "asyncpg" => Some(5432),
            "mysql" | "mysql2" | "pymysql" | "mariadb" => Some(3306),
            "redis" | "rediss" => Some(6379),
            "mongodb" => Some(27017),
            "amqp" => Some(5672),
            _ => None,
        })
    }
}

pub(crate) fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.ends_with(".localhost")
        || host
            .trim_matches(['[', ']'])
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback() || address.is_unspecified())
}
