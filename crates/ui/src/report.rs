//! A session's pages as one file, with no script and no link that leads out of it.

use std::collections::BTreeSet;

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use belljar_event::Severity;
use belljar_findings::graph::Root;
use belljar_record::Session;
use belljar_sys::Dirs;
use sha2::{Digest, Sha256};

use crate::case::Case;
use crate::links::Links;
use crate::views::Header;
use crate::views::changes::Changes;
use crate::views::evidence::Evidence;
use crate::views::graph::Drawing;
use crate::views::network::Network;
use crate::views::overview::Overview;
use crate::views::timeline::Timeline;

/// For the gravest findings.
const MOST_GRAPHS: usize = 3;
const MOST_EVIDENCE: usize = 200;

#[derive(Template)]
#[template(path = "report.html")]
struct Report<'a> {
    style_hash: String,
    header: Header<'a>,
    overview: Overview<'a>,
    graphs: Vec<Drawing<'a>>,
    timeline: Timeline<'a>,
    changes: Changes<'a>,
    network: Network<'a>,
    evidence: Vec<Evidence<'a>>,
}

pub fn html_report(session: &Session, dirs: &Dirs) -> anyhow::Result<String> {
    render(&Case::read(session)?, dirs)
}

pub fn render(case: &Case, dirs: &Dirs) -> anyhow::Result<String> {
    let report = case.report();
    let steps = report.checklist.iter().flat_map(|step| &step.evidence);
    let cited = report.findings.iter().flat_map(|finding| &finding.evidence).chain(steps);
    let appended: BTreeSet<_> = cited.copied().take(MOST_EVIDENCE).collect();
    let links = &Links { appended: appended.clone(), ..Links::default() };
    let graphs = (report.at_least(Severity::Medium).iter().take(MOST_GRAPHS))
        .map(|finding| Drawing::of(case, Root::Finding(finding), &[], links));
    let report = Report {
        style_hash: BASE64_STANDARD.encode(Sha256::digest(crate::STYLE)),
        header: Header::new(case, "", links, dirs),
        overview: Overview::of(case, links, dirs),
        graphs: graphs.collect::<anyhow::Result<_>>()?,
        timeline: Timeline::of(case, links)?,
        changes: Changes::of(case, links, dirs)?,
        network: Network::of(case, links, dirs)?,
        evidence: Evidence::of_all(case, appended, links)?,
    };
    Ok(report.render()?)
}
