//! What a jar may download and run, beyond what threat feeds say.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use belljar_catalog::packages::{compare_versions, ecosystem, fold_name};
use belljar_event::{Ecosystem, Package};

use crate::network::Url;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DownloadSettings {
    pub min_age: Option<Duration>,
    pub allow_young: Vec<PackagePattern>,
    pub private: Vec<PrivateScope>,
    /// Whether install scripts run only for the packages in `allow_scripts`.
    pub only_listed_scripts: bool,
    pub allow_scripts: Vec<PackagePattern>,
    /// The lists that the system's file has, by their keys under `downloads`.
    pub closed_lists: Vec<&'static str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DownloadSetting {
    MinAge(Option<Duration>),
    AllowYoung(PackagePattern),
    Private(PrivateScope),
    OnlyListedScripts(bool),
    AllowScripts(PackagePattern),
}

/// `[ECOSYSTEM:]NAME[@VERSION]`. A name may end in `*`, and an npm scope stands for all in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PackagePattern {
    ecosystem: Option<Ecosystem>,
    name: String,
    version: Option<String>,
}

/// `PATTERN=URL`: packages that are the user's own when they come from this registry.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PrivateScope {
    pub packages: PackagePattern,
    pub registry: Url,
}

impl Default for DownloadSettings {
    fn default() -> Self {
        Self {
            min_age: Some(Duration::from_hours(48)),
            allow_young: Vec::new(),
            private: Vec::new(),
            only_listed_scripts: false,
            allow_scripts: Vec::new(),
            closed_lists: Vec::new(),
        }
    }
}

impl DownloadSettings {
    pub fn apply(&mut self, setting: DownloadSetting) {
        match setting {
            DownloadSetting::MinAge(age) => self.min_age = age,
            DownloadSetting::AllowYoung(packages) => self.allow_young.push(packages),
            DownloadSetting::Private(scope) => self.private.push(scope),
            DownloadSetting::OnlyListedScripts(only) => self.only_listed_scripts = only,
            DownloadSetting::AllowScripts(packages) => self.allow_scripts.push(packages),
        }
    }

    /// For those who see a name and not where it will come from.
    pub fn is_in_private_scope(&self, package: &Package) -> bool {
        self.private.iter().any(|scope| scope.packages.matches(package))
    }

    pub fn runs_scripts_of(&self, package: &Package) -> bool {
        !self.only_listed_scripts || self.allow_scripts.iter().any(|it| it.matches(package))
    }
}

impl DownloadSetting {
    /// Of two values for one key the higher is the looser. An item of a list has none.
    pub(crate) fn level(&self) -> Option<u64> {
        match self {
            Self::MinAge(age) => Some(u64::MAX - age.map_or(0, |age| age.as_secs())),
            Self::OnlyListedScripts(only) => Some((!only).into()),
            Self::AllowYoung(_) | Self::Private(_) | Self::AllowScripts(_) => None,
        }
    }
}

impl PackagePattern {
    pub fn matches(&self, Package { ecosystem, name, version }: &Package) -> bool {
        // Folding drops a final separator, which `acme-*` needs, so the star is folded with it.
        let (own, name) = (fold_name(*ecosystem, &self.name), fold_name(*ecosystem, name));
        let is_version = |own: &String| {
            version.as_ref().is_some_and(|it| compare_versions(*ecosystem, own, it).is_eq())
        };
        self.ecosystem.is_none_or(|own| own == *ecosystem)
            && own.strip_suffix('*').map_or(own == name, |start| name.starts_with(start))
            && self.version.as_ref().is_none_or(is_version)
    }
}

impl PrivateScope {
    pub fn covers(&self, package: &Package, source: &Url) -> bool {
        self.packages.matches(package) && self.registry.holds(source)
    }
}

impl FromStr for PackagePattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let named = text.split_once(':').and_then(|(it, rest)| Some((ecosystem(it)?, rest)));
        let (ecosystem, rest) = named.map_or((None, text), |(it, rest)| (Some(it), rest));
        let (name, version) = match rest.rsplit_once('@') {
            Some((name, version)) if !name.is_empty() => (name, Some(version)),
            _ => (rest, None),
        };
        let is_plain = |text: &str, others: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || others.contains(c))
        };
        let stem = name.strip_suffix('*').unwrap_or(name);
        if !is_plain(stem, "-_.@/:~") || version.is_some_and(|it| !is_plain(it, "-_.+!")) {
            return Err("name packages as in \"esbuild\", \"npm:left-pad@1.3.0\", \"@acme\" or \
                \"pypi:acme-*\""
                .to_owned());
        }
        let is_scope = name.starts_with('@') && !name.contains(['/', '*']);
        let name = if is_scope { format!("{name}/*") } else { name.to_owned() };
        Ok(Self { ecosystem, name, version: version.map(str::to_owned) })
    }
}

impl FromStr for PrivateScope {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('=').and_then(|(it, url)| Some((it, Url::parse(url.trim())?)));
        let (packages, registry) = parts
            .ok_or("write packages and their registry, as in \"@acme=https://npm.example\"")?;
        Ok(Self { packages: packages.parse()?, registry })
    }
}

impl fmt::Display for PackagePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ecosystem.map_or(Ok(()), |ecosystem| write!(f, "{ecosystem}:"))?;
        let scope = self.name.strip_suffix("/*").filter(|it| it.starts_with('@'));
        f.write_str(scope.unwrap_or(&self.name))?;
        self.version.as_ref().map_or(Ok(()), |version| write!(f, "@{version}"))
    }
}

impl fmt::Display for PrivateScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.packages, self.registry)
    }
}

#[cfg(test)]
mod tests {
    use Ecosystem::{Maven, Npm, Pypi};

    use super::*;

    #[test]
    fn a_pattern_takes_in_what_it_names_and_no_neighbour() {
        for (pattern, ecosystem, name, version, expected) in [
            ("@acme", Npm, "@acme/tool", "1.0.0", true),
            ("@acme", Npm, "@acme-labs/tool", "1.0.0", false),
            ("npm:@acme/tool@1.0.0", Npm, "@acme/tool", "1.0.1", false),
            ("pypi:Acme_*", Pypi, "acme.tool", "1", true),
            ("pypi:acme-*", Pypi, "acmetool", "1", false),
            ("pypi:tool@1.0", Pypi, "Tool", "1.0.0", true),
            ("pypi:tool", Npm, "tool", "1.0.0", false),
            ("com.acme:*", Maven, "com.acme:tool", "1", true),
        ] {
            let parsed: PackagePattern = pattern.parse().unwrap();
            let package = Package::new(ecosystem, name, Some(version));
            assert_eq!(parsed.matches(&package), expected, "{pattern} {package}");
            assert_eq!(parsed.to_string(), pattern);
        }
        for text in ["", "*", "npm:*", "a*b", "tool@^1", "a b"] {
            assert!(text.parse::<PackagePattern>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_scope_is_private_only_at_its_own_registry() {
        let scope: PrivateScope = "acme-*=https://r.example/own/simple/".parse().unwrap();
        let covers =
            |name, url| scope.covers(&Package::new(Pypi, name, None), &Url::parse(url).unwrap());
        assert!(covers("acme-tool", "https://r.example/own/packages/file"));
        assert!(!covers("tool", "https://r.example/own/packages/file"));
        assert!(!covers("acme-tool", "https://r.example/owner/packages/file"));
        assert!(!covers("acme-tool", "https://public.example/own/packages/file"));
    }
}
