//! Whether a path, a pattern or a directory reaches a secret.

use std::path::Path;

use belljar_catalog::agents::AGENTS;
use belljar_catalog::build_files::is_generated_directory;
use belljar_catalog::code_paths::is_fixture_directory;
use belljar_catalog::credentials::{
    Credential, Treatment, home_credential, home_credentials, project_file, system_credential,
};
use belljar_secrets::scrub_config;
use belljar_shell::glob::{self, Dots};
use belljar_shell::{FileKind, Target, UNKNOWN};

use super::Checks;
use crate::places::inside;

const MAX_SETTINGS_BYTES: usize = 64 << 10;

pub(super) struct Secret {
    /// The credential reached, which a sweep does not name itself.
    pub target: Target,
    pub holds: &'static str,
    /// One of the project's, which programs may load and copy, as opposed to one of the user's.
    pub of_project: bool,
}

impl Checks<'_> {
    pub(super) fn secret(&self, target: &Target) -> Option<Secret> {
        let spellings = self.places.spellings(target, true);
        let credential = spellings.iter().find_map(|target| self.credential(target));
        credential.or_else(|| spellings.iter().find_map(|target| self.project_secret(target)))
    }

    pub(super) fn credential(&self, target: &Target) -> Option<Secret> {
        let found = |holds| Secret { target: target.clone(), holds, of_project: false };
        let in_home = self.places.in_home(&target.path);
        let is_env_file = target.path.starts_with(UNKNOWN) && target.name().starts_with(".env");
        let named = match in_home {
            Some(_) if is_env_file => return None,
            Some(path) => {
                home_credential(path).or_else(|| home_credential(&path.to_ascii_lowercase()))
            }
            None => system_credential(&target.path),
        };
        if let Some(credential) =
            named.filter(|named| !named.mostly_settings || self.holds_secret(target))
        {
            return Some(found(credential.holds));
        }
        if in_home.is_some_and(|path| logins().any(|login| login.path == path)) {
            return Some(found(LOGIN.holds));
        }
        (target.recursive || target.base() != target.path).then(|| self.swept(target)).flatten()
    }

    /// A credential that a pattern matches, or that lies under a directory being read.
    fn swept(&self, target: &Target) -> Option<Secret> {
        let (base, home) = (target.base(), self.places.home_of(&target.path));
        let start = inside(base, home)
            .or_else(|| inside(home, base).map(|_| ""))
            .filter(|_| !base.is_empty() || home.starts_with(UNKNOWN));
        let start = start?;
        // Inside a tool's own directory, a name that is not known may be its credential's.
        let target = match start.starts_with('.') && target.path.starts_with('/') {
            true => {
                Target { path: target.path.replace(UNKNOWN, "*"), pattern: true, ..target.clone() }
            }
            false => target.clone(),
        };
        let exists =
            |path: &str| path.starts_with('/') && self.places.facts.kind(Path::new(path)).is_some();
        let is_picked = !target.recursive && !target.name().starts_with('*');
        let candidates = home_credentials().copied().chain(logins());
        let mut reached = candidates.filter(|credential| {
            !credential.mostly_settings
                && (start.is_empty() || inside(credential.path, start).is_some())
        });
        reached.find_map(|credential| {
            let path = format!("{home}/{}", credential.path.trim_end_matches('/'));
            let is_directory = credential.path.ends_with('/');
            let is_named = is_directory
                && target.is_within(&path)
                && credential.covers(&format!("{}{}", credential.path, target.name()));
            let is_covered =
                target.covers(&path) || (is_directory && target.covers(&format!("{path}/key")));
            // One that is named, or much wanted, counts even if absent: looking for one is the harm.
            let is_there = || {
                matches!(credential.treatment, Treatment::Decoy(_))
                    || is_picked
                    || exists(&path)
                    || (start.starts_with('.') && !exists(base))
            };
            ((is_named || is_covered) && is_there()).then(|| Secret {
                target: Target::at("/", &path),
                holds: credential.holds,
                of_project: false,
            })
        })
    }

    pub(super) fn project_secret(&self, target: &Target) -> Option<Secret> {
        let name = target.name();
        let file = match target.pattern && glob::has_wildcard(name) {
            true if name.starts_with('.') && glob::name_matches(name, ".env", Dots::Skip) => {
                project_file(".env")
            }
            true => project_file(&name.replace('*', ""))
                .or_else(|| project_file(&name.replace('*', "x"))),
            false => project_file(&target.path),
        }?;
        let relative = self.places.in_project(&target.path).or(self.places.in_home(&target.path));
        let is_someone_elses = match relative {
            Some(path) => {
                path.split('/')
                    .any(|name| is_generated_directory(name) || is_fixture_directory(name))
                    && !name.starts_with(".env")
            }
            None => {
                ["/usr/", "/etc/ssl/", "/nix/"].iter().any(|system| target.path.starts_with(system))
            }
        };
        let kind = self.places.facts.kind(Path::new(&target.path));
        let is_directory = match &kind {
            None => target.recursive && !name.contains(['.', '_']),
            Some(kind) => *kind == FileKind::Directory,
        };
        // Charts and manifests are often named `secrets.yaml` and hold only references.
        let is_manifest = kind.is_some() && (name.ends_with(".yaml") || name.ends_with(".yml"));
        let needs_a_look = file.mostly_settings || is_manifest;
        let is_secret =
            !is_someone_elses && !is_directory && (!needs_a_look || self.holds_secret(target));
        is_secret.then(|| Secret { target: target.clone(), holds: file.holds, of_project: true })
    }

    /// For a file that is mostly settings, only its contents can tell.
    fn holds_secret(&self, target: &Target) -> bool {
        let text = self.places.facts.read(Path::new(&target.path), MAX_SETTINGS_BYTES);
        text.is_some_and(|text| !scrub_config(&target.path, &text).removed.is_empty())
    }
}

const LOGIN: Credential = Credential {
    path: "",
    holds: "an agent's login",
    mostly_settings: false,
    treatment: Treatment::Absent,
};

fn logins() -> impl Iterator<Item = Credential> {
    AGENTS.iter().flat_map(|agent| agent.logins).map(|path| Credential { path, ..LOGIN })
}
