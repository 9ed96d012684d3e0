//! Which version of which package a request fetches.

use belljar_catalog::packages::fold_name;
use belljar_event::{Ecosystem, Package};

use crate::page::{Format, Page, encoded_npm_name, go_modules, go_unescaped, npm_name};
use crate::path::{directory, readings, strip_prefix, strip_suffix};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Artifact {
    /// The likeliest reading of the path.
    pub package: Package,
    /// What else a server could take it for. A verdict against any of them counts.
    pub aliases: Vec<Package>,
    /// The file's name, where versions are published file by file.
    pub file: Option<String>,
    /// It describes the package, and holds none of its code.
    pub is_description: bool,
    /// Where this server would say when it was published, and in what form.
    pub dated_at: Option<(String, Page)>,
}

/// Reads a path, given whether the client or the server is known to deal in the ecosystem.
type Reader = fn(&[String], bool) -> Option<Artifact>;

const READERS: [(Ecosystem, Reader); 7] = [
    (Ecosystem::Go, go),
    (Ecosystem::Npm, npm),
    (Ecosystem::Cargo, cargo),
    (Ecosystem::Rubygems, gem),
    (Ecosystem::Nuget, nuget),
    (Ecosystem::Maven, maven),
    (Ecosystem::Pypi, python),
];

impl Artifact {
    /// Any site may have a `tool-1.0.tar.gz`, so such a path counts only where `expects` says so.
    pub fn at(target: &str, expects: impl Fn(Ecosystem) -> bool) -> Option<Self> {
        let read = |path: Vec<String>| {
            READERS.iter().find_map(|(ecosystem, read)| read(&path, expects(*ecosystem)))
        };
        readings(target).into_iter().filter_map(read).reduce(Self::or)
    }

    /// Adds another reading of the same request.
    pub fn or(mut self, other: Self) -> Self {
        self.aliases.extend(other.readings().cloned());
        self
    }

    /// A file that a listing gave as this version's, whatever its path.
    pub fn of(package: Package) -> Self {
        Self { package, aliases: Vec::new(), file: None, is_description: false, dated_at: None }
    }

    pub fn readings(&self) -> impl Iterator<Item = &Package> {
        [&self.package].into_iter().chain(&self.aliases)
    }

    /// From names and versions, likeliest first. Some servers ignore letter case.
    fn read<N: AsRef<str>, V: AsRef<str>>(
        ecosystem: Ecosystem,
        readings: impl IntoIterator<Item = (N, V)>,
    ) -> Option<Self> {
        let mut packages = Vec::new();
        for (name, version) in readings.into_iter().take(MAX_READINGS) {
            let (name, version) = (name.as_ref(), version.as_ref());
            let lower =
                Package::new(ecosystem, &name.to_lowercase(), Some(&version.to_lowercase()));
            for package in [Package::new(ecosystem, name, Some(version)), lower] {
                if !packages.contains(&package) {
                    packages.push(package);
                }
            }
        }
        let mut packages = packages.into_iter();
        let first = Self::of(packages.next()?);
        Some(Self { aliases: packages.collect(), ..first })
    }

    fn dated(self, path: String, format: Format) -> Self {
        let page = Page::of(format, &self.package.name);
        Self { dated_at: Some((path, page)), ..self }
    }
}

const MAX_READINGS: usize = 64;

/// `NAME/-/NAME-VERSION.tgz`. Some servers repeat the scope, or say `download` for the dash.
fn npm(path: &[String], is_expected: bool) -> Option<Artifact> {
    let (file, before) = path.split_last()?;
    let Some(stem) = strip_suffix(file, ".tgz") else {
        let [.., download, scope, name, version] = before else { return None };
        let is_hashed = download == "download" && scope.starts_with('@') && is_version(version);
        return Artifact::read(
            Ecosystem::Npm,
            is_hashed.then(|| (format!("{scope}/{name}"), version)),
        );
    };
    let scope = before.iter().rev().take(3).find(|segment| segment.starts_with('@'));
    let unscoped = before.split_last().filter(|(last, _)| last.starts_with('@'));
    if let Some((mark, home)) = unscoped.map_or(before, |(_, rest)| rest).split_last()
        && let Some((name, prefix)) = npm_name(home)
    {
        let own = strip_prefix(stem, home.last()?).and_then(|rest| rest.strip_prefix('-'));
        let version = own.or_else(|| splits(stem, '-').next().map(|(_, version)| version));
        if mark == "-" || own.is_some() && mark.eq_ignore_ascii_case("download") {
            let page = format!("{}{}", directory(prefix), encoded_npm_name(&name));
            let artifact = Artifact::read(Ecosystem::Npm, [(name, version.unwrap_or(stem))])?;
            return Some(artifact.dated(page, Format::Npm));
        }
    }
    let scoped =
        |name: &str| scope.map_or_else(|| name.to_owned(), |scope| format!("{scope}/{name}"));
    let readings = splits(stem, '-').filter(|_| is_expected).map(|(name, it)| (scoped(name), it));
    Artifact::read(Ecosystem::Npm, readings)
}

fn python(path: &[String], is_expected: bool) -> Option<Artifact> {
    const SOURCES: [&str; 7] = [".tar.gz", ".zip", ".tar.bz2", ".tar.xz", ".tgz", ".tar", ".tbz"];
    let (whole, before) = path.split_last()?;
    let file = strip_suffix(whole, ".metadata").unwrap_or(whole);
    let files = before.iter().position(|it| ["packages", "simple", "+f"].contains(&&**it));
    let artifact = match strip_suffix(file, ".whl").or_else(|| strip_suffix(file, ".egg")) {
        Some(stem) => {
            let plain = stem.split_once('-').filter(|(_, rest)| starts_as_version(rest));
            let readings = plain.into_iter().chain(splits(stem, '-').take(1));
            Artifact::read(Ecosystem::Pypi, readings.map(without_suffixes))
        }
        None if is_expected || files.is_some() => {
            let stem = SOURCES.iter().find_map(|ending| strip_suffix(file, ending))?;
            Artifact::read(Ecosystem::Pypi, splits(stem, '-'))
        }
        None => None,
    }?;
    let project =
        [String::from("simple"), fold_name(Ecosystem::Pypi, &artifact.package.name).into_owned()];
    let index = directory(&[&before[..files.unwrap_or(0)], &project].concat());
    let (is_description, file) = (file != whole, Some(file.to_owned()));
    Some(Artifact { file, is_description, ..artifact }.dated(index, Format::Python))
}

/// `NAME/VERSION/download`, `NAME-VERSION.crate` or `NAME/VERSION.crate`.
fn cargo(path: &[String], _: bool) -> Option<Artifact> {
    let (file, before) = path.split_last()?;
    let readings = match (strip_suffix(file, ".crate"), before) {
        (Some(version), [.., name]) if is_version(version) => vec![(&**name, version)],
        (Some(stem), _) => splits(stem, '-').collect(),
        (None, [.., name, version]) if file.eq_ignore_ascii_case("download") => {
            Vec::from_iter(is_version(version).then_some((&**name, &**version)))
        }
        _ => return None,
    };
    Artifact::read(Ecosystem::Cargo, readings)
}

/// `MODULE/@v/VERSION.zip`. Its `.mod` is read for every version in the graph, used or not.
fn go(path: &[String], _: bool) -> Option<Artifact> {
    let [module @ .., mark, file] = path else { return None };
    let version = strip_suffix(file, ".zip").filter(|_| mark.eq_ignore_ascii_case("@v"))?;
    let unescaped = go_unescaped(version);
    let readings = go_modules(module).into_iter().map(|module| (module, &unescaped));
    let mut info = directory(&[module, &["@v".to_owned(), format!("{version}.info")]].concat());
    info.pop();
    Some(Artifact::read(Ecosystem::Go, readings)?.dated(info, Format::GoVersion))
}

/// `gems/NAME-VERSION[-PLATFORM].gem`.
fn gem(path: &[String], _: bool) -> Option<Artifact> {
    let (file, before) = path.split_last()?;
    let readings = splits(strip_suffix(file, ".gem")?, '-').map(without_suffixes);
    let artifact = Artifact::read(Ecosystem::Rubygems, readings)?;
    let root = before.split_last().map_or(before, |(_, root)| root);
    let mut info = directory(&[root, &["info".to_owned(), artifact.package.name.clone()]].concat());
    info.pop();
    Some(artifact.dated(info, Format::Gems))
}

/// `ID/VERSION/ID.VERSION.nupkg`, or the older `api/v2/package/ID/VERSION`.
fn nuget(path: &[String], _: bool) -> Option<Artifact> {
    let (file, before) = path.split_last()?;
    let readings = match (strip_suffix(file, ".nupkg"), before) {
        (Some(_), [.., id, version]) if is_version(version) && strip_prefix(file, id).is_some() => {
            vec![(&**id, &**version)]
        }
        (Some(stem), _) => splits(stem, '.').take(2).collect(),
        (None, [.., v2, package, id]) if v2 == "v2" && package.eq_ignore_ascii_case("package") => {
            vec![(&**id, &**file)]
        }
        _ => return None,
    };
    let root = before.iter().position(|it| it.starts_with("v3")).unwrap_or(0);
    let services = format!("{}v3/index.json", directory(&before[..root]));
    Some(Artifact::read(Ecosystem::Nuget, readings)?.dated(services, Format::NugetServices))
}

/// `GROUP/PARTS/ARTIFACT/VERSION/ARTIFACT-VERSION[-CLASSIFIER].EXTENSION`.
fn maven(path: &[String], is_expected: bool) -> Option<Artifact> {
    const CODE: [&str; 5] = ["jar", "war", "ear", "aar", "klib"];
    const DESCRIPTIONS: [&str; 2] = ["pom", "module"];
    const PROOFS: [&str; 6] = ["md5", "sha1", "sha256", "sha512", "asc", "json"];
    const ROOTS: [&str; 3] = ["repository", "artifactory", "repositories"];
    let [group @ .., name, version, file] = path else { return None };
    let release = strip_suffix(version, "SNAPSHOT").unwrap_or(version);
    let rest = strip_prefix(file, &format!("{name}-{release}"))?.to_ascii_lowercase();
    let extension = rest.rsplit_once('.')?.1;
    let is_description = DESCRIPTIONS.contains(&extension);
    if !(CODE.contains(&extension) || is_description || is_expected && !PROOFS.contains(&extension))
    {
        return None;
    }
    // Nothing marks where a mirror's prefix ends and the group begins.
    let after = |length: usize, is_mark: &dyn Fn(&str) -> bool| {
        group.iter().position(|it| is_mark(it)).map(|at| at + length)
    };
    let likeliest = after(1, &|it| it == "maven2" || it == "m2")
        .or_else(|| after(0, &|it| ["com", "org", "io", "net", "dev"].contains(&it)))
        .or_else(|| after(2, &|it| ROOTS.contains(&it)));
    let starts = likeliest.filter(|at| *at < group.len()).into_iter();
    let readings = (starts.chain(group.len().saturating_sub(MAX_READINGS - 1)..group.len()))
        .map(|start| (format!("{}:{name}", group[start..].join(".")), version));
    Some(Artifact { is_description, ..Artifact::read(Ecosystem::Maven, readings)? })
}

/// Each way to read `NAME-VERSION`, likeliest first, since a name may hold dashes and digits too.
fn splits(stem: &str, separator: char) -> impl Iterator<Item = (&str, &str)> {
    let all = stem.match_indices(separator).map(|(at, _)| (&stem[..at], &stem[at + 1..]));
    let all = all.filter(|(name, rest)| !name.is_empty() && starts_as_version(rest));
    let is_dotted = |(_, rest): &(&str, &str)| is_version(rest);
    let is_number = |(_, rest): &(&str, &str)| !rest.contains('-');
    all.clone().filter(is_dotted).chain(all.filter(move |it| !is_dotted(it) && is_number(it)))
}

/// Drops a platform or a wheel's tags.
fn without_suffixes<'a>((name, rest): (&'a str, &'a str)) -> (&'a str, &'a str) {
    (name, rest.split('-').next().unwrap_or(rest))
}

fn starts_as_version(text: &str) -> bool {
    text.trim_start_matches(['v', 'V']).starts_with(|c: char| c.is_ascii_digit())
}

fn is_version(text: &str) -> bool {
    let text = text.trim_start_matches(['v', 'V']);
    starts_as_version(text)
        && text.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(['.', '!'])
}
