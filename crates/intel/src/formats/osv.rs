//! Advisories in OSV's format. Only those about malware are kept.

use belljar_catalog::packages::{compare_versions, ecosystem};
use belljar_event::{Ecosystem, Timestamp};
use belljar_policy::packages::{End, Range, Versions};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Batch, Format, checked, severity};
use crate::store::{Affected, Key, Record};

/// The databases that hold nothing but malware.
const MALWARE_IDS: [&str; 2] = ["MAL-", "LWA-"];
/// Malware that is filed as a vulnerability, with nothing in its fields to tell it from one.
const UNMARKED_MALWARE: [&str; 1] = ["PYSEC-2024-154"];
const VULNERABILITY_IDS: [&str; 7] = ["CVE-", "GHSA-", "GO-", "GSD-", "OSV-", "PYSEC-", "RUSTSEC-"];
const EMBEDDED_MALICIOUS_CODE: &str = "CWE-506";

#[derive(Deserialize)]
struct Advisory<'a> {
    id: Option<String>,
    modified: Option<Timestamp>,
    withdrawn: Option<String>,
    aliases: Option<Vec<String>>,
    severity: Option<Value>,
    affected: Option<Vec<Subject>>,
    database_specific: Option<Specific>,
    /// A reply of OSV's API holds advisories here.
    #[serde(borrow)]
    vulns: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct Subject {
    package: Option<Name>,
    versions: Option<Vec<String>>,
    ranges: Option<Vec<Events>>,
    database_specific: Option<Specific>,
}

#[derive(Deserialize)]
struct Name {
    ecosystem: String,
    name: String,
}

#[derive(Deserialize)]
struct Events {
    #[serde(rename = "type")]
    kind: Option<String>,
    events: Vec<Event>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Event {
    Introduced(String),
    Fixed(String),
    LastAffected(String),
    Limit(String),
}

/// Each database may put anything here.
#[derive(Deserialize)]
struct Specific {
    categories: Option<Value>,
    cwe_ids: Option<Value>,
    severity: Option<Value>,
}

/// A document is one advisory, a list of them, or one on each line.
pub(super) fn read(batch: &mut Batch, bytes: &[u8], format: Format) -> Result<(), String> {
    if bytes.trim_ascii_start().starts_with(b"[") {
        let list = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
        add_each(batch, list, format);
        return Ok(());
    }
    let lines = || bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end).zip(1..);
    let is_object = |line: &[u8]| line.starts_with(b"{") && line.ends_with(b"}");
    match serde_json::from_slice(bytes) {
        Ok(advisory) => return add(batch, advisory, format),
        Err(error) if !lines().any(|(line, _)| is_object(line)) => return Err(error.to_string()),
        Err(_) => {}
    }
    for (line, nth) in lines().filter(|(line, _)| !line.is_empty()) {
        let added = parse_and_add(batch, line, format);
        batch.count(added.map_err(|why| format!("line {nth}: {why}")));
    }
    Ok(())
}

fn add_each(batch: &mut Batch, list: Vec<&RawValue>, format: Format) {
    for (advisory, nth) in list.into_iter().zip(1..) {
        let added = parse_and_add(batch, advisory.get().as_bytes(), format);
        batch.count(added.map_err(|why| format!("record {nth}: {why}")));
    }
}

fn parse_and_add(batch: &mut Batch, bytes: &[u8], format: Format) -> Result<(), String> {
    let advisory: Advisory = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
    add(batch, Advisory { vulns: None, ..advisory }, format)
}

fn add(batch: &mut Batch, advisory: Advisory, format: Format) -> Result<(), String> {
    if let Some(list) = advisory.vulns {
        add_each(batch, list, format);
        return Ok(());
    }
    let id = checked(advisory.id.as_deref().ok_or("it has no id")?)?;
    let modified = advisory.modified.map_or(0, Timestamp::as_microsecond);
    batch.latest = batch.latest.max(Some(modified));
    let is_malware =
        advisory.is_malware(&id) || (format == Format::CompanyOsv && !advisory.is_flaw(&id));
    let rating = advisory.specifics().find_map(|it| it.severity.as_ref()?.as_str());
    let (severity, mut affected) = (severity(rating), Vec::new());
    let key = Key { id, package: String::new() };

    if advisory.withdrawn.is_some() {
        batch.tally.withdrawn += 1;
    } else if !is_malware {
        batch.tally.not_malware += 1;
    } else {
        let subjects = advisory.affected.filter(|subjects| !subjects.is_empty());
        let subjects = subjects.ok_or_else(|| format!("{} affects nothing", key.id))?;
        if subjects.iter().all(|subject| subject.package.is_none()) {
            return Err(format!("{} names no package", key.id));
        }
        // RustSec leaves a range open when the bad release was deleted and no fix followed.
        let is_deleted = key.id.starts_with("RUSTSEC-");
        let mut fault = None;
        affected = (subjects.into_iter())
            .filter_map(|subject| subject.affected(is_deleted))
            .filter(|affected| affected.check().map_err(|why| fault = Some(why)).is_ok())
            .collect();
        match (affected.is_empty(), fault) {
            (true, Some(why)) => return Err(format!("{}: {why}", key.id)),
            (true, None) => batch.tally.other_ecosystems += 1,
            (false, _) => batch.tally.malware += 1,
        }
    }
    // A record that affects nothing is kept where it may have an earlier one to cancel.
    if is_malware || advisory.withdrawn.is_some() || batch.records.0.contains_key(&key) {
        batch.records.add(key, Record::new(modified, severity, &affected));
    }
    Ok(())
}

impl Advisory<'_> {
    fn is_malware(&self, id: &str) -> bool {
        let has = |list: &Option<Value>, word: &str| {
            let items = list.as_ref().and_then(Value::as_array);
            items.is_some_and(|items| items.iter().any(|item| item == word))
        };
        self.is_known_as(id, &MALWARE_IDS)
            || UNMARKED_MALWARE.contains(&id)
            || self.specifics().any(|specific| {
                has(&specific.categories, "malicious")
                    || has(&specific.cwe_ids, EMBEDDED_MALICIOUS_CODE)
            })
    }

    /// Whether it is filed in a database of vulnerabilities, or scored as one.
    fn is_flaw(&self, id: &str) -> bool {
        let scores = self.severity.as_ref().and_then(Value::as_array);
        self.is_known_as(id, &VULNERABILITY_IDS) || scores.is_some_and(|scores| !scores.is_empty())
    }

    fn is_known_as(&self, id: &str, prefixes: &[&str]) -> bool {
        let mut ids = self.aliases.iter().flatten().map(String::as_str).chain([id]);
        ids.any(|id| prefixes.iter().any(|prefix| id.starts_with(prefix)))
    }

    fn specifics(&self) -> impl Iterator<Item = &Specific> {
        let subjects = self.affected.iter().flatten();
        subjects.flat_map(|subject| &subject.database_specific).chain(&self.database_specific)
    }
}

impl Subject {
    fn affected(self, is_deleted: bool) -> Option<Affected> {
        let package = self.package?;
        let ecosystem = ecosystem(&package.ecosystem)?;
        let of_versions =
            self.ranges.into_iter().flatten().filter(|it| it.kind.as_deref() != Some("GIT"));
        let ranges: Vec<_> = of_versions.flat_map(|it| ranges(ecosystem, it.events)).collect();
        let includes_newest =
            ranges.iter().any(|it| it.to == End::Open && (it.from.is_none() || !is_deleted));
        let listed = self.versions.unwrap_or_default();
        Some(Affected::new(ecosystem, &package.name, Versions { listed, ranges, includes_newest }))
    }
}

impl Event {
    /// `None` is before every version.
    fn version(&self) -> Option<&str> {
        match self {
            Self::Introduced(version) if version == "0" || version == "0.0.0-0" => None,
            Self::Introduced(it) | Self::Fixed(it) | Self::LastAffected(it) | Self::Limit(it) => {
                Some(it)
            }
        }
    }
}

/// Events may come in any order.
fn ranges(ecosystem: Ecosystem, events: Vec<Event>) -> Vec<Range> {
    let order = |a: Option<&str>, b: Option<&str>| match (a, b) {
        (Some(a), Some(b)) => compare_versions(ecosystem, a, b),
        (a, b) => a.cmp(&b),
    };
    let (limits, events): (Vec<_>, Vec<_>) =
        events.into_iter().partition(|event| matches!(event, Event::Limit(_)));
    // At one version, a fix ends the range before, and a last affected version the range after.
    let rank = |event: &Event| match event {
        Event::Fixed(_) => 0,
        Event::Introduced(_) => 1,
        _ => 2,
    };
    let mut sorted: Vec<Event> = Vec::new();
    // By insertion, since the standard sort may panic on Maven's order, which is not transitive.
    for event in events {
        let place = sorted.partition_point(|other| {
            order(other.version(), event.version()).then(rank(other).cmp(&rank(&event))).is_le()
        });
        sorted.insert(place, event);
    }
    let limit = limits.iter().filter_map(Event::version).max_by(|a, b| order(Some(a), Some(b)));
    if let Some(limit) = limit.filter(|_| limits.iter().all(|it| it.version() != Some("*"))) {
        sorted.retain(|event| order(event.version(), Some(limit)).is_lt());
        sorted.push(Event::Fixed(limit.to_owned()));
    }

    let mut ranges: Vec<Range> = Vec::new();
    for event in sorted {
        let from = event.version().map(str::to_owned);
        match (event, ranges.last_mut().filter(|last| last.to == End::Open)) {
            (Event::Introduced(_), None) => ranges.push(Range { from, to: End::Open }),
            (Event::Fixed(end), Some(open)) => open.to = End::Before(end),
            (Event::LastAffected(end), Some(open)) => open.to = End::Through(end),
            _ => {}
        }
    }
    ranges
}
