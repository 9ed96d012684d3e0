//! npm's document for a package, in its full and its short form.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, BufRead};
use std::ops::Range;

use belljar_catalog::packages::compare_versions;
use belljar_event::Ecosystem;
use serde::Deserialize;

use super::{Layout, Listing, MAX_RELEASES, Release, Withholding, time};
use crate::Edit;
use crate::json::Json;

#[derive(Debug, Default)]
pub(super) struct Tags {
    versions: BTreeMap<String, String>,
    place: Option<Range<u64>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Version<'a> {
    dist: Dist,
    #[serde(borrow)]
    dependencies: BTreeMap<Text<'a>, Text<'a>>,
    #[serde(borrow)]
    optional_dependencies: BTreeMap<Text<'a>, Text<'a>>,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Default, Deserialize)]
struct Dist {
    tarball: Option<String>,
}

pub(super) fn read(listing: &mut Listing, input: impl BufRead) -> io::Result<()> {
    let (mut tags, mut times) = (Tags::default(), HashMap::new());
    Json::new(input).members(|json, key, _| {
        match key.as_str() {
            "versions" => json.members(|json, version, start| {
                // The oldest packages hold all sorts, and then only their links and pins are lost.
                let entry: Version = json.value()?.unwrap_or_default();
                let all = entry.dependencies.iter().chain(&entry.optional_dependencies);
                let pins = all.filter(|(_, wanted)| is_exact(&wanted.0));
                let pins = pins.map(|(name, version)| listing.pin(&name.0, &version.0)).collect();
                let link = entry.dist.tarball;
                let place = start..json.end();
                listing.add(Release { version, link, pins, place, ..Release::default() })
            })?,
            "time" => json.members(|json, version, _| {
                let published = json.value::<String>()?.and_then(|text| time(&text));
                times.extend(
                    published.filter(|_| times.len() < MAX_RELEASES).map(|it| (version, it)),
                );
                Ok(())
            })?,
            "modified" => listing.modified = json.value::<String>()?.and_then(|text| time(&text)),
            "dist-tags" => {
                let start = json.start()?;
                tags.versions = json.value()?.unwrap_or_default();
                tags.place = Some(start..json.end());
            }
            _ => json.skip().map(|_| ())?,
        }
        Ok(())
    })?;
    for release in &mut listing.releases {
        release.published = times.get(&release.version).copied();
    }
    listing.layout = Layout::Npm(tags);
    Ok(())
}

pub(super) fn edits(releases: &[Release], tags: &Tags, withheld: &Withholding) -> Vec<Edit> {
    // An entry goes with the comma before it, or else, if none is kept before it, the one after.
    let first_kept = (0..releases.len()).find(|at| !withheld.contains_key(at));
    let place = |&at: &usize| match releases.get(at + 1) {
        _ if first_kept.is_some_and(|kept| kept < at) => {
            releases[at - 1].place.end..releases[at].place.end
        }
        Some(next) => releases[at].place.start..next.place.start,
        None => releases[at].place.clone(),
    };
    let mut edits: Vec<_> = withheld.keys().map(place).map(Edit::remove).collect();

    let gone: HashSet<&str> = withheld.keys().map(|at| releases[*at].version.as_str()).collect();
    let kept = releases.iter().map(|it| it.version.as_str()).filter(|it| !gone.contains(it));
    let mut moved = BTreeMap::new();
    for (tag, version) in &tags.versions {
        if gone.contains(version.as_str()) {
            moved.extend(predecessor(version, kept.clone()).map(|older| (tag.as_str(), older)));
        } else {
            moved.insert(tag, version);
        }
    }
    if let Some(place) = tags.place.clone() {
        edits.push(Edit { place, text: serde_json::json!(moved).to_string() });
    }
    edits.sort_by_key(|edit| edit.place.start);
    edits
}

/// The highest lower version of the same kind: a release for a release, a beta for a beta.
fn predecessor<'a>(version: &str, kept: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let order = |a: &str, b: &str| compare_versions(Ecosystem::Npm, a, b);
    let lower = kept.filter(|other| order(other, version).is_lt());
    lower.filter(|other| channel(other) == channel(version)).max_by(|a, b| order(a, b))
}

fn channel(version: &str) -> Option<&str> {
    let label = version.split('+').next()?.split_once('-')?.1;
    label.split(|c: char| !c.is_ascii_alphabetic()).next()
}

fn is_exact(wanted: &str) -> bool {
    let core = wanted.split(['-', '+']).next().unwrap_or_default();
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit());
    core.split('.').all(is_number) && core.split('.').count() == 3 && !wanted.contains([' ', '|'])
}
