//! Each ecosystem's own idea of when two names are one package, and of which version is later.

mod order;
mod pep440;

use std::borrow::Cow;
use std::cmp::Ordering;

use belljar_event::{Ecosystem, Package};

/// The ecosystem that a feed, a package URL or a person means, in any letter case.
pub fn ecosystem(name: &str) -> Option<Ecosystem> {
    // OSV names one after its registry's domain, and may add an address after a colon.
    let name = name.split([':', '.']).next().unwrap_or(name).trim().to_ascii_lowercase();
    Some(match name.as_str() {
        "pip" | "python" => Ecosystem::Pypi,
        "crate" | "crates" | "rust" => Ecosystem::Cargo,
        "golang" => Ecosystem::Go,
        "gem" => Ecosystem::Rubygems,
        "composer" => Ecosystem::Packagist,
        "vscode" | "editor-extension" => Ecosystem::Extension,
        name => return Ecosystem::ALL.into_iter().find(|known| known.name() == name),
    })
}

/// The one spelling of all those that the registry takes for the same package.
pub fn fold_name(ecosystem: Ecosystem, name: &str) -> Cow<'_, str> {
    use Ecosystem::*;
    match ecosystem {
        Npm | Go | Rubygems | Maven | Jsr | System => name.into(),
        Nuget | Packagist | Extension | Conda => name.to_lowercase().into(),
        Cargo => name.to_ascii_lowercase().replace('_', "-").into(),
        Pypi => {
            let words: Vec<_> = name.split(['-', '_', '.']).filter(|it| !it.is_empty()).collect();
            words.join("-").to_lowercase().into()
        }
    }
}

/// Any text has a place in the order, and numbers may have any length.
pub fn compare_versions(ecosystem: Ecosystem, a: &str, b: &str) -> Ordering {
    use Ecosystem::*;
    let (a, b) = (a.trim(), b.trim());
    let caseless = |order: fn(&str, &str) -> Ordering| order(&a.to_lowercase(), &b.to_lowercase());
    match ecosystem {
        Npm | Cargo | Go | Jsr | Extension | System => order::semver(a, b),
        Rubygems => order::rubygems(a, b),
        Nuget => caseless(order::semver),
        Maven => caseless(order::maven),
        Packagist => caseless(order::composer),
        Pypi | Conda => caseless(pep440::compare),
    }
}

/// Whether two are the same package at the same version, however each is spelled.
pub fn is_same(a: &Package, b: &Package) -> bool {
    a.ecosystem == b.ecosystem
        && fold_name(a.ecosystem, &a.name) == fold_name(b.ecosystem, &b.name)
        && match (&a.version, &b.version) {
            (Some(this), Some(that)) => compare_versions(a.ecosystem, this, that).is_eq(),
            (this, that) => this == that,
        }
}
