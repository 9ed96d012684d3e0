//! Adds the session's authority to what the jar's programs trust, and takes nothing away.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use belljar_catalog::trust::{
    ADDING_VARIABLES, DIRECTORY_VARIABLE, GENERAL_VARIABLES, JAVA_STORES, SETTINGS,
    SPECIFIC_VARIABLES, SYSTEM_BUNDLES, SYSTEM_JAVA_STORES,
};
use belljar_jar::{Access, Mount, Source};

use super::{OWN_DIRECTORY, OWN_STAGE, Planner};
use crate::trust::{Roots, from_pem, java, to_pem};

/// Under belljar's own directory: every trusted authority, and those that only add to a list.
pub(crate) const BUNDLE: &str = "authorities.pem";
const ADDED: &str = "added-authorities.pem";

impl Planner<'_> {
    /// Call once the home has its copies of the user's settings.
    pub(super) fn add_trust(&mut self) {
        let Some(authority) = self.inputs.authority else { return };
        let system = SYSTEM_BUNDLES.iter().find_map(|path| self.trusted(Path::new(path)));
        let mut bundle = system.as_ref().and_then(|path| self.read(path).ok()).unwrap_or_default();
        let has_system = !bundle.is_empty();
        self.layout.roots.files.extend(system.clone());

        let mut added = to_pem(authority);
        let mut pointed: BTreeMap<&str, &str> =
            ADDING_VARIABLES.iter().map(|variable| (*variable, ADDED)).collect();
        // Pointing these at a list without the public authorities would break the rest of the web.
        pointed.extend(GENERAL_VARIABLES.iter().filter(|_| has_system).map(|it| (*it, BUNDLE)));
        bundle.push(b'\n');
        for (path, variables) in self.named_lists() {
            let real = fs::canonicalize(&path).ok();
            if real.is_some() && real == system {
                pointed.extend(variables.into_iter().map(|variable| (variable, BUNDLE)));
                continue;
            }
            let Some(text) = real.and_then(|real| self.read(&real).ok()) else { continue };
            let list: String = from_pem(&text).map(|certificate| to_pem(&certificate)).collect();
            bundle.extend(list.bytes());
            let trusted = self.trusted(&path);
            self.layout.roots.files.extend(trusted);
            for variable in variables {
                match ADDING_VARIABLES.contains(&variable) {
                    true => added += &list,
                    false => drop(pointed.insert(variable, BUNDLE)),
                }
            }
        }
        let directories = env::var_os(DIRECTORY_VARIABLE).unwrap_or_default();
        let directories = env::split_paths(&directories).filter_map(|path| self.trusted(&path));
        self.layout.roots.directories = directories.collect();
        // A native jar is shown those directories.
        if self.is_in_image() {
            let directories = self.layout.roots.directories.clone();
            let listed = Roots { directories, ..Roots::default() }.load();
            bundle.extend(listed.iter().flat_map(|certificate| to_pem(certificate).into_bytes()));
        }
        bundle.extend(to_pem(authority).bytes());

        for (variable, name) in pointed {
            let path = Path::new(OWN_DIRECTORY).join(name);
            self.layout.environment.insert(variable.into(), path.into());
        }
        let staged = Path::new(OWN_STAGE).join(BUNDLE);
        // For the programs that are started without those variables.
        if let Some(system) = system.filter(|path| self.is_exposed(path) && !self.is_settled(path))
        {
            let source = Source::Stage(staged.clone().into(), Access::ReadOnly);
            self.layout.masks.push(Mount::cover(system, source));
        }
        self.layout.staged.push((staged, bundle));
        self.layout.staged.push((Path::new(OWN_STAGE).join(ADDED), added.into()));
        self.add_java_trust(authority);
    }

    /// Java has a variable for this too, but then announces it on standard error at every start.
    fn add_java_trust(&mut self, authority: &[u8]) {
        let directories = env::var_os("PATH").unwrap_or_default();
        let on_path = env::split_paths(&directories).find_map(|it| self.trusted(&it.join("java")));
        let on_path = on_path.and_then(|java| Some(java.parent()?.parent()?.to_owned()));
        let homes = on_path.into_iter().chain(env::var_os("JAVA_HOME").map(PathBuf::from));
        let stores: BTreeSet<PathBuf> = homes
            .flat_map(|home| JAVA_STORES.iter().map(move |store| home.join(store)))
            .chain(SYSTEM_JAVA_STORES.iter().map(PathBuf::from))
            .filter_map(|store| self.trusted(&store))
            .collect();
        for path in stores {
            if self.is_exposed(&path)
                && !self.is_settled(&path)
                && let Some(store) =
                    self.read(&path).ok().and_then(|it| java::extend(&it, authority))
            {
                self.replace(&path, store);
            }
            self.layout.roots.java_stores.push(path);
        }
    }

    /// The files that the user's variables and settings name, each with the variables that would
    /// point their programs elsewhere.
    fn named_lists(&self) -> BTreeMap<PathBuf, Vec<&'static str>> {
        let mut lists = BTreeMap::<_, Vec<_>>::new();
        for variable in [GENERAL_VARIABLES, SPECIFIC_VARIABLES, ADDING_VARIABLES].concat() {
            if let Some(value) = env::var_os(variable) {
                lists.entry(self.inputs.cwd.join(value)).or_default().push(variable);
            }
        }
        for (file, content) in &self.layout.home_files {
            for setting in
                SETTINGS.iter().filter(|it| it.files.iter().any(|end| file.ends_with(end)))
            {
                for value in values(&String::from_utf8_lossy(content), setting.key) {
                    let path = self.inputs.dirs.home.join(value.trim_start_matches("~/"));
                    lists.entry(path).or_default().push(setting.variable);
                }
            }
        }
        lists
    }

    /// Where a file really is, if it exists and no jar could have written or redirected it.
    fn trusted(&self, path: &Path) -> Option<PathBuf> {
        let writable = self.inputs.project.jar_writable();
        Some(path.exists().then(|| writable.follow_trusted(path))??.0)
    }
}

/// What `key` is set to, in any section of an INI or TOML file.
fn values<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| {
        let (name, value) = line.trim_start_matches('\u{feff}').split_once('=')?;
        let name = name.trim().trim_start_matches("http.");
        let value = value.split(" #").next()?.trim().trim_matches(['"', '\'']);
        name.eq_ignore_ascii_case(key).then_some(value)
    })
}
