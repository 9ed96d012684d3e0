//! Installs of packages that the threat feeds list.

use belljar_shell::Install;
use serde::{Deserialize, Serialize};

use super::Checks;
use crate::{Rule, rule};

/// Something that stands against an install.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suspicion {
    pub concern: Concern,
    /// A package as `belljar intel` takes it, or what could not be read.
    pub subject: String,
    /// A sentence without its full stop.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Concern {
    Malicious,
    Suspect,
    Reported,
    Unchecked,
}

impl Concern {
    pub fn of_rule(id: &str) -> Option<Self> {
        let all = [Self::Malicious, Self::Suspect, Self::Reported, Self::Unchecked];
        all.into_iter().find(|concern| concern.rule().id == id)
    }

    fn rule(self) -> &'static Rule {
        match self {
            Self::Malicious => &rule::MALICIOUS_PACKAGE,
            Self::Suspect => &rule::SUSPECT_PACKAGE,
            Self::Reported => &rule::REPORTED_PACKAGE,
            Self::Unchecked => &rule::UNCHECKED_INSTALL,
        }
    }
}

impl Checks<'_> {
    pub(super) fn install(&mut self, install: &Install) {
        for Suspicion { concern, subject, reason } in self.places.facts.vet(install) {
            self.hit(concern.rule(), &subject, format!("{reason}."));
        }
    }
}
