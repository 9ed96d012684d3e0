//! A threat feed's file or zip, imported and then looked up. The first byte picks the format.

use std::fs;
use std::io::{Cursor, Write};

use belljar_event::{Ecosystem, Package};
use belljar_intel::{Format, Index, IntelSettings, import};
use belljar_sys::Dirs;
use rawzip::ZipArchiveWriter;
use serde_json::json;
use tempfile::TempDir;

const FORMATS: [Format; 4] =
    [Format::Osv, Format::CompanyOsv, Format::Bumblebee, Format::Datadog(Ecosystem::Pypi)];
const ECOSYSTEMS: [(Ecosystem, &str); 8] = [
    (Ecosystem::Npm, "npm"),
    (Ecosystem::Pypi, "PyPI"),
    (Ecosystem::Cargo, "crates"),
    (Ecosystem::Go, "Go"),
    (Ecosystem::Rubygems, "RubyGems"),
    (Ecosystem::Maven, "Maven"),
    (Ecosystem::Nuget, "NuGet"),
    (Ecosystem::Packagist, "Packagist"),
];

/// Returns whether any malware was listed.
pub fn check(input: &[u8]) -> bool {
    let [choice, bytes @ ..] = input else { return false };
    let root = TempDir::new().unwrap();
    let [home, config, state] = [(); 3].map(|()| root.path().to_owned());
    let (dirs, path) = (Dirs { home, config, state }, root.path().join("feed.json"));
    fs::write(&path, bytes).unwrap();
    let Ok(imported) = import(&dirs, *crate::pick(&FORMATS, *choice), &path) else {
        assert!(Index::open(&dirs).unwrap().is_empty(), "a refused feed is in force");
        return false;
    };
    assert!(imported.index.damaged_feeds.is_empty(), "what was just stored cannot be read");
    let index = Index::open(&dirs).unwrap();
    assert_eq!(index.packages(), imported.index.packages);
    for (ecosystem, _) in ECOSYSTEMS {
        check_lookups(&index, ecosystem);
    }
    assert!(index.packages() == 0 || index.notice().is_none(), "the new index was damaged");
    index.packages() > 0
}

/// The seeds list the package `a`. Each of its versions that a feed names must be covered.
fn check_lookups(index: &Index, ecosystem: Ecosystem) {
    for claim in index.lookup(ecosystem, "a").unwrap().claims.iter().take(4) {
        let versions = &claim.versions;
        for version in versions.listed.iter().take(8) {
            assert!(versions.cover(ecosystem, Some(version)).is_some(), "{version} in {claim:?}");
        }
        let starts = versions.ranges.iter().map(|range| range.from.as_deref());
        for version in starts.take(4).chain([None, Some("1.5.0")]) {
            versions.includes_highest_below(ecosystem, version.unwrap_or("2"));
            let package = Package::new(ecosystem, "a", version);
            index.judge(&package, &IntelSettings::default(), || false).unwrap();
        }
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mut documents = Vec::new();
    for (_, ecosystem) in ECOSYSTEMS {
        let events = json!([
            {"introduced": "1.0.0-rc.1"}, {"fixed": "v1.2+b"},
            {"introduced": "1!2.0.post1"}, {"last_affected": "3-SNAPSHOT"}, {"limit": "4"},
        ]);
        let (package, ranges) =
            (json!({"ecosystem": ecosystem, "name": "a"}), json!({"events": events}));
        let affected = json!([{"package": package, "versions": ["1.0.0"], "ranges": [ranges]}]);
        let malware =
            json!({"id": "MAL-1", "modified": "2025-01-01T00:00:00Z", "affected": affected});
        let specific = json!({"cwe_ids": ["CWE-506"], "severity": "HIGH"});
        let marked = json!({"id": "GHSA-1", "database_specific": specific, "affected": affected});
        let withdrawn = json!({"id": "GHSA-1", "withdrawn": "2025", "aliases": ["MAL-2"]});
        let entry = json!({"id": "b", "ecosystem": ecosystem, "package": "a", "versions": ["1"]});
        documents.extend([
            (0, malware.to_string()),
            (0, format!("{marked}\n{withdrawn}\n")),
            (1, json!({"vulns": [malware]}).to_string()),
            (1, json!([marked]).to_string()),
            (2, json!({"entries": [entry], "_cargo_packages": {"packages": [entry]}}).to_string()),
        ]);
    }
    documents.push((3, json!({"a": ["1.0", "2.0a1"], "B_c": null}).to_string()));
    let mut seeds = Vec::new();
    for (format, text) in documents {
        seeds.extend([text.as_bytes(), &zipped(&text)].map(|bytes| [&[format], bytes].concat()));
    }
    seeds
}

fn zipped(text: &str) -> Vec<u8> {
    let mut archive = ZipArchiveWriter::new(Cursor::new(Vec::new()));
    let (mut entry, config) = archive.new_file("a.json").start().unwrap();
    let mut writer = config.wrap(&mut entry);
    writer.write_all(text.as_bytes()).unwrap();
    let (_, descriptor) = writer.finish().unwrap();
    entry.finish(descriptor).unwrap();
    archive.finish().unwrap().into_inner()
}
