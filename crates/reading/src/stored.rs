//! The findings as they were first derived, kept beside the log so that `rescore` can show changes.
//!
//! Nothing else reads them: they are outside the chain, and so prove nothing.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Context;
use belljar_event::Severity;
use belljar_findings::{Analysis, RULESET, Report};
use belljar_record::{Session, SessionId};
use belljar_sys::files;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Scored {
    pub ruleset: u32,
    /// How many events the session had.
    pub events: u64,
    pub findings: BTreeSet<Score>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Score {
    pub id: String,
    pub rule: String,
    pub severity: Severity,
}

/// What today's rules find that the stored findings lack, and the reverse.
#[derive(Serialize)]
pub struct Difference {
    pub session: SessionId,
    pub ruleset: u32,
    /// Absent if no findings were stored.
    pub stored_ruleset: Option<u32>,
    pub added: Vec<Score>,
    pub removed: Vec<Score>,
}

impl Difference {
    /// Only the events that the stored findings covered are compared, as a session may have grown.
    /// `whole` is today's report on all of it.
    pub fn of(session: &Session, before: Option<&Scored>, whole: &Report) -> anyhow::Result<Self> {
        let (mut added, mut removed) = (Vec::new(), Vec::new());
        if let Some(before) = before {
            let now = if before.events == whole.activity.events {
                Scored::from(whole)
            } else {
                let mut analysis = Analysis::default();
                for (_, recorded) in (0..before.events).zip(session.events()?) {
                    analysis.observe(&recorded?);
                }
                Scored::from(&analysis.finish())
            };
            added.extend(now.findings.difference(&before.findings).cloned());
            removed.extend(before.findings.difference(&now.findings).cloned());
        }
        let stored_ruleset = before.map(|before| before.ruleset);
        Ok(Self { session: session.id().clone(), ruleset: RULESET, stored_ruleset, added, removed })
    }
}

impl From<&Report> for Scored {
    fn from(report: &Report) -> Self {
        let findings = report.findings.iter().map(|finding| Score {
            id: finding.id.clone(),
            rule: finding.rule.to_owned(),
            severity: finding.severity,
        });
        Self {
            ruleset: report.ruleset,
            events: report.activity.events,
            findings: findings.collect(),
        }
    }
}

pub(crate) fn exists(session: &Session) -> bool {
    path(session).exists()
}

pub fn load(session: &Session) -> anyhow::Result<Option<Scored>> {
    let path = path(session);
    let Some(bytes) = files::read(&path)? else { return Ok(None) };
    let damaged = || format!("{} is damaged; `belljar rescore` writes it anew", path.display());
    serde_json::from_slice(&bytes).with_context(damaged)
}

pub fn save(session: &Session, report: &Report) -> anyhow::Result<()> {
    Ok(files::replace_json(&path(session), &Scored::from(report))?)
}

/// A full disk must not keep a session from being read. `rescore` says when nothing is stored.
pub(crate) fn save_if_possible(session: &Session, report: &Report) {
    save(session, report).ok();
}

fn path(session: &Session) -> PathBuf {
    session.dir().join("findings.json")
}
