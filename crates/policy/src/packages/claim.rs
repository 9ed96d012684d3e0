//! What feeds and the user say about a package.

use std::fmt;

use belljar_catalog::packages::compare_versions;
use belljar_event::{Ecosystem, Package, Severity, Timestamp};
use serde::{Deserialize, Serialize};

/// Everything on file about one name, whatever the version.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Known {
    pub claims: Vec<Claim>,
    /// Those in force, oldest first.
    pub rulings: Vec<Ruling>,
}

/// One feed's word that some versions of a package are malware.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub feed: String,
    /// The advisory's id, where the feed has such.
    pub id: String,
    /// Whether a signature over it was verified.
    pub signed: bool,
    /// A claim that its feed does not rate is critical.
    pub severity: Severity,
    pub versions: Versions,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Versions {
    pub listed: Vec<String>,
    pub ranges: Vec<Range>,
    /// Whether an install that names no version would get one of them.
    pub includes_newest: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Range {
    /// Inclusive. `None` is before every version.
    pub from: Option<String>,
    pub to: End,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    #[default]
    Open,
    Before(String),
    Through(String),
}

/// How a claim takes in a version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cover {
    /// With all versions, or all from some point on.
    Blanket,
    /// In a list, or in a range that ends.
    Named,
}

/// The user's own adjudication. One that finds a version benign is an override.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ruling {
    /// Without a version it covers all, which only a malicious one may.
    pub package: Package,
    pub malicious: bool,
    pub reason: String,
    pub by: String,
    pub time: Timestamp,
}

impl Claim {
    /// Feeds that draw on each other count once.
    pub fn channel(&self) -> &str {
        if self.feed == "bumblebee" { "socket" } else { &self.feed }
    }
}

impl Versions {
    pub fn all() -> Self {
        let ranges = vec![Range { from: None, to: End::Open }];
        Self { listed: Vec::new(), ranges, includes_newest: true }
    }

    pub fn exactly(listed: Vec<String>) -> Self {
        Self { listed, ..Self::default() }
    }

    pub fn cover(&self, ecosystem: Ecosystem, version: Option<&str>) -> Option<Cover> {
        let Some(version) = version else { return self.includes_newest.then_some(Cover::Blanket) };
        let against = |other: &str| compare_versions(ecosystem, version, other);
        if self.listed.iter().any(|listed| against(listed).is_eq()) {
            return Some(Cover::Named);
        }
        let covers = self.ranges.iter().filter_map(|range| {
            let start = range.from.as_deref().map(against);
            match &range.to {
                _ if start.is_some_and(|start| start.is_lt()) => None,
                End::Open if start.is_some_and(|start| start.is_eq()) => Some(Cover::Named),
                End::Open => Some(Cover::Blanket),
                End::Before(end) => against(end).is_lt().then_some(Cover::Named),
                End::Through(end) => against(end).is_le().then_some(Cover::Named),
            }
        });
        covers.max()
    }

    /// Whether an install of the highest version below `ceiling` would get one of them.
    pub fn includes_highest_below(&self, ecosystem: Ecosystem, ceiling: &str) -> bool {
        let against = |other: &str| compare_versions(ecosystem, ceiling, other);
        self.ranges.iter().any(|Range { from, to }| {
            from.as_deref().is_none_or(|from| against(from).is_gt())
                && match to {
                    End::Open => self.includes_newest,
                    End::Before(end) | End::Through(end) => against(end).is_le(),
                }
        })
    }
}

impl fmt::Display for Versions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges = self.ranges.iter().map(|Range { from, to }| match (from, to) {
            (None, End::Open) => "all versions".to_owned(),
            (None, End::Before(end)) => format!("all before {end}"),
            (None, End::Through(end)) => format!("all up to {end}"),
            (Some(from), End::Open) => format!("{from} and later"),
            (Some(from), End::Before(end)) => format!("{from} to before {end}"),
            (Some(from), End::Through(end)) => format!("{from} to {end}"),
        });
        f.write_str(&ranges.chain(self.listed.iter().cloned()).collect::<Vec<_>>().join(", "))
    }
}
