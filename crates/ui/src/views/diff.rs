//! One file's patch, line by line.

use askama::Template;
use belljar_event::{Action, SessionStart};
use belljar_reading::patch;
use serde::Serialize;

use crate::row::within;
use crate::words::{self, clipped};

/// Larger files are listed without a patch, which keeps the server small.
pub const LARGEST: u64 = 512 << 10;
const LONGEST_LINE: usize = 2000;

#[derive(Default, Template, Serialize)]
#[template(path = "diff.html")]
pub struct Diff {
    pub path: String,
    pub change: &'static str,
    pub note: Option<String>,
    pub added: u64,
    pub removed: u64,
    pub lines: Vec<Line>,
    /// Some lines, or the ends of some, are left out.
    pub is_cut: bool,
    /// Where to see more of it.
    #[serde(skip)]
    pub link: Option<String>,
}

#[derive(Serialize)]
pub struct Line {
    /// `added`, `removed`, `same` or `heading`.
    kind: &'static str,
    old: Option<u64>,
    new: Option<u64>,
    text: String,
}

impl Diff {
    /// From the form that [`patch::unified`] writes.
    pub fn new(path: &str, change: &'static str, patch: Option<&[u8]>, most_lines: usize) -> Self {
        let mut diff = Self { path: path.to_owned(), change, ..Self::default() };
        let patch = String::from_utf8_lossy(patch.unwrap_or_default());
        let mut next: Option<(u64, u64)> = None;
        for line in patch.lines() {
            let (kind, old, new) = match (line.as_bytes(), &mut next) {
                ([b'@', ..], next) => {
                    let mut numbers = line.split(['-', '+']).skip(1).map(|range| {
                        range.split([',', ' ']).next().and_then(|it| it.parse().ok()).unwrap_or(0)
                    });
                    *next = numbers.next().zip(numbers.next());
                    ("heading", None, None)
                }
                ([b'+', ..], Some((_, new))) => ("added", None, Some(advance(new))),
                ([b'-', ..], Some((old, _))) => ("removed", Some(advance(old)), None),
                ([b' ', ..], Some((old, new))) => ("same", Some(advance(old)), Some(advance(new))),
                ([b'd', b'i', ..] | [b'+' | b'-', ..], None) => continue,
                _ if line.ends_with("file mode 100644") => continue,
                _ => ("heading", None, None),
            };
            diff.added += u64::from(kind == "added");
            diff.removed += u64::from(kind == "removed");
            diff.is_cut |= diff.lines.len() == most_lines || line.len() > LONGEST_LINE;
            if diff.lines.len() < most_lines {
                diff.lines.push(Line { kind, old, new, text: clipped(line, LONGEST_LINE) });
            }
        }
        diff
    }

    pub fn withhold(&mut self) {
        (self.lines, self.is_cut) = Default::default();
    }

    /// What a tool call says that it wrote. An edit names no line numbers.
    pub fn claimed(action: &Action, start: &SessionStart, most_lines: usize) -> Option<Self> {
        let (path, change, old, new) = match action {
            Action::Write { path, content } => (path, "written", "", &**content),
            Action::Edit { path, old, new } => (path, "edited", &**old, &**new),
            Action::Delete { path } => (path, "deleted", "", ""),
            _ => return None,
        };
        let [old, new] = [old, new].map(|text| match clipped(text, LARGEST as usize) {
            text if text.is_empty() || text.ends_with('\n') => text,
            text => text + "\n",
        });
        let [before, after] = [&old, &new].map(|text| Some((0o100_644, text.as_bytes())));
        let patch = patch::unified("", before, after);
        let mut diff = Self::new(&within(path, start), change, Some(&patch), most_lines);
        diff.lines.retain(|line| line.kind != "heading");
        if change == "edited" {
            diff.lines.iter_mut().for_each(|line| (line.old, line.new) = (None, None));
        }
        Some(diff)
    }
}

fn advance(number: &mut u64) -> u64 {
    std::mem::replace(number, *number + 1)
}
