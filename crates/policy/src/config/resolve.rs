//! Which layer wins.

use std::path::Path;

use belljar_event::Layer;

use super::keys::default_for;
use super::parse::{Document, Section};
use super::setting::{Access, Entry, Looseness, Setting};
use super::{Because, Config, ConfigError, Flags, Ignored, Mount, Treatment, Written, profiles};
use crate::downloads::DownloadSetting;
use crate::network::Ceiling;

#[derive(Clone, Debug, Default)]
pub struct Layers {
    pub system: Document,
    pub user: Document,
    /// What the user allowed for this project alone.
    pub grants: Document,
    pub project: Document,
    /// Whether the user trusts the project's file exactly as it is.
    pub trusted: bool,
}

pub fn resolve(layers: &Layers, flags: &Flags, home: &Path) -> Result<Config, ConfigError> {
    let Layers { system, user, grants, project, trusted } = layers;
    let flags = Document::from_flags(flags)?;
    let every = [user, grants, project];
    let heeded = if *trusted { &every[..] } else { &every[..2] };
    // A fault in a profile is reported now, not on the day when it is first chosen.
    for (name, profile) in every.iter().flat_map(|file| &file.profiles) {
        if let Some(base) = &profile.base {
            let visible = if base.origin.layer == Layer::Project { &every } else { heeded };
            profiles::chain(&Written { value: name.clone(), ..base.clone() }, visible)?;
        }
    }

    let chosen = heeded.iter().chain([&&flags]).rev().find_map(|file| file.top.base.as_ref());
    let chain = match chosen {
        Some(chosen) => profiles::chain(chosen, heeded).map_err(|mut error| {
            if !trusted && project.profiles.contains_key(&chosen.value) {
                error.message += ", or run `belljar trust` to use the project's own";
            }
            error
        })?,
        None => vec![profiles::DEFAULT.to_owned()],
    };

    let mut resolver = Resolver::new(&system.top, home);
    heeded.iter().flat_map(|file| &file.top.entries).for_each(|entry| resolver.set(entry));
    profiles::entries(&chain, heeded)?.iter().for_each(|entry| resolver.set(entry));
    if !trusted {
        let own = chain.iter().filter_map(|name| project.profiles.get(name));
        let sections = [&project.top].into_iter().chain(own);
        sections.flat_map(|section| &section.entries).for_each(|entry| resolver.tighten(entry));
        if let (Some(wish), None) = (&project.top.base, &flags.top.base) {
            let mut wished = profiles::chain(wish, &every)?;
            wished.retain(|name| !chain.contains(name));
            for mut entry in profiles::entries(&wished, &every)? {
                if entry.written.origin.layer != Layer::Project {
                    entry.written.origin = wish.origin.clone();
                }
                resolver.tighten(&entry);
            }
        }
    }
    flags.top.entries.iter().for_each(|entry| resolver.set(entry));

    let mut config = resolver.finish();
    config.profile = chain.last().cloned().unwrap_or_default();
    config.rules.project_trusted = *trusted;
    Ok(config)
}

/// What trusting the project's file would put in force, whichever profile is then chosen.
pub fn loosenings(layers: &Layers, home: &Path) -> Result<Vec<Written>, ConfigError> {
    let config = resolve(&Layers { trusted: false, ..layers.clone() }, &Flags::default(), home)?;
    let untrusted = config.notices.into_iter().filter(|it| it.because == Because::Untrusted);
    let mut loose: Vec<_> = untrusted.map(|notice| notice.setting).collect();
    for (name, profile) in &layers.project.profiles {
        let entries = profile.entries.iter().map(|entry| &entry.written);
        for written in profile.base.iter().chain(entries) {
            loose.retain(|listed| listed != written);
            loose.push(Written {
                key: format!("profiles.{name}.{}", written.key),
                ..written.clone()
            });
        }
    }
    Ok(loose)
}

struct Resolver<'a> {
    ceiling: &'a Section,
    home: &'a Path,
    applied: Vec<Entry>,
    notices: Vec<Ignored>,
}

impl<'a> Resolver<'a> {
    fn new(ceiling: &'a Section, home: &'a Path) -> Self {
        Self { ceiling, home, applied: Vec::new(), notices: Vec::new() }
    }

    fn set(&mut self, entry: &Entry) {
        let origin = &entry.written.origin;
        if origin.layer == Layer::Project && entry.setting.is_user_only() {
            self.ignore(&entry.written, Because::UserOnly);
        } else if self.passes_ceiling(entry) {
            self.ignore(&entry.written, Because::Ceiling);
            // As much of the wish as the ceiling permits.
            if let (Looseness::Level(_), Some(most)) =
                (entry.setting.looseness(), self.limit(entry))
            {
                let written =
                    Written { value: most.written.value.clone(), ..entry.written.clone() };
                self.applied.push(Entry { setting: most.setting.clone(), written });
            }
        } else {
            self.applied.push(entry.clone());
        }
    }

    fn tighten(&mut self, entry: &Entry) {
        // What only the user may set is refused for a reason that trust would not change.
        if self.loosens(entry) && !entry.setting.is_user_only() {
            self.ignore(&entry.written, Because::Untrusted);
        } else {
            self.set(entry);
        }
    }

    fn finish(mut self) -> Config {
        for entry in &self.ceiling.entries {
            if !self.loosens(entry) || entry.setting.is_cap() {
                self.applied.push(entry.clone());
            }
        }
        let mut config = Config { notices: self.notices, ..Config::default() };
        // Ahead of the secrets that they receive, in whichever order they were written.
        config.network.registries.extend(self.applied.iter().filter_map(|it| match &it.setting {
            Setting::Download(DownloadSetting::Private(scope)) => Some(scope.registry.clone()),
            _ => None,
        }));
        for Entry { setting, written } in self.applied {
            setting.apply(&mut config, written.origin.layer, self.home);
            config.applied.push(written);
        }
        config.downloads.closed_lists =
            self.ceiling.lists.iter().filter_map(|key| key.strip_prefix("downloads.")).collect();
        config.network.ceiling = network_ceiling(self.ceiling);
        config
    }

    fn loosens(&self, Entry { setting, written }: &Entry) -> bool {
        match setting.looseness() {
            Looseness::Grant => true,
            Looseness::Restriction => false,
            Looseness::Level(_) => {
                self.current(written, setting).is_none_or(|now| setting.is_looser_than(&now))
            }
        }
    }

    fn current(&self, written: &Written, setting: &Setting) -> Option<Setting> {
        let now = self.applied.iter().rev().find_map(|entry| match (&entry.setting, setting) {
            (earlier, _) if entry.written.key == written.key => Some(earlier.clone()),
            (Setting::Access(Access::None), Setting::AgentHosts(_)) => {
                Some(Setting::AgentHosts(false))
            }
            (Setting::Access(Access::None), Setting::Registries(_)) => {
                Some(Setting::Registries(false))
            }
            (Setting::Access(Access::None), Setting::CodeHosts(_)) => {
                Some(Setting::CodeHosts(false))
            }
            (Setting::Access(Access::None), Setting::EnvPorts(_)) => Some(Setting::EnvPorts(false)),
            _ => None,
        });
        now.or_else(|| default_for(&written.key, setting))
    }

    fn passes_ceiling(&self, entry: &Entry) -> bool {
        let limits = || self.ceiling.entries.iter().map(|limit| &limit.setting);
        let is_closed = || limits().any(|limit| *limit == Setting::Access(Access::None));
        match (&entry.setting, entry.setting.looseness()) {
            (
                Setting::AllowHost(_)
                | Setting::AllowRequest(_)
                | Setting::HostPort(_)
                | Setting::Secret(..),
                _,
            ) if is_closed() => true,
            // Patterns can overlap in part, so the gateway checks each connection instead.
            (Setting::AllowHost(_), _) => false,
            (Setting::Mount(mount), _) if self.is_hidden(mount) => true,
            (grant, Looseness::Grant) => {
                self.ceiling.lists.contains(&entry.written.key.as_str())
                    && !limits().any(|limit| limit == grant)
            }
            (value, _) => self.limit(entry).is_some_and(|most| value.is_looser_than(&most.setting)),
        }
    }

    /// Whether the ceiling keeps this path out of every jar.
    fn is_hidden(&self, mount: &Mount) -> bool {
        let Mount::Path(path) = mount.clone().expanded(self.home) else { return false };
        self.ceiling.entries.iter().any(|limit| {
            matches!(&limit.setting, Setting::Path(pattern, Treatment::Deny | Treatment::Shadow)
                if pattern.matches(&path, self.home, Path::new("/")))
        })
    }

    fn limit(&self, entry: &Entry) -> Option<&'a Entry> {
        self.ceiling.entries.iter().find(|limit| limit.written.key == entry.written.key)
    }

    fn ignore(&mut self, setting: &Written, because: Because) {
        self.notices.push(Ignored { setting: setting.clone(), because });
    }
}

fn network_ceiling(system: &Section) -> Ceiling {
    let settings = || system.entries.iter().map(|entry| &entry.setting);
    if settings().any(|setting| *setting == Setting::Access(Access::None)) {
        return Ceiling { hosts: Some(Vec::new()), host_ports: Some([].into()), requests: None };
    }
    let hosts = settings().filter_map(|setting| match setting {
        Setting::AllowHost(host) => Some(host.clone()),
        _ => None,
    });
    let ports = settings().filter_map(|setting| match setting {
        Setting::HostPort(port) => Some(*port),
        _ => None,
    });
    let requests = settings().filter_map(|setting| match setting {
        Setting::AllowRequest(rule) => Some(rule.clone()),
        _ => None,
    });
    Ceiling {
        requests: system.lists.contains(&"network.requests").then(|| requests.collect()),
        hosts: system.lists.contains(&"network.allow").then(|| hosts.collect()),
        host_ports: system.lists.contains(&"network.host_ports").then(|| ports.collect()),
    }
}
