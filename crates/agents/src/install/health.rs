//! Whether an agent's hooks are in place, and what would keep them from firing.

use std::path::{Path, PathBuf};

use belljar_sys::Dirs;
use serde_json::Value;

use super::Installer;
use crate::json::Fields;
use crate::settings::{self, Result};
use crate::{Agent, Home};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Health {
    Installed,
    /// Some entries are there, but they are incomplete, untrusted or run another belljar.
    Outdated,
    NotInstalled,
    /// The agent has no working hook.
    Unhookable,
}

/// A setting or variable that switches an agent's hooks off.
#[derive(Debug)]
pub struct SwitchedOff {
    pub setting: String,
    /// `None` for a variable.
    pub file: Option<PathBuf>,
}

impl Installer<'_> {
    pub fn health(&self, agent: &'static Agent) -> Result<Health> {
        Ok(match agent.hook_file {
            None => Health::Unhookable,
            Some(_) if self.uninstall(agent)?.is_empty() => Health::NotInstalled,
            Some(_) if self.install(agent)?.is_empty() => Health::Installed,
            Some(_) => Health::Outdated,
        })
    }
}

impl Home {
    /// Looks in the environment, the user's settings and the project's.
    pub fn switched_off(&self, agent: &Agent, project: &Path) -> Vec<SwitchedOff> {
        let is_on =
            |name: &&&str| self.variable(name).is_some_and(|value| !matches!(value, "0" | "false"));
        let variables = agent.off_variables.iter().filter(is_on);
        let mut found: Vec<_> =
            variables.map(|name| SwitchedOff { setting: (*name).to_owned(), file: None }).collect();
        for file in self.settings_files(agent, project) {
            let Some(value) = settings::load(&file) else { continue };
            let settings = switches(agent, &value).into_iter();
            found.extend(settings.map(|setting| SwitchedOff { setting, file: Some(file.clone()) }));
        }
        found
    }
}

impl SwitchedOff {
    pub fn describe(&self, dirs: &Dirs) -> String {
        let place = self.file.as_ref().map_or("your environment".to_owned(), |it| dirs.display(it));
        format!("{} in {place} switches the hooks off", self.setting)
    }
}

fn switches(agent: &Agent, settings: &Value) -> Vec<String> {
    let set = agent
        .off_settings
        .iter()
        .filter(|it| settings::at(settings, it.key) == Some(&it.value.into()));
    let mut found: Vec<_> = set.map(|it| format!("{} = {}", it.key.join("."), it.value)).collect();
    // Gemini CLI and Qwen Code can switch off one hook by its name or its command.
    let names = settings["hooksConfig"]["disabled"].items().iter().filter_map(Value::as_str);
    found.extend(
        names
            .filter(|name| name.contains("belljar"))
            .map(|name| format!("hooksConfig.disabled lists {name}")),
    );
    found
}
