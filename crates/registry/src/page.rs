//! Which requests ask for a package's versions.

use belljar_catalog::packages::fold_name;
use belljar_event::Ecosystem;

use crate::path::{directory, readings, strip_prefix};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Npm,
    /// The simple index, as JSON or HTML.
    Python,
    Cargo,
    /// A Cargo index's `config.json`, which says where the files are.
    CargoConfig,
    GoList,
    /// One version's `.info`.
    GoVersion,
    Gems,
    /// The list of a NuGet server's parts.
    NugetServices,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    pub format: Format,
    /// The package's name. Under a prefix, a Go module may have several: the likeliest is first.
    pub names: Vec<String>,
    /// The path of the index that it is part of, without a final slash.
    pub root: String,
}

impl Format {
    pub fn ecosystem(self) -> Ecosystem {
        match self {
            Self::Npm => Ecosystem::Npm,
            Self::Python => Ecosystem::Pypi,
            Self::Cargo | Self::CargoConfig => Ecosystem::Cargo,
            Self::GoList | Self::GoVersion => Ecosystem::Go,
            Self::Gems => Ecosystem::Rubygems,
            Self::NugetServices => Ecosystem::Nuget,
        }
    }

    /// The `Accept` header that asks for the form with release times.
    pub fn with_times(self) -> &'static str {
        match self {
            Self::Python => "application/vnd.pypi.simple.v1+json, text/html;q=0.1",
            Self::Npm | Self::NugetServices => "application/json",
            _ => "*/*",
        }
    }
}

impl Page {
    /// Only the pages that the gateway reads on their way to a client. RubyGems' are checksummed,
    /// and Maven's and NuGet's give no times, so those pass as they are.
    pub fn at(target: &str, expects: impl Fn(Ecosystem) -> bool) -> Option<Self> {
        let path = readings(target).swap_remove(0);
        let (last, before) = path.split_last()?;
        let parent = before.last().map_or("", String::as_str);
        let (whole, is_project) =
            (directory(&path), expects(Ecosystem::Pypi) && target.ends_with('/'));
        if parent == "@v" {
            let names = go_modules(&before[..before.len() - 1]);
            let is_list = last == "list" && !names.is_empty();
            return is_list.then_some(Self { format: Format::GoList, names, root: String::new() });
        }
        let crate_root =
            whole.strip_suffix(&cargo_page(last)).filter(|_| expects(Ecosystem::Cargo));
        let (format, name, root) = match crate_root {
            Some(root) => (Format::Cargo, last.clone(), root.to_owned()),
            None if last == "config.json" && expects(Ecosystem::Cargo) => {
                (Format::CargoConfig, last.clone(), directory(before))
            }
            None if parent.trim_start_matches('+') == "simple" || is_project => {
                (Format::Python, last.clone(), directory(before))
            }
            None if expects(Ecosystem::Npm) && !path.iter().any(|it| it == "-") => {
                let (name, prefix) = npm_name(&path)?;
                (Format::Npm, name, directory(prefix))
            }
            None => return None,
        };
        Some(Self { format, names: vec![name], root: root.trim_end_matches('/').to_owned() })
    }

    pub(crate) fn of(format: Format, name: &str) -> Self {
        Self { format, names: vec![name.to_owned()], root: String::new() }
    }

    pub fn name(&self) -> &str {
        &self.names[0]
    }

    /// Where an index of this ecosystem keeps a package's page, from the index's own address.
    pub fn below_index(ecosystem: Ecosystem, name: &str) -> Option<(String, Self)> {
        let (format, path) = match ecosystem {
            Ecosystem::Cargo => (Format::Cargo, cargo_page(name).trim_end_matches('/').to_owned()),
            Ecosystem::Pypi => {
                (Format::Python, directory(&[fold_name(ecosystem, name).into_owned()]))
            }
            Ecosystem::Npm => (Format::Npm, format!("/{}", encoded_npm_name(name))),
            _ => return None,
        };
        Some((path, Self::of(format, name)))
    }
}

/// The ecosystem that a client says it deals in.
pub fn client_ecosystem(user_agent: &str, accept: &str) -> Option<Ecosystem> {
    const CLIENTS: [(Ecosystem, &[&str]); 6] = [
        (Ecosystem::Npm, &["npm/", "pnpm", "yarn/"]),
        (Ecosystem::Pypi, &["pip/", "uv/", "poetry/", "pdm/"]),
        (Ecosystem::Cargo, &["cargo/", "cargo "]),
        (Ecosystem::Rubygems, &["bundler/", "ruby, rubygems/", "rubygems/"]),
        (Ecosystem::Maven, &["apache-maven/", "gradle/", "coursier/"]),
        (Ecosystem::Nuget, &["nuget"]),
    ];
    if accept.contains("vnd.npm.install") {
        return Some(Ecosystem::Npm);
    } else if accept.contains("vnd.pypi.simple") {
        return Some(Ecosystem::Pypi);
    }
    let is_this = |start: &&str| strip_prefix(user_agent, start).is_some();
    CLIENTS.iter().find(|(_, starts)| starts.iter().any(is_this)).map(|(ecosystem, _)| *ecosystem)
}

/// The name with which a path ends, and the segments before it.
pub(crate) fn npm_name(path: &[String]) -> Option<(String, &[String])> {
    match path {
        [prefix @ .., scope, name] if scope.starts_with('@') => {
            Some((format!("{scope}/{name}"), prefix))
        }
        [prefix @ .., name] => Some((name.clone(), prefix)),
        [] => None,
    }
}

pub(crate) fn encoded_npm_name(name: &str) -> String {
    let segments: Vec<_> = name.split('/').map(str::to_owned).collect();
    directory(&segments).trim_matches('/').replace('/', "%2f")
}

/// A module's path starts with a domain, but a mirror's prefix may hold a dot too.
pub(crate) fn go_modules(path: &[String]) -> Vec<String> {
    let starts = (0..path.len()).filter(|at| path[*at].contains('.')).take(16);
    starts.map(|start| go_unescaped(&path[start..].join("/"))).collect()
}

/// A version's `.info`, relative to its module's list.
pub fn go_info(version: &str) -> String {
    let escape = |c: char| match c.is_ascii_uppercase() {
        true => format!("!{}", c.to_ascii_lowercase()),
        false => c.to_string(),
    };
    version.chars().map(escape).collect::<String>() + ".info"
}

/// `!m` stands for `M`.
pub(crate) fn go_unescaped(text: &str) -> String {
    let mut parts = text.split('!');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| match part.split_at_checked(1) {
        Some((letter, rest)) => text + &letter.to_ascii_uppercase() + rest,
        None => text + part,
    })
}

fn cargo_page(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    let part = |range: std::ops::Range<usize>| name.get(range).unwrap_or_default().to_owned();
    match name.len() {
        length @ ..=2 => directory(&[length.to_string(), name]),
        3 => directory(&["3".to_owned(), part(0..1), name]),
        _ => directory(&[part(0..2), part(2..4), name]),
    }
}
