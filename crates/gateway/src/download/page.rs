//! Passes a list of versions to the client, without those that it should not choose.

use std::collections::HashMap;

use belljar_catalog::packages::compare_versions;
use belljar_event::{Ecosystem, Package};
use belljar_policy::network::Url;
use belljar_registry::{Format, Listing, Page, cargo_downloads, go_info, go_time, resolve};
use http::header::{
    ACCEPT, ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, ETAG,
    EXPIRES, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED,
};
use http::{HeaderMap, HeaderValue, StatusCode};

use super::spool::{Spool, unkept};
use super::steer::Reading;
use super::{Registry, Visit, age, text};
use crate::pipeline::{Request, Response};
use crate::stop::Stop;

/// How far down a Go module's versions the times are asked for, one request each.
const MAX_GO_TIMES: usize = 8;

pub async fn serve(visit: &Visit<'_>, page: Page, mut request: Request) -> Result<Response, Stop> {
    let ecosystem = page.format.ecosystem();
    let names: Vec<_> = page.names.iter().map(|it| Package::new(ecosystem, it, None)).collect();
    let private = visit.packages.is_private(&names[0], &visit.url);
    let is_listed = visit.work(move |it, _| names.iter().any(|name| it.is_listed(name))).await?;
    let stamp = format!("\"belljar-{}-", visit.packages.min_age().unwrap_or_default().as_secs());
    prepare(request.headers_mut(), Some(&*stamp).filter(|_| !is_listed));

    let (mut head, body) = visit.exchange.send(request).await?.into_parts();
    visit.memory.clock.compare(&head.headers);
    if head.status == StatusCode::NOT_MODIFIED {
        head.headers.remove(LAST_MODIFIED);
        head.headers.extend(visit.headers.get(IF_NONE_MATCH).map(|tag| (ETAG, tag.clone())));
    }
    if head.status != StatusCode::OK || !could_be_listing(&head.headers) {
        return Ok(Response::from_parts(head, body));
    }
    let scratch = visit.packages.scratch();
    let mut spool = Spool::fill(&head.headers, body, &scratch).await?;
    let registry =
        Registry { ecosystem, index: Url { path: page.root.clone(), ..visit.url.clone() } };
    if page.format == Format::CargoConfig {
        note_crates(visit, &registry, &mut spool);
        return Ok(Response::from_parts(head, spool.into_body()?));
    }

    let wanted = page.clone();
    let read = move || {
        let listing = spool.text().and_then(|it| Listing::read(wanted.format, wanted.name(), it));
        (listing.ok().filter(|it| !it.releases.is_empty()), spool)
    };
    // What cannot be read passes as it is: its files are still checked.
    let (listing, mut spool) = visit.work(|_, _| read()).await?;
    let Some(mut listing) = listing else {
        return Ok(Response::from_parts(head, spool.into_body()?));
    };
    let is_dated = private || add_times(visit, &page, &mut listing).await;
    let (address, process) = (visit.address.clone(), visit.exchange.process().cloned());
    let reading = Reading { page, listing, registry, address, private, is_dated, process };
    let (steering, spool) = visit
        .work(move |packages, memory| {
            let steering = reading.steer(packages, memory);
            let edited =
                (!steering.edits.is_empty()).then(|| spool.edited(&steering.edits, &scratch));
            (steering, edited.unwrap_or(Ok(spool)))
        })
        .await?;
    let spool = spool.map_err(unkept)?;

    let (supervisor, headers) = (&visit.exchange.context().supervisor, &mut head.headers);
    let is_granted = |at: &Url| supervisor.judge(&at.host, Some(at.port), None).is_ok();
    let is_lasting =
        steering.is_lasting && !is_listed && steering.file_hosts.iter().all(is_granted);
    restamp(headers, Some(&*stamp).filter(|_| is_lasting));
    if !steering.edits.is_empty() {
        for outdated in ["content-md5", "digest", "repr-digest", CONTENT_ENCODING.as_str()] {
            headers.remove(outdated);
        }
        headers.insert(CONTENT_LENGTH, spool.length.into());
    }
    if let Some(notice) = steering.notice {
        visit.tell(&notice).await;
    }
    for steer in steering.steers.into_iter().filter(|it| visit.memory.is_news(&it.package)) {
        supervisor.record(belljar_event::Body::Steer(steer));
    }
    Ok(Response::from_parts(head, spool.into_body()?))
}

/// Asks for an encoding that can be read, and lets a client keep its copy only if it got that copy
/// from [`restamp`] under the same rules.
fn prepare(headers: &mut HeaderMap, stamp: Option<&str>) {
    let packs = text(headers, ACCEPT_ENCODING).contains("gzip");
    headers
        .insert(ACCEPT_ENCODING, HeaderValue::from_static(if packs { "gzip" } else { "identity" }));
    let original = stamp.and_then(|stamp| {
        let wrapped = text(headers, IF_NONE_MATCH).trim_start_matches("W/").strip_prefix(stamp)?;
        let (kind, value) = wrapped.strip_suffix('"')?.split_once('-')?;
        let name = if kind == "tag" { IF_NONE_MATCH } else { IF_MODIFIED_SINCE };
        Some((name, HeaderValue::from_bytes(&hex::decode(value).ok()?).ok()?))
    });
    headers.remove(IF_NONE_MATCH);
    headers.remove(IF_MODIFIED_SINCE);
    headers.extend(original);
}

/// Without a stamp, the client may store the page for use offline, but must fetch it again.
fn restamp(headers: &mut HeaderMap, stamp: Option<&str>) {
    let (tag, date) = (headers.remove(ETAG), headers.remove(LAST_MODIFIED));
    let Some(stamp) = stamp else {
        headers.remove(EXPIRES);
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("max-age=0"));
        return;
    };
    let original = tag.map(|it| ("tag", it)).or(date.map(|it| ("date", it)));
    let wrapped = original.map(|(kind, value)| format!("{stamp}{kind}-{}\"", hex::encode(value)));
    headers.extend(wrapped.and_then(|it| Some((ETAG, it.try_into().ok()?))));
}

/// A static server may give a listing any of these types, or none.
fn could_be_listing(headers: &HeaderMap) -> bool {
    let kind = text(headers, CONTENT_TYPE);
    let kinds = ["json", "html", "text/plain", "octet-stream"];
    (kind.is_empty() || kinds.iter().any(|known| kind.contains(known)))
        && ["", "identity", "gzip", "x-gzip"].contains(&text(headers, CONTENT_ENCODING))
}

fn note_crates(visit: &Visit<'_>, registry: &Registry, config: &mut Spool) {
    let start = config.small().and_then(|config| Url::parse(&cargo_downloads(&config)?));
    if let Some(start) = start {
        visit.memory.add_registry(&start, registry);
        visit.memory.add_crates(&start, visit.packages.follows_links());
    }
}

/// Fetches the times that the client's form of the page lacks. Returns whether a release that has
/// none now needs none.
async fn add_times(visit: &Visit<'_>, page: &Page, listing: &mut Listing) -> bool {
    let accept = text(&visit.headers, ACCEPT);
    let is_young = |time| age::is_young(visit.packages, &visit.memory.clock, time);
    let has_fuller_form = match page.format {
        _ if visit.packages.min_age().is_none() => false,
        _ if listing.releases.iter().any(|it| it.published.is_some()) => false,
        Format::Npm => accept.contains("vnd.npm.install") && listing.modified.is_none_or(is_young),
        Format::Python => !accept.contains("+json"),
        Format::GoList => {
            add_go_times(visit, listing).await;
            return false;
        }
        _ => false,
    };
    if !has_fuller_form {
        return true;
    }
    let Some(full) = age::listing(visit, &visit.address, page.clone()).await else { return false };
    let times: HashMap<_, _> =
        full.releases.iter().map(|it| ((&it.version, &it.file), it.published)).collect();
    for release in &mut listing.releases {
        release.published = times.get(&(&release.version, &release.file)).copied().flatten();
    }
    true
}

async fn add_go_times(visit: &Visit<'_>, listing: &mut Listing) {
    let mut releases: Vec<_> = listing.releases.iter_mut().collect();
    // As Go chooses: releases before prereleases, and the highest first.
    releases.sort_by(|a, b| {
        (a.version.contains('-').cmp(&b.version.contains('-')))
            .then_with(|| compare_versions(Ecosystem::Go, &b.version, &a.version))
    });
    for release in releases.into_iter().take(MAX_GO_TIMES) {
        let Some(address) = resolve(&visit.address, &go_info(&release.version)) else { break };
        let info = age::fetch(visit, &address, Format::GoVersion).await;
        release.published = info.and_then(|mut info| go_time(&info.small()?));
        if release
            .published
            .is_none_or(|time| !age::is_young(visit.packages, &visit.memory.clock, time))
        {
            break;
        }
    }
}
