//! GitHub and GitLab: which hosts they are, and where each keeps a repository.

use belljar_catalog::hosts::{GITHUB, GITHUB_API, GITHUB_UPLOADS, GITLAB, READABLE_CODE_HOSTS};

use super::path::Path;
use super::reads::PUSH;
use crate::network::Host;
use crate::network::host::WEB_PORTS;

pub fn is_readable(host: &Host, port: Option<u16>) -> bool {
    READABLE_CODE_HOSTS.contains(&name(host)) && port.is_none_or(|port| WEB_PORTS.contains(&port))
}

pub fn is_graphql(host: &Host, path: &str) -> bool {
    matches!((name(host), path), (GITHUB_API, "/graphql") | (GITLAB, "/api/graphql"))
}

pub fn is_api(host: &Host) -> bool {
    [GITHUB_API, GITHUB_UPLOADS].contains(&name(host))
}

/// Both take the names of owners and repositories in any letter case.
pub fn ignores_case(host: &Host) -> bool {
    [GITHUB, GITLAB].contains(&name(host))
}

/// The repository that an API request concerns: its host, and the segments of its own address.
pub fn repository_of_api(host: &Host, path: &Path) -> Option<(Host, Vec<String>)> {
    let segments: Vec<&str> = path.segments.iter().map(String::as_str).collect();
    let (home, repository) = match (name(host), &segments[..]) {
        (GITHUB_API | GITHUB_UPLOADS, ["repos", owner, name, ..]) => (GITHUB, vec![*owner, *name]),
        (GITLAB, ["api", "v4", "projects", id, ..]) if id.contains('/') => {
            (GITLAB, id.split('/').collect())
        }
        _ => return None,
    };
    Some((home.parse().ok()?, repository.into_iter().map(str::to_owned).collect()))
}

/// The repository that a push, or git's large-file storage, writes to on any host.
pub fn repository_of_git(path: &Path) -> Option<&[String]> {
    let large_files = path.segments.windows(2).position(|pair| pair == ["info", "lfs"]);
    let repository = path.before(PUSH).or(large_files.map(|start| &path.segments[..start]));
    repository.filter(|segments| !segments.is_empty())
}

fn name(host: &Host) -> &str {
    match host {
        Host::Name(name) => name.as_str(),
        Host::Address(_) => "",
    }
}
