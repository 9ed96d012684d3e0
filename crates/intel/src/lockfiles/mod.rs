//! The files that say what a project installs: lockfiles, manifests and requirements.

mod dotnet;
mod gather;
mod javascript;
mod jvm;
mod others;
mod python;
mod syntax;

use belljar_event::Ecosystem;
pub use gather::{Files, Gathering, Listed, Unread};

use crate::spec::Wanted;

/// The most that one file may hold, in bytes.
pub const LARGEST: u64 = 64 << 20;

#[derive(Clone, Copy)]
pub struct Format {
    pub ecosystem: Ecosystem,
    pub role: Role,
    read: fn(&str, &mut Contents) -> Result<(), Malformed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Written by a package manager, which changes it to suit the manifest.
    Lockfile,
    Manifest,
    /// Written by people, and installed as it stands.
    Pins,
}

#[derive(Debug, Default, PartialEq)]
pub struct Contents {
    pub wanted: Vec<Wanted>,
    /// What was read before the fault is still in `wanted`.
    pub malformed: Option<Malformed>,
    includes: Vec<Include>,
    /// The names of packages that the project has in its own tree, which no registry supplies.
    own: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {why}")]
pub struct Malformed {
    pub line: usize,
    pub why: String,
    /// Its only fault is a merge conflict, and both sides were read.
    pub is_conflict: bool,
}

/// Other files that are installed along with one.
#[derive(Debug, PartialEq)]
struct Include {
    /// From the including file's directory. It may hold wildcards.
    path: String,
    read_as: &'static str,
}

impl Format {
    /// By a file's name, or for requirements also by its directory's.
    pub fn of(path: &str) -> Option<Self> {
        use Ecosystem::*;
        use Role::*;
        let (directory, name) = path.rsplit_once('/').unwrap_or(("", path));
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let is_requirements = |name: &str| {
            let lower = name.to_ascii_lowercase();
            // In their directory, capitals mark a README or a licence.
            lower.contains("requirements")
                || lower.starts_with("constraints")
                || (directory.ends_with("requirements") && lower == name)
        };
        let (ecosystem, role, read): (_, _, fn(&str, &mut Contents) -> _) = match name {
            "package-lock.json" | "npm-shrinkwrap.json" => (Npm, Lockfile, javascript::npm_lock),
            "pnpm-lock.yaml" => (Npm, Lockfile, javascript::pnpm_lock),
            "yarn.lock" => (Npm, Lockfile, javascript::yarn_lock),
            "bun.lock" => (Npm, Lockfile, javascript::bun_lock),
            "bun.lockb" => (Npm, Lockfile, javascript::bun_binary_lock),
            "deno.lock" => (Npm, Lockfile, javascript::deno_lock),
            "package.json" | "deno.json" | "deno.jsonc" => (Npm, Manifest, javascript::manifest),
            "pnpm-workspace.yaml" => (Npm, Manifest, javascript::pnpm_workspace),
            "uv.lock" | "poetry.lock" | "pdm.lock" => (Pypi, Lockfile, python::lock),
            "Pipfile.lock" => (Pypi, Lockfile, python::pipenv_lock),
            "pyproject.toml" | "Pipfile" => (Pypi, Manifest, python::manifest),
            "Cargo.lock" => (Cargo, Lockfile, others::cargo_lock),
            "Cargo.toml" => (Cargo, Manifest, others::cargo_manifest),
            "go.mod" => (Go, Pins, others::go_mod),
            "go.sum" | "go.work.sum" => (Go, Lockfile, others::go_sum),
            "Gemfile.lock" | "gems.locked" => (Rubygems, Lockfile, others::gem_lock),
            "Gemfile" | "gems.rb" => (Rubygems, Manifest, others::gemfile),
            "composer.lock" => (Packagist, Lockfile, others::composer_lock),
            "composer.json" => (Packagist, Manifest, others::composer_manifest),
            "packages.lock.json" | "project.assets.json" => (Nuget, Lockfile, dotnet::lock),
            "dotnet-tools.json" => (Nuget, Pins, dotnet::tools),
            "packages.config" | "Directory.Packages.props" | "Directory.Build.props" => {
                (Nuget, Pins, dotnet::project)
            }
            "pom.xml" => (Maven, Pins, jvm::pom),
            "gradle.lockfile" | "buildscript-gradle.lockfile" => {
                (Maven, Lockfile, jvm::gradle_lock)
            }
            "build.gradle" | "build.gradle.kts" | "settings.gradle" | "settings.gradle.kts" => {
                (Maven, Manifest, jvm::gradle_script)
            }
            _ => match extension.to_ascii_lowercase().as_str() {
                "csproj" | "fsproj" | "vbproj" | "slnx" => (Nuget, Pins, dotnet::project),
                "sln" => (Nuget, Manifest, dotnet::solution),
                "toml" if stem.ends_with(".versions") => (Maven, Manifest, jvm::version_catalog),
                "toml" if stem.starts_with("pylock") => (Pypi, Lockfile, python::lock),
                "txt" | "in" | "lock" if is_requirements(stem) => {
                    (Pypi, Pins, python::requirements)
                }
                _ => return None,
            },
        };
        Some(Self { ecosystem, role, read })
    }

    /// As [`Self::of`], for a file that a command names, which may also be a script.
    fn named(read_as: &str) -> Option<Self> {
        let script = Self { ecosystem: Ecosystem::Pypi, role: Role::Pins, read: python::script };
        Self::of(read_as).or((read_as == "script.py").then_some(script))
    }

    /// Takes UTF-8, or UTF-16 with a byte order mark.
    pub fn parse(self, bytes: &[u8]) -> Contents {
        let mut text = belljar_sys::files::decode(bytes);
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n").into();
        }
        let mut contents = Contents::default();
        let outcome = (self.read)(&text, &mut contents).and(javascript::check_length(bytes));
        let Err(malformed) = outcome else { return contents };
        contents.malformed = Some(match syntax::conflict(&text) {
            Some((line, sides))
                if sides.iter().all(|it| (self.read)(it, &mut contents).is_ok()) =>
            {
                Malformed { line, why: "a merge conflict starts here".into(), is_conflict: true }
            }
            _ => malformed,
        });
        contents
    }
}

impl Contents {
    fn lock(&mut self, ecosystem: Ecosystem, name: &str, version: &str) {
        self.wanted.push(Wanted::exactly(ecosystem, name, version));
    }

    fn want(&mut self, ecosystem: Ecosystem, name: &str, range: &str) {
        self.wanted.extend(Wanted::within(ecosystem, name, range));
    }

    /// The manifest of each member of a workspace.
    fn members<'a>(&mut self, patterns: impl IntoIterator<Item = &'a str>, read_as: &'static str) {
        let patterns = patterns.into_iter().filter(|pattern| !pattern.starts_with('!'));
        let include = |pattern| Include { path: format!("{pattern}/{read_as}"), read_as };
        self.includes.extend(patterns.map(include));
    }
}
