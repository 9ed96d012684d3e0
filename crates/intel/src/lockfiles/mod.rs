//! The files that say what a project installs: lockfiles, manifests and requirements.

mod dotnet;
mod gather;
mod javascript;
mod jvm;
mod others;
mod python;
mod syntax;

use belljar_catalog::manifests::Kind;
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
    /// `None` unless the path is that of a manifest that can be read.
    pub fn of(path: &str) -> Option<Self> {
        use Ecosystem::*;
        use Role::*;
        let (ecosystem, role, read): (_, _, fn(&str, &mut Contents) -> _) = match Kind::of(path)? {
            Kind::NpmLock => (Npm, Lockfile, javascript::npm_lock),
            Kind::PnpmLock => (Npm, Lockfile, javascript::pnpm_lock),
            Kind::YarnLock => (Npm, Lockfile, javascript::yarn_lock),
            Kind::BunLock => (Npm, Lockfile, javascript::bun_lock),
            Kind::BunBinaryLock => (Npm, Lockfile, javascript::bun_binary_lock),
            Kind::DenoLock => (Npm, Lockfile, javascript::deno_lock),
            Kind::PackageJson => (Npm, Manifest, javascript::manifest),
            Kind::PnpmWorkspace => (Npm, Manifest, javascript::pnpm_workspace),
            Kind::PythonLock => (Pypi, Lockfile, python::lock),
            Kind::PipenvLock => (Pypi, Lockfile, python::pipenv_lock),
            Kind::PythonProject => (Pypi, Manifest, python::manifest),
            Kind::Requirements => (Pypi, Pins, python::requirements),
            Kind::CargoLock => (Cargo, Lockfile, others::cargo_lock),
            Kind::CargoToml => (Cargo, Manifest, others::cargo_manifest),
            Kind::GoMod => (Go, Pins, others::go_mod),
            Kind::GoSum => (Go, Lockfile, others::go_sum),
            Kind::GemLock => (Rubygems, Lockfile, others::gem_lock),
            Kind::Gemfile => (Rubygems, Manifest, others::gemfile),
            Kind::ComposerLock => (Packagist, Lockfile, others::composer_lock),
            Kind::ComposerJson => (Packagist, Manifest, others::composer_manifest),
            Kind::NugetLock => (Nuget, Lockfile, dotnet::lock),
            Kind::DotnetTools => (Nuget, Pins, dotnet::tools),
            Kind::DotnetProject => (Nuget, Pins, dotnet::project),
            Kind::DotnetSolution => (Nuget, Manifest, dotnet::solution),
            Kind::Pom => (Maven, Pins, jvm::pom),
            Kind::GradleLock => (Maven, Lockfile, jvm::gradle_lock),
            Kind::GradleScript => (Maven, Manifest, jvm::gradle_script),
            Kind::GradleVersions => (Maven, Manifest, jvm::version_catalog),
            Kind::Other => return None,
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
