//! Checking what a command will install against the threat index.

mod advice;
mod clean;
mod locked;
pub mod news;

use std::collections::HashSet;
use std::io;
use std::path::Path;

pub(crate) use advice::Adviser;
pub use advice::judge;
use belljar_event::{Action, Decision, Ecosystem, Verdict, command_line};
use belljar_intel::lockfiles::{Files, Gathering, LARGEST, Unread};
use belljar_intel::spec::{self, Wanted};
use belljar_policy::config::Config;
use belljar_policy::{Concern, Install, Listing, Machine, Suspicion};
use belljar_sys::Dirs;
pub use clean::Edition;
pub use locked::{Account, Locked, lockfiles_in};

use self::clean::Clean;
use crate::Place;

/// Removes what is remembered of projects' lockfiles and of the sessions that used them.
pub fn forget(dirs: &Dirs) -> Result<(), belljar_sys::files::FileError> {
    let remove = |name| belljar_sys::files::remove_tree(&dirs.state.join(name));
    [locked::DIRECTORY, clean::DIRECTORY].into_iter().try_for_each(remove)
}

/// The most names that are tried for one wildcard in a workspace's list of members.
const MOST_MEMBERS: usize = 5000;

/// What the rules on packages alone make of a program and its arguments.
pub fn vet_command(
    dirs: &Dirs,
    config: &Config,
    project: &Path,
    cwd: &Path,
    words: &[String],
) -> Decision {
    Place::new(dirs, config, project, cwd).vet_command(words)
}

impl Place<'_> {
    /// As [`vet_command`], for a caller that also wants [`Self::take_notices`].
    pub fn vet_command(&self, words: &[String]) -> Decision {
        let action = Action::Shell { command: command_line(words), cwd: None };
        let mut matches = belljar_policy::judge(&[action], self, &self.config.rules).matches;
        matches.retain(|matched| Concern::of_rule(&matched.rule).is_some());
        Decision { verdict: matches.first().map_or(Verdict::Allow, |first| first.verdict), matches }
    }

    pub(crate) fn suspicions(&self, install: &Install) -> Vec<Suspicion> {
        let is_covered = !matches!(install.ecosystem, Ecosystem::System);
        let named = install.packages.iter().filter(|_| is_covered);
        let named: Vec<_> = named.flat_map(|text| spec::parse(install.ecosystem, text)).collect();
        if named.is_empty() && install.files.is_empty() {
            return Vec::new();
        }
        self.check(&named, &install.files)
            .unwrap_or_else(|why| vec![unchecked("the threat index", why)])
    }

    fn check(&self, named: &[Wanted], listings: &[Listing]) -> Result<Vec<Suspicion>, String> {
        let adviser = match self.in_jar {
            true => Adviser::remote(self.dirs, self.supervisor)?,
            false => Adviser::local(self.dirs, self.config, self.project)?,
        };
        let advice = adviser.advise(&Vec::from_iter(named))?;
        // Every build reads a lockfile, and would repeat that there are no feeds.
        self.notify(advice.notice.filter(|_| !named.is_empty() || !advice.is_blind));
        let mut suspicions: Vec<_> = advice.suspicions.into_iter().map(|(_, it)| it).collect();
        if advice.is_blind || listings.is_empty() {
            return Ok(suspicions);
        }
        let clean = advice.edition.and_then(|index| Clean::open(self, listings, index));
        if clean.as_ref().is_some_and(Clean::still_holds) {
            return Ok(suspicions);
        }

        let files = AsSeen { place: self, listings, clean: clean.as_ref() };
        let mut gathering = Gathering::new(&files);
        listings.iter().for_each(|file| gathering.read(file.path.as_ref(), &file.read_as));
        gathering.settle();
        let wanted = Vec::from_iter(gathering.listed.iter().flat_map(|file| &file.wanted));
        let advice = adviser.advise(&wanted)?;
        self.notify(advice.notice.filter(|_| named.is_empty() && !advice.suspicions.is_empty()));
        if advice.suspicions.is_empty() && gathering.unread.is_empty() {
            drop(gathering);
            clean.into_iter().for_each(Clean::remember);
            return Ok(suspicions);
        }

        let found: Vec<_> =
            advice.suspicions.into_iter().map(|(at, it)| (wanted[at].clone(), it)).collect();
        gathering.update(named);
        let shown =
            |path: &Path| self.dirs.display(path.strip_prefix(self.project).unwrap_or(path));
        for file in &gathering.listed {
            let remaining: HashSet<_> = file.wanted.iter().collect();
            for (_, suspicion) in found.iter().filter(|(wanted, _)| remaining.contains(wanted)) {
                let reason = format!("{}. It is in {}", suspicion.reason, shown(&file.path));
                suspicions.push(Suspicion { reason, ..suspicion.clone() });
            }
        }
        suspicions.extend(gathering.unread.iter().filter_map(|unread| match unread {
            // Package managers resolve these themselves.
            Unread::Malformed { fault, .. } if fault.is_conflict => None,
            Unread::Malformed { path, fault } => {
                Some(unchecked(&shown(path), format!("{} is malformed at {fault}", shown(path))))
            }
            Unread::Failed { path, cause } => {
                Some(unchecked(&shown(path), format!("{} cannot be read: {cause}", shown(path))))
            }
        }));
        Ok(suspicions)
    }
}

/// The files as the package manager will find them.
struct AsSeen<'a> {
    place: &'a Place<'a>,
    listings: &'a [Listing],
    clean: Option<&'a Clean>,
}

impl Files for AsSeen<'_> {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.clean.inspect(|clean| clean.depend_on(path));
        let listing = self.listings.iter().find(|it| Path::new(&it.path) == path);
        let on_disk = || self.place.read_bytes(path, LARGEST);
        let Some(written) = listing.and_then(|listing| listing.written.as_ref()) else {
            return on_disk();
        };
        // What another program prints, such as `pip freeze`, is not known yet.
        let known = written.lines().filter(|line| !line.contains(char::REPLACEMENT_CHARACTER));
        let known: String = known.flat_map(|line| [line, "\n"]).collect();
        match listing.is_some_and(|listing| listing.read_as.ends_with(".txt")) {
            // It may have been added to the file.
            true => {
                let before = belljar_sys::files::if_exists(on_disk())?.unwrap_or_default();
                Ok((known + &*belljar_sys::files::decode(&before)).into_bytes())
            }
            false if written.contains(char::REPLACEMENT_CHARACTER) || known.is_empty() => on_disk(),
            false => Ok(known.into_bytes()),
        }
    }

    fn directories(&self, path: &Path) -> Vec<String> {
        self.clean.inspect(|clean| clean.depend_on(path));
        let mut names = self.place.list(path, MOST_MEMBERS);
        names.retain(|name| name != "node_modules");
        names
    }
}

fn unchecked(subject: &str, why: String) -> Suspicion {
    let reason = format!("This install cannot be checked: {why}");
    Suspicion { concern: Concern::Unchecked, subject: subject.to_owned(), reason }
}
