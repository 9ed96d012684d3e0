//! Secrets that a jar may use and not hold: who receives each, and where its value comes from.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use belljar_catalog::tokens::token_at;

use super::keys::is_variable;
use crate::network::{Host, HostPattern, Url};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Secrets {
    /// By variable.
    pub recipients: BTreeMap<String, BTreeSet<Recipient>>,
    /// A variable that is not here has its value from the environment.
    pub sources: BTreeMap<String, Source>,
}

/// Who is given a secret's real value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Recipient {
    Hosts(HostPattern),
    /// A port of the host's loopback, or each that the user offers.
    HostPort(Option<u16>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// Absolute, or starting with `~`.
    File(String),
    /// A program and its arguments.
    Command(Vec<String>),
}

impl Recipient {
    /// `None` if a secret would travel there in the clear.
    pub fn of(Url { secure, host, port, .. }: &Url) -> Option<Self> {
        match host.is_loopback() {
            true => Some(Self::HostPort(Some(*port))),
            false => secure.then(|| Self::Hosts(HostPattern::for_destination(host.clone(), *port))),
        }
    }

    pub fn includes(&self, host: &Host, port: u16) -> bool {
        match self {
            Self::Hosts(pattern) => pattern.grants(host, Some(port)),
            Self::HostPort(only) => host.is_loopback() && *only == Some(port),
        }
    }
}

impl FromStr for Recipient {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match Host::with_port(text) {
            _ if token_at(text.as_bytes()).is_some_and(|(_, length)| length == text.len()) => {
                Err("after = comes the host that receives the secret, not its value".into())
            }
            Ok((host, port)) if host.is_loopback() => Ok(Self::HostPort(port)),
            _ => text.parse().map(Self::Hosts).map_err(|error| error.to_string()),
        }
    }
}

impl fmt::Display for Recipient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hosts(pattern) => pattern.fmt(f),
            Self::HostPort(Some(port)) => write!(f, "localhost:{port}"),
            Self::HostPort(None) => f.write_str("localhost"),
        }
    }
}

pub(super) fn recipient(text: &str) -> Result<(String, Recipient), String> {
    let (variable, host) = assignment(text, "HOST, as in GH_TOKEN=api.github.com")?;
    Ok((variable, host.parse()?))
}

pub(super) fn file(text: &str) -> Result<(String, Source), String> {
    match assignment(text, "PATH, as in API_TOKEN=~/.config/api/token")? {
        (variable, path) if path.starts_with('/') || path.starts_with("~/") => {
            Ok((variable, Source::File(path.to_owned())))
        }
        _ => Err("start the path with / or ~/".into()),
    }
}

pub(super) fn command(text: &str) -> Result<(String, Source), String> {
    let (variable, command) = assignment(text, "COMMAND, as in \"GH_TOKEN=gh auth token\"")?;
    let words = shell_words::split(command).map_err(|error| error.to_string())?;
    match words.iter().find(|word| ["|", "||", "&&", ";", "<", ">"].contains(&word.as_str())) {
        Some(word) => Err(format!("no shell reads the command; to use {word}, write sh -c '…'")),
        None if words.is_empty() => Err("name a program".into()),
        None => Ok((variable, Source::Command(words))),
    }
}

fn assignment<'t>(text: &'t str, form: &str) -> Result<(String, &'t str), String> {
    match text.split_once('=').map(|(variable, rest)| (variable.trim(), rest.trim())) {
        Some((variable, rest)) if is_variable(variable) && !rest.is_empty() => {
            Ok((variable.to_owned(), rest))
        }
        _ => Err(format!("write VARIABLE={form}")),
    }
}
