//! The findings as they were first derived, kept beside the log so that `rescore` can show changes.
//!
//! Nothing else reads them: they are outside the chain, and so prove nothing.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use belljar_event::Severity;
use belljar_findings::Report;
use belljar_record::Session;
use belljar_sys::files::{self, AtPath, if_exists};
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

pub fn exists(session: &Session) -> bool {
    path(session).exists()
}

pub fn load(session: &Session) -> anyhow::Result<Option<Scored>> {
    let path = path(session);
    let Some(bytes) = if_exists(fs::read(&path)).at("read", &path)? else { return Ok(None) };
    let damaged = || format!("{} is damaged; `belljar rescore` writes it anew", path.display());
    serde_json::from_slice(&bytes).with_context(damaged)
}

pub fn save(session: &Session, report: &Report) -> anyhow::Result<()> {
    let path = path(session);
    Ok(files::replace(&path, &serde_json::to_vec(&Scored::from(report))?)?)
}

fn path(session: &Session) -> PathBuf {
    session.dir().join("findings.json")
}
