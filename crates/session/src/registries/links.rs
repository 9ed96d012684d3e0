//! Finds the other hosts from which a registry serves its files, by reading a page of its index.

use std::fs;
use std::io::Read;
use std::time::{Duration, Instant};

use belljar_catalog::hosts::is_shared_storage;
use belljar_event::Refusal;
use belljar_gateway::client;
use belljar_policy::network::{Host, NetworkPolicy, Reach};
use http::{Method, Request, Uri, header};
use serde_json::Value;

use super::ask::Tool;
use super::cache::Cache;
use belljar_policy::network::Url;

/// For all the requests to one registry. A refusal may have to wait this long.
const PATIENCE: Duration = Duration::from_secs(3);
const MAX_PAGE: u64 = 256 * 1024;
const MAX_REDIRECTS: usize = 3;

/// The kinds of index that link to files.
#[derive(Clone, Copy, Debug)]
pub enum Index {
    Npm,
    Python,
    Cargo,
}

/// The origins that `registry` sends its clients to.
pub fn of(
    registry: &Url,
    index: Index,
    tool: &Tool,
    cache: &Cache,
    policy: &NetworkPolicy,
) -> Vec<Url> {
    let (name, key) = cache_entry(registry, index);
    let mut links = match index {
        Index::Cargo => in_cargo_cache(registry, tool),
        Index::Npm | Index::Python => Vec::new(),
    };
    links.extend(if client::is_offline() || !links.is_empty() {
        cache.last(&name, &key)
    } else {
        let deadline = Instant::now() + PATIENCE;
        cache
            .get(&name, &key, || Visit { registry, policy, deadline, links: Vec::new() }.run(index))
    });
    links.retain(|link| !is_shared_storage(&link.host.to_string()));
    links
}

/// What [`of`] last fetched.
pub fn last(registry: &Url, index: Index, cache: &Cache) -> Vec<Url> {
    let (name, key) = cache_entry(registry, index);
    cache.last(&name, &key)
}

fn cache_entry(registry: &Url, index: Index) -> (String, String) {
    let key = format!("{index:?} {registry}");
    (format!("links-{:.16}", blake3::hash(key.as_bytes()).to_hex()), key)
}

/// Cargo keeps each index's `config.json` in a directory named `HOST-HASH`.
fn in_cargo_cache(registry: &Url, tool: &Tool) -> Vec<Url> {
    let indexes = tool.path("$CARGO_HOME/registry/index").and_then(|dir| fs::read_dir(dir).ok());
    let is_this_one = |name: &str| {
        name.rsplit_once('-').is_some_and(|(host, _)| host == registry.host.to_string())
    };
    (indexes.into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().to_str().is_some_and(is_this_one))
        .filter_map(|entry| cargo_downloads(&tool.read(&entry.path().join("config.json"))?))
        .collect()
}

fn cargo_downloads(config: &str) -> Option<Url> {
    Url::parse(&belljar_registry::cargo_downloads(config.as_bytes())?)
        .map(|address| address.origin())
}

fn json_string(text: &str, pointer: &str) -> Option<String> {
    Some(serde_json::from_str::<Value>(text).ok()?.pointer(pointer)?.as_str()?.to_owned())
}

/// Where a link leads from a page that is taken for a directory.
fn link(page: &Url, link: &str) -> Option<Uri> {
    belljar_registry::resolve(&format!("{page}/"), &link.replace("&amp;", "&"))?.parse().ok()
}

/// The targets of the links on a page of Python's simple index.
fn hrefs(page: &str) -> impl Iterator<Item = &str> {
    let values = page.split("<a ").skip(1).filter_map(|tag| tag.split_once("href=")).map(|x| x.1);
    values.filter_map(|value| value.split(['"', '\'']).nth(1))
}

struct Visit<'a> {
    registry: &'a Url,
    policy: &'a NetworkPolicy,
    deadline: Instant,
    links: Vec<Url>,
}

/// A page's address after any redirects, and its start. It is empty unless the request succeeded.
struct Page {
    address: Url,
    text: String,
}

impl Visit<'_> {
    /// `None` if the registry did not answer.
    fn run(mut self, index: Index) -> Option<Vec<Url>> {
        let file = match index {
            Index::Cargo => {
                let config = self.get(link(self.registry, "config.json")?)?;
                self.links.extend(cargo_downloads(&config.text));
                None
            }
            // Each tool is itself a package, which every mirror has.
            Index::Npm => {
                let page = self.get(link(self.registry, "npm/latest")?)?;
                json_string(&page.text, "/dist/tarball").and_then(|url| link(&page.address, &url))
            }
            Index::Python => self.python_file()?,
        };
        if let Some(file) = file {
            // Its host is noted even if it does not answer, and so is any that it redirects to.
            self.request(Method::HEAD, file);
        }
        self.links.retain(|link| *link != self.registry.origin());
        Some(self.links)
    }

    fn python_file(&mut self) -> Option<Option<Uri>> {
        let first_link =
            |page: &Page| hrefs(&page.text).next().and_then(|x| link(&page.address, x));
        let mut page = self.get(link(self.registry, "pip/")?)?;
        // An index of a company's own packages has no `pip`, but lists what it has.
        if page.text.is_empty()
            && let Some(project) = first_link(&self.get(link(self.registry, "")?)?)
        {
            page = self.get(project)?;
        }
        let is_file =
            |link: &&str| [".whl", ".tar.gz", ".zip"].iter().any(|end| link.contains(end));
        Some(hrefs(&page.text).find(is_file).and_then(|file| link(&page.address, file)))
    }

    fn get(&mut self, uri: Uri) -> Option<Page> {
        let known = self.links.len();
        let page = self.request(Method::GET, uri);
        // A redirect that ends in an error, as to a login page, is no link to files.
        if page.as_ref().is_none_or(|page| page.text.is_empty()) {
            self.links.truncate(known);
        }
        page
    }

    fn request(&mut self, method: Method, mut uri: Uri) -> Option<Page> {
        for _ in 0..=MAX_REDIRECTS {
            let address = Url::parse(&uri.to_string())?;
            self.links.push(address.origin());
            if !self.may_fetch(&address) {
                return Some(Page { address, text: String::new() });
            }
            let request = Request::builder().method(&method).uri(&uri);
            let request = request.header(header::ACCEPT, "text/html, */*;q=0.5").body(()).ok()?;
            let time_left = self.deadline.checked_duration_since(Instant::now())?;
            let mut response = client::agent(time_left).run(request).ok()?;
            if let Some(location) = response.headers().get(header::LOCATION) {
                uri = link(&address, location.to_str().ok()?)?;
                continue;
            }
            let mut bytes = Vec::new();
            if response.status().is_success() {
                response.body_mut().as_reader().take(MAX_PAGE).read_to_end(&mut bytes).ok()?;
            }
            let text = String::from_utf8_lossy(&bytes).into_owned();
            return (!response.status().is_server_error()).then_some(Page { address, text });
        }
        None
    }

    /// belljar itself goes only where the jar could go once the link is allowed.
    fn may_fetch(&self, Url { host, port, .. }: &Url) -> bool {
        let reach = if *host == self.registry.host { Reach::Private } else { Reach::Public };
        let addresses = match host {
            _ if self.policy.judge(host, Some(*port)) == Err(Refusal::Denied) => return false,
            Host::Address(address) => vec![*address],
            // The user chose this name, and only the request itself is held to the deadline.
            Host::Name(_) if reach == Reach::Private => return !host.is_loopback(),
            // Behind a proxy it need not resolve here.
            Host::Name(name) => belljar_sys::net::resolve(name.as_str()).unwrap_or_default(),
        };
        addresses.into_iter().all(|address| reach.check(address).is_ok())
    }
}
