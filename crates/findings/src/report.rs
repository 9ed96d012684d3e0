//! All that is derived from a session's events.

use std::collections::BTreeSet;

use belljar_event::{Protections, SessionStart, Severity};
use serde::Serialize;

use crate::rule::{
    CREDENTIAL_SWEEP, DECOY_OPENED, DECOY_THEN_CONNECTION, EXFILTRATION, RUNS_ON_HOST,
};
use crate::words::list;
use crate::{Activity, Blast, Finding, Step};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    pub ruleset: u32,
    pub start: SessionStart,
    pub protections: Option<Protections>,
    /// The most severe first.
    pub findings: Vec<Finding>,
    /// Sentences that tell of decoys taken and of containment. Empty if there was neither.
    pub containment: Vec<String>,
    /// Egress was stopped, and has not been released.
    pub is_contained: bool,
    pub activity: Activity,
    /// What was watched, so that the absence of a finding means something.
    pub observed: Vec<&'static str>,
    pub not_observed: Vec<&'static str>,
    pub blast: Blast,
    pub checklist: Vec<Step>,
    /// The ids of the steps that the user has ticked off.
    pub ticked: BTreeSet<String>,
}

impl Report {
    pub fn worst(&self) -> Option<Severity> {
        self.findings.first().map(|finding| finding.severity)
    }

    pub fn at_least(&self, severity: Severity) -> &[Finding] {
        &self.findings[..self.findings.partition_point(|finding| finding.severity >= severity)]
    }

    /// The dependency directories and build scripts that changed, as a phrase.
    pub fn code_changed(&self) -> Option<String> {
        let changed = self.findings.iter().filter(|finding| finding.rule == RUNS_ON_HOST.id);
        Some(list(changed.map(|finding| &finding.subject))).filter(|paths| !paths.is_empty())
    }

    /// The findings from medium up that [`Self::containment`] does not already tell.
    pub fn beyond_containment(&self) -> impl Iterator<Item = &Finding> {
        let told =
            [DECOY_OPENED.id, DECOY_THEN_CONNECTION.id, EXFILTRATION.id, CREDENTIAL_SWEEP.id];
        let is_untold =
            move |finding: &&Finding| self.containment.is_empty() || !told.contains(&finding.rule);
        self.at_least(Severity::Medium).iter().filter(is_untold)
    }
}
