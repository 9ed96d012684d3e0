//! The part of a resolved configuration that a hook inside a jar needs.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::keys::{self, Key};
use super::{Config, Written};
use crate::Rule;

const FOR_THE_GUARD: [&str; 5] = ["rules.", "paths.", "commands.", "guard.", "network.deny"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Handover {
    settings: Vec<Written>,
    project_trusted: bool,
}

impl Config {
    /// The applied settings that bear on tool calls.
    pub fn guard_settings(&self) -> impl Iterator<Item = &Written> {
        self.applied.iter().filter(|it| FOR_THE_GUARD.iter().any(|key| it.key.starts_with(key)))
    }

    pub fn handover(&self) -> Handover {
        let mut settings: Vec<_> = self.guard_settings().cloned().collect();
        // The guard treats the two alike, and the jar should not learn which paths are decoys.
        for shadow in settings.iter_mut().filter(|it| it.key == "paths.shadow") {
            shadow.key = "paths.deny".to_owned();
        }
        Handover { settings, project_trusted: self.rules.project_trusted }
    }
}

impl Handover {
    /// A configuration that judges every call as the original does.
    pub fn into_config(self, home: &Path) -> Result<Config, String> {
        let mut config = Config::default();
        config.rules.project_trusted = self.project_trusted;
        for Written { key, value, origin } in &self.settings {
            let setting = match (key.strip_prefix("rules.").and_then(Rule::find), Key::find(key)) {
                (Some(rule), _) => keys::rule_mode(rule, value)?,
                (_, Some(key)) => (key.read)(value)?,
                _ => return Err(format!("this version of belljar does not know {key}")),
            };
            setting.apply(&mut config, origin.layer, home);
        }
        Ok(Config { applied: self.settings, ..config })
    }
}
