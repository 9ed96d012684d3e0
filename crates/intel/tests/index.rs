//! The index, through the calls that the hook and the gateway make.

use std::fs;

use belljar_event::{Ecosystem, Package};
use belljar_intel::{Format, Index, IntelSettings, Outcome, import};
use belljar_sys::Dirs;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

struct Scratch {
    dirs: Dirs,
    _root: TempDir,
}

impl Scratch {
    fn new() -> Self {
        let root = TempDir::new().expect("a scratch directory");
        let [home, config, state] = [(); 3].map(|()| root.path().to_owned());
        Self { dirs: Dirs { home, config, state }, _root: root }
    }

    fn import(&self, format: Format, document: &Value) {
        let path = self.dirs.home.join("feed.json");
        fs::write(&path, document.to_string()).expect("writable");
        import(&self.dirs, format, &path).expect("a valid feed");
    }

    fn judge(&self, name: &str, version: &str, is_locked: bool) -> Option<Outcome> {
        let package = Package::new(Ecosystem::Npm, name, Some(version));
        let index = Index::open(&self.dirs).ok()?;
        Some(index.judge(&package, &IntelSettings::default(), || is_locked).ok()?.outcome)
    }
}

#[test]
fn a_locked_version_is_asked_about_only_when_one_feed_condemns_all_versions() {
    let scratch = Scratch::new();
    let ranges = json!([
        {"events": [{"introduced": "0"}]},
        {"events": [{"introduced": "4.1.1"}, {"last_affected": "4.1.2"}]},
    ]);
    let affected = json!([{"package": {"ecosystem": "npm", "name": "a"}, "ranges": ranges}]);
    scratch.import(Format::Osv, &json!({"id": "MAL-1", "affected": affected}));
    assert_eq!(scratch.judge("a", "4.1.0", true), Some(Outcome::Ask));
    assert_eq!(scratch.judge("a", "4.1.0", false), Some(Outcome::Block));
    assert_eq!(scratch.judge("a", "4.1.2", true), Some(Outcome::Block));
    scratch.import(Format::Datadog(Ecosystem::Npm), &json!({"a": null}));
    assert_eq!(scratch.judge("a", "4.1.0", true), Some(Outcome::Block));
}

#[test]
fn every_listed_name_is_found_and_no_other() {
    let scratch = Scratch::new();
    let names = || (0..6000).map(|number| (number % 2 == 0, format!("p{number}")));
    let listed: Map<_, _> = names().filter(|it| it.0).map(|it| (it.1, Value::Null)).collect();
    scratch.import(Format::Datadog(Ecosystem::Npm), &listed.into());
    let index = Index::open(&scratch.dirs).unwrap();
    for (is_listed, name) in names() {
        assert_eq!(
            index.lookup(Ecosystem::Npm, &name).unwrap().claims.len(),
            usize::from(is_listed)
        );
    }
}

#[test]
fn no_changed_byte_makes_malware_clean() {
    let scratch = Scratch::new();
    scratch.import(Format::Datadog(Ecosystem::Npm), &json!({"bad": ["1.0.0"]}));
    let path = scratch.dirs.state.join("intel/index");
    let sound = fs::read(&path).unwrap();
    // With nothing to rebuild from, noticing shows as an error.
    fs::remove_file(path.with_file_name("datadog.imported.feed")).unwrap();
    assert_eq!(scratch.judge("bad", "1.0.0", false), Some(Outcome::Block));
    for at in 0..sound.len() {
        let mut damaged = sound.clone();
        damaged[at] ^= 1 << (at % 8);
        fs::write(&path, damaged).unwrap();
        assert_eq!(scratch.judge("bad", "1.0.0", false), None, "byte {at}");
    }
}
