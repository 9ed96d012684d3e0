//! Bumblebee's exposure catalogs.

use belljar_catalog::packages::ecosystem;
use belljar_policy::packages::Versions;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Batch, severity};
use crate::store::Affected;

#[derive(Deserialize)]
struct Catalog<'a> {
    #[serde(borrow)]
    entries: Vec<&'a RawValue>,
    /// The schema has no ecosystem for crates.
    #[serde(borrow, default, rename = "_cargo_packages")]
    crates: Crates<'a>,
}

#[derive(Default, Deserialize)]
struct Crates<'a> {
    #[serde(borrow, default)]
    packages: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(default)]
    id: String,
    ecosystem: Option<String>,
    package: String,
    versions: Vec<String>,
    severity: Option<String>,
}

pub(super) fn read(batch: &mut Batch, bytes: &[u8]) -> Result<(), String> {
    let catalog: Catalog = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
    for (entries, implied) in [(catalog.entries, None), (catalog.crates.packages, Some("cargo"))] {
        for (entry, nth) in entries.into_iter().zip(1..) {
            let added = add(batch, entry, implied);
            batch.count(added.map_err(|why| format!("entry {nth}: {why}")));
        }
    }
    Ok(())
}

fn add(batch: &mut Batch, entry: &RawValue, implied: Option<&str>) -> Result<(), String> {
    let entry: Entry = serde_json::from_str(entry.get()).map_err(|error| error.to_string())?;
    let name = entry.ecosystem.as_deref().or(implied).ok_or("it names no ecosystem")?;
    let Some(ecosystem) = ecosystem(name) else {
        batch.tally.other_ecosystems += 1;
        return Ok(());
    };
    let is_all = entry.versions.iter().any(|version| version == "*");
    let versions = if is_all { Versions::all() } else { Versions::exactly(entry.versions) };
    let affected = Affected::new(ecosystem, &entry.package, versions);
    batch.list(&entry.id, severity(entry.severity.as_deref()), affected)
}
