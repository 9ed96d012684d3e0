//! The pipeline's stage for package registries. It checks each package's file before it is
//! fetched, and reads each list of versions on its way back.

mod age;
mod clock;
mod memory;
mod page;
mod refusal;
mod spool;
mod steer;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use belljar_event::{
    Body as Event, Download, Ecosystem, Objection, Package, Process, Refusal, Verdict,
};
use belljar_policy::network::{Host, Url};
use belljar_registry::{Artifact, Page, client_ecosystem, decoded, normal_path};
use http::header::{ACCEPT, AUTHORIZATION, COOKIE, LOCATION, RANGE, USER_AGENT};
use http::{HeaderMap, HeaderName, Method, StatusCode};
use hyper::body::Body as _;
use memory::{Link, Memory};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use crate::pipeline::{Exchange, Request, Response};
use crate::stop::Stop;

/// How many checks and listings are worked on at once, each on a thread.
const WORKERS: usize = 3;

/// What the stage asks of the gateway's caller. Whatever takes long is asked on a helper thread.
pub trait Packages: Send + Sync {
    fn min_age(&self) -> Option<Duration>;

    /// Whether a link in a registry's reply permits a request for it.
    fn follows_links(&self) -> bool;

    /// The ecosystem of the package manager that this process is.
    fn manager(&self, process: &Process) -> Option<Ecosystem>;

    /// The registries that are at this destination, or that keep their files there.
    fn registries_at(&self, host: &Host, port: u16) -> Vec<Registry>;

    fn is_private(&self, package: &Package, source: &Url) -> bool;

    /// Whether anything is on file against some version of this package, or might be.
    fn is_listed(&self, package: &Package) -> bool;

    /// What stands against each of these versions of one package.
    fn judge(&self, versions: &[Package], private: bool) -> Vec<Option<(Verdict, Objection)>>;

    /// Whether the user locked this version, or allowed it however new it is.
    fn is_chosen(&self, package: &Package) -> bool;

    /// The command line and the manifests in which a process may have been asked for a version.
    fn wishes(&self, process: &Process) -> String;

    /// What the user can do about a refusal, as a sentence.
    fn remedy(&self, package: &Package, objection: &Objection) -> String;

    /// Puts a line among a package manager's own messages.
    fn tell(&self, process: &Process, line: &str);

    /// A directory for nameless files.
    fn scratch(&self) -> PathBuf;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registry {
    pub ecosystem: Ecosystem,
    pub index: Url,
}

pub struct Downloads {
    memory: Arc<Memory>,
    workers: Semaphore,
}

/// One request, and what is known of where it goes.
struct Visit<'a> {
    exchange: &'a Exchange,
    packages: &'a dyn Packages,
    memory: &'a Arc<Memory>,
    url: Url,
    /// The whole URL, with its query.
    address: String,
    headers: HeaderMap,
    registries: Vec<Registry>,
    client: Option<Ecosystem>,
    /// Set if a registry's reply named this very address.
    link: Option<Link>,
}

impl Default for Downloads {
    fn default() -> Self {
        Self { memory: Arc::default(), workers: Semaphore::new(WORKERS) }
    }
}

impl Downloads {
    /// Whether a registry's reply has linked to this destination.
    pub fn links_to(&self, host: &Host, port: Option<u16>) -> bool {
        self.memory.links_to(host, port)
    }

    /// Whether this destination has been seen to serve packages.
    pub fn knows(&self, host: &Host, port: u16) -> bool {
        !self.memory.registries_at(host, port).is_empty() || self.links_to(host, Some(port))
    }
}

/// Whether the start of a plain request shows that this stage has business with it.
pub fn concerns(opening: &[u8]) -> bool {
    let text = String::from_utf8_lossy(opening);
    let value = |name: &str| {
        let mut fields = text.lines().filter_map(|line| line.split_once(':'));
        fields.find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or("", |(_, it)| it.trim())
    };
    let target = text.split_ascii_whitespace().nth(1).unwrap_or_default();
    Artifact::at(target, |_| false).is_some()
        || Page::at(target, |_| false).is_some()
        || client_ecosystem(value("user-agent"), value("accept")).is_some()
}

pub async fn handle(exchange: &Exchange, mut request: Request) -> Result<Response, Stop> {
    let Some(mut visit) = Visit::new(exchange, &request) else {
        return exchange.send(request).await;
    };
    if !visit.is_granted().await {
        let is_fetch = [Method::GET, Method::HEAD].contains(request.method());
        if visit.link.is_none() || !is_fetch || !request.body().is_end_stream() {
            return Err(Refusal::NotAllowed.into());
        }
        for credential in [AUTHORIZATION, COOKIE] {
            request.headers_mut().remove(&credential);
            visit.headers.remove(credential);
        }
    }
    let target = request.uri().to_string();
    let named = visit.memory.package_at(&visit.url, request.uri().query()).map(Artifact::of);
    let shaped = Artifact::at(&target, |it| visit.expects(it, |_| true));
    let artifact = named.into_iter().chain(shaped).reduce(Artifact::or);
    if let Some(artifact) = artifact.filter(|_| !is_upload(request.method())) {
        return visit.download(artifact, request).await;
    }
    let page = Page::at(&target, |it| visit.expects(it, |index| index.holds(&visit.url)));
    let is_whole = request.method() == Method::GET && !request.headers().contains_key(RANGE);
    let response = match page.filter(|_| is_whole) {
        Some(page) => page::serve(&visit, page, request).await?,
        None if visit.link.is_some() => exchange.send(request).await?,
        None => return exchange.send(request).await,
    };
    visit.note_redirect(&response, visit.link.unwrap_or_default());
    Ok(response)
}

impl<'a> Visit<'a> {
    fn new(exchange: &'a Exchange, request: &Request) -> Option<Self> {
        let (context, origin, headers) = (exchange.context(), exchange.origin(), request.headers());
        let (packages, memory) = (context.supervisor.packages()?, &context.downloads.memory);
        let (host, port) = (origin.host.clone(), origin.port);
        let mut registries = memory.registries_at(&host, port);
        registries.extend(packages.registries_at(&host, port));
        let client = client_ecosystem(text(headers, USER_AGENT), text(headers, ACCEPT))
            .or_else(|| packages.manager(exchange.process()?));
        let url =
            Url { secure: origin.secure, host, port, path: normal_path(request.uri().path()) };
        let address = format!("{origin}{}", request.uri());
        let (link, headers) = (memory.link(&address), headers.clone());
        Some(Self { exchange, packages, memory, url, address, headers, registries, client, link })
    }

    /// Whether the destination is allowed as a whole, and not only for what was linked there.
    async fn is_granted(&self) -> bool {
        let (context, Url { host, port, .. }) = (self.exchange.context(), &self.url);
        let judge = || context.supervisor.judge(host, Some(*port), self.exchange.process());
        if !self.memory.links_to(host, Some(*port)) {
            return true;
        }
        if self.link.is_none() && judge().is_err() {
            context.discover(host, Some(*port)).await;
        }
        judge().is_ok()
    }

    fn expects(&self, ecosystem: Ecosystem, is_concerned: impl Fn(&Url) -> bool) -> bool {
        self.client == Some(ecosystem)
            || self.registries.iter().any(|it| it.ecosystem == ecosystem && is_concerned(&it.index))
    }

    async fn download(&self, artifact: Artifact, request: Request) -> Result<Response, Stop> {
        let link = self.link.unwrap_or_default();
        // A path that servers read in different ways could lead out of the scope.
        let is_plain = !decoded(request.uri().path()).contains("..");
        let private =
            link.private || is_plain && self.packages.is_private(&artifact.package, &self.url);
        let readings: Vec<_> = artifact.readings().cloned().collect();
        let is_timed = !private && !link.cleared && !artifact.is_description;
        let is_timed = is_timed && self.packages.min_age().is_some();
        let (worst, is_timed) = self
            .work(move |packages, memory| {
                let judged = readings.iter().rev().filter_map(|package| {
                    let (verdict, why) =
                        packages.judge(std::slice::from_ref(package), private).pop()??;
                    Some((verdict, package.clone(), why))
                });
                let is_exempt =
                    || memory.is_vouched(&readings[0]) || packages.is_chosen(&readings[0]);
                (judged.max_by_key(|(verdict, ..)| *verdict), is_timed && !is_exempt())
            })
            .await?;
        let warning = match worst {
            Some((Verdict::Allow, _, warning)) => Some(warning),
            Some((_, package, objection)) => return Ok(self.refuse(package, objection).await),
            None => None,
        };
        let too_new = |published| {
            age::objection(self.packages, &self.memory.clock, &artifact.package, published)
        };
        if is_timed && let Some(objection) = age::published(self, &artifact).await.and_then(too_new)
        {
            return Ok(self.refuse(artifact.package, objection).await);
        }

        let is_code = request.method() != Method::HEAD && !artifact.is_description;
        let response = self.exchange.send(request).await?;
        let stamped = age::of_file(&artifact, &response).filter(|_| is_timed);
        stamped.inspect(|_| self.memory.clock.compare(response.headers()));
        if let Some(objection) = stamped.and_then(too_new) {
            return Ok(self.refuse(artifact.package, objection).await);
        }
        self.note_redirect(&response, Link { private, cleared: true });
        let is_served = response.status().is_success() || response.status().is_redirection();
        if is_code && is_served && !link.cleared {
            self.record(artifact.package, Verdict::Allow, warning, private);
        }
        Ok(response)
    }

    async fn refuse(&self, package: Package, objection: Objection) -> Response {
        let remedy = self.packages.remedy(&package, &objection);
        let words = format!("belljar blocked this download: {}. {remedy}", objection.reason);
        let response = refusal::response(&words, package.ecosystem);
        if !refusal::is_shown_by(text(&self.headers, USER_AGENT)) {
            self.tell(&words).await;
        }
        self.record(package, Verdict::Deny, Some(objection), false);
        response
    }

    /// For a client that would not pass the words on.
    async fn tell(&self, line: &str) {
        let Some(process) = self.exchange.process().cloned() else { return };
        if self.memory.is_news((process.id, line)) {
            let line = crate::answer::printable(line);
            self.work(move |packages, _| packages.tell(&process, &line)).await.ok();
        }
    }

    /// Once for each file and process, since clients retry and fetch in parts.
    fn record(&self, package: Package, verdict: Verdict, why: Option<Objection>, private: bool) {
        let process = self.exchange.process().cloned();
        self.exchange.matters.set(false);
        if self.memory.is_news((&self.url, verdict, process.as_ref().map(|it| it.id))) {
            let url = self.url.to_string();
            let download = Download { package, url, verdict, objection: why, private, process };
            self.exchange.context().supervisor.record(Event::Download(download));
        }
    }

    fn note_redirect(&self, response: &Response, link: Link) {
        // With a query of its own choosing, a client could have many sites send it anywhere.
        let is_registrys_choice = self.link.is_some() || !self.address.contains('?');
        if let Some(target) = redirect(&self.address, response).filter(|_| is_registrys_choice) {
            self.memory.add_link(&target, link, self.packages.follows_links());
        }
    }

    /// Keeps the gateway's one thread free while files are read or a listing is parsed.
    async fn work<T: Send + 'static>(
        &self,
        job: impl FnOnce(&dyn Packages, &Memory) -> T + Send + 'static,
    ) -> Result<T, Stop> {
        let context = self.exchange.context();
        let (supervisor, memory) = (context.supervisor.clone(), self.memory.clone());
        let _turn = context.downloads.workers.acquire().await;
        let done = spawn_blocking(move || supervisor.packages().map(|it| job(it, &memory))).await;
        done.ok().flatten().ok_or_else(|| Stop::Failed("its download check crashed".to_owned()))
    }
}

fn redirect(address: &str, response: &Response) -> Option<String> {
    let status = response.status();
    let location = text(response.headers(), LOCATION);
    let moves = status.is_redirection() && status != StatusCode::NOT_MODIFIED;
    belljar_registry::resolve(address, location).filter(|_| moves && !location.is_empty())
}

fn is_upload(method: &Method) -> bool {
    [Method::PUT, Method::DELETE].contains(method)
}

fn text(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
