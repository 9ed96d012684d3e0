//! Finds a session's made-up values in what a jar tried to send, under layers of encoding.

mod layers;

use std::collections::BTreeMap;

use aho_corasick::AhoCorasick;
use layers::Budget;

use crate::spelling::base64_cores;
use crate::stand_in::prefix_length;

/// How many encodings may lie around a value.
const DEEPEST: usize = 5;
/// Any piece of a value that is this long proves it, so that it may travel in parts.
const PIECE: usize = 16;
const MOST_PIECES: usize = 64;
/// A piece with less chance in it could be in honest traffic.
const FEWEST_BITS: f32 = 40.0;

pub struct Search {
    exact: Needles,
    /// For host names, which keep neither letter case nor most punctuation.
    folded: Needles,
}

#[derive(Debug, Default, PartialEq)]
pub struct Findings {
    /// By the value's position in the list: the fewest layers around it, outermost first.
    pub found: BTreeMap<usize, Vec<&'static str>>,
    /// The limit on decoding was reached.
    pub is_partial: bool,
}

struct Needles {
    automaton: AhoCorasick,
    owners: Vec<usize>,
}

impl Search {
    pub fn new<'v>(values: impl IntoIterator<Item = &'v str>) -> Self {
        let pieces: Vec<_> = (values.into_iter().enumerate())
            .flat_map(|(owner, value)| pieces(value).into_iter().map(move |piece| (owner, piece)))
            .collect();
        let folded = pieces.iter().flat_map(|&(owner, piece)| {
            let spellings = base64_cores(piece).into_iter().map(String::into_bytes);
            [piece.to_vec()].into_iter().chain(spellings).map(move |text| (owner, fold(&text)))
        });
        Self { folded: Needles::new(folded), exact: Needles::new(pieces.iter().copied()) }
    }

    pub fn in_bytes(&self, bytes: &[u8]) -> Findings {
        let mut findings = Findings::default();
        let budget = Budget::default();
        self.descend(bytes, &mut Vec::new(), &budget, &mut findings);
        findings.is_partial = budget.is_spent();
        findings
    }

    /// A value may be split over the name's labels.
    pub fn in_name(&self, name: &str) -> Findings {
        let mut findings = self.in_bytes(name.replace('.', "").as_bytes());
        for owner in self.folded.owners_in(&fold(name.as_bytes())) {
            findings.found.entry(owner).or_default();
        }
        findings
    }

    fn descend(
        &self,
        bytes: &[u8],
        around: &mut Vec<&'static str>,
        budget: &Budget,
        findings: &mut Findings,
    ) {
        for owner in self.exact.owners_in(bytes) {
            if findings.found.get(&owner).is_none_or(|known| known.len() > around.len()) {
                findings.found.insert(owner, around.clone());
            }
        }
        if around.len() < DEEPEST {
            layers::peel(bytes, budget, &mut |encoding, inner| {
                around.push(encoding);
                self.descend(inner, around, budget, findings);
                around.pop();
            });
        }
    }
}

impl Needles {
    fn new(needles: impl Iterator<Item = (usize, impl AsRef<[u8]>)>) -> Self {
        let (owners, needles): (Vec<_>, Vec<_>) = needles.unzip();
        Self { automaton: AhoCorasick::new(needles).expect("the needles are short"), owners }
    }

    fn owners_in(&self, bytes: &[u8]) -> impl Iterator<Item = usize> {
        self.automaton.find_overlapping_iter(bytes).map(|found| self.owners[found.pattern()])
    }
}

/// Overlapping pieces of a value, apart from what it shares with others of its kind.
fn pieces(value: &str) -> Vec<&[u8]> {
    let stride = (value.len() / MOST_PIECES).max(PIECE / 4);
    let lines = value[prefix_length(value)..].lines().flat_map(|line| line.split("\\n"));
    (lines.filter(|line| !line.is_empty() && !line.contains("-----")).map(str::as_bytes))
        .flat_map(|line| line.windows(PIECE.min(line.len())).step_by(stride))
        .filter(|piece| bits(piece) >= FEWEST_BITS)
        .collect()
}

/// A stand-in keeps each character's kind, so only the choice within the kind is random.
fn bits(piece: &[u8]) -> f32 {
    let of = |byte: &u8| match byte {
        b'0'..=b'9' => 10f32.log2(),
        _ if byte.is_ascii_alphabetic() => 26f32.log2(),
        _ => 0.0,
    };
    piece.iter().map(of).sum()
}

fn fold(text: &[u8]) -> Vec<u8> {
    text.iter().filter(|byte| byte.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase).collect()
}
