//! Packages, as commands, lockfiles, registries and feeds name them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The threat index stores these by position, so new ones go at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ecosystem {
    Npm,
    Pypi,
    Cargo,
    Go,
    Rubygems,
    /// Named `group:artifact`.
    Maven,
    Nuget,
    Packagist,
    Jsr,
    /// An editor's, named `publisher.name`.
    Extension,
    Conda,
    /// An operating system's own packages.
    System,
}

impl Ecosystem {
    pub const ALL: [Self; 12] = [
        Self::Npm,
        Self::Pypi,
        Self::Cargo,
        Self::Go,
        Self::Rubygems,
        Self::Maven,
        Self::Nuget,
        Self::Packagist,
        Self::Jsr,
        Self::Extension,
        Self::Conda,
        Self::System,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pypi => "pypi",
            Self::Cargo => "cargo",
            Self::Go => "go",
            Self::Rubygems => "rubygems",
            Self::Maven => "maven",
            Self::Nuget => "nuget",
            Self::Packagist => "packagist",
            Self::Jsr => "jsr",
            Self::Extension => "extension",
            Self::Conda => "conda",
            Self::System => "system",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Package {
    pub ecosystem: Ecosystem,
    /// As it was written, not folded.
    pub name: String,
    /// One exact version. A range or a tag leaves it unknown.
    pub version: Option<String>,
}

impl Package {
    pub fn new(ecosystem: Ecosystem, name: &str, version: Option<&str>) -> Self {
        Self { ecosystem, name: name.to_owned(), version: version.map(str::to_owned) }
    }
}

impl fmt::Display for Ecosystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// `npm:left-pad@1.3.0`, which is also how `belljar intel` takes it.
impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.ecosystem, self.name)?;
        self.version.as_ref().map_or(Ok(()), |version| write!(f, "@{version}"))
    }
}
