//! What happened, what to do about it, and whether the record can be trusted.

use askama::Template;
use axum::response::Response;
use belljar_event::{Severity, Witness};
use belljar_findings::{Finding, Nature, Report, Step};
use belljar_reading::{Reading, sections, summary};
use belljar_record::Integrity;
use belljar_sys::Dirs;
use serde::Serialize;

use super::network::Offer;
use crate::case::Case;
use crate::digest::is_unreviewed;
use crate::links::Links;
use crate::visit::Visit;
use crate::words;

const MOST_SECRETS: usize = 100;
const MOST_OFFERS: usize = 3;

/// As JSON, it is what `belljar show --json` prints, with the sentences.
#[derive(Template, Serialize)]
#[template(path = "overview.html")]
pub struct Overview<'a> {
    #[serde(skip)]
    links: &'a Links,
    #[serde(skip)]
    report: &'a Report,
    #[serde(skip)]
    offers: Vec<Offer>,
    verdict: &'static str,
    gist: String,
    story: Vec<String>,
    #[serde(flatten)]
    reading: &'a Reading,
}

struct Figure {
    title: &'static str,
    /// `None` if it was not observed.
    count: Option<u64>,
    note: Option<String>,
    tab: &'static str,
}

pub fn page(visit: &Visit) -> anyhow::Result<Response> {
    let case = visit.case()?;
    visit.show_tab(&case, "", &Overview::of(&case, &visit.links, &visit.app.dirs))
}

impl<'a> Overview<'a> {
    pub fn of(case: &'a Case, links: &'a Links, dirs: &Dirs) -> Self {
        let (reading, report) = (&case.reading, case.report());
        let (gist, story) = (summary::gist(report), summary::story(report));
        let mut offers = Offer::all(case, links, dirs);
        offers.truncate(MOST_OFFERS);
        Self { links, report, offers, verdict: reading.verdict(), gist, story, reading }
    }

    /// The story, less what the gist, the findings and the next steps say.
    fn rest_of_story(&self) -> Vec<&str> {
        let serious = self.report.at_least(Severity::Medium);
        let refused = summary::refused_hosts(self.report).filter(|_| !self.offers.is_empty());
        let is_told = |line: &str| {
            [&self.gist, summary::HELD, refused.as_deref().unwrap_or_default()].contains(&line)
                || serious.iter().any(|finding| line.ends_with(&finding.summary))
                || line.split_once(" took the ").is_some_and(|(who, _)| self.gist.starts_with(who))
        };
        self.story.iter().map(String::as_str).filter(|line| !is_told(line)).collect()
    }

    /// Those that await review come first.
    fn notable(&self) -> Vec<&'a Finding> {
        let mut findings: Vec<_> = self.report.at_least(Severity::Low).iter().collect();
        findings.sort_by_key(|finding| !is_unreviewed(finding));
        findings
    }

    fn minor(&self) -> &'a [Finding] {
        &self.report.findings[self.report.at_least(Severity::Low).len()..]
    }

    fn is_intact(&self) -> bool {
        self.reading.record.integrity <= Integrity::Open
    }

    fn figures(&self) -> [Figure; 6] {
        let Report { activity, blast, observed, start, .. } = self.report;
        let if_seen = |what, count| observed.contains(&what).then_some(count);
        let some =
            |count: u64, what| (count > 0).then(|| format!("{} {what}", words::number(&count)));
        let (hosts, files) = (blast.hosts.len() as u64, blast.files.len() as u64);
        let refused = blast.hosts.iter().filter(|host| host.refusals > 0).count() as u64;
        let claimed = blast.files.iter().filter(|file| file.witness == Witness::Agent).count();
        let figure = |title, count, note, tab| Figure { title, count, note, tab };
        [
            figure(
                "Prompts",
                if_seen("tool calls", activity.prompts).filter(|_| !start.is_relayed()),
                None,
                "timeline",
            ),
            figure(
                "Tool calls",
                if_seen("tool calls", activity.tool_calls),
                some(activity.refused_calls, "refused"),
                "timeline",
            ),
            figure("Processes", if_seen("processes", activity.processes), None, "timeline"),
            figure(
                "Hosts",
                (start.is_observed() || hosts > 0).then_some(hosts),
                if start.is_observed() {
                    some(refused, "refused")
                } else {
                    some(hosts, "only claimed")
                },
                "network",
            ),
            figure(
                "Files changed",
                if_seen("file changes", files).or((files > 0).then_some(files)),
                some(activity.held_changes, "held").or(some(claimed as u64, "only claimed")),
                "changes",
            ),
            figure("Findings", Some(self.report.findings.len() as u64), None, ""),
        ]
    }
}

fn is_about_changes(step: &Step) -> bool {
    ["`belljar review`", "`belljar diff`"].iter().any(|command| step.text.contains(command))
}
