//! The files of cargo, Go, bundler and composer.

use belljar_event::Ecosystem::{Cargo, Go, Packagist, Rubygems};
use serde::Deserialize;
use serde_json::Value;

use super::syntax::{self, each_line, members, pairs, quoted, registry_range, strings};
use super::{Contents, Malformed};

pub(super) fn cargo_lock(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    #[derive(Deserialize)]
    struct Lock {
        #[serde(default)]
        package: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        name: String,
        version: String,
        source: Option<String>,
    }
    for Entry { name, version, source } in syntax::toml::<Lock>(text)?.package {
        match source.is_some_and(|source| !source.starts_with("git+")) {
            true => contents.lock(Cargo, &name, &version),
            false => contents.own.push(name),
        }
    }
    Ok(())
}

pub(super) fn cargo_manifest(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    let file: Value = syntax::toml(text)?;
    contents.members(strings(&file["workspace"]["members"]), "Cargo.toml");
    let targets = members(&file["target"]).map(|(_, target)| target);
    for section in [&file, &file["workspace"]].into_iter().chain(targets) {
        let tables = ["dependencies", "dev-dependencies", "build-dependencies"];
        for (name, entry) in tables.iter().flat_map(|table| members(&section[table])) {
            let Some(range) = registry_range(entry) else { continue };
            // A bare version is the lowest of a range.
            let caret = if range.starts_with(|c: char| c.is_ascii_digit()) { "^" } else { "" };
            contents.want(
                Cargo,
                entry["package"].as_str().unwrap_or(name),
                &format!("{caret}{range}"),
            );
        }
    }
    Ok(())
}

pub(super) fn go_mod(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    const OTHERS: [&str; 8] =
        ["module", "go", "toolchain", "godebug", "exclude", "retract", "tool", "ignore"];
    let (mut block, mut required, mut replaced) = (None, Vec::new(), Vec::new());
    let outcome = each_line(text, ("//", "a directive, or a module and its version"), |line| {
        let words = line.split_whitespace().map(|word| word.trim_matches('"'));
        match block.into_iter().chain(words).collect::<Vec<_>>()[..] {
            [_, ")"] => block = None,
            [verb, "("] => block = Some(verb),
            [verb] if verb.ends_with('(') => block = verb.strip_suffix('('),
            ["require", module, version] => required.push((module, version)),
            ["replace", old, ref rest @ ..] => {
                let at = rest.iter().position(|word| *word == "=>")?;
                replaced.push((old, rest[..at].first().copied()));
                if let [module, version] = rest[at + 1..] {
                    contents.lock(Go, module, version);
                }
            }
            [verb, ..] if OTHERS.contains(&verb) => {}
            [_, "()"] => {}
            _ => return None,
        }
        Some(())
    });
    let replaced = std::collections::BTreeSet::from_iter(replaced);
    for (module, version) in required {
        match [None, Some(version)].iter().any(|&version| replaced.contains(&(module, version))) {
            true => contents.own.push(module.to_owned()),
            false => contents.lock(Go, module, version),
        }
    }
    let unclosed = block.map(|_| Malformed::at(text.lines().count(), "a block is not closed"));
    outcome.and(unclosed.map_or(Ok(()), Err))
}

pub(super) fn go_sum(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    each_line(text, ("//", "a module, its version and a hash"), |line| {
        let [module, version, _] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        // Of the others only the list of requirements was read, to choose versions by.
        if !version.ends_with("/go.mod") {
            contents.lock(Go, module, version);
        }
        version.starts_with('v').then_some(())
    })
}

pub(super) fn gem_lock(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    let mut section = None;
    each_line(text, ("#", "a section, or a gem and its version"), |line| {
        match line.len() - line.trim_start().len() {
            0 if line.chars().all(|c| c.is_ascii_uppercase() || c == ' ') => section = Some(line),
            0 => return None,
            4 => {
                let (name, version) = line.trim_start().strip_suffix(')')?.split_once(" (")?;
                match section? {
                    // A platform may follow the version.
                    "GEM" => contents.lock(Rubygems, name, version.split('-').next()?),
                    _ => contents.own.push(name.to_owned()),
                }
            }
            _ => drop(section?),
        }
        Some(())
    })
}

/// It is a program, of which only the plain `gem` lines can be read.
pub(super) fn gemfile(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    each_line(text, ("#", ""), |line| {
        let is_gem = ["gem ", "gem("].iter().any(|start| line.trim_start().starts_with(start));
        let is_elsewhere =
            ["git:", "github:", "path:", ":git", ":path"].iter().any(|it| line.contains(it));
        let mut texts = quoted(line).filter(|_| is_gem && !is_elsewhere);
        if let Some(name) = texts.next() {
            contents.want(Rubygems, name, texts.next().unwrap_or_default());
        }
        Some(())
    })
}

pub(super) fn composer_lock(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    #[derive(Deserialize)]
    struct Lock {
        packages: Option<Vec<Entry>>,
        #[serde(rename = "packages-dev")]
        for_development: Option<Vec<Entry>>,
    }
    #[derive(Deserialize)]
    struct Entry {
        name: String,
        version: String,
        #[serde(default)]
        dist: Value,
    }
    let Lock { packages, for_development } = syntax::json(text)?;
    for Entry { name, version, dist } in packages.into_iter().chain(for_development).flatten() {
        match dist["type"] == "path" {
            true => contents.own.push(name),
            false => contents.lock(Packagist, &name, version.trim_start_matches('v')),
        }
    }
    Ok(())
}

pub(super) fn composer_manifest(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    let file: Value = syntax::json(text)?;
    let required = pairs(&file["require"]).chain(pairs(&file["require-dev"]));
    // The others are PHP itself and its extensions.
    for (name, range) in required.filter(|(name, _)| name.contains('/')) {
        contents.want(Packagist, name, range);
    }
    Ok(())
}
