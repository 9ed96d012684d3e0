//! What led to a finding, or to any event, as a picture.

use askama::Template;
use axum::response::Response;
use belljar_event::Severity;
use belljar_findings::graph::{Column, Edge, Layer, Neighbourhood, Node, Root, Subject};
use belljar_findings::{Finding, Role};
use belljar_reading::summary;
use serde::Serialize;

use crate::case::Case;
use crate::links::Links;
use crate::row::Row;
use crate::visit::{Mistake, Visit};
use crate::words::{self, clipped};

/// How many openings an address may list.
const MOST_OPENED: usize = 200;

#[derive(Template, Serialize)]
#[template(path = "graph.html")]
struct Graph<'a> {
    #[serde(skip)]
    links: &'a Links,
    #[serde(skip)]
    findings: &'a [Finding],
    #[serde(flatten)]
    drawing: Drawing<'a>,
}

#[derive(Template, Serialize)]
#[template(path = "drawing.html")]
pub struct Drawing<'a> {
    #[serde(skip)]
    links: &'a Links,
    finding: Option<&'a Finding>,
    width: u32,
    height: u32,
    columns: Vec<Column>,
    nodes: Vec<Labelled<'a>>,
    edges: Vec<Edge>,
}

#[derive(Serialize)]
struct Labelled<'a> {
    #[serde(flatten)]
    node: Node,
    #[serde(skip_serializing_if = "Option::is_none")]
    row: Option<Row>,
    #[serde(rename = "about", skip_serializing_if = "Option::is_none")]
    finding: Option<&'a Finding>,
    /// The address at which more of its children show.
    #[serde(skip)]
    opened: Option<String>,
}

pub fn page(visit: &Visit) -> anyhow::Result<Response> {
    let (case, links, params) = (visit.case()?, &visit.links, visit.params());
    let (findings, outline) = (&case.report().findings, &case.outline);
    let opened = params.value("open").split('.').filter_map(|seq| seq.parse().ok());
    let mut opened: Vec<u64> = opened.take(MOST_OPENED).collect();
    let notable = case.report().at_least(Severity::Low).first();
    let root = match (params.text("finding"), params.number("root")?, notable) {
        (Some(id), ..) => Root::Finding(
            (findings.iter().find(|finding| finding.id == id))
                .ok_or(Mistake::missing("this session has no such finding"))?,
        ),
        (None, None, Some(gravest)) => Root::Finding(gravest),
        (None, seq, _) => {
            let latest = outline.chapters().last().map(|it| it.seq).filter(|seq| *seq > 0);
            let processes = outline.with_role(Role::Process);
            let seq = seq.or(latest).or(processes.take(2).last()).unwrap_or(0);
            opened.insert(0, seq);
            Root::Event(seq)
        }
    };
    let drawing = Drawing::of(&case, root, &opened, links)?;
    visit.show_tab(&case, "graph", &Graph { links, findings, drawing })
}

impl Graph<'_> {
    fn roots(&self) -> Vec<(&str, String)> {
        let title = |it: &Finding| {
            format!("{} · {} · {}", it.severity.name(), it.rule, clipped(&it.subject, 60))
        };
        self.findings.iter().map(|finding| (&*finding.id, title(finding))).collect()
    }
}

impl<'a> Drawing<'a> {
    pub fn of(
        case: &'a Case,
        root: Root<'a>,
        opened: &[u64],
        links: &'a Links,
    ) -> anyhow::Result<Self> {
        let findings = &case.report().findings;
        let around = Neighbourhood::around(root, opened, &case.outline, findings);
        let rows = case.rows(&around.events().collect())?;
        let graph = around.draw(|seq| {
            rows.get(&seq)
                .map(|row| (&row.label, &row.text, row.status.as_ref().map(|it| &it.text)))
        });
        let can_open = links.is_live() && !around.is_full();
        let label = |node: Node| match &node.subject {
            Subject::Event(seq) => {
                let list = format!("{}.{seq}", links.params.value("open"));
                let opened = (can_open && node.hidden > 0)
                    .then(|| links.with("open", list.trim_start_matches('.')));
                Labelled { row: rows.get(seq).cloned(), finding: None, opened, node }
            }
            Subject::Finding(id) => {
                let finding = findings.iter().find(|finding| finding.id == *id);
                Labelled { row: None, finding, opened: None, node }
            }
        };
        Ok(Self {
            links,
            finding: if let Root::Finding(finding) = root { Some(finding) } else { None },
            width: graph.width,
            height: graph.height,
            columns: graph.columns,
            nodes: graph.nodes.into_iter().map(label).collect(),
            edges: graph.edges,
        })
    }

    fn title(&self, column: &Column) -> &'static str {
        match column.layer {
            Layer::Prompt => "Prompt",
            Layer::Call => "Tool call",
            Layer::Process => "Process",
            Layer::Target => "File or host",
            Layer::Finding => "Finding",
        }
    }

    /// The trail last, so that it lies on top.
    fn strokes(&self) -> Vec<(&Edge, String, String)> {
        let mut strokes = Vec::new();
        for edge in &self.edges {
            let corners: Vec<_> = edge.points.iter().map(|(x, y)| format!("{x},{y}")).collect();
            let arrow = corners.last().map(|tip| format!("M{tip}l-8 -4.5v9z"));
            strokes.push((edge, corners.join(" "), arrow.unwrap_or_default()));
        }
        strokes.sort_by_key(|(edge, ..)| edge.on_trail);
        strokes
    }
}
