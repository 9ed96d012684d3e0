//! Where each node and edge goes.
//!
//! A layer is a column, and each node has a row in which nothing stands between it and its parent.
//! Edges run level along such rows and bend only between columns, so none passes behind a node. A
//! child in its parent's own layer, such as a process's process, is indented below it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Neighbourhood, Root};
use crate::Role;

const WIDTH: u32 = 196;
const HEIGHT: u32 = 76;
const GUTTER: u32 = 44;
const ROW: u32 = HEIGHT + 16;
const INDENT: u32 = 22;
/// Above the first row, for the layers' names.
const TOP: u32 = 30;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Graph {
    pub width: u32,
    pub height: u32,
    pub columns: Vec<Column>,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Layer {
    Prompt,
    Call,
    Process,
    Target,
    Finding,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Column {
    pub layer: Layer,
    pub x: u32,
    pub width: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Event(u64),
    Finding(String),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Node {
    #[serde(flatten)]
    pub subject: Subject,
    pub layer: Layer,
    pub x: u32,
    pub y: u32,
    pub width: u32,
    pub height: u32,
    /// How many like events it stands for.
    pub count: usize,
    /// How many of its children are not drawn.
    pub hidden: usize,
    /// It is the root, or led to it.
    pub on_trail: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Edge {
    /// Indices of nodes.
    pub from: usize,
    pub to: usize,
    /// The corners of the line. It ends level, at the left side of `to`.
    pub points: Vec<(u32, u32)>,
    /// Some events between the two are not drawn.
    pub indirect: bool,
    pub on_trail: bool,
}

/// A node before it has coordinates.
struct Cell {
    seq: u64,
    layer: Layer,
    parent: Option<usize>,
    children: Vec<usize>,
    count: usize,
    indent: u32,
    row: u32,
    is_cited: bool,
}

impl Neighbourhood<'_> {
    /// Childless siblings with the same `label`, such as a connection's retries, become one node.
    pub fn draw<L: Ord>(&self, label: impl Fn(u64) -> L) -> Graph {
        let (mut cells, cell_of) = self.cells(label);
        let cited: Vec<Vec<usize>> = (self.findings.iter())
            .map(|(_, evidence)| {
                let mut cited: Vec<_> = evidence.iter().map(|seq| cell_of[seq]).collect();
                cited.sort_unstable();
                cited.dedup();
                cited
            })
            .collect();
        cited.iter().flatten().for_each(|&cell| cells[cell].is_cited = true);
        // The trail stays at the top, however much is opened beside it.
        let is_aside: Vec<_> = cells.iter().map(|cell| !self.trail.contains(&cell.seq)).collect();
        cells.iter_mut().for_each(|cell| cell.children.sort_by_key(|child| is_aside[*child]));
        let mut row = 0;
        for root in 0..cells.len() {
            if cells[root].parent.is_none() {
                row = assign_rows(&mut cells, root, row) + 1;
            }
        }

        let columns = columns(&cells, !self.findings.is_empty());
        let width = columns.last().map_or(0, |column| column.x + column.width);
        let mut graph = Graph { width, height: 0, columns, nodes: Vec::new(), edges: Vec::new() };
        for cell in &cells {
            let node = graph.node(Subject::Event(cell.seq), cell.layer, cell.indent, cell.row);
            let (hidden, on_trail) = (self.events[&cell.seq], self.trail.contains(&cell.seq));
            graph.nodes.push(Node { count: cell.count, hidden, on_trail, ..node });
            if let Some(parent) = cell.parent {
                let indirect = self.outline.parent(cell.seq) != Some(cells[parent].seq);
                graph.connect(parent, graph.nodes.len() - 1, indirect, 0);
            }
        }
        let mut taken = Vec::new();
        for (index, ((finding, _), cited)) in self.findings.iter().zip(&cited).enumerate() {
            let wanted = cited.iter().map(|&cell| cells[cell].row).max().unwrap_or(0);
            let row = (wanted..).find(|row| !taken.contains(row)).unwrap_or(wanted);
            taken.push(row);
            let node = graph.node(Subject::Finding(finding.id.clone()), Layer::Finding, 0, row);
            let on_trail = index == 0 && matches!(self.root, Root::Finding(_));
            graph.nodes.push(Node { on_trail, ..node });
            let to = graph.nodes.len() - 1;
            cited.iter().for_each(|&from| graph.connect(from, to, false, index as u32));
        }
        graph.height = graph.nodes.iter().map(|node| node.y + node.height).max().unwrap_or(0);
        graph
    }

    /// Parents first, with the cell that stands for each event.
    fn cells<L: Ord>(&self, label: impl Fn(u64) -> L) -> (Vec<Cell>, BTreeMap<u64, usize>) {
        let shown_parent =
            |seq| self.outline.ancestry(seq).skip(1).find(|it| self.events.contains_key(it));
        let parents: BTreeMap<_, _> = self.events().map(|seq| (seq, shown_parent(seq))).collect();
        let (mut cells, mut cell_of, mut leaves) =
            (Vec::<Cell>::new(), BTreeMap::new(), BTreeMap::new());
        for (&seq, parent) in &parents {
            let parent: Option<usize> = parent.map(|parent| cell_of[&parent]);
            let is_leaf = self.events[&seq] == 0 && !parents.values().any(|it| *it == Some(seq));
            let index = match is_leaf {
                true => *leaves
                    .entry((parent, self.trail.contains(&seq), label(seq)))
                    .or_insert(cells.len()),
                false => cells.len(),
            };
            cell_of.insert(seq, index);
            if let Some(twin) = cells.get_mut(index) {
                twin.count += 1;
                continue;
            }
            let above = parent.map(|parent| (cells[parent].layer, cells[parent].indent));
            let layer = Layer::of(self.outline.role(seq));
            let (layer, indent) = match above {
                Some((above, indent)) if above >= layer => (above, indent + 1),
                _ => (layer, 0),
            };
            parent.into_iter().for_each(|parent| cells[parent].children.push(index));
            let children = Vec::new();
            cells.push(Cell {
                seq,
                layer,
                parent,
                children,
                count: 1,
                indent,
                row: 0,
                is_cited: false,
            });
        }
        (cells, cell_of)
    }
}

impl Layer {
    fn of(role: Role) -> Self {
        match role {
            Role::Prompt => Self::Prompt,
            Role::Call | Role::Edit => Self::Call,
            Role::Process => Self::Process,
            _ => Self::Target,
        }
    }
}

impl Graph {
    fn column(&self, layer: Layer) -> Column {
        self.columns[self.columns.partition_point(|column| column.layer < layer)]
    }

    fn node(&self, subject: Subject, layer: Layer, indent: u32, row: u32) -> Node {
        let column = self.column(layer);
        let (x, y) = (column.x + indent * INDENT, TOP + row * ROW);
        let width = column.width - indent * INDENT;
        Node { subject, layer, x, y, width, height: HEIGHT, count: 1, hidden: 0, on_trail: false }
    }

    /// Edges to different findings bend in different lanes.
    fn connect(&mut self, from: usize, to: usize, indirect: bool, lane: u32) {
        let (source, target) = (&self.nodes[from], &self.nodes[to]);
        let (start, end) =
            ((source.x + source.width, source.y + HEIGHT / 2), (target.x, target.y + HEIGHT / 2));
        let points = if source.layer == target.layer {
            let x = source.x + INDENT / 3;
            vec![(x, source.y + HEIGHT), (x, end.1), end]
        } else if start.1 == end.1 {
            vec![start, end]
        } else {
            let x = match target.layer {
                Layer::Finding => target.x - 16 - 5 * lane,
                _ => start.0 + GUTTER / 2,
            };
            vec![start, (x, start.1), (x, end.1), end]
        };
        let on_trail = source.on_trail && target.on_trail;
        self.edges.push(Edge { from, to, points, indirect, on_trail });
    }
}

/// Returns the last row that the cell and those beneath it take.
fn assign_rows(cells: &mut [Cell], cell: usize, row: u32) -> u32 {
    cells[cell].row = row;
    let (layer, mut last) = (cells[cell].layer, row);
    // A finding's edge needs the rest of the row.
    let mut is_free = !cells[cell].is_cited;
    for child in cells[cell].children.clone() {
        let shares = std::mem::take(&mut is_free) && cells[child].layer > layer;
        last = assign_rows(cells, child, last + u32::from(!shares));
    }
    last
}

/// Only layers that have nodes.
fn columns(cells: &[Cell], has_findings: bool) -> Vec<Column> {
    let mut deepest = BTreeMap::from_iter(has_findings.then_some((Layer::Finding, 0)));
    for cell in cells {
        let indent = deepest.entry(cell.layer).or_insert(0);
        *indent = cell.indent.max(*indent);
    }
    let mut next = 0;
    let column = |(layer, indent): (Layer, u32)| {
        let width = WIDTH + indent * INDENT;
        let x = next;
        next += width + GUTTER;
        Column { layer, x, width }
    };
    deepest.into_iter().map(column).collect()
}
