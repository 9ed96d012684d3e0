//! Puts stand-ins wherever the jar would find the real value of a brokered secret.

use std::env;
use std::ffi::OsStr;
use std::sync::Arc;

use belljar_gateway::Loan;
use belljar_policy::config::Source;
use belljar_secrets::Secret;
use belljar_sys::dirs::real_path;

use super::{Handling, Holding, Place, Planner};
use crate::broker::expand;

impl Planner<'_> {
    /// Call once everything is lent.
    pub(super) fn conceal_brokered(&mut self) {
        for (name, stand_in) in self.inputs.named_secrets {
            self.broker_variable(name, stand_in.clone());
        }
        for source in self.inputs.config.secrets.sources.values() {
            if let Source::File(path) = source {
                let path = real_path(&expand(path, &self.inputs.dirs.home));
                if self.is_exposed(&path) && path.is_file() {
                    self.hide(&path);
                }
            }
        }
        let vault = &self.inputs.lender.vault;
        let loans = vault.loans();
        if loans.is_empty() {
            return;
        }
        for (name, value) in env::vars_os() {
            let Some((name, value)) = name.to_str().zip(value.to_str()) else { continue };
            let Some(given) = self.layout.environment.get(OsStr::new(name)) else {
                // One that was kept out may be the very token that a project's settings ask for.
                let is_stripped = self.layout.secrets.iter().any(|it| it.name == name);
                if let Some(loan) = loans.iter().find(|loan| is_stripped && loan.real == value) {
                    self.broker_variable(name, loan.stand_in.clone());
                }
                continue;
            };
            let concealed = vault.conceal(value);
            if given == value && concealed != value && !self.passes_variable(name) {
                self.broker_variable(name, concealed);
            }
        }
        for (_, content) in &mut self.layout.home_files {
            if let Ok(text) = str::from_utf8(content) {
                *content = vault.conceal(text).into();
            }
        }
        let real = |loan: &Arc<Loan>| Secret { name: loan.name.clone(), value: loan.real.clone() };
        self.layout.secrets.extend(loans.iter().map(real));
    }

    pub(super) fn broker_variable(&mut self, name: &str, value: String) {
        self.layout.environment.insert(name.into(), value.into());
        self.layout.inventory.retain(|it| it.place != Place::Environment || it.name != name);
        self.layout.inventory.push(Holding {
            name: name.to_owned(),
            place: Place::Environment,
            holds: "a secret",
            in_jar: Handling::Brokered,
        });
    }
}
