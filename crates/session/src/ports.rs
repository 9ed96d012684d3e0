//! The ports of the host's loopback that a project's `.env` and compose files name.
//!
//! A jar can write those files. So a port that appears while a session is live is never offered,
//! until the user allows it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use belljar_gateway::LOOPBACK;
use belljar_record::SessionId;
use belljar_secrets::loopback_ports;
use belljar_sys::Tree;
use belljar_sys::files::{self, AtPath, create_private_dir};
use belljar_workspace::Project;
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, sockopt};

use crate::{Result, notes};

const ENV_FILES: [&str; 4] = [".env", ".env.local", ".env.development", ".env.test"];
const COMPOSE_FILES: [&str; 6] = [
    "compose.yaml",
    "compose.yml",
    "compose.override.yaml",
    "docker-compose.yaml",
    "docker-compose.yml",
    "docker-compose.override.yml",
];
/// Docker's daemon, Kubernetes, and the debuggers of Chromium and Node: each runs code on the host.
const NEVER: [u16; 5] = [2375, 2376, 6443, 9222, 9229];
const FIRST_UNPRIVILEGED: u16 = 1024;
const MAX_FILE: u64 = 1 << 20;
/// Lines of `user PORT` or `jar PORT`, by who may have written it.
const ORIGINS: &str = "port-origins";
/// Holds an empty file for each session whose ports are yet to be noted, which a full disk or a
/// power cut may have prevented.
const UNNOTED: &str = "ports-unnoted";

/// The ports to offer a session that is about to start.
pub(crate) fn at_start(project: &Project, others_are_live: bool) -> Result<BTreeSet<u16>> {
    let dir = project.state_dir().join(UNNOTED);
    let unnoted = files::list(&dir)?;
    let ports = note(project, if others_are_live || !unnoted.is_empty() { "jar" } else { "user" })?;
    if !others_are_live {
        unnoted.iter().try_for_each(|session| files::remove(&dir.join(session)).map(drop))?;
    }
    Ok(ports)
}

/// Just before the jar can write.
pub(crate) fn before_command(project: &Project, session: &SessionId) -> Result<()> {
    let dir = project.state_dir().join(UNNOTED);
    create_private_dir(&dir)?;
    Ok(fs::write(dir.join(session.as_str()), "").at("write", &dir)?)
}

pub(crate) fn at_end(project: &Project, session: &SessionId) -> Result<()> {
    note(project, "jar")?;
    Ok(files::remove(&project.state_dir().join(UNNOTED).join(session.as_str())).map(drop)?)
}

/// Gives `origin` to each port that has none, and returns those that came from the user.
fn note(project: &Project, origin: &str) -> Result<BTreeSet<u16>> {
    let mut named = named(project.root());
    if named.is_empty() {
        return Ok(named);
    }
    let file = project.state_dir().join(ORIGINS);
    let known = notes::read(&file)?;
    let origins = known.lines().filter_map(|line| {
        let (origin, port) = line.split_once(' ')?;
        Some((port.parse().ok()?, origin))
    });
    let origins: BTreeMap<u16, &str> = origins.collect();
    let new = named.iter().filter(|port| !origins.contains_key(*port));
    let new: String = new.map(|port| format!("{origin} {port}\n")).collect();
    if !new.is_empty() {
        notes::write(&file, &format!("{known}{new}"))?;
    }
    named.retain(|port| origins.get(port).copied().unwrap_or(origin) == "user");
    Ok(named)
}

fn named(root: &Path) -> BTreeSet<u16> {
    let Ok(tree) = Tree::open(root) else { return BTreeSet::new() };
    let read = |name: &str| {
        Some(String::from_utf8_lossy(&tree.read(&PathBuf::from(name), MAX_FILE).ok()?).into_owned())
    };
    let from_env =
        ENV_FILES.into_iter().filter_map(read).flat_map(|text| loopback_ports(&text).into_keys());
    let from_compose = COMPOSE_FILES.into_iter().filter_map(read).flat_map(|text| published(&text));
    from_env
        .chain(from_compose)
        .filter(|port| *port >= FIRST_UNPRIVILEGED && !NEVER.contains(port))
        .collect()
}

/// The host's side of each entry under a `ports` key.
fn published(compose: &str) -> Vec<u16> {
    let mut found = Vec::new();
    let mut ports_indent = None;
    for line in compose
        .lines()
        .filter_map(|line| line.split('#').next())
        .filter(|line| !line.trim().is_empty())
    {
        let (text, indent) = (line.trim(), line.len() - line.trim_start().len());
        ports_indent = ports_indent
            .filter(|outer| indent > *outer || indent == *outer && text.starts_with('-'));
        if text.starts_with("ports:") {
            ports_indent = Some(indent);
        }
        if ports_indent.is_some() {
            let long_form = text
                .split_once("published:")
                .map(|(_, port)| format!("{}:0", port.trim().trim_matches(['"', '\''])));
            found.extend(
                long_form
                    .as_deref()
                    .unwrap_or(text)
                    .split([' ', ',', '"', '\'', '[', ']'])
                    .filter_map(host_side),
            );
        }
    }
    found
}

/// Reads `[ADDRESS:]HOST:CONTAINER`, where HOST may be `${VARIABLE:-DEFAULT}`.
fn host_side(mapping: &str) -> Option<u16> {
    let (host, _) = mapping.rsplit_once(':').filter(|(_, container)| !container.is_empty())?;
    host.rsplit(':').next()?.trim_matches(['-', '}']).parse().ok()
}

pub(crate) fn host_socket(ipv6: bool) -> Option<OwnedFd> {
    let family = if ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
    belljar_sys::os::stream_socket(family).ok()
}

/// Whether something listens on a loopback port. Trying to bind it tells without dialling it.
pub(crate) fn is_taken(port: u16, socket: impl Fn(bool) -> Option<OwnedFd>) -> bool {
    // macOS lets one address be bound beside a server that listens on all of them.
    let all = [Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()];
    LOOPBACK.into_iter().chain(all.into_iter().filter(|_| cfg!(target_os = "macos"))).any(|ip| {
        socket(ip.is_ipv6()).is_some_and(|socket| {
            let bind = |()| net::bind(&socket, &SocketAddr::new(ip, port));
            sockopt::set_socket_reuseaddr(&socket, true).and_then(bind) == Err(Errno::ADDRINUSE)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_published_ports_count() {
        let compose = "services:\r\n  db:\r\n    user: \"1000:1000\"\r\n    ports:\r\n    - 5433:5432 # 1:2\r\n\r\n\
            \x20   - \"127.0.0.1:${CACHE:-6380}:6379/tcp\"\n    - target: 80\n      published: \"8081\"\n    - \"3000\"\n\
            \x20   command: 7000:7000\n  web:\n    ports: [\"8000:80\", '8443:443']\n";
        assert_eq!(published(compose), [5433, 6380, 8081, 8000, 8443]);
    }
}
