//! What is on disk: a tree's lockfiles, the packages installed in it, and editors' extensions.

mod disk;
mod parts;

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use belljar_catalog::build_files::is_dependency_directory;
use belljar_catalog::programs::EDITOR_DIRECTORIES;
use belljar_event::{Ecosystem, Package};
use belljar_sys::files::if_exists;
pub use disk::Disk;
use rustix::fs::FileType;
use serde::Deserialize;

use crate::lockfiles::{Format, Gathering, Listed, Unread};
use crate::spec::archive;

#[derive(Default)]
pub struct Survey {
    pub listed: Vec<Listed>,
    pub installed: Vec<Installed>,
    pub unread: Vec<Unread>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Installed {
    pub package: Package,
    /// Its directory, or what records it where its files are spread out.
    pub path: PathBuf,
}

/// What a directory is taken for.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Project,
    /// Other people's code, whose lockfiles are not used.
    Dependencies,
    Modules,
    /// pnpm's, bun's or Deno's: a `node_modules` for each package.
    Store,
    SitePackages,
    Extensions,
}

/// The directories in which the user's editors keep their extensions, by their real paths.
pub fn extension_directories(home: &Path) -> Vec<PathBuf> {
    let directories = EDITOR_DIRECTORIES.iter().map(|editor| home.join(editor).join("extensions"));
    directories.filter_map(|directory| fs::canonicalize(directory).ok()).collect()
}

/// The extension in a directory, by its manifest or else by the directory's name.
pub fn extension(disk: &Disk, directory: &Path) -> Option<Package> {
    let described = Description::read(disk, directory).ok().and_then(|it| {
        let name = format!("{}.{}", it.publisher?, it.name?);
        Some(Package { ecosystem: Ecosystem::Extension, name, version: it.version })
    });
    described.or_else(|| {
        let (name, version) = archive(directory.to_str()?, "")?;
        Some(Package::new(Ecosystem::Extension, name, version.split('-').next()))
    })
}

/// The npm package in a directory, by its manifest.
pub fn module(disk: &Disk, directory: &Path) -> Option<Package> {
    let Description { name, version, .. } = Description::read(disk, directory).ok()?;
    Some(Package { ecosystem: Ecosystem::Npm, name: name?, version })
}

impl Survey {
    /// Of a directory and all below it, or of one file. The path must hold no link.
    pub fn of(root: &Path) -> io::Result<Self> {
        Self::walk(root, kind_of(root, Kind::Project))
    }

    pub fn of_extensions(directory: &Path) -> io::Result<Self> {
        Self::walk(directory, Kind::Extensions)
    }

    fn walk(root: &Path, kind: Kind) -> io::Result<Self> {
        let disk = Disk::new(root)?;
        let mut walk = Walk {
            disk: &disk,
            gathering: Gathering::new(&disk),
            installed: Vec::new(),
            pending: Vec::new(),
        };
        match (FileType::from_raw_mode(disk.stat(root)?.st_mode).is_dir(), root.to_string_lossy()) {
            (true, _) => walk.pending.push((root.to_owned(), kind)),
            (false, name) if Format::of(&name).is_some() => walk.gathering.read(root, &name),
            (false, name) if name.ends_with(".txt") => {
                walk.gathering.read(root, "requirements.txt")
            }
            _ => return Err(io::Error::other("its name is not that of a lockfile or a manifest")),
        }
        while let Some((directory, kind)) = walk.pending.pop() {
            let visited = if_exists(walk.visit(&directory, kind));
            walk.note(&directory, visited);
        }
        walk.gathering.settle();
        let Walk { gathering: Gathering { listed, unread, .. }, installed, .. } = walk;
        Ok(Self { listed, installed, unread })
    }
}

struct Walk<'a> {
    disk: &'a Disk,
    gathering: Gathering<'a>,
    installed: Vec<Installed>,
    pending: Vec<(PathBuf, Kind)>,
}

impl Walk<'_> {
    fn visit(&mut self, directory: &Path, kind: Kind) -> io::Result<()> {
        let entries = self.disk.list(directory)?;
        let has = |wanted: &str| entries.iter().any(|(name, _)| name == Path::new(wanted));
        if has(".cargo-checksum.json") && self.disk.encloses(directory) {
            return self.vendored_crate(directory);
        } else if directory.ends_with("target") && has("CACHEDIR.TAG") {
            return Ok(());
        } else if directory.ends_with("vendor") && has("modules.txt") {
            self.go_modules(directory)?;
        } else if directory.ends_with("composer") && has("installed.json") {
            self.composer_packages(directory)?;
        }
        for (name, found) in entries {
            let (path, name) = (directory.join(&name), name.to_string_lossy());
            let outcome = match kind {
                Kind::Project | Kind::Dependencies => self.anything(&path, &name, found, kind),
                Kind::SitePackages => self.distribution(&path, &name),
                _ if !found.is_dir() => Ok(()),
                Kind::Modules => self.module(&path, &name),
                Kind::Store if name == "node_modules" => self.module(&path, "@"),
                Kind::Store => {
                    self.pending.push((path.join("node_modules"), Kind::Modules));
                    Ok(())
                }
                Kind::Extensions => {
                    let found = extension(self.disk, &path);
                    self.installed
                        .extend(found.map(|package| Installed { package, path: path.clone() }));
                    Ok(())
                }
            };
            self.note(&path, outcome);
        }
        Ok(())
    }

    fn anything(&mut self, path: &Path, name: &str, found: FileType, kind: Kind) -> io::Result<()> {
        let in_gems = |folder: &str| path.parent().is_some_and(|parent| parent.ends_with(folder));
        if found.is_dir() {
            if !matches!(name, ".git" | "__pycache__") {
                self.pending.push((path.to_owned(), kind_of(path, kind)));
            }
        } else if found.is_symlink() && is_dependency_directory(name) {
            // One that leads elsewhere in the tree is met there.
            if_exists(self.disk.follow(path))?;
        } else if let Some((name, version)) = (archive(name, ".gemspec")
            .filter(|_| in_gems("specifications")))
        .or(archive(name, ".gem").filter(|_| in_gems("cache")))
        {
            self.add(Ecosystem::Rubygems, name, version.split('-').next(), path);
        } else if kind == Kind::Project {
            self.gathering.read(path, &path.to_string_lossy());
        }
        Ok(())
    }

    /// An entry of `node_modules`.
    fn module(&mut self, path: &Path, name: &str) -> io::Result<()> {
        match name {
            ".pnpm" | ".bun" | ".deno" | ".store" => {
                self.pending.push((path.to_owned(), Kind::Store))
            }
            _ if name.starts_with('.') => {}
            _ if name.starts_with('@') => self.pending.push((path.to_owned(), Kind::Modules)),
            _ => {
                self.pending.push((path.join("node_modules"), Kind::Modules));
                // The folder's name may be an alias.
                if let Some(described) = if_exists(Description::read(self.disk, path))? {
                    let path_text = path.to_string_lossy();
                    let folder = path_text.rsplit("node_modules/").next().unwrap_or(name);
                    let name = described.name.as_deref().unwrap_or(folder);
                    self.add(Ecosystem::Npm, name, described.version.as_deref(), path);
                }
            }
        }
        Ok(())
    }

    fn distribution(&mut self, path: &Path, name: &str) -> io::Result<()> {
        if let Some((stem, "dist-info" | "egg-info" | "egg")) = name.rsplit_once('.') {
            let mut words = stem.split('-');
            let (name, version) = match archive(stem, "") {
                Some((name, version)) => (name, version.split('-').next()),
                None => (words.next().unwrap_or(stem), words.next()),
            };
            self.add(Ecosystem::Pypi, name, version, path);
        }
        Ok(())
    }

    fn vendored_crate(&mut self, directory: &Path) -> io::Result<()> {
        let manifest = self.disk.text(&directory.join("Cargo.toml"))?;
        let manifest: serde_json::Value = toml::from_str(&manifest)
            .map_err(|_| io::Error::other("its Cargo.toml is malformed"))?;
        let [name, version] = ["name", "version"].map(|key| manifest["package"][key].as_str());
        self.add(Ecosystem::Cargo, name.unwrap_or_default(), version, directory);
        Ok(())
    }

    fn go_modules(&mut self, vendor: &Path) -> io::Result<()> {
        for line in self.disk.text(&vendor.join("modules.txt"))?.lines() {
            // A replacement is kept under the name of what it replaces.
            let (folder, module, version) = match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["#", module, version] => (module, module, version),
                ["#", folder, _, "=>", module, version] => (folder, module, version),
                _ => continue,
            };
            self.add_under(vendor, folder, Package::new(Ecosystem::Go, module, Some(version)));
        }
        Ok(())
    }

    fn composer_packages(&mut self, directory: &Path) -> io::Result<()> {
        let installed: serde_json::Value =
            serde_json::from_str(&self.disk.text(&directory.join("installed.json"))?)?;
        for entry in
            installed.get("packages").unwrap_or(&installed).as_array().into_iter().flatten()
        {
            let name = entry["name"].as_str().unwrap_or_default();
            let version = entry["version"].as_str().map(|version| version.trim_start_matches('v'));
            let package = Package::new(Ecosystem::Packagist, name, version);
            self.add_under(directory.parent().unwrap_or(directory), name, package);
        }
        Ok(())
    }

    /// For a folder that a list names, which may be gone or may point anywhere.
    fn add_under(&mut self, directory: &Path, folder: &str, package: Package) {
        let path = directory.join(folder);
        if is_beneath(folder) && self.disk.encloses(&path) && self.disk.dir(&path).is_ok() {
            self.installed.push(Installed { package, path });
        }
    }

    fn add(&mut self, ecosystem: Ecosystem, name: &str, version: Option<&str>, path: &Path) {
        let package = Package::new(ecosystem, name, version);
        self.installed.push(Installed { package, path: path.to_owned() });
    }

    fn note<T>(&mut self, path: &Path, outcome: io::Result<T>) {
        let failed = |cause| Unread::Failed { path: path.to_owned(), cause };
        self.gathering.unread.extend(outcome.err().map(failed));
    }
}

/// What a `package.json` says of its own package.
#[derive(Deserialize)]
struct Description {
    name: Option<String>,
    version: Option<String>,
    publisher: Option<String>,
}

impl Description {
    fn read(disk: &Disk, directory: &Path) -> io::Result<Self> {
        serde_json::from_str(&disk.text(&directory.join("package.json"))?).map_err(|error| {
            io::Error::other(format!("its package.json is malformed at line {}", error.line()))
        })
    }
}

fn kind_of(directory: &Path, around: Kind) -> Kind {
    let is_an_editor_s = || {
        EDITOR_DIRECTORIES
            .iter()
            .any(|it| directory.parent().is_some_and(|parent| parent.ends_with(it)))
    };
    match directory.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
        "node_modules" => Kind::Modules,
        "site-packages" | "dist-packages" => Kind::SitePackages,
        "extensions" if is_an_editor_s() => Kind::Extensions,
        name if is_dependency_directory(name) => Kind::Dependencies,
        _ => around,
    }
}

/// Whether a path that a package supplies stays under the directory that it starts from.
fn is_beneath(path: &str) -> bool {
    !path.is_empty() && Path::new(path).components().all(|it| matches!(it, Component::Normal(_)))
}
