//! The indexes that give each version a line: Cargo's, Go's and RubyGems'.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use serde::Deserialize;

use super::{Layout, Listing, Release, time};
use crate::json::Json;
use crate::{MAX_ENTRY, malformed};

#[derive(Deserialize)]
struct Dependency {
    name: String,
    req: String,
    /// Its real name, if it is renamed.
    package: Option<String>,
}

pub(super) fn cargo(listing: &mut Listing, input: impl BufRead) -> io::Result<()> {
    listing.layout = Layout::Cargo;
    each_line(input, |line, Range { start, .. }| {
        let (mut release, mut yanked, mut end) = (Release::default(), None, 0);
        let read = Json::new(line.as_bytes()).members(|json, key, _| {
            match key.as_str() {
                "vers" => release.version = json.value()?.unwrap_or_default(),
                "pubtime" => release.published = json.value::<String>()?.and_then(|it| time(&it)),
                "yanked" => yanked = Some(json.skip()?),
                "deps" => {
                    for it in json.value::<Vec<Dependency>>()?.unwrap_or_default() {
                        let name = it.package.as_ref().unwrap_or(&it.name);
                        let pinned = it.req.strip_prefix('=');
                        release.pins.extend(pinned.map(|exact| listing.pin(name, exact.trim())));
                    }
                }
                _ => json.skip().map(|_| ())?,
            }
            end = json.end();
            Ok(())
        });
        // Cargo too passes over a line that it cannot read.
        if read.is_err() || release.version.is_empty() {
            return Ok(());
        }
        let within = yanked.unwrap_or(end..end);
        listing.add(Release { place: start + within.start..start + within.end, ..release })
    })
}

pub(super) fn go(listing: &mut Listing, input: impl BufRead) -> io::Result<()> {
    each_line(input, |line, place| match line.split_whitespace().next() {
        Some(version) => {
            listing.add(Release { version: version.into(), place, ..Release::default() })
        }
        None => Ok(()),
    })
}

/// `VERSION[-PLATFORM] DEPENDENCIES|checksum:HASH,created_at:TIME`.
pub(super) fn gems(listing: &mut Listing, input: impl BufRead) -> io::Result<()> {
    each_line(input, |line, place| {
        let Some((start, facts)) = line.split_once('|') else { return Ok(()) };
        let version = start.split([' ', '-']).next().unwrap_or_default().to_owned();
        let created = facts.trim().split(',').find_map(|fact| fact.strip_prefix("created_at:"));
        listing.add(Release {
            version,
            published: created.and_then(time),
            place,
            ..Release::default()
        })
    })
}

fn each_line(
    mut input: impl BufRead,
    mut visit: impl FnMut(&str, Range<u64>) -> io::Result<()>,
) -> io::Result<()> {
    let (mut offset, mut line) = (0, String::new());
    loop {
        line.clear();
        match input.by_ref().take(MAX_ENTRY as u64).read_line(&mut line)? {
            0 => return Ok(()),
            MAX_ENTRY => return Err(malformed("a line is too long")),
            length => {
                visit(&line, offset..offset + length as u64)?;
                offset += length as u64;
            }
        }
    }
}
