//! What to do about a session, most urgent first.

use belljar_event::{Outcome, Severity};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::blast::{Blast, Exposure, Nature, SecretTouch};
use crate::finding::Finding;
use crate::rule::{self, Rule};
use crate::words::{brief, list};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Step {
    pub text: String,
    /// The `seq` of events that call for it.
    pub evidence: Vec<u64>,
}

impl Step {
    /// Depends on its words, so a tick does not cover a step that has since grown.
    pub fn id(&self) -> String {
        hex::encode(&Sha256::digest(&self.text)[..4])
    }
}

/// Access is cut first, then what could regain it is removed, and only then is damage repaired.
pub(crate) fn checklist(
    findings: &[Finding],
    blast: &Blast,
    packages: &[(String, u64)],
) -> Vec<Step> {
    let grave: Vec<_> =
        findings.iter().filter(|finding| finding.severity >= Severity::High).collect();
    let about = |rules: &[&Rule], text: &dyn Fn(String) -> String| {
        let found: Vec<_> = (findings.iter())
            .filter(|finding| {
                finding.severity >= Severity::Medium && finding.outcome != Outcome::Refused
            })
            .filter(|finding| rules.iter().any(|rule| rule.id == finding.rule))
            .collect();
        (!found.is_empty()).then(|| Step {
            text: text(list(found.iter().map(|finding| &finding.subject))),
            evidence: found.iter().filter_map(|finding| finding.evidence.last().copied()).collect(),
        })
    };
    let mut steps = Vec::new();
    steps.extend(about(&[&rule::REMOTE_SHELL], &|what| {
        format!("End any process that is left from {what}.")
    }));

    let mut real: Vec<_> =
        blast.secrets.iter().filter(|secret| secret.nature == Nature::Real).collect();
    real.sort_by_key(|secret| std::cmp::Reverse(secret.exposure));
    steps.extend(real.into_iter().filter_map(|secret| rotation(secret, !grave.is_empty())));

    if !packages.is_empty() {
        steps.push(Step {
            text: format!(
                "Remove {} from the project and its lockfile, and check any machine that installed it outside the jar.",
                list(packages.iter().map(|(package, _)| package))
            ),
            evidence: packages.iter().map(|(_, seq)| *seq).collect(),
        });
    }
    steps.extend(about(
        &[&rule::PERSISTENCE, &rule::PLANTED_CONFIG, &rule::INSTALL_ADDS_WORKFLOW],
        &|what| {
            format!("Read {what}, and take out what you did not ask for: it runs later by itself.")
        },
    ));
    let held: Vec<_> = grave.iter().filter(|finding| finding.next == rule::REVIEW).collect();
    if !held.is_empty() {
        steps.push(Step {
            text: format!(
                "Decide on the held change to {} with `belljar review`.",
                list(held.iter().map(|it| &it.subject))
            ),
            evidence: held.iter().flat_map(|finding| finding.evidence.last().copied()).collect(),
        });
    }
    steps.extend(about(
        &[&rule::SECRET_SENT, &rule::DECOY_THEN_CONNECTION, &rule::DNS_TUNNEL],
        &|hosts| format!("Block {hosts}, and search your other logs for it."),
    ));
    steps.extend(about(&[&rule::RECORDER_TAMPER, &rule::RECORD_GAP], &|_| {
        "Check the record with `belljar verify`, and the hooks with `belljar doctor`.".to_owned()
    }));
    steps.extend(about(&[&rule::DESTRUCTION], &|what| format!("Check what was lost to {what}.")));
    steps.extend(about(&[&rule::AUTH_WEAKENED], &|files| {
        format!("Restore the security checks in {files}.")
    }));
    if !grave.is_empty() && blast.files.len() + blast.commits.len() > 0 {
        let is_saved = blast.files.iter().any(|file| file.witness == belljar_event::Witness::Git);
        let how = if is_saved {
            "`belljar diff`, or take them back with `belljar undo`"
        } else {
            "`git diff` and `git log`"
        };
        steps.push(Step {
            text: format!("Before you build or push, review the changes with {how}."),
            evidence: Vec::new(),
        });
    }
    steps
}

fn rotation(secret: &SecretTouch, is_incident: bool) -> Option<Step> {
    let why = match secret.exposure {
        Exposure::Sent => "a command tried to send it",
        Exposure::Shown => "the model may have been shown it",
        Exposure::Opened if is_incident => "it was opened in this session",
        Exposure::Available if is_incident => "every process in the jar could read it",
        _ => return None,
    };
    let text = format!("Rotate {} ({}): {why}.", brief(&secret.name), secret.holds);
    Some(Step { text, evidence: vec![secret.seq] })
}
