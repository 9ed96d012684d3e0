//! Decides which of a package's releases a resolver is shown, and learns from the rest.

use std::collections::{BTreeMap, BTreeSet};

use belljar_catalog::packages::compare_versions;
use belljar_event::{Cause, Ecosystem, Objection, Package, Process, Steer, Verdict};
use belljar_policy::network::Url;
use belljar_registry::{Artifact, Edit, Listing, Page, Release, Wishes, Withholding, resolve};

use super::memory::{Link, Memory};
use super::{Packages, Registry, age};

/// The most versions of one package that are reported as withheld.
const MAX_REPORTED: usize = 3;

/// By position in the listing.
type Objections = BTreeMap<usize, Objection>;

pub struct Reading {
    pub page: Page,
    pub listing: Listing,
    pub registry: Registry,
    pub address: String,
    pub private: bool,
    /// Whether a release without a time is known to need none.
    pub is_dated: bool,
    pub process: Option<Process>,
}

pub struct Steering {
    pub edits: Vec<Edit>,
    pub steers: Vec<Steer>,
    /// The first of `steers`, in words for the client's user.
    pub notice: Option<String>,
    /// Whether a later session could do without seeing this page again.
    pub is_lasting: bool,
    /// The other origins that it links to.
    pub file_hosts: BTreeSet<Url>,
}

impl Reading {
    pub fn steer(&self, packages: &dyn Packages, memory: &Memory) -> Steering {
        let releases = &self.listing.releases;
        let versions = self.versions(self.page.name());
        let mut objections = self.objections(&versions, packages, memory);
        self.learn_pins(&versions, &objections, packages, memory);
        let (file_hosts, names_files) = self.learn_links(&versions, packages, memory);
        for (package, release) in versions.iter().zip(releases) {
            if !self.private && (self.is_dated || release.published.is_some()) {
                memory.add_date(package, release.file.as_deref(), release.published);
            }
        }

        // A client that has no other choice is better told why at the download, than told that
        // the version does not exist.
        if let Some(process) = self.process.as_ref().filter(|_| !objections.is_empty()) {
            let wishes = Wishes::new(&packages.wishes(process), self.page.name());
            objections.retain(|at, _| !wishes.name(&releases[*at].version));
        }
        objections.retain(|at, _| memory.pin(&versions[*at]).is_none());
        // Python's index does not show what pins a version.
        if self.registry.ecosystem == Ecosystem::Pypi && !objections.is_empty() {
            let outranked = self.outranked(&objections);
            objections.retain(|at, it| it.cause != Cause::Malware || !outranked.contains(at));
        }
        if objections.len() == releases.len() {
            objections.clear();
        }

        let words = |at: usize, objection: &Objection| {
            let remedy = packages.remedy(&versions[at], objection);
            format!("belljar withheld a version: {}. {remedy}", objection.reason)
        };
        let withheld: Withholding =
            objections.iter().map(|(at, it)| (*at, words(*at, it))).collect();
        let reported = self.worth_reporting(&objections);
        let steer = |&(at, instead): &(usize, Option<&str>)| Steer {
            package: versions[at].clone(),
            objection: objections[&at].clone(),
            instead: instead.map(str::to_owned),
            process: self.process.clone(),
        };
        let is_young = |it: &Release| {
            it.published.is_some_and(|it| age::is_young(packages, &memory.clock, it))
        };
        Steering {
            edits: if withheld.is_empty() { Vec::new() } else { self.listing.edits(&withheld) },
            steers: reported.iter().map(steer).collect(),
            notice: reported.first().map(|(at, _)| withheld[at].clone()),
            is_lasting: names_files && !releases.iter().any(is_young),
            file_hosts,
        }
    }

    fn versions(&self, name: &str) -> Vec<Package> {
        let package = |it: &Release| Package::new(self.registry.ecosystem, name, Some(&it.version));
        self.listing.releases.iter().map(package).collect()
    }

    fn objections(
        &self,
        versions: &[Package],
        packages: &dyn Packages,
        memory: &Memory,
    ) -> Objections {
        let mut objections = BTreeMap::new();
        for (at, (package, release)) in versions.iter().zip(&self.listing.releases).enumerate() {
            let young = release
                .published
                .and_then(|time| age::objection(packages, &memory.clock, package, time));
            let is_exempt = || self.private || is_chosen(package, packages, memory);
            objections.extend(young.filter(|_| !is_exempt()).map(|objection| (at, objection)));
        }
        let is_listed =
            |name: &&String| packages.is_listed(&Package::new(self.registry.ecosystem, name, None));
        for name in self.page.names.iter().filter(is_listed) {
            let judged = packages.judge(&self.versions(name), self.private).into_iter().enumerate();
            objections.extend(judged.filter_map(|(at, judgement)| {
                let (verdict, objection) = judgement?;
                let is_condemned = verdict != Verdict::Allow && objection.cause == Cause::Malware;
                is_condemned.then_some((at, objection))
            }));
        }
        objections
    }

    /// A new release that the user chose is of no use without the new versions that it pins.
    fn learn_pins(
        &self,
        versions: &[Package],
        objections: &Objections,
        packages: &dyn Packages,
        memory: &Memory,
    ) {
        let mut pins = BTreeMap::new();
        let releases = self.listing.releases.iter().enumerate();
        for (at, release) in releases.filter(|(at, _)| !objections.contains_key(at)) {
            let vouches =
                release.published.is_some_and(|time| age::is_young(packages, &memory.clock, time))
                    && is_chosen(&versions[at], packages, memory);
            release.pins.iter().for_each(|pin| *pins.entry(*pin).or_default() |= vouches);
        }
        for (pin, is_vouched) in pins {
            let (name, version) = &self.listing.pins[pin as usize];
            memory.add_pin(&Package::new(self.registry.ecosystem, name, Some(version)), is_vouched);
        }
    }

    /// Returns the other origins that the links lead to, and whether the links name their files.
    fn learn_links(
        &self,
        versions: &[Package],
        packages: &dyn Packages,
        memory: &Memory,
    ) -> (BTreeSet<Url>, bool) {
        let own = self.registry.index.origin();
        let links = versions.iter().zip(&self.listing.releases).filter_map(|(package, release)| {
            Some((package, resolve(&self.address, release.link.as_deref()?)?))
        });
        // One registry lays out all of a package's files alike.
        let names_files = links.clone().next_back().is_none_or(|(package, link)| {
            let artifact = Artifact::at(&link, |it| it == package.ecosystem);
            artifact.is_some_and(|it| {
                it.readings().any(|it| belljar_catalog::packages::is_same(it, package))
            })
        });
        let (mut hosts, start) = (BTreeSet::new(), format!("{own}/"));
        let link = Link { private: self.private, cleared: false };
        for (package, address) in links {
            if !names_files {
                memory.add_package(&address, package.clone());
            }
            if self.private || !address.starts_with(&start) {
                let url = memory.add_link(&address, link, packages.follows_links());
                hosts.extend(url.map(|url| url.origin()).filter(|origin| *origin != own));
            }
        }
        hosts.iter().chain([&own]).for_each(|host| memory.add_registry(host, &self.registry));
        (hosts, names_files)
    }

    /// The released versions that are left.
    fn kept<'a>(&'a self, gone: &'a Objections) -> impl Iterator<Item = &'a str> + Clone {
        let kept =
            self.listing.releases.iter().enumerate().filter(|(at, _)| !gone.contains_key(at));
        kept.map(|(_, it)| it.version.as_str()).filter(|it| is_release(it))
    }

    /// The highest version that is left of each series.
    fn tops<'a>(&'a self, gone: &'a Objections) -> BTreeMap<&'a str, &'a str> {
        let mut tops = BTreeMap::new();
        for version in self.kept(gone) {
            let top = tops.entry(series(version)).or_insert(version);
            *top = std::cmp::max_by(*top, version, |a, b| self.order(a, b));
        }
        tops
    }

    /// Those that are not the top of their series, so that an ordinary range passes over them.
    fn outranked(&self, gone: &Objections) -> BTreeSet<usize> {
        let tops = self.tops(gone);
        let is_outranked = |at: &usize| {
            let version = &self.listing.releases[*at].version;
            tops.get(series(version)).is_some_and(|top| self.order(top, version).is_ge())
        };
        gone.keys().copied().filter(is_outranked).collect()
    }

    /// Malware, and the new releases that a range would have led to: highest first, each with the
    /// next one down.
    fn worth_reporting<'a>(&'a self, gone: &'a Objections) -> Vec<(usize, Option<&'a str>)> {
        let (version, outranked) =
            (|at: usize| &*self.listing.releases[at].version, self.outranked(gone));
        let matters = |(at, objection): &(&usize, &Objection)| {
            objection.cause == Cause::Malware
                || is_release(version(**at)) && !outranked.contains(at)
        };
        let mut reported: Vec<_> = gone.iter().filter(matters).map(|(at, _)| *at).collect();
        reported.sort_by(|a, b| self.order(version(*b), version(*a)));
        reported.dedup_by_key(|at| (series(version(*at)), gone[at].cause));
        let next_down = |at: usize| {
            let lower = self.kept(gone).filter(|it| self.order(it, version(at)).is_lt());
            (at, lower.max_by(|a, b| self.order(a, b)).filter(|_| !outranked.contains(&at)))
        };
        reported.into_iter().take(MAX_REPORTED).map(next_down).collect()
    }

    fn order(&self, a: &str, b: &str) -> std::cmp::Ordering {
        compare_versions(self.registry.ecosystem, a, b)
    }
}

fn is_chosen(package: &Package, packages: &dyn Packages, memory: &Memory) -> bool {
    memory.is_vouched(package) || packages.is_chosen(package)
}

fn is_release(version: &str) -> bool {
    let core = version.trim_start_matches('v').split('+').next().unwrap_or_default();
    core.replace(".post", ".").bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
}

/// The versions that one caret range takes in share this start.
fn series(version: &str) -> &str {
    let dots = if version.trim_start_matches('v').starts_with("0.") { 1 } else { 0 };
    version.match_indices('.').nth(dots).map_or(version, |(at, _)| &version[..at])
}
