//! The feeds that are small enough to fetch whole whenever they change.

use belljar_event::Ecosystem;
use serde::Deserialize;

use super::Job;
use super::http::{Call, Failure};
use crate::documents::is_json;
use crate::formats::{Batch, Format};

/// One item of a directory, as GitHub's API lists it.
#[derive(Deserialize)]
struct Item {
    name: String,
    download_url: Option<String>,
}

pub(super) fn datadog(job: &mut Job, base: &str) -> Result<(), Failure> {
    for ecosystem in [Ecosystem::Npm, Ecosystem::Pypi] {
        let fetched = manifest(job, &format!("{base}/{ecosystem}/manifest.json"), ecosystem);
        job.note(fetched);
    }
    Ok(())
}

fn manifest(job: &mut Job, url: &str, ecosystem: Ecosystem) -> Result<(), Failure> {
    let mut part = job.part(ecosystem.name(), url);
    let call = Call { etag: part.origin.etag.as_deref(), ..Call::get(url) };
    let Some(fetched) = job.http.bytes_if_changed(call)? else { return Ok(()) };
    let mut batch = Batch::default();
    batch.read(Format::Datadog(ecosystem), &format!("{ecosystem}/manifest.json"), &fetched.body);
    part.origin.etag = fetched.etag;
    job.replace(&mut part, batch)
}

pub(super) fn bumblebee(job: &mut Job, listing: &str) -> Result<(), Failure> {
    let mut part = job.part("whole", listing);
    let call = Call { etag: part.origin.etag.as_deref(), ..Call::get(listing) };
    let Some(fetched) = job.http.bytes_if_changed(call)? else { return Ok(()) };
    let items: Vec<Item> = serde_json::from_slice(&fetched.body)
        .map_err(|error| Failure::Other(format!("its list of catalogs is malformed: {error}")))?;
    let mut batch = Batch::default();
    for Item { name, download_url } in items {
        let Some(url) = download_url.filter(|_| is_json(&name)) else { continue };
        if listing.starts_with("https:") && !url.starts_with("https:") {
            return Err(Failure::Other(format!("{name} is not offered over HTTPS")));
        }
        batch.read(Format::Bumblebee, &name, &job.http.bytes(Call::get(&url))?);
    }
    part.origin.etag = fetched.etag;
    job.replace(&mut part, batch)
}
