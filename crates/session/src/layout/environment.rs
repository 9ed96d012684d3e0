//! The jar's variables: the user's, without secrets and without what points at the host.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use belljar_catalog::toolchains::{
    HOST_SERVICE_VARIABLES, SETTINGS_FILE_VARIABLES, WRITABLE_PLACE_VARIABLES,
};
use belljar_catalog::variables::CREDENTIAL_POINTERS;
use belljar_gateway::PROXY_VARIABLES;
use belljar_policy::config::{Config, Mount};
use belljar_secrets::{Secret, scrub_config, variable_is_secret};

use super::{Handling, Holding, Place, Planner};
use crate::{Error, Result};

const GIT_KEY: &str = "GIT_CONFIG_KEY_";
const GIT_VALUE: &str = "GIT_CONFIG_VALUE_";

/// The variables that the user named with `--mount`.
pub(crate) fn passed_variables(config: &Config) -> impl Iterator<Item = &str> {
    config.jar.mounts.iter().filter_map(|mount| match mount {
        Mount::Variable(name) => Some(name.as_str()),
        Mount::Path(_) => None,
    })
}

impl Planner<'_> {
    pub(super) fn add_environment(&mut self) -> Result<()> {
        if let Some(unset) =
            passed_variables(self.inputs.config).find(|name| env::var_os(name).is_none())
        {
            return Err(Error::UnsetVariable(unset.to_owned()));
        }
        for (name, value) in env::vars_os() {
            if let Some(value) = self.filter(&name.to_string_lossy(), value) {
                self.layout.environment.insert(name, value);
            }
        }
        self.layout.environment.insert("PWD".into(), self.inputs.cwd.into());
        self.layout
            .environment
            .entry("HOME".into())
            .or_insert_with(|| self.inputs.dirs.home.clone().into());
        Ok(())
    }

    pub(super) fn passes_variable(&self, name: &str) -> bool {
        passed_variables(self.inputs.config).any(|passed| passed == name)
    }

    fn filter(&mut self, name: &str, value: OsString) -> Option<OsString> {
        let text = value.to_string_lossy();
        let is_named = self.passes_variable(name);
        if let Some(number) = name
            .strip_prefix(GIT_KEY)
            .or_else(|| name.strip_prefix(GIT_VALUE))
            .filter(|_| !is_named)
        {
            // git fails if one of its numbered pairs is missing, so a secret one is made inert.
            return Some(if self.git_pair_is_secret(number) {
                "belljar.removed".into()
            } else {
                value
            });
        }
        if !is_named && let Some(lent) = self.lend_variable(name, &text) {
            self.broker_variable(name, lent.clone());
            return Some(lent.into());
        }
        let passes = is_named || self.inputs.agent_keys.iter().any(|key| key == name);
        self.layout.passed_secrets.extend(passes.then(|| text.to_string()));
        if variable_is_secret(name, &text) {
            self.layout.secrets.push(Secret { name: name.to_owned(), value: text.into_owned() });
            let in_jar = if passes { Handling::Passed } else { Handling::Absent };
            self.layout.inventory.push(Holding {
                name: name.to_owned(),
                place: Place::Environment,
                holds: "a secret",
                in_jar,
            });
            return passes.then_some(value);
        }
        let is_hosts_path = self.is_in_image() && name == "PATH";
        (is_named || !is_hosts_path && !self.points_at_host(name, Path::new(&value)))
            .then_some(value)
    }

    fn points_at_host(&self, name: &str, value: &Path) -> bool {
        let names_place = WRITABLE_PLACE_VARIABLES.contains(&name)
            || self.is_in_image() && value.is_absolute() && name != "HOME"
            || CREDENTIAL_POINTERS.contains(&name)
            || SETTINGS_FILE_VARIABLES.iter().any(|(variable, _)| *variable == name)
            || self
                .inputs
                .agent
                .is_some_and(|agent| agent.moving_variables().any(|moving| moving == name));
        if names_place {
            let is_there = value.is_relative()
                || self.inputs.project.contains(value)
                || self.passed.iter().any(|passed| passed == value);
            return !is_there || value.to_string_lossy().contains("://");
        }
        HOST_SERVICE_VARIABLES.contains(&name)
            || PROXY_VARIABLES.contains(&name)
            || name == "BELLJAR_HOME"
    }

    fn git_pair_is_secret(&mut self, number: &str) -> bool {
        let [key, value] = [GIT_KEY, GIT_VALUE]
            .map(|half| env::var(format!("{half}{number}")).unwrap_or_default());
        let (section, name) = key.rsplit_once('.').unwrap_or_default();
        let section = section
            .split_once('.')
            .map_or(section.to_owned(), |(kind, of)| format!("{kind} \"{of}\""));
        let text = format!("[{section}]\n{name} = {value}\n");
        let scrubbed = scrub_config(".gitconfig", &text);
        self.layout.secrets.extend(scrubbed.removed);
        scrubbed.content != text
    }
}
