//! OSV's exports: each ecosystem's zip once a week, and in between the records that changed.

use std::io::{self, BufRead, BufReader, Read};
use std::time::Duration;

use belljar_catalog::packages::ecosystem;
use belljar_event::Timestamp;
use belljar_sys::files::without_bom;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::http::{Call, Failure};
use super::{Job, Part};
use crate::documents::{self, SIZE_LIMIT};
use crate::formats::{Batch, Format};
use crate::store::{Key, Records, Source};

pub(super) const RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const WHOLE_EVERY: Duration = Duration::from_hours(7 * 24);
/// A record can be exported later than ones that were modified after it.
const OVERLAP: Duration = Duration::from_hours(24);
/// Past this many, the zip is the politer way.
const MOST_CHANGES: usize = 2000;

pub(super) fn fetch(job: &mut Job, base: &str) -> Result<(), Failure> {
    let listed = job.http.bytes(Call::get(&format!("{base}/ecosystems.txt")))?;
    let listed = String::from_utf8_lossy(without_bom(&listed));
    let whole = listed.lines().map(str::trim).filter(|directory| !directory.contains(':'));
    let covered: Vec<_> = whole.filter_map(|it| Some((it, ecosystem(it)?.name()))).collect();
    if covered.is_empty() {
        return Err(Failure::Other("ecosystems.txt names no ecosystem of packages".into()));
    }
    for source in Source::stored(job.http.home)? {
        let is_listed = covered.iter().any(|(_, name)| *name == source.part);
        if source.feed == job.report.feed && !source.is_imported() && !is_listed {
            job.note(Err(Failure::Other(format!(
                "ecosystems.txt no longer names {}",
                source.part
            ))));
        }
    }
    for (directory, name) in covered {
        let url = format!("{base}/{}", utf8_percent_encode(directory, RESERVED));
        let mut part = job.part(name, &url);
        let fetched = fetch_part(job, &mut part, &url);
        job.note(fetched);
    }
    Ok(())
}

fn fetch_part(job: &mut Job, part: &mut Part, url: &str) -> Result<(), Failure> {
    let is_recent =
        part.origin.fetched_whole.is_some_and(|then| crate::is_within(then, WHOLE_EVERY));
    if is_recent && !job.allow_shrink && catch_up(job, part, url)? {
        return Ok(());
    }
    let before = part.origin.cursor;
    let title = format!("osv {}", part.source.part);
    let zip = format!("{url}/all.zip");
    let call = Call { etag: part.origin.etag.as_deref(), ..Call::get(&zip) };
    let Some(fetched) = job.http.download(call, &title)? else {
        return catch_up(job, part, url).map(drop);
    };
    (job.http.progress)(&format!("{title}: reading"));
    let mut batch = Batch::default();
    let name = format!("{}/all.zip", part.source.part);
    documents::in_file(fetched.body, &name, &mut |name, bytes| {
        batch.read(Format::Osv, name, bytes)
    })?;
    let latest = batch.latest.and_then(|latest| Timestamp::from_microsecond(latest).ok());
    part.origin.cursor = latest.map(|latest| latest.min(Timestamp::now()));
    part.origin.etag = fetched.etag;
    job.replace(part, batch)?;
    // The zip may be older than the changes that had been fetched one by one.
    if part.origin.cursor < before {
        catch_up(job, part, url)?;
    }
    Ok(())
}

/// False if only the zip will do.
fn catch_up(job: &mut Job, part: &mut Part, url: &str) -> Result<bool, Failure> {
    let Some(cursor) = part.origin.cursor else { return Ok(false) };
    let records = job.records(part);
    let log = format!("{url}/modified_id.csv");
    let read = |body: ureq::Body, _| changes(body.into_reader(), cursor, &records);
    let changes = match job.http.stream(Call::get(&log), read) {
        Err(Failure::NotFound(_)) => None,
        fetched => fetched?.and_then(|fetched| fetched.body),
    };
    let Some(changes) = changes else { return Ok(false) };
    let Some(latest) = changes.iter().map(|(time, _)| *time).max() else { return Ok(true) };

    let mut batch = Batch::updating(records);
    for ((_, id), nth) in changes.iter().zip(1..) {
        let name = &part.source.part;
        (job.http.progress)(&format!("osv {name}: fetching changes, {nth} of {}", changes.len()));
        let record = format!("{url}/{}.json", utf8_percent_encode(id, RESERVED));
        match job.http.bytes(Call::get(&record)) {
            Err(Failure::NotFound(_)) => batch.count(Err(format!("{id} is listed but missing"))),
            bytes => batch.read(Format::Osv, id, &bytes?),
        }
    }
    part.origin.cursor = Some(latest.min(Timestamp::now()).max(cursor));
    job.save(part, batch).map(|()| true)
}

/// Reads the log, newest first, as far back as is needed. `None` if it cannot be relied on.
fn changes(
    log: impl Read,
    cursor: Timestamp,
    records: &Records,
) -> io::Result<Option<Vec<(Timestamp, String)>>> {
    let mut changes = Vec::new();
    let mut is_empty = true;
    for line in BufReader::new(log.take(SIZE_LIMIT)).split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(without_bom(&line));
        if line.trim().is_empty() {
            continue;
        }
        let row = line.trim().split_once(',');
        let row = row.and_then(|(time, id)| Some((time.parse::<Timestamp>().ok()?, id)));
        let Some((time, id)) = row else { return Ok(None) };
        is_empty = false;
        if time < cursor && cursor.duration_since(time).unsigned_abs() > OVERLAP {
            break;
        }
        let is_missed = || match records.0.get(&Key { id: id.into(), package: String::new() }) {
            Some(record) => record.modified < time.as_microsecond(),
            None => id.starts_with("MAL-"),
        };
        if time > cursor || is_missed() {
            changes.push((time, id.to_owned()));
        }
        if changes.len() > MOST_CHANGES {
            return Ok(None);
        }
    }
    Ok((!is_empty).then_some(changes))
}
