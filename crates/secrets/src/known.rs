//! Real values that belljar has seen, found wherever they turn up and in their common encodings.

use std::collections::BTreeMap;

use crate::scan::Span;
use crate::spelling::{base64_cores, escaped, percent_encoded};

/// A shorter value would match by chance.
pub(crate) const SHORTEST: usize = 6;

/// A shorter value counts only as a word of its own, and only as it is written.
const DISTINCTIVE: usize = 10;

const FILTER_BITS: u32 = 15;

#[derive(Clone, Default)]
pub(crate) struct Known {
    /// Spellings and their labels, by their first bytes.
    spellings: BTreeMap<[u8; 4], Vec<(String, String)>>,
    /// Which hashes of four bytes begin a spelling. Empty until a value is learned.
    filter: Vec<bool>,
}

impl Known {
    pub fn insert(&mut self, label: &str, value: &str) {
        self.filter.resize(1 << FILTER_BITS, false);
        for spelling in spellings(value) {
            let Some(head) = spelling.as_bytes().first_chunk().copied() else { continue };
            self.filter[slot(head)] = true;
            let alike = self.spellings.entry(head).or_default();
            if alike.iter().all(|(known, _)| *known != spelling) {
                alike.push((spelling, label.to_owned()));
            }
        }
    }

    pub fn collect<'a>(&'a self, text: &str, spans: &mut Vec<Span<'a>>) {
        if self.filter.is_empty() {
            return;
        }
        let bytes = text.as_bytes();
        for (start, head) in bytes.array_windows().enumerate() {
            if !self.filter[slot(*head)] {
                continue;
            }
            for (spelling, label) in self.spellings.get(head).into_iter().flatten() {
                let end = start + spelling.len();
                let is_apart = || {
                    !bytes[..start].last().is_some_and(u8::is_ascii_alphanumeric)
                        && !bytes.get(end).is_some_and(u8::is_ascii_alphanumeric)
                };
                if bytes[start..].starts_with(spelling.as_bytes())
                    && (spelling.len() >= DISTINCTIVE || is_apart())
                {
                    spans.push(Span { range: start..end, kind: label });
                }
            }
        }
    }
}

fn slot(head: [u8; 4]) -> usize {
    (u32::from_le_bytes(head).wrapping_mul(0x9e37_79b1) >> (32 - FILTER_BITS)) as usize
}

fn spellings(value: &str) -> Vec<String> {
    let mut all = vec![value.to_owned(), escaped(value), percent_encoded(value)];
    if value.len() >= DISTINCTIVE {
        all.extend(base64_cores(value.as_bytes()));
    }
    all
}
