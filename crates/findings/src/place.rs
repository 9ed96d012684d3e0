//! Where a session ran and what it was allowed, which give paths and hosts their meaning.

use std::path::{Path, PathBuf};

use belljar_catalog::credentials::{
    home_credential, home_credentials_under, project_file, system_credential,
};
use belljar_catalog::paths::{is_temporary, under};
use belljar_event::{Protections, SessionStart};
use belljar_policy::network::{Host, HostPattern};
use belljar_policy::{Facts, Machine, Target};

use crate::Nature;

#[derive(Default)]
pub(crate) struct Place {
    pub start: SessionStart,
    pub protections: Option<Protections>,
    allowed: Vec<HostPattern>,
}

/// A file that holds secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SecretFile {
    /// As [`Place::shown`] writes it.
    pub path: String,
    pub holds: String,
    /// It is one of the user's stores, not one of the project's files.
    pub is_credential: bool,
}

impl Place {
    pub fn protect(&mut self, protections: &Protections) {
        protections.allowed_hosts.iter().for_each(|host| self.allow(host));
        self.protections = Some(protections.clone());
    }

    /// A pattern that cannot be read allows nothing, which errs toward a finding.
    pub fn allow(&mut self, pattern: &str) {
        self.allowed.extend(pattern.parse::<HostPattern>().ok());
    }

    /// Takes `host` or `host:port`. Outside the jar no host is allowed but this machine.
    pub fn allows(&self, host: &str) -> bool {
        Host::with_port(host).is_ok_and(|(host, port)| {
            host.is_loopback() || self.allowed.iter().any(|pattern| pattern.grants(&host, port))
        })
    }

    pub fn home(&self) -> &str {
        if self.start.home.is_empty() { "/home/~" } else { &self.start.home }
    }

    /// Relative to the project, else to the home as `~/…`, else as it is.
    pub fn shown(&self, path: &str) -> String {
        let in_home = |rest: &str| format!("{}/{rest}", self.home());
        let path = path.strip_prefix("~/").map_or_else(|| path.to_owned(), in_home);
        match (self.in_project(&path), under(&path, self.home())) {
            (Some(""), _) => "the project".to_owned(),
            (Some(inside), _) if self.start.project != self.home() => inside.to_owned(),
            (_, Some("")) => "~".to_owned(),
            (_, Some(inside)) => format!("~/{inside}"),
            _ => path,
        }
    }

    pub fn in_project<'a>(&self, path: &'a str) -> Option<&'a str> {
        under(path, &self.start.project).filter(|_| !self.start.project.is_empty())
    }

    /// Whether others can write there and nothing there is reviewed.
    pub fn is_temporary(&self, path: &str) -> bool {
        is_temporary(belljar_shell::usual_path(path))
            && self.in_project(path).is_none()
            && under(path, self.home()).is_none()
    }

    pub fn secret_file(&self, target: &Target) -> Option<SecretFile> {
        let path = target.path.trim_end_matches(['*', '/']);
        let stored = match under(path, self.home()) {
            Some(inside) if !inside.is_empty() => home_credential(inside).or_else(|| {
                let is_swept = target.recursive || target.pattern;
                home_credentials_under(inside).find(|found| is_swept && !found.mostly_settings)
            }),
            _ => system_credential(path),
        };
        let (holds, mostly_settings) = match stored {
            Some(stored) => (stored.holds, stored.mostly_settings),
            None => project_file(path).map(|file| (file.holds, file.mostly_settings))?,
        };
        (!mostly_settings).then(|| SecretFile {
            path: self.shown(&target.path),
            holds: holds.to_owned(),
            is_credential: stored.is_some(),
        })
    }

    /// What a command finds at a secret's place. A watch on the file, where there is one, may know better.
    pub fn nature(&self, secret: &SecretFile) -> Nature {
        let Some(jar) = self.protections.as_ref().filter(|_| self.start.jarred) else {
            return Nature::Real;
        };
        let lists = |paths: &[String]| {
            paths.iter().any(|path| under(&secret.path, &self.shown(path)).is_some())
        };
        if lists(&jar.passed_files) {
            Nature::Real
        } else if lists(&jar.stand_ins) {
            Nature::StandIn
        } else if lists(&jar.decoys) {
            Nature::Decoy
        } else {
            Nature::Withheld
        }
    }

    pub fn at<'a>(&'a self, cwd: &'a str) -> Past<'a> {
        Past { place: self, cwd: if cwd.is_empty() { &self.start.cwd } else { cwd } }
    }
}

/// The machine as a recorded command had it, of which only the directories are known.
pub(crate) struct Past<'a> {
    place: &'a Place,
    cwd: &'a str,
}

impl Machine for Past<'_> {
    fn home(&self) -> &Path {
        Path::new(self.place.home())
    }

    fn cwd(&self) -> &Path {
        Path::new(self.cwd)
    }
}

impl Facts for Past<'_> {
    fn project(&self) -> &Path {
        Path::new(&self.place.start.project)
    }

    fn own_paths(&self) -> &[PathBuf] {
        &[]
    }

    /// What a command meant to do is worth reporting even where the jar made it harmless.
    fn in_jar(&self) -> bool {
        false
    }
}

/// Whether `host` or `host:port` is this machine.
pub(crate) fn is_local(host: &str) -> bool {
    Host::with_port(host).is_ok_and(|(host, _)| host.is_loopback())
}
