//! What registries' replies have taught in this session. Most of it is kept as keyed hashes, and
//! each table starts afresh when it is full.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, MutexGuard};

use belljar_catalog::packages::fold_name;
use belljar_event::{Package, Timestamp};
use belljar_policy::network::{Host, Url};
use belljar_registry::{decoded, normal_path};
use belljar_sys::sync::Shared;

use super::Registry;
use super::clock::Clock;

/// For a table of hashes, which then takes about 8 MiB.
const MANY: usize = 400_000;
const SOME: usize = 50_000;
const FEW: usize = 256;

#[derive(Default)]
pub struct Memory {
    pub clock: Clock,
    keys: RandomState,
    /// In seconds. `None` where the registry gives no time, or only shows that it is long past.
    dates: Table<u64, Option<u32>, MANY>,
    links: Table<u64, Link, MANY>,
    /// The packages at addresses that do not name them.
    opaque: Table<u64, Package, SOME>,
    /// Versions that some release needs exactly, and whether the user chose that release.
    pins: Table<u64, bool, MANY>,
    told: Table<u64, (), SOME>,
    sites: Table<(Host, u16), Site, FEW>,
    services: Table<String, Arc<[u8]>, 4>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Link {
    /// The package was found in a private scope.
    pub private: bool,
    /// A download that was already checked and recorded was sent on to here.
    pub cleared: bool,
}

#[derive(Default)]
struct Site {
    registries: Vec<Registry>,
    is_linked: bool,
    /// How the paths of a Cargo index's files start.
    crates: Vec<String>,
}

struct Table<K, V, const MOST: usize>(Shared<HashMap<K, V>>);

impl Memory {
    pub fn date(&self, package: &Package, file: Option<&str>) -> Option<Option<Timestamp>> {
        let seconds = self.dates.get(&self.key(package, file))?;
        Some(seconds.and_then(|it| Timestamp::from_second(it.into()).ok()))
    }

    /// A registry that gives no time does not undo one that did.
    pub fn add_date(&self, package: &Package, file: Option<&str>, time: Option<Timestamp>) {
        let seconds = time.map(|it| it.as_second().clamp(0, u32::MAX.into()) as u32);
        self.dates.update(self.key(package, file), |known| *known = seconds.or(*known));
    }

    /// `Some(true)` if a release that the user chose pins it.
    pub fn pin(&self, package: &Package) -> Option<bool> {
        self.pins.get(&self.key(package, None))
    }

    pub fn is_vouched(&self, package: &Package) -> bool {
        self.pin(package) == Some(true)
    }

    pub fn add_pin(&self, package: &Package, is_vouched: bool) {
        self.pins.update(self.key(package, None), |known| *known |= is_vouched);
    }

    pub fn link(&self, address: &str) -> Option<Link> {
        let (url, key) = self.link_key(address)?;
        // Python's installers add this to a link, to read a wheel's description.
        let described = || self.links.get(&self.link_key(address.strip_suffix(".metadata")?)?.1);
        let is_crate = || {
            let sites = self.sites.lock();
            let mut starts = sites.get(&site(&url.host, url.port))?.crates.iter();
            let is_one = belljar_registry::Artifact::at(&url.path, |_| false).is_some();
            (is_one && !address.contains('?') && starts.any(|start| url.path.starts_with(start)))
                .then(Link::default)
        };
        self.links.get(&key).or_else(described).or_else(is_crate)
    }

    /// With `permits`, the address may be fetched even if its host is not allowed.
    pub fn add_link(&self, address: &str, link: Link, permits: bool) -> Option<Url> {
        let (url, key) = self.link_key(address)?;
        self.links.update(key, |known| *known = link);
        self.sites.update(site(&url.host, url.port), |site| site.is_linked |= permits);
        Some(url)
    }

    pub fn add_crates(&self, start: &Url, permits: bool) {
        self.sites.update(site(&start.host, start.port), |site| {
            site.is_linked |= permits;
            add(&mut site.crates, start.path.clone());
        });
    }

    pub fn links_to(&self, host: &Host, port: Option<u16>) -> bool {
        let is_it = |(at, own): &(Host, u16)| at == host && port.is_none_or(|port| port == *own);
        self.sites.lock().iter().any(|(at, site)| site.is_linked && is_it(at))
    }

    pub fn package_at(&self, url: &Url, query: Option<&str>) -> Option<Package> {
        let at = |query| self.opaque.get(&self.opaque_key(url, query));
        at(query).or_else(|| at(None))
    }

    pub fn add_package(&self, address: &str, package: Package) {
        let Some(url) = Url::parse(address) else { return };
        let url = Url { path: normal_path(&url.path), ..url };
        let key = self.opaque_key(&url, address.split_once('?').map(|(_, query)| query));
        self.opaque.room().insert(key, package);
    }

    pub fn registries_at(&self, host: &Host, port: u16) -> Vec<Registry> {
        self.sites.lock().get(&site(host, port)).map(|it| it.registries.clone()).unwrap_or_default()
    }

    pub fn add_registry(&self, at: &Url, registry: &Registry) {
        let add = |site: &mut Site| add(&mut site.registries, registry.clone());
        self.sites.update(site(&at.host, at.port), add);
    }

    pub fn services(&self, address: &str) -> Option<Arc<[u8]>> {
        self.services.lock().get(address).cloned()
    }

    pub fn add_services(&self, address: &str, list: Arc<[u8]>) {
        self.services.room().insert(address.to_owned(), list);
    }

    /// True the first time.
    pub fn is_news(&self, what: impl Hash) -> bool {
        self.told.room().insert(self.keys.hash_one(what), ()).is_none()
    }

    fn key(&self, Package { ecosystem, name, version }: &Package, file: Option<&str>) -> u64 {
        self.keys.hash_one((ecosystem, fold_name(*ecosystem, name), file.or(version.as_deref())))
    }

    /// Clients differ in what they escape, and in nothing else.
    fn link_key(&self, address: &str) -> Option<(Url, u64)> {
        let url = Url::parse(address)?;
        let query = address.split_once('?').map(|(_, query)| decoded(query));
        let key = self.keys.hash_one((site(&url.host, url.port), decoded(&url.path), query));
        Some((url, key))
    }

    fn opaque_key(&self, url: &Url, query: Option<&str>) -> u64 {
        self.keys.hash_one((site(&url.host, url.port), url.path.to_lowercase(), query.map(decoded)))
    }
}

/// Every name of the loopback is one host.
fn site(host: &Host, port: u16) -> (Host, u16) {
    let loopback = Host::Address(std::net::Ipv4Addr::LOCALHOST.into());
    (if host.is_loopback() { loopback } else { host.clone() }, port)
}

fn add<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if list.len() < FEW && !list.contains(&item) {
        list.push(item);
    }
}

impl<K: Eq + Hash, V, const MOST: usize> Table<K, V, MOST> {
    fn lock(&self) -> MutexGuard<'_, HashMap<K, V>> {
        self.0.lock()
    }

    fn room(&self) -> MutexGuard<'_, HashMap<K, V>> {
        let mut table = self.lock();
        if table.len() >= MOST {
            table.clear();
        }
        table
    }

    fn get(&self, key: &K) -> Option<V>
    where
        V: Clone,
    {
        self.lock().get(key).cloned()
    }

    fn update(&self, key: K, change: impl FnOnce(&mut V))
    where
        V: Default,
    {
        change(self.room().entry(key).or_default());
    }
}

impl<K, V, const MOST: usize> Default for Table<K, V, MOST> {
    fn default() -> Self {
        Self(Shared::default())
    }
}
