//! The few lines on a session that the list shows and filters by, and the file that keeps them.

use std::collections::HashMap;
use std::fs;
use std::sync::Arc;

use belljar_event::{Body, Recorded, SessionStart, Severity, Timestamp, command_line};
use belljar_findings::{Analysis, Finding, RULESET, Report};
use belljar_reading::summary;
use belljar_record::{Session, SessionId, Store, Summary};
use belljar_sys::files;
use serde::{Deserialize, Serialize};

use crate::words::clipped;

/// Digests of any other version are made again.
const VERSION: (u32, u32, &str) = (1, RULESET, env!("CARGO_PKG_VERSION"));
const LONGEST_TITLE: usize = 240;

pub type Digests = HashMap<SessionId, Arc<Digest>>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Digest {
    /// The first prompt, or else the command.
    pub title: String,
    pub agent: Option<String>,
    pub project: String,
    pub jarred: bool,
    pub started: Option<Timestamp>,
    /// `None` until the whole log has been read.
    pub assessment: Option<Assessment>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Assessment {
    /// How long the log was.
    pub events: u64,
    /// Some of it could not be read.
    pub damaged: bool,
    pub until: Option<Timestamp>,
    pub findings: u64,
    pub worst: Option<Severity>,
    /// How many findings from medium up have no label, or have had new evidence since.
    pub unreviewed: u64,
    pub worst_unreviewed: Option<Severity>,
    /// What happened, unless all was quiet.
    pub gist: Option<String>,
    pub contained: bool,
    pub hosts: Vec<String>,
}

#[derive(Default)]
pub struct Title(Option<String>);

impl Title {
    pub fn observe(&mut self, recorded: &Recorded) {
        if let (None, Body::Prompt(prompt)) = (&self.0, &recorded.event.body) {
            *self = Self::of(&prompt.text);
        }
    }

    fn of(prompt: &str) -> Self {
        Self(Some(clipped(prompt.trim(), LONGEST_TITLE)).filter(|title| !title.is_empty()))
    }

    pub fn or_command(self, start: &SessionStart) -> String {
        self.0.unwrap_or_else(|| match &start.agent {
            _ if !start.command.is_empty() => clipped(&command_line(&start.command), LONGEST_TITLE),
            Some(agent) => format!("{agent}, with no prompt"),
            None => "A session whose start cannot be read".to_owned(),
        })
    }
}

impl Digest {
    /// From the first lines of the log alone.
    pub fn glance(summary: Summary) -> Self {
        let title = Title::of(&summary.prompt.unwrap_or_default());
        let start = summary.start.unwrap_or_default();
        Self::new(title.or_command(&start), start, summary.started)
    }

    /// On this thread alone, since nobody waits for it. `None` as soon as it `is_needless`.
    pub fn read(session: &Session, events: u64, is_needless: impl Fn() -> bool) -> Option<Self> {
        let (mut title, mut analysis) = (Title::default(), Analysis::default());
        for recorded in session.events().into_iter().flatten().flatten() {
            if is_needless() {
                return None;
            }
            analysis.observe(&recorded);
            title.observe(&recorded);
        }
        let report = analysis.finish();
        Some(Self::of(session, title.or_command(&report.start), &report, events))
    }

    pub fn of(session: &Session, title: String, report: &Report, events: u64) -> Self {
        let serious = report.at_least(Severity::Medium);
        let mut unreviewed = serious.iter().filter(|finding| is_unreviewed(finding));
        let assessment = Assessment {
            events,
            damaged: report.activity.events < events,
            until: report.activity.until,
            findings: report.findings.len() as u64,
            worst: report.worst(),
            unreviewed: unreviewed.clone().count() as u64,
            worst_unreviewed: unreviewed.next().map(|finding| finding.severity),
            gist: (!serious.is_empty()).then(|| summary::gist(report)),
            contained: report.is_contained,
            hosts: report.blast.hosts.iter().map(|contact| contact.host.clone()).collect(),
        };
        let started = report.activity.began.or(session.id().started());
        Self { assessment: Some(assessment), ..Self::new(title, report.start.clone(), started) }
    }

    fn new(title: String, start: SessionStart, started: Option<Timestamp>) -> Self {
        let SessionStart { agent, project, jarred, .. } = start;
        Self { title, agent, project, jarred, started, assessment: None }
    }

    pub fn covers(&self, events: u64) -> bool {
        self.assessment.as_ref().is_some_and(|assessment| assessment.events == events)
    }
}

pub fn is_unreviewed(finding: &Finding) -> bool {
    finding.mark.as_ref().is_none_or(|mark| mark.stale)
}

/// What cannot be loaded is derived again.
pub fn load(store: &Store) -> Digests {
    let bytes = fs::read(store.digests_path()).unwrap_or_default();
    match serde_json::from_slice::<((u32, u32, &str), Digests)>(&bytes) {
        Ok((VERSION, digests)) => digests,
        _ => Digests::new(),
    }
}

pub fn save(store: &Store, digests: &Digests) -> anyhow::Result<()> {
    Ok(files::write_private(&store.digests_path(), &serde_json::to_vec(&(VERSION, digests))?)?)
}
