//! Finds the package registries that the user's own tools use, and allows them.
//!
//! No tool is asked until an agent starts, or the jar asks for a host that no grant covers.

mod ask;
mod cache;
mod links;
mod managers;

use std::sync::{Arc, Condvar, OnceLock};
use std::thread;

use ask::Asker;
pub(crate) use ask::untainted_variables;
use belljar_event::Refusal;
use belljar_gateway::Registry;
use belljar_policy::network::Url;
use belljar_policy::network::{Host, NetworkPolicy, Reach};
use belljar_sys::Dirs;
use belljar_sys::sync::Shared;

use cache::Cache;
use managers::{MANAGERS, Manager, written};

pub struct Registries {
    dirs: Dirs,
    found: Shared<Found>,
    changed: Condvar,
    /// From the tools' settings as plain text and from their last answers, which is quick.
    mentioned: OnceLock<Vec<Site>>,
}

/// A registry, and an origin that serves its index or its files.
type Site = (Url, Registry);

#[derive(Default)]
struct Found {
    /// The user's `registries`, and the hosts that they link to, which are `implied`.
    grants: NetworkPolicy,
    sites: Vec<Site>,
    progress: Progress,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Progress {
    #[default]
    NotStarted,
    Searching,
    Done,
}

impl Registries {
    pub fn new(dirs: Dirs) -> Arc<Self> {
        let (found, changed, mentioned) = Default::default();
        Arc::new(Self { dirs, found, changed, mentioned })
    }

    /// What this destination is known or likely to serve. This allows nothing, and runs no tool.
    pub fn at(&self, host: &Host, port: u16) -> Vec<Registry> {
        let mentioned = self.mentioned.get_or_init(|| mentioned(&self.dirs));
        let found = self.found.lock();
        let sites = found.sites.iter().chain(mentioned).filter(|(at, _)| at.is_at(host, port));
        sites.map(|(_, registry)| registry.clone()).collect()
    }

    pub fn mentions_host_port(&self, port: u16) -> bool {
        !self.at(&Host::Address(std::net::Ipv4Addr::LOCALHOST.into()), port).is_empty()
    }

    /// The policy's verdict, widened to the registries found so far. A denial stands.
    pub fn widen(
        &self,
        verdict: Result<Reach, Refusal>,
        host: &Host,
        port: Option<u16>,
    ) -> Result<Reach, Refusal> {
        match verdict {
            Ok(Reach::Private | Reach::Loopback) | Err(Refusal::Denied) => verdict,
            _ => self.found.lock().grants.judge(host, port).or(verdict),
        }
    }

    /// Whether the search could still find this destination.
    pub fn must_discover(&self, host: &Host, port: Option<u16>) -> bool {
        !self.found.lock().settles(host, port)
    }

    /// Starts the search if need be, and waits until it has found the destination or ended.
    pub fn discover(self: &Arc<Self>, policy: NetworkPolicy, host: &Host, port: Option<u16>) {
        self.begin(policy);
        drop(self.changed.wait_while(self.found.lock(), |found| !found.settles(host, port)));
    }

    pub fn begin(self: &Arc<Self>, policy: NetworkPolicy) {
        let mut found = self.found.lock();
        if found.progress == Progress::NotStarted {
            found.progress = Progress::Searching;
            let search = Search(self.clone());
            drop(found);
            // If no thread can start, `search` is dropped, and that ends the wait.
            drop(thread::Builder::new().spawn(move || search.run(&policy)));
        }
    }

    fn update(&self, change: impl FnOnce(&mut Found)) {
        change(&mut self.found.lock());
        self.changed.notify_all();
    }
}

impl Found {
    fn settles(&self, host: &Host, port: Option<u16>) -> bool {
        self.progress == Progress::Done || self.grants.judge(host, port).is_ok()
    }
}

/// Is done when it is dropped, so that no failure leaves a connection waiting.
struct Search(Arc<Registries>);

impl Search {
    fn run(&self, policy: &NetworkPolicy) {
        // Without the list of what jars could write, no tool can be trusted to run.
        let Ok(asker) = Asker::new(&self.0.dirs) else { return };
        let cache = Cache::new(&self.0.dirs);
        thread::scope(|scope| {
            for manager in MANAGERS {
                scope.spawn(|| self.follow(manager, &asker, &cache, policy));
            }
        });
    }

    fn follow(&self, manager: &Manager, asker: &Asker, cache: &Cache, policy: &NetworkPolicy) {
        let Some(tool) = asker.tool(manager) else { return };
        let registries =
            cache.get(manager.name, &tool.fingerprint(), || (manager.registries)(&tool));
        self.0.update(|found| {
            for registry in &registries {
                found.grants.registries.push(registry.clone());
                found.sites.push(site(registry.clone(), registry, manager));
            }
        });

        let Some(index) = manager.index else { return };
        thread::scope(|scope| {
            for registry in &registries {
                scope.spawn(|| {
                    let links = links::of(registry, index, &tool, cache, policy);
                    self.0.update(|found| {
                        found.grants.implied.extend(links.iter().filter_map(Url::pattern));
                        found.sites.extend(links.into_iter().map(|at| site(at, registry, manager)));
                    });
                });
            }
        });
    }
}

fn mentioned(dirs: &Dirs) -> Vec<Site> {
    let (Ok(asker), cache) = (Asker::new(dirs), Cache::new(dirs)) else { return Vec::new() };
    let mut sites = Vec::new();
    for manager in MANAGERS {
        let Some(tool) = asker.tool(manager) else { continue };
        for registry in cache.last(manager.name, &tool.fingerprint()).iter().chain(&written(&tool))
        {
            let links = manager.index.map(|index| links::last(registry, index, &cache));
            let origins = links.into_iter().flatten().chain([registry.clone()]);
            // A link opens no port of the host.
            let origins = origins.filter(|at| at == registry || !at.host.is_loopback());
            sites.extend(origins.map(|at| site(at, registry, manager)));
        }
    }
    sites
}

fn site(at: Url, index: &Url, manager: &Manager) -> Site {
    (at, Registry { ecosystem: manager.ecosystem, index: index.clone() })
}

impl Drop for Search {
    fn drop(&mut self) {
        self.0.update(|found| found.progress = Progress::Done);
    }
}
