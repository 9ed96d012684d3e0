//! The files of npm, pnpm, yarn, bun and deno.

use std::borrow::Cow;
use std::collections::BTreeMap;

use belljar_event::Ecosystem::{Jsr, Npm};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::syntax::{self, members, pairs, strings};
use super::{Contents, Malformed};
use crate::spec::{self, npm_dependency, split_npm};

/// Text that is copied only if it holds an escape.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
struct NpmLock<'a> {
    #[serde(borrow, default)]
    packages: BTreeMap<Text<'a>, NpmEntry<'a>>,
    #[serde(borrow, default)]
    dependencies: BTreeMap<Text<'a>, OldNpmEntry<'a>>,
}

#[derive(Deserialize)]
struct NpmEntry<'a> {
    #[serde(borrow)]
    name: Option<Text<'a>>,
    version: Option<Text<'a>>,
    resolved: Option<Resolved<'a>>,
    #[serde(default)]
    link: bool,
}

/// npm 6 wrote `false` for a bundled package.
#[derive(Deserialize)]
#[serde(untagged)]
enum Resolved<'a> {
    Address(#[serde(borrow)] Text<'a>),
    Other(IgnoredAny),
}

#[derive(Deserialize)]
struct OldNpmEntry<'a> {
    #[serde(borrow)]
    version: Option<Text<'a>>,
    resolved: Option<Resolved<'a>>,
    #[serde(default)]
    dependencies: BTreeMap<Text<'a>, OldNpmEntry<'a>>,
}

pub(super) fn npm_lock(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    let NpmLock { packages, dependencies } = syntax::json(text)?;
    for (Text(path), entry) in packages.iter().filter(|(_, entry)| !entry.link) {
        let Some((_, folder)) = path.rsplit_once("node_modules/") else { continue };
        let name = entry.name.as_ref().filter(|it| !it.0.is_empty()).map_or(folder, |name| &name.0);
        locked(
            contents,
            name,
            entry.version.as_ref().map_or("", |it| &it.0),
            address(&entry.resolved),
        );
    }
    // The second format has both, for the sake of older versions of npm.
    let mut tree = Vec::from_iter(dependencies.iter().filter(|_| packages.is_empty()));
    while let Some((Text(name), entry)) = tree.pop() {
        locked(
            contents,
            name,
            entry.version.as_ref().map_or("", |it| &it.0),
            address(&entry.resolved),
        );
        tree.extend(&entry.dependencies);
    }
    Ok(())
}

fn address<'a>(resolved: &'a Option<Resolved>) -> &'a str {
    if let Some(Resolved::Address(Text(address))) = resolved { address } else { "" }
}

/// The address decides what is fetched, whatever the entry calls it.
fn locked(contents: &mut Contents, name: &str, version: &str, address: &str) {
    let is_local = ["git", "file:", "link:"].iter().any(|start| address.starts_with(start));
    if !is_local {
        contents.wanted.extend(npm_dependency(Npm, name, version));
    }
    let is_usual = address.split_once("/-/").is_none_or(|(before, file)| {
        before.strip_suffix(name).is_some_and(|rest| rest.ends_with('/'))
            && file
                .strip_suffix(".tgz")
                .and_then(|it| it.strip_suffix(version))
                .is_some_and(|it| it.ends_with('-'))
    });
    if !is_usual {
        contents.wanted.extend(spec::artifact(Npm, address));
    }
}

pub(super) fn pnpm_lock(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    #[derive(Deserialize)]
    struct Lock {
        #[serde(rename = "lockfileVersion")]
        format: Option<IgnoredAny>,
        packages: Option<BTreeMap<String, IgnoredAny>>,
    }
    let documents = syntax::yaml::<Lock>(text)?;
    if documents.iter().all(|lock| lock.format.is_none() && lock.packages.is_none()) {
        return Err(Malformed::at(1, "expected lockfileVersion"));
    }
    for key in documents.iter().flat_map(|lock| &lock.packages).flat_map(BTreeMap::keys) {
        let key = key.trim_start_matches('/').split('(').next().unwrap_or_default();
        let name_parts = 1 + usize::from(key.starts_with('@'));
        // Before format 6 a slash came between the two, and peers after an underscore.
        let (name, version) = match key.match_indices('/').nth(name_parts - 1) {
            Some((at, _)) if at < split_npm(key).0.len() => {
                (&key[..at], key[at + 1..].split('_').next().unwrap_or_default())
            }
            _ => split_npm(key),
        };
        contents.wanted.extend(npm_dependency(Npm, name, version));
    }
    Ok(())
}

pub(super) fn pnpm_workspace(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    for workspace in syntax::yaml::<Value>(text)? {
        contents.members(strings(&workspace["packages"]), "package.json");
        overrides(contents, "", &workspace["overrides"]);
        let named = members(&workspace["catalogs"]).map(|(_, catalog)| catalog);
        named.chain([&workspace["catalog"]]).for_each(|catalog| dependencies(contents, catalog));
    }
    Ok(())
}

/// Yarn 1's own notation, and the YAML of later versions, which is laid out alike.
pub(super) fn yarn_lock(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    #[derive(Default)]
    struct Entry<'a> {
        key: &'a str,
        request: &'a str,
        version: &'a str,
        resolved: &'a str,
    }
    let mut entries = Vec::<Entry>::new();
    let outcome = syntax::each_line(text, ("#", "a package or one of its fields"), |line| {
        (line.matches('"').count() % 2 == 0).then_some(())?;
        if !line.starts_with([' ', '\t']) {
            // YAML writes a long key after `?`, and its first field after `:`.
            if let Some(key) = line.strip_suffix(':').or(line.strip_prefix("? ")) {
                let request = key.split(',').next()?.trim_matches('"');
                entries.push(Entry { key: line, request, ..Entry::default() });
                return Some(());
            }
        }
        let field =
            line.strip_prefix("  ").or(line.strip_prefix(": ")).or(line.strip_prefix('\t'))?;
        let (entry, (key, value)) =
            (entries.last_mut()?, field.split_once(' ').unwrap_or_default());
        let value = value.trim().trim_matches('"');
        match key.trim_matches([':', '"']) {
            "version" => entry.version = value,
            "resolved" => entry.resolved = value.split('#').next()?,
            "resolution" => entry.request = value.split("::").next()?,
            _ => {}
        }
        Some(())
    });
    for Entry { request, version, resolved, .. } in
        entries.iter().filter(|it| it.request != "__metadata")
    {
        if let Some(wanted) = spec::npm(request) {
            locked(contents, &wanted.package.name, version, resolved);
        }
    }
    let Some(Entry { key, .. }) = entries.iter().find(|it| it.version.is_empty()) else {
        return outcome;
    };
    let line = text.lines().position(|line| line.starts_with(key)).map_or(1, |index| index + 1);
    outcome.and(Err(Malformed::at(line, "this package has no version")))
}

pub(super) fn bun_lock(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    #[derive(Deserialize)]
    struct Lock {
        #[serde(default)]
        packages: BTreeMap<String, Vec<Value>>,
    }
    let Lock { packages } = syntax::loose_json(text)?;
    contents
        .wanted
        .extend(packages.values().filter_map(|entry| spec::npm(entry.first()?.as_str()?)));
    Ok(())
}

const BUN_BINARY: &str = "#!/usr/bin/env bun\nbun-lockfile-format-v0\n";

/// Its strings, which run together, hold the address of each package's archive.
pub(super) fn bun_binary_lock(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    if !text.starts_with(BUN_BINARY) {
        return Err(Malformed::at(1, "expected bun's binary lockfile"));
    }
    let addresses = text.split_inclusive(".tgz").filter(|piece| piece.ends_with(".tgz"));
    let addresses = addresses.filter_map(|piece| Some(piece.rsplit_once("://")?.1));
    contents.wanted.extend(addresses.filter_map(|address| spec::artifact(Npm, address)));
    Ok(())
}

/// Bun's binary lockfile gives its own length, after its format's number and a hash.
pub(super) fn check_length(bytes: &[u8]) -> Result<(), Malformed> {
    let Some(rest) = bytes.strip_prefix(BUN_BINARY.as_bytes()) else { return Ok(()) };
    let length = rest.get(4 + 32..).and_then(<[u8]>::first_chunk).map(|it| u64::from_le_bytes(*it));
    match length.is_some_and(|length| length <= bytes.len() as u64) {
        true => Ok(()),
        false => Err(Malformed::at(1, "it is cut short")),
    }
}

pub(super) fn deno_lock(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    let lock: Value = syntax::json(text)?;
    let tables = [
        (Npm, &lock["npm"]),
        (Npm, &lock["npm"]["packages"]),
        (Npm, &lock["packages"]["npm"]),
        (Jsr, &lock["jsr"]),
        (Jsr, &lock["packages"]["jsr"]),
    ];
    for (ecosystem, table) in tables {
        for (name, version) in
            members(table).map(|(key, _)| split_npm(key)).filter(|it| !it.1.is_empty())
        {
            contents.lock(ecosystem, name, version.split('_').next().unwrap_or(version));
        }
    }
    Ok(())
}

/// `package.json`, or Deno's file of the same purpose.
pub(super) fn manifest(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    let manifest: Value = syntax::json(text).or_else(|_| syntax::loose_json(text))?;
    contents.own.extend(manifest["name"].as_str().map(str::to_owned));
    for table in ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"] {
        dependencies(contents, &manifest[table]);
    }
    for table in [&manifest["overrides"], &manifest["resolutions"], &manifest["pnpm"]["overrides"]]
    {
        overrides(contents, "", table);
    }
    let imports = pairs(&manifest["imports"]).map(|(_, address)| address);
    let imports = imports.filter(|it| it.starts_with("npm:") || it.starts_with("jsr:"));
    contents.wanted.extend(imports.filter_map(spec::npm));
    let workspaces = &manifest["workspaces"];
    contents.members(strings(workspaces).chain(strings(&workspaces["packages"])), "package.json");
    Ok(())
}

/// The exact versions that are forced. A key may hold the path to a package, and the range to replace.
fn overrides(contents: &mut Contents, parent: &str, table: &Value) {
    for (key, entry) in members(table) {
        let is_range = |text: &str| text.starts_with(|c: char| c == '=' || c.is_ascii_digit());
        let path = key.rsplit('>').find(|part| !is_range(part)).unwrap_or(key);
        let path = path.rfind("/@").map_or(path, |at| &path[at + 1..]);
        let name = match (key, split_npm(path).0) {
            (".", _) => parent,
            (_, name) if name.starts_with('@') && name.matches('/').count() == 1 => name,
            (_, path) => path.rsplit('/').next().unwrap_or(path),
        };
        let forced = entry.as_str().and_then(|range| npm_dependency(Npm, name, range));
        contents.wanted.extend(forced.filter(|wanted| wanted.package.version.is_some()));
        overrides(contents, name, entry);
    }
}

fn dependencies(contents: &mut Contents, table: &Value) {
    contents
        .wanted
        .extend(pairs(table).filter_map(|(name, range)| npm_dependency(Npm, name, range)));
}
