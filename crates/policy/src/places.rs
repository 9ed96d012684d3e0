//! Where a path lies: in the project, a home, a temporary directory or the system.

use std::cell::OnceCell;
use std::path::Path;

use belljar_shell::{Target, UNKNOWN};

use crate::Facts;

/// Paths are compared by their real names, which are looked up only if a call names a file.
pub(crate) struct Places<'a> {
    pub facts: &'a dyn Facts,
    home: OnceCell<String>,
    project: OnceCell<String>,
}

impl<'a> Places<'a> {
    pub fn new(facts: &'a dyn Facts) -> Self {
        Self { facts, home: OnceCell::new(), project: OnceCell::new() }
    }

    pub fn home(&self) -> &str {
        self.home.get_or_init(|| self.real(self.facts.home()))
    }

    pub fn project(&self) -> &str {
        self.project.get_or_init(|| self.real(self.facts.project()))
    }

    /// The real paths, and the path as written: `~/.ssh` may be a link into some other directory.
    pub fn spellings(&self, target: &Target, follow_last: bool) -> Vec<Target> {
        let mut all = target.resolved(self.facts, follow_last);
        if all.first() != Some(target) {
            let in_home = inside(&target.path, &self.facts.home().to_string_lossy());
            let path =
                in_home.map_or(target.path.clone(), |rest| Target::at(self.home(), rest).path);
            all.insert(0, Target { path, ..target.clone() });
        }
        all
    }

    /// The home that a path may be in: the user's, someone else's, or one whose name is unknown.
    pub fn home_of<'t>(&'t self, path: &'t str) -> &'t str {
        let other = match path {
            _ if inside(path, self.home()).is_some() => None,
            _ if path.starts_with(UNKNOWN) => path.find("/.").map(|end| &path[..end]),
            _ if inside(path, "/root").is_some() => Some("/root"),
            _ => ["/home/", "/Users/"].iter().find_map(|homes| {
                let user = path.strip_prefix(homes)?.split('/').next()?;
                Some(&path[..homes.len() + user.len()])
            }),
        };
        other.unwrap_or(self.home())
    }

    pub fn in_home<'t>(&self, path: &'t str) -> Option<&'t str> {
        inside(path, self.home_of(path))
    }

    /// An agent started in the home or above it has no project to speak of.
    pub fn in_project<'t>(&self, path: &'t str) -> Option<&'t str> {
        inside(path, self.project()).filter(|_| inside(self.home(), self.project()).is_none())
    }

    /// The temporary directory that a path is in. A home or a project inside one does not count.
    pub fn temporary<'t>(&self, path: &'t str) -> Option<&'t str> {
        let own = self.facts.variable("TMPDIR").map(|directory| Target::at("/", &directory).path);
        let known = belljar_catalog::paths::TEMPORARY_DIRECTORIES.into_iter();
        let root = known
            .chain(own.as_deref().filter(|own| *own != "/"))
            .filter(|root| inside(path, root).is_some())
            .max_by_key(|root| root.len())?;
        let claims = |place: &str| inside(path, place).is_some() && place.len() >= root.len();
        (!claims(self.home()) && !claims(self.project())).then(|| &path[..root.len()])
    }

    /// With `~` for the home.
    pub fn show(&self, target: &Target) -> String {
        let path = target.to_string();
        match inside(&path, self.home()) {
            Some("") => "~".to_owned(),
            Some(rest) => format!("~/{rest}"),
            None => path,
        }
    }

    fn real(&self, path: &Path) -> String {
        Target::at("/", &path.to_string_lossy()).real(self.facts, true).path
    }
}

/// `path` relative to `directory`, if it is that directory or in it.
pub(crate) fn inside<'a>(path: &'a str, directory: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(directory.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}
