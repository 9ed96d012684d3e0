//! A grant of some of a host's requests.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::path::{Path, decode, is_plain};
use super::{WEBSOCKET, code_hosts};
use crate::network::{Host, HostError, HostPattern};

/// Stands for every request that only reads, git's fetches among them.
const READ: &str = "READ";
#[rustfmt::skip]
const METHODS: [&str; 16] = [
    READ, WEBSOCKET, "GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE",
    "COPY", "LOCK", "MKCOL", "MOVE", "PROPFIND", "QUERY", "REPORT",
];
/// A rule is offered to the user in a line that they have to read.
const MAX_OFFERED: usize = 400;
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~')
    .remove(b'@')
    .remove(b':')
    .remove(b'+');

/// `[METHOD,… ]HOST[:PORT][/PATH]`. It covers its path and everything under it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RequestRule {
    /// Empty for all.
    methods: BTreeSet<&'static str>,
    pub hosts: HostPattern,
    /// `None` is `*`.
    segments: Vec<Option<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    #[error(transparent)]
    Host(#[from] HostError),
    #[error("{0:?} is not a method; write GET, POST, PUT, PATCH, DELETE, READ or WEBSOCKET")]
    Method(String),
    #[error("this allows every request; name a method or a path, or allow the host itself")]
    Everything,
    #[error("a rule looks at the path only; leave out what follows ? or #")]
    Query,
    #[error("`*` can stand only for a whole part of the path, as in /repos/*/issues")]
    Wildcard,
    #[error("write the path without `.`, `..` or `//`")]
    Dots,
}

impl RequestRule {
    /// The rule to offer someone who wants this request, or why none is safe to offer.
    pub(super) fn narrowest(
        host: &Host,
        port: u16,
        method: &str,
        path: &Path,
    ) -> Result<Self, &'static str> {
        if path.may_climb {
            return Err("servers disagree on where its path leads");
        }
        let method =
            METHODS[1..].iter().find(|it| **it == method).ok_or("its method is unknown")?;
        let repository = code_hosts::repository_of_api(host, path)
            .or_else(|| Some((host.clone(), code_hosts::repository_of_git(path)?.to_vec())));
        let (methods, (host, mut segments)) = match repository {
            Some(repository) => (BTreeSet::new(), repository),
            None => ([*method].into(), (host.clone(), path.segments.clone())),
        };
        segments.pop_if(|last| last.is_empty());
        if segments.iter().any(String::is_empty) {
            return Err("its path has an empty part");
        }
        let segments = segments.into_iter().map(Some).collect();
        let rule = Self::new(methods, HostPattern::for_destination(host, port), segments);
        Some(rule).filter(|it| it.to_string().len() <= MAX_OFFERED).ok_or("its path is too long")
    }

    /// What the rule would let a jar do, in one sentence for whoever decides on it.
    pub fn risk(&self) -> &'static str {
        match self.methods.iter().all(|it| *it == READ || super::reads::is_reading(it)) {
            _ if self.methods.is_empty() => {
                "Medium risk: the jar can push to or change whatever is at that address."
            }
            true => "Low risk: the jar can read there, and say a little in what it asks for.",
            false => "Medium risk: the jar can send the project to that address, as anyone.",
        }
    }

    pub(super) fn covers(
        &self,
        host: &Host,
        port: u16,
        method: &str,
        is_read: bool,
        path: &Path,
    ) -> bool {
        let has = |method: &str| self.methods.contains(method);
        let is_at = |host: &Host, segments: &[String]| {
            self.hosts.grants(host, Some(port)) && self.leads(host, segments)
        };
        if path.may_climb && !self.segments.is_empty() {
            false
        } else if self.methods.is_empty() {
            let of_api = code_hosts::repository_of_api(host, path);
            is_at(host, &path.segments) || of_api.is_some_and(|(host, it)| is_at(&host, &it))
        } else {
            (has(method) && method != READ
                || method == "HEAD" && has("GET")
                || is_read && has(READ))
                && is_at(host, &path.segments)
        }
    }

    /// Whether the rule's path is the start of `segments`.
    fn leads(&self, host: &Host, segments: &[String]) -> bool {
        let same = |own: &str, given: &str| {
            own == given || code_hosts::ignores_case(host) && own.eq_ignore_ascii_case(given)
        };
        let mut pairs = self.segments.iter().zip(segments).enumerate();
        segments.len() >= self.segments.len()
            && pairs.all(|(index, (own, given))| match own {
                // git names a repository with and without this ending.
                Some(own) if index + 1 == self.segments.len() => {
                    same(own, given) || given.strip_suffix(".git").is_some_and(|it| same(own, it))
                }
                Some(own) => same(own, given),
                None => is_plain(given),
            })
    }

    fn new(
        methods: BTreeSet<&'static str>,
        hosts: HostPattern,
        mut segments: Vec<Option<String>>,
    ) -> Self {
        if let Some(Some(last)) = segments.last_mut()
            && let Some(name) =
                last.strip_suffix(".git").filter(|it| !it.trim_matches('.').is_empty())
            && !name.ends_with(".git")
        {
            last.truncate(name.len());
        }
        Self { methods, hosts, segments }
    }
}

impl FromStr for RequestRule {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let (methods, address) =
            text.trim().rsplit_once(char::is_whitespace).unwrap_or(("", text.trim()));
        let method = |word: &str| {
            let known = METHODS.into_iter().find(|method| method.eq_ignore_ascii_case(word));
            known.ok_or_else(|| RuleError::Method(word.to_owned()))
        };
        let words = methods.split(|c: char| c == ',' || c.is_whitespace());
        let methods: BTreeSet<_> =
            words.filter(|word| !word.is_empty()).map(method).collect::<Result<_, _>>()?;

        let (scheme, address) = address.split_once("://").unwrap_or(("", address));
        let (authority, path) = address.split_at(address.find('/').unwrap_or(address.len()));
        let mut hosts: HostPattern = authority.parse()?;
        if scheme.eq_ignore_ascii_case("https") {
            hosts = hosts.or_port(443);
        }
        let path = path.trim_end_matches("/**").trim_end_matches('/');
        if path.contains(['?', '#']) {
            return Err(RuleError::Query);
        } else if path.contains("//") || !path.is_empty() && Path::parse(path).may_climb {
            return Err(RuleError::Dots);
        } else if path.is_empty() && methods.is_empty() {
            return Err(RuleError::Everything);
        }
        let segments = path.split('/').skip(1).map(|segment| match segment {
            "*" => Ok(None),
            _ if segment.contains('*') => Err(RuleError::Wildcard),
            _ => Ok(Some(decode(segment))),
        });
        Ok(Self::new(methods, hosts, segments.collect::<Result<_, _>>()?))
    }
}

impl fmt::Display for RequestRule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.methods.is_empty() {
            write!(f, "{} ", Vec::from_iter(self.methods.iter().copied()).join(","))?;
        }
        self.hosts.fmt(f)?;
        self.segments.iter().try_for_each(|segment| match segment {
            Some(name) => write!(f, "/{}", utf8_percent_encode(name, ENCODED)),
            None => f.write_str("/*"),
        })
    }
}
