//! When a version came out, asking its registry if no reply has said so yet.

use std::time::Duration;

use belljar_catalog::packages::is_same;
use belljar_event::{Cause, Ecosystem, Objection, Package, Timestamp};
use belljar_policy::network::Url;
use belljar_registry::{Artifact, Format, Listing, Page, go_time, nuget};
use http::header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, DATE, LAST_MODIFIED, USER_AGENT};
use http::{HeaderValue, StatusCode, Uri};
use jiff::fmt::rfc2822::DateTimeParser;
use tokio::time::timeout;

use super::clock::Clock;
use super::spool::Spool;
use super::{Packages, Visit, redirect, text};
use crate::pipeline::{self, Request, Response};
use crate::terminate::Origin;

const PATIENCE: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 3;
/// A mirror may stamp a file with the moment at which it fetched it.
const JUST_FETCHED: i64 = 10 * 60;

pub fn is_young(packages: &dyn Packages, clock: &Clock, published: Timestamp) -> bool {
    let age = clock.seconds_since(published);
    packages.min_age().is_some_and(|least| age < least.as_secs().cast_signed())
}

pub fn objection(
    packages: &dyn Packages,
    clock: &Clock,
    package: &Package,
    at: Timestamp,
) -> Option<Objection> {
    let least =
        packages.min_age().filter(|_| is_young(packages, clock, at))?.as_secs().cast_signed();
    let (age, least) = (span(clock.seconds_since(at)), span(least));
    let reason = format!("{package} came out {age} ago, and the minimum release age is {least}");
    Some(Objection { cause: Cause::Young, reason })
}

/// `None` if the registry does not say.
pub async fn published(visit: &Visit<'_>, artifact: &Artifact) -> Option<Timestamp> {
    let (package, file) = (&artifact.package, artifact.file.as_deref());
    if let Some(known) = visit.memory.date(package, file) {
        return known;
    }
    let indexes = visit.registries.iter().filter(|it| it.ecosystem == package.ecosystem);
    let below = indexes.filter_map(|registry| {
        let (path, page) = Page::below_index(package.ecosystem, &package.name)?;
        Some((format!("{}{path}", registry.index), page))
    });
    let own =
        artifact.dated_at.clone().map(|(path, it)| (format!("{}{path}", visit.url.origin()), it));
    // Only Python's index lies apart from its files, so that its place is a guess.
    let mut places: Vec<_> = match package.ecosystem {
        Ecosystem::Pypi => below.chain(own).collect(),
        _ => own.into_iter().chain(below).collect(),
    };
    places.dedup();
    for (address, page) in places {
        if let Some(time) = ask(visit, &address, page, artifact).await {
            visit.memory.add_date(package, file, time);
            return time;
        }
    }
    None
}

/// Maven's repositories give the time only with the file itself.
pub fn of_file(artifact: &Artifact, response: &Response) -> Option<Timestamp> {
    let Package { ecosystem, version, .. } = &artifact.package;
    if *ecosystem != Ecosystem::Maven || version.as_ref()?.ends_with("SNAPSHOT") {
        return None;
    }
    let headers = response.headers();
    let time = |name| DateTimeParser::new().parse_timestamp(text(headers, name)).ok();
    let (modified, now) = (time(LAST_MODIFIED)?, time(DATE).unwrap_or_else(Timestamp::now));
    // Servers that send checksums are those known to keep the first time.
    let is_believed = headers.contains_key("x-checksum-sha1")
        || now.as_second() - modified.as_second() > JUST_FETCHED;
    (response.status().is_success() && is_believed).then_some(modified)
}

/// The gateway's own request, with the client's credentials only for the client's own origin.
pub async fn fetch(visit: &Visit<'_>, address: &str, format: Format) -> Option<Spool> {
    let (exchange, mut address) = (visit.exchange, address.to_owned());
    let follow = async {
        for _ in 0..=MAX_REDIRECTS {
            let Url { secure, host, port, .. } = Url::parse(&address)?;
            let is_own = secure == visit.url.secure && visit.url.is_at(&host, port);
            let origin = if is_own { exchange.origin() } else { &Origin { secure, host, port } };
            // A link permits its own address and no other.
            let supervisor = &exchange.context().supervisor;
            supervisor.judge(&origin.host, Some(port), exchange.process()).ok()?;
            let mut request = Request::new(pipeline::whole(""));
            *request.uri_mut() = address.parse::<Uri>().ok()?.path_and_query()?.clone().into();
            let headers = request.headers_mut();
            headers.insert(ACCEPT, HeaderValue::from_static(format.with_times()));
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
            for name in [USER_AGENT].into_iter().chain(is_own.then_some(AUTHORIZATION)) {
                headers.extend(visit.headers.get(&name).map(|it| (name.clone(), it.clone())));
            }
            let response = exchange.send_to(origin, request).await.ok()?;
            if response.status() == StatusCode::OK {
                let (head, body) = response.into_parts();
                visit.memory.clock.compare(&head.headers);
                return Spool::fill(&head.headers, body, &visit.packages.scratch()).await.ok();
            }
            address = redirect(&address, &response)?;
        }
        None
    };
    timeout(PATIENCE, follow).await.ok()?
}

pub async fn listing(visit: &Visit<'_>, address: &str, page: Page) -> Option<Listing> {
    let mut spool = fetch(visit, address, page.format).await?;
    visit
        .work(move |_, _| Listing::read(page.format, page.name(), spool.text().ok()?).ok())
        .await
        .ok()?
}

/// The outer `None` means that this place does not know the version.
async fn ask(
    visit: &Visit<'_>,
    address: &str,
    page: Page,
    artifact: &Artifact,
) -> Option<Option<Timestamp>> {
    let (package, format) = (&artifact.package, page.format);
    let small = async |address: &str| fetch(visit, address, format).await?.small();
    match format {
        Format::GoVersion => Some(go_time(&small(address).await?)),
        Format::NugetServices => {
            let services = match visit.memory.services(address) {
                Some(services) => services,
                None => small(address).await?.into(),
            };
            visit.memory.add_services(address, services.clone());
            let version = package.version.as_deref()?;
            let leaf = nuget::registration(&services, &package.name, version)?;
            let registration = match small(&leaf).await {
                Some(registration) => registration,
                None => small(&nuget::all_versions(&leaf)?).await?,
            };
            Some(nuget::published(&registration, version))
        }
        _ => {
            let mut releases = listing(visit, address, page).await?.releases;
            releases.retain(|it| {
                is_same(package, &Package::new(package.ecosystem, &package.name, Some(&it.version)))
            });
            let same_file =
                releases.iter().find(|it| it.file.is_some() && it.file == artifact.file);
            same_file.or(releases.iter().max_by_key(|it| it.published)).map(|it| it.published)
        }
    }
}

fn span(seconds: i64) -> String {
    let (count, unit) = match seconds.max(0) {
        short @ ..3600 => (short / 60, "minute"),
        middling @ ..259_200 => (middling / 3600, "hour"),
        long => (long / 86_400, "day"),
    };
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
}
