//! The built-in profiles, and the chain that `extends` makes.

use belljar_event::Layer;

use super::parse::Document;
use super::setting::Entry;
use super::{ConfigError, Written};

pub(super) const DEFAULT: &str = "dev";
const LONGEST_CHAIN: usize = 16;

#[derive(Debug)]
pub struct BuiltInProfile {
    pub name: &'static str,
    /// As TOML, one setting on each line.
    pub settings: &'static str,
}

pub static PROFILES: &[BuiltInProfile] = &[
    BuiltInProfile { name: DEFAULT, settings: "" },
    BuiltInProfile {
        name: "ci",
        settings: "network.code_hosts = false\nnetwork.env_ports = false\njar.ssh_agent = \"no\"\nguard.unattended = true",
    },
    BuiltInProfile {
        name: "review",
        settings: "network.code_hosts = false\nnetwork.env_ports = false\njar.ssh_agent = \"no\"\njar.read_only = true",
    },
    BuiltInProfile {
        name: "offline",
        settings: "network.access = \"none\"\njar.ssh_agent = \"no\"",
    },
    BuiltInProfile { name: "observe", settings: "network.access = \"open\"\njar.contain = false" },
];

/// The profiles that `chosen` stands for, its base first. Later documents outrank earlier ones.
pub(super) fn chain(chosen: &Written, documents: &[&Document]) -> Result<Vec<String>, ConfigError> {
    let mut names = Vec::new();
    let mut next = Some(chosen);
    while let Some(Written { value: name, origin, .. }) = next {
        if names.contains(name) {
            return Err(origin.error(format!("profile {name} ends up extending itself")));
        }
        if names.len() == LONGEST_CHAIN {
            return Err(
                origin.error(format!("profiles extend each other over {LONGEST_CHAIN} deep"))
            );
        }
        let mut sections = documents.iter().rev().filter_map(|file| file.profiles.get(name));
        let is_defined = sections.clone().next().is_some();
        next = sections.find_map(|section| section.base.as_ref());
        match (built_in(name), next) {
            (Some(_), Some(base)) => {
                let why = format!("{name} is built in; give your own profile another name");
                return Err(base.origin.error(why));
            }
            (None, _) if !is_defined => {
                let own =
                    documents.iter().flat_map(|file| file.profiles.keys().map(String::as_str));
                let mut known: Vec<_> = PROFILES.iter().map(|profile| profile.name).collect();
                known.extend(own.filter(|name| built_in(name).is_none()));
                let known = known.join(", ");
                return Err(
                    origin.error(format!("there is no profile {name:?}; use one of {known}"))
                );
            }
            _ => names.insert(0, name.clone()),
        }
    }
    Ok(names)
}

/// The settings of a chain of profiles, in the order in which they apply.
pub(super) fn entries(
    chain: &[String],
    documents: &[&Document],
) -> Result<Vec<Entry>, ConfigError> {
    let mut entries = Vec::new();
    for name in chain {
        if let Some(profile) = built_in(name) {
            let source = format!("the {name} profile");
            for mut entry in Document::parse(profile.settings, &source, Layer::BuiltIn)?.top.entries
            {
                entry.written.origin.line = None;
                entries.push(entry);
            }
        }
        let sections = documents.iter().filter_map(|file| file.profiles.get(name));
        entries.extend(sections.flat_map(|section| section.entries.iter().cloned()));
    }
    Ok(entries)
}

fn built_in(name: &str) -> Option<&'static BuiltInProfile> {
    PROFILES.iter().find(|profile| profile.name == name)
}
