//! The commands that install packages, or fetch them to run.

mod javascript;
mod others;
mod python;

use std::path::Path;

use super::call::is_among;
use super::{Call, url_host};
use crate::shell::Shell;
use crate::target::join;
use crate::value::Value;
use crate::{Ecosystem, Effect, Install, Listing, Source, Target};

pub(super) fn follow(shell: &mut Shell, call: &Call) {
    use Ecosystem::*;
    let (ecosystem, follow): (_, fn(&mut Plan, &Call)) = match call.program {
        "npm" | "cnpm" | "pnpm" | "yarn" | "yarnpkg" | "bun" => (Npm, javascript::manager),
        "npx" | "bunx" | "pnpx" => (Npm, |plan, call| javascript::run(plan, call.words)),
        "ni" | "nlx" | "expo" | "volta" => (Npm, javascript::front_end),
        "deno" => (Npm, javascript::deno),
        "pip" => (Pypi, python::pip),
        "uv" => (Pypi, python::uv),
        "uvx" => (Pypi, |plan, call| python::run(plan, call.words)),
        "pipx" => (Pypi, python::pipx),
        "poetry" | "pdm" | "pipenv" | "rye" => (Pypi, python::project_manager),
        "cargo" => (Cargo, others::cargo),
        "go" => (Go, others::go),
        "gem" => (Rubygems, others::gem),
        "bundle" | "bundler" => (Rubygems, others::bundler),
        "composer" | "composer.phar" => (Packagist, others::composer),
        "dotnet" | "dnx" | "nuget" => (Nuget, others::dotnet),
        "mvn" | "mvnw" | "mvnd" => (Maven, others::maven),
        "gradle" | "gradlew" => (Maven, others::gradle),
        "conda" | "mamba" | "micromamba" => (Conda, others::system),
        "apt" | "apt-get" | "dnf" | "yum" | "zypper" | "apk" | "brew" | "snap" => {
            (System, others::system)
        }
        _ if call.words.iter().any(|word| word.text.starts_with(others::EXTENSION_FLAG)) => {
            (Extension, others::editor)
        }
        _ => return,
    };
    let directory = shell.scope.directory.clone();
    let install = Install { ecosystem, packages: Vec::new(), files: Vec::new() };
    let mut plan = Plan { shell, directory, install, uses_project: false };
    follow(&mut plan, call);
    let Plan { mut install, uses_project, .. } = plan;
    // These follow options that are not known to take a value.
    install.packages.retain(|word| {
        let is_plain = is_among(word, "true false") || word.parse::<u32>().is_ok();
        !(is_plain && follows_option(call, word))
    });
    if shell.is_elsewhere() {
        install.files.retain(|file| file.written.is_some());
    }
    if uses_project || !install.packages.is_empty() || !install.files.is_empty() {
        shell.emit(Effect::Install(install));
    }
}

/// What one command will install, as it is worked out.
struct Plan<'a, 'm> {
    shell: &'a mut Shell<'m>,
    /// Where the package manager looks for its files.
    directory: String,
    install: Install,
    uses_project: bool,
}

impl Plan<'_, '_> {
    fn enter(&mut self, directory: Option<&Value>) {
        if let Some(directory) = directory {
            self.directory = self.path(&directory.text);
        }
    }

    fn path(&self, name: &str) -> String {
        match name.strip_prefix("~/") {
            Some(rest) => join(&self.shell.value_of("HOME").text, rest),
            None => join(&self.directory, name),
        }
    }

    fn add<'v>(&mut self, packages: impl IntoIterator<Item = &'v Value>) {
        self.add_at(packages, "", None);
    }

    /// For managers that take the version as an option. `joint` is how they write it otherwise.
    fn add_at<'v>(
        &mut self,
        packages: impl IntoIterator<Item = &'v Value>,
        joint: &str,
        version: Option<&Value>,
    ) {
        self.install.packages.extend(packages.into_iter().map(|package| match version {
            Some(version) => format!("{}{joint}{}", package.text, version.text),
            None => package.text.clone(),
        }));
    }

    /// A package that is fetched and run at once.
    fn run(&mut self, package: &Value) {
        // Straight from a repository, it has passed no registry's checks.
        let from_github = package.text.starts_with("github:").then(|| "github.com".into());
        if let Some(host) = url_host(&package.text).or(from_github) {
            self.shell.emit(Effect::RunCode { from: Source::Download(host) });
        }
        self.add([package]);
    }

    /// A file that the command names, whose format is that of files called `read_as`.
    fn read(&mut self, name: &Value, read_as: &str) {
        let path = self.path(&name.text);
        let written = match name.names_input() {
            true => Some(self.shell.standard_input()),
            false => self.shell.written_to(&Target::at("/", &path)),
        };
        let written = written.map(|contents| contents.likely_text());
        self.install.files.push(Listing { path, read_as: read_as.to_owned(), written });
    }

    /// Those of these files that are in `directory`. Says whether there were any.
    fn read_in(&mut self, directory: &str, names: &str) -> bool {
        self.uses_project = true;
        let before = self.install.files.len();
        for name in names.split_ascii_whitespace() {
            let path = join(directory, name);
            if self.exists(&path) {
                self.read(&Value::known(path), name.rsplit('/').next().unwrap_or(name));
            }
        }
        self.install.files.len() > before
    }

    /// The nearest manifest, and the first of the lockfiles that is there or further up, as in a
    /// workspace.
    fn project(&mut self, manifests: &str, lockfiles: &str) {
        self.uses_project = true;
        let around = self.directories_around();
        let Some(at) = around.iter().position(|it| self.read_in(it, manifests)) else {
            lockfiles.split(' ').any(|name| self.read_in(&self.directory.clone(), name));
            return;
        };
        around[at..].iter().any(|it| lockfiles.split(' ').any(|name| self.read_in(it, name)));
    }

    /// The directory and those above it, as far as the top of its repository.
    fn directories_around(&self) -> Vec<String> {
        let mut around = Vec::new();
        for directory in Path::new(&self.directory).ancestors().take(MAX_DEPTH) {
            around.push(directory.to_string_lossy().into_owned());
            if self.exists(&directory.join(".git").to_string_lossy()) {
                break;
            }
        }
        around
    }

    /// As it will be when the command gets this far.
    fn exists(&self, path: &str) -> bool {
        self.shell.made.files.contains_key(path)
            || (self.shell.spend(crate::limits::STEP)
                && self.shell.kind(&Target::at("/", path)).is_some()
                && !self.shell.has_removed(path))
    }
}

const MAX_DEPTH: usize = 16;

/// Whether the call only shows something.
fn is_rehearsal(call: &Call) -> bool {
    is_on(call, "--help -h --dry-run")
}

/// Whether a switch is given, and not with `false`.
fn is_on(call: &Call, names: &str) -> bool {
    let is_off = |pair: &[Value]| is_among(&pair[0].text, names) && pair[1].text == "false";
    call.has(names)
        && call.value(names).is_none_or(|value| value.text != "false")
        && !call.words.windows(2).any(is_off)
}

/// Whether it may be the value of an option that is not known to take one.
fn follows_option(call: &Call, word: &str) -> bool {
    call.words.windows(2).any(|pair| pair[0].text.starts_with("--") && pair[1].text == word)
}

/// The words after the operand at `index`, as they were given.
fn after<'a>(call: &Call<'a>, index: usize) -> &'a [Value] {
    let mut rest = call.words;
    for operand in call.operands.iter().take(index + 1) {
        let at = rest.iter().position(|word| word == operand);
        rest = &rest[at.map_or(rest.len(), |at| at + 1)..];
    }
    rest
}

/// Where the subcommand is among the operands. The value of an option that is not known may come
/// before it.
fn verb_among(call: &Call, verbs: &str) -> Option<usize> {
    let mut places = 0..call.operands.len().min(3);
    let at = places.find(|&at| is_among(call.operand(at), verbs))?;
    call.operands[..at].iter().all(|operand| follows_option(call, &operand.text)).then_some(at)
}
