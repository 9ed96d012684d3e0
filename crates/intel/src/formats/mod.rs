//! Each feed's documents, read into records. What is malformed is skipped and counted.

mod bumblebee;
mod datadog;
mod osv;

use std::fmt::Display;

use belljar_event::{Ecosystem, Severity};
use belljar_policy::packages::Versions;
use belljar_sys::files::decode;
use serde::Serialize;

use crate::store::{Affected, Key, Record, Records};

/// How many malformed records are described.
const EXAMPLES: usize = 3;
/// The longest id, name or version, in bytes.
const TEXT_LIMIT: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Osv,
    /// OSV's, from a feed that exists to list malware and so need not mark each record.
    CompanyOsv,
    Bumblebee,
    Datadog(Ecosystem),
}

/// What became of the records that were read.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Tally {
    pub malware: u64,
    pub withdrawn: u64,
    /// Ordinary vulnerabilities.
    pub not_malware: u64,
    pub other_ecosystems: u64,
    pub malformed: u64,
    /// Where the first few malformed ones are, and what is wrong with them.
    pub examples: Vec<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Batch {
    /// Holds, at the start, the records that these documents update.
    pub records: Records,
    pub tally: Tally,
    /// When the latest OSV record of any kind was modified, in microseconds.
    pub latest: Option<i64>,
    pub has_unreadable_document: bool,
    document: String,
}

impl Format {
    pub fn feed(self) -> &'static str {
        match self {
            Self::Osv | Self::CompanyOsv => "osv",
            Self::Bumblebee => "bumblebee",
            Self::Datadog(_) => "datadog",
        }
    }
}

impl Tally {
    pub(crate) fn add(&mut self, other: Self) {
        self.malware += other.malware;
        self.withdrawn += other.withdrawn;
        self.not_malware += other.not_malware;
        self.other_ecosystems += other.other_ecosystems;
        self.malformed += other.malformed;
        self.examples.extend(other.examples);
        self.examples.truncate(EXAMPLES);
    }

    pub fn understood(&self) -> u64 {
        self.malware + self.withdrawn + self.not_malware + self.other_ecosystems
    }
}

impl Batch {
    pub fn updating(records: Records) -> Self {
        Self { records, ..Self::default() }
    }

    pub fn read(&mut self, format: Format, name: &str, bytes: &[u8]) {
        name.clone_into(&mut self.document);
        let text = decode(bytes);
        let bytes = text.as_bytes();
        let read = match format {
            Format::Osv | Format::CompanyOsv => osv::read(self, bytes, format),
            Format::Bumblebee => bumblebee::read(self, bytes),
            Format::Datadog(ecosystem) => datadog::read(self, bytes, ecosystem),
        };
        self.has_unreadable_document |= read.is_err();
        self.count(read);
    }

    pub fn count(&mut self, read: Result<(), impl Display>) {
        let Err(why) = read else { return };
        self.tally.malformed += 1;
        if self.tally.examples.len() < EXAMPLES {
            self.tally.examples.push(format!(
                "{}: {why:.200}",
                self.document,
                why = why.to_string()
            ));
        }
    }

    /// Adds to what a feed without dated records says of one package.
    pub fn list(&mut self, id: &str, severity: Severity, affected: Affected) -> Result<(), String> {
        affected.check()?;
        let package = format!("{}:{}", affected.ecosystem, affected.name);
        let key = Key { id: if id.is_empty() { String::new() } else { checked(id)? }, package };
        let empty = Record::new(0, severity, &[]);
        self.records.0.entry(key).or_insert(empty).add(&affected);
        self.tally.malware += 1;
        Ok(())
    }
}

impl Affected {
    pub fn new(ecosystem: Ecosystem, name: &str, versions: Versions) -> Self {
        Self { ecosystem, name: name.trim().to_owned(), versions }
    }

    fn check(&self) -> Result<(), String> {
        let mut texts = self.versions.listed.iter().chain([&self.name]);
        texts.try_for_each(|text| checked(text).map(drop))?;
        if self.versions.listed.is_empty() && self.versions.ranges.is_empty() {
            return Err(format!("{} has no versions", self.name));
        }
        Ok(())
    }
}

fn checked(text: &str) -> Result<String, String> {
    let is_sound = !text.is_empty() && text.len() <= TEXT_LIMIT && !text.contains(char::is_control);
    is_sound.then(|| text.to_owned()).ok_or_else(|| format!("{text:?} is no id, name or version"))
}

/// Malware that nobody rated is critical.
pub(crate) fn severity(word: Option<&str>) -> Severity {
    match word.map(str::to_ascii_lowercase).as_deref() {
        Some("info" | "low") => Severity::Low,
        Some("medium" | "moderate" | "middle") => Severity::Medium,
        Some("high") => Severity::High,
        _ => Severity::Critical,
    }
}
