//! A package manager installs from its cache without asking the gateway. So what a project's jars
//! have downloaded is listed, and a cache is emptied once anything in it is found to be malware.
//!
//! A container's caches are out of the host's reach, and there may be a set in each engine. Each set
//! bears the [`Era`] of the list that covers it, and is emptied when a new one has begun.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use belljar_catalog::programs::PACKAGE_CACHES;
use belljar_event::{Body, Ecosystem, Gap, Package, Verdict, Witness};
use belljar_guard::packages::Edition;
use belljar_intel::Index;
use belljar_sys::Tree;
use belljar_sys::files::if_exists;

use crate::layout::{PNPM_STORE, home_of};
use crate::supervisor::Supervisor;

/// One run of a package manager is often several programs in a row.
const RECHECK: Duration = Duration::from_secs(2);

/// When a list of downloads was begun. `None` if that is unknown.
pub(crate) type Era = Option<SystemTime>;

#[derive(Default)]
pub(super) struct Cached {
    lists: HashMap<Ecosystem, File>,
    /// When, and against what.
    checked: HashMap<Ecosystem, (Instant, Edition)>,
}

impl Supervisor {
    pub(super) fn note_cached(&self, package: &Package) {
        let append = || {
            let mut cached = self.downloads.cached.lock();
            let list = self.list(&mut cached, package.ecosystem)?;
            list.write_all(format!("{}\n", serde_json::to_string(package)?).as_bytes())
        };
        append().unwrap_or_else(|error| self.note_unchecked(package.ecosystem, &error));
    }

    /// Call before a package manager starts.
    pub(crate) fn check_cache(&self, ecosystem: Ecosystem) {
        let mut cached = self.downloads.cached.lock();
        let edition = Edition::current(&self.dirs);
        let holds =
            |(last, then): &(Instant, Edition)| last.elapsed() < RECHECK && Some(*then) == edition;
        if cached.checked.get(&ecosystem).is_some_and(holds) {
            return;
        }
        let mut check = || {
            let text = if_exists(fs::read_to_string(self.list_path(ecosystem)))?;
            if self.holds_malware(&text.unwrap_or_default()).map_err(io::Error::other)? {
                let state = self.project.state_dir();
                empty_caches(ecosystem, &Tree::open(&home_of(&self.project))?, state)?;
                if_exists(fs::remove_file(era_path(state, ecosystem)))?;
                self.list(&mut cached, ecosystem)?.set_len(0)?;
            }
            Ok(())
        };
        check().unwrap_or_else(|error| self.note_unchecked(ecosystem, &error));
        cached.checked.extend(edition.map(|edition| (ecosystem, (Instant::now(), edition))));
    }

    fn holds_malware(&self, list: &str) -> Result<bool, belljar_intel::Error> {
        if list.is_empty() {
            return Ok(false);
        }
        let index = Index::open(&self.dirs)?;
        let lines: BTreeSet<_> = list.lines().collect();
        for package in lines.iter().filter_map(|line| serde_json::from_str::<Package>(line).ok()) {
            let known = index.lookup(package.ecosystem, &package.name)?;
            if matches!(self.objection(&package, &known), Some((Verdict::Deny, _))) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn list<'a>(&self, cached: &'a mut Cached, ecosystem: Ecosystem) -> io::Result<&'a mut File> {
        Ok(match cached.lists.entry(ecosystem) {
            std::collections::hash_map::Entry::Occupied(open) => open.into_mut(),
            std::collections::hash_map::Entry::Vacant(place) => place
                .insert(File::options().append(true).create(true).open(self.list_path(ecosystem))?),
        })
    }

    fn list_path(&self, ecosystem: Ecosystem) -> PathBuf {
        self.project.state_dir().join(format!("downloads-{ecosystem}.v1.jsonl"))
    }

    fn note_unchecked(&self, ecosystem: Ecosystem, error: &io::Error) {
        self.recorder.record(Witness::Gateway, unchecked(ecosystem, error));
    }
}

pub(crate) fn unchecked(ecosystem: Ecosystem, error: &io::Error) -> Body {
    let reason = format!("what the jar's {ecosystem} cache holds could not be checked: {error}");
    Body::Gap(Gap { reason, lost: None })
}

/// Begins one if there is none, as when the project's state, and so the list, has been removed.
pub(crate) fn era(state: &Path, ecosystem: Ecosystem) -> Era {
    let mark = File::options().append(true).create(true).open(era_path(state, ecosystem));
    mark.and_then(|mark| mark.metadata()?.modified()).ok()
}

fn era_path(state: &Path, ecosystem: Ecosystem) -> PathBuf {
    state.join(format!("downloads-{ecosystem}.v1.era"))
}

pub(crate) fn empty_caches(ecosystem: Ecosystem, home: &Tree, state: &Path) -> io::Result<()> {
    let caches = PACKAGE_CACHES.iter().filter(|(own, _)| *own == ecosystem);
    let paths = caches.flat_map(|(_, paths)| *paths);
    let mut found: Vec<_> = paths.map(|path| home.dir(Path::new(path))).collect();
    if ecosystem == Ecosystem::Npm {
        found.push(Tree::open(&state.join(PNPM_STORE)));
    }
    found.iter().flatten().try_for_each(empty)
}

/// Follows no link. What cannot be removed, as Go's read-only directories, is renamed.
fn empty(cache: &Tree) -> io::Result<()> {
    belljar_sys::os::by_path(cache, ".".as_ref(), empty_at)
}

fn empty_at(cache: &std::path::Path) -> io::Result<()> {
    for entry in fs::read_dir(cache)?.collect::<io::Result<Vec<_>>>()? {
        let path = entry.path();
        let is_directory = entry.file_type()?.is_dir();
        let removed = if is_directory { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
        removed.or_else(|_| {
            let moment = belljar_event::Timestamp::now().as_nanosecond();
            fs::rename(&path, path.with_file_name(format!(".discarded-{moment}")))
        })?;
    }
    Ok(())
}
