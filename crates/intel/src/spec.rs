//! How each ecosystem writes a package that is wanted, on a command line or in a manifest.

use belljar_event::{Ecosystem, Package};
use belljar_policy::packages::End;
use belljar_registry::Artifact;
use serde::{Deserialize, Serialize};

use crate::range::{bounds, version};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Wanted {
    pub package: Package,
    /// The lowest version of a range, where the range spells it out.
    pub floor: Option<String>,
    /// Where a range ends. A resolver takes the highest version that it can.
    pub end: End,
}

/// Empty for what no registry holds, such as a path or a repository. A Go package gives each
/// module that it could be in.
pub fn parse(ecosystem: Ecosystem, text: &str) -> Vec<Wanted> {
    let text = text.trim();
    let split = |marks: &[char]| text.split_once(marks).unwrap_or((text, ""));
    let (name, version) = match ecosystem {
        Ecosystem::Npm | Ecosystem::Jsr => return Vec::from_iter(npm(text)),
        Ecosystem::Pypi => return Vec::from_iter(pypi(text)),
        Ecosystem::Go => return go(text),
        Ecosystem::Rubygems if text.ends_with(".gem") => archive(text, ".gem").unwrap_or_default(),
        Ecosystem::Extension if text.ends_with(".vsix") => {
            archive(text, ".vsix").unwrap_or_default()
        }
        Ecosystem::Rubygems => split(&[':']),
        Ecosystem::Packagist => split(&[':', '=', ' ']),
        Ecosystem::Maven => {
            let mut colons = text.match_indices(':').map(|(at, _)| at).skip(1);
            let end = colons.next().unwrap_or(text.len());
            let version = text.get(end + 1..colons.next().unwrap_or(text.len()));
            (&text[..end], version.unwrap_or_default().split('@').next().unwrap_or_default())
        }
        Ecosystem::Nuget => text.split_once("::").unwrap_or(split(&['@'])),
        Ecosystem::Cargo | Ecosystem::Extension => split(&['@']),
        Ecosystem::Conda | Ecosystem::System => split(&['=']),
    };
    Vec::from_iter(Wanted::within(ecosystem, name, version))
}

impl Wanted {
    pub fn exactly(ecosystem: Ecosystem, name: &str, version: &str) -> Self {
        Package::new(ecosystem, name, Some(version)).into()
    }

    /// `range` is a version, a range or a tag, in any of the usual notations.
    pub(crate) fn within(ecosystem: Ecosystem, name: &str, range: &str) -> Option<Self> {
        let range = range.trim();
        let pinned = range.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let exact = version(ecosystem, pinned.unwrap_or(range).trim_start_matches('=').trim());
        let (floor, end) =
            if exact.is_none() { bounds(ecosystem, range) } else { Default::default() };
        (!name.is_empty()).then(|| Self {
            package: Package::new(ecosystem, name.trim(), exact),
            floor,
            end,
        })
    }
}

impl From<Package> for Wanted {
    fn from(package: Package) -> Self {
        Self { package, floor: None, end: End::Open }
    }
}

pub(crate) fn npm(text: &str) -> Option<Wanted> {
    let (ecosystem, text) = match text.split_once(':') {
        Some(("jsr", rest)) => (Ecosystem::Jsr, rest.trim_start_matches('/')),
        Some(("npm", rest)) => (Ecosystem::Npm, rest.trim_start_matches('/')),
        Some(("http" | "https", _)) => return artifact(Ecosystem::Npm, text),
        _ => (Ecosystem::Npm, text),
    };
    let (name, range) = split_npm(text);
    if name.starts_with(['.', '/', '~']) || name.ends_with(".tgz") {
        return artifact(Ecosystem::Npm, text);
    }
    let is_name =
        !name.contains(':') && name.matches('/').count() == usize::from(name.starts_with('@'));
    is_name.then(|| npm_dependency(ecosystem, name, range))?
}

/// `NAME@RANGE`, where the name may start with `@` too.
pub(crate) fn split_npm(text: &str) -> (&str, &str) {
    let at = text.match_indices('@').map(|(at, _)| at).find(|&at| at > 0);
    at.map_or((text, ""), |at| (&text[..at], &text[at + 1..]))
}

/// One entry of `dependencies`, which may be another package under this name.
pub(crate) fn npm_dependency(ecosystem: Ecosystem, name: &str, range: &str) -> Option<Wanted> {
    let range = range.trim();
    // Deno lets a path within the package follow.
    let within = |range: &str| Wanted::within(ecosystem, name, range.split('/').next()?);
    match range.split_once(':') {
        Some(("npm", rest)) if is_npm_range(rest) => within(rest),
        Some(("npm" | "jsr", rest)) => {
            let ecosystem = if range.starts_with("jsr") { Ecosystem::Jsr } else { ecosystem };
            let (name, range) = split_npm(rest);
            Wanted::within(ecosystem, name, range.split('/').next()?)
        }
        Some(("catalog", _)) => within(""),
        Some(("http" | "https", _)) => artifact(Ecosystem::Npm, range),
        Some(_) => None,
        None if range.contains('/') && !is_npm_range(range) => None,
        None => within(range),
    }
}

fn is_npm_range(text: &str) -> bool {
    let first = text.split(['/', ' ']).next().unwrap_or_default();
    text.starts_with(['^', '~', '*', '>', '<', '=']) && !text.starts_with("~/")
        || first.split('.').next().is_some_and(|major| major.parse::<u128>().is_ok())
}

/// The package in an archive, by its address on any registry or by its file's name.
pub(crate) fn artifact(ecosystem: Ecosystem, address: &str) -> Option<Wanted> {
    let path = format!("/{}", address.split(['#', '[']).next()?.trim());
    let package = Artifact::at(&path, |other| other == ecosystem)?.package;
    (package.ecosystem == ecosystem).then(|| package.into())
}

/// The name and version in `…/NAME-VERSION.EXTENSION`.
pub(crate) fn archive<'a>(path: &'a str, extension: &str) -> Option<(&'a str, &'a str)> {
    let stem = path.rsplit('/').next()?.strip_suffix(extension)?;
    let is_version =
        |rest: &str| rest.split_once('.').is_some_and(|it| it.0.parse::<u128>().is_ok());
    let at = stem.match_indices('-').map(|(at, _)| at).find(|at| is_version(&stem[at + 1..]));
    at.map(|at| (&stem[..at], &stem[at + 1..]))
}

/// A requirement as PEP 508 has it, or as poetry and uv also take it, with `@VERSION`.
pub(crate) fn pypi(text: &str) -> Option<Wanted> {
    let text = text.split(';').next()?.trim();
    let end = text.find(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
    let (name, rest) = text.split_at(end.unwrap_or(text.len()));
    let rest = rest.trim_start();
    let rest = if rest.starts_with('[') { rest.split_once(']')?.1.trim_start() } else { rest };
    let address = rest.strip_prefix('@').unwrap_or(text);
    let may_be_a_file = !rest.starts_with(['=', '<', '>', '~']) || name.is_empty();
    if let Some(file) = may_be_a_file.then(|| artifact(Ecosystem::Pypi, address)).flatten() {
        return Some(file);
    }
    let is_range = rest.is_empty() || rest.starts_with(['=', '<', '>', '!', '~', '^', '@', '(']);
    if !is_range || rest.contains('/') || !name.starts_with(char::is_alphanumeric) {
        return None;
    }
    let range = rest.trim_matches(['@', '(', ')', ' ']);
    let pinned = range.split(',').map(str::trim).find(|clause| clause.starts_with("=="));
    Wanted::within(Ecosystem::Pypi, name, pinned.unwrap_or(range))
}

fn go(text: &str) -> Vec<Wanted> {
    /// No module's path is deeper.
    const MAX_PARTS: usize = 12;
    let (path, version) = text.split_once('@').unwrap_or((text, ""));
    let path = path.trim_end_matches("/...");
    let ends = path.match_indices('/').map(|(at, _)| at).chain([path.len()]).take(MAX_PARTS);
    let mut modules = Vec::new();
    for module in ends.map(|end| &path[..end]).filter(|_| version != "none") {
        // What comes before `/v2` is another module.
        if module.rsplit_once("/v").is_some_and(|(_, major)| major.parse::<u32>().is_ok()) {
            modules.clear();
        }
        modules.extend(Wanted::within(Ecosystem::Go, module, version));
    }
    modules
}
