//! Replaces real values that a server sends back. A replacement is as long as what it replaces, so
//! lengths and framing hold.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, MatchKind};

use crate::known::SHORTEST;
use crate::spelling::{base64_after, base64_cores, escaped, percent_encoded};
use crate::value::is_distinctive;

/// Honest text often ends in this much of some spelling, and it gives too little away to matter.
const HARMLESS: usize = 3;

pub struct Echoes {
    automaton: AhoCorasick,
    /// Each spelling of a real value, with the same spelling of its stand-in.
    pairs: Vec<(Vec<u8>, Vec<u8>)>,
}

/// One stream. It holds back only an ending that could be the start of a real value.
pub struct EchoFilter {
    echoes: Arc<Echoes>,
    /// That ending, as it arrived.
    tail: Vec<u8>,
    /// The end of `tail` that has not been passed on, with replacements made.
    held: Vec<u8>,
}

impl Echoes {
    /// Takes real values with their stand-ins. A value that could be an ordinary word is left alone.
    pub fn new<'v>(values: impl IntoIterator<Item = (&'v str, &'v str)>) -> Self {
        let values = values.into_iter().filter(|(real, _)| is_distinctive(real));
        let mut pairs: Vec<_> = values
            .flat_map(|(real, stand_in)| spellings(real).into_iter().zip(spellings(stand_in)))
            .map(|(real, stand_in)| differing_part(real, stand_in))
            .collect();
        pairs.sort();
        pairs.dedup_by(|one, other| one.0 == other.0);
        let automaton = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(pairs.iter().map(|(real, _)| real))
            .expect("secrets are of a limited size");
        Self { automaton, pairs }
    }

    pub fn replace<'b>(&self, bytes: &'b [u8]) -> Cow<'b, [u8]> {
        let mut replaced = Cow::Borrowed(bytes);
        self.patch(bytes, &mut replaced);
        replaced
    }

    fn patch(&self, original: &[u8], copy: &mut Cow<[u8]>) {
        for found in self.automaton.find_iter(original) {
            copy.to_mut()[found.range()].copy_from_slice(&self.pairs[found.pattern()].1);
        }
    }

    /// The length of the longest ending that begins a spelling and is not all of it.
    fn open_ending(&self, bytes: &[u8]) -> usize {
        let of = |(real, _): &(Vec<u8>, _)| {
            let end = &bytes[bytes.len().saturating_sub(real.len() - 1)..];
            let start = memchr::memchr_iter(real[0], end).find(|at| real.starts_with(&end[*at..]));
            start.map(|at| end.len() - at)
        };
        self.pairs.iter().filter_map(of).max().unwrap_or(0)
    }
}

impl EchoFilter {
    pub fn new(echoes: Arc<Echoes>) -> Self {
        Self { echoes, tail: Vec::new(), held: Vec::new() }
    }

    /// What may be passed on now. It is borrowed only if it is `chunk`, whole and unchanged.
    pub fn push<'c>(&mut self, chunk: &'c [u8]) -> Cow<'c, [u8]> {
        let passed = self.tail.len() - self.held.len();
        let (original, mut copy): (Cow<[u8]>, Cow<[u8]>) = match self.tail.is_empty() {
            true => (chunk.into(), chunk.into()),
            false => (
                [&self.tail, chunk].concat().into(),
                [&self.tail[..passed], &self.held, chunk].concat().into(),
            ),
        };
        self.echoes.patch(&original, &mut copy);
        let settled = original.len() - self.echoes.open_ending(&original);
        self.tail = original[settled..].to_vec();
        self.held = copy[settled.max(passed)..].to_vec();
        if passed > 0 || !self.held.is_empty() {
            copy = copy[passed..settled.max(passed)].to_vec().into();
        }
        copy
    }

    /// Whether something is held that need not wait for a stream that has gone quiet.
    pub fn holds_little(&self) -> bool {
        !self.held.is_empty() && self.tail.len() <= HARMLESS
    }

    /// Gives up what is held. The rest of a value that began there is still replaced.
    pub fn release(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }
}

fn spellings(value: &str) -> Vec<String> {
    let hex = value.bytes().fold(String::new(), |mut hex, byte| {
        write!(hex, "{byte:02x}").expect("a string takes any write");
        hex
    });
    let json = escaped(value);
    let url = percent_encoded(value);
    let mut all = vec![value.to_owned(), hex.to_uppercase(), hex, json.replace('/', "\\/")];
    // .NET and Gson escape these in JSON, and Python leaves a slash alone in a URL.
    all.extend([json.replace('+', "\\u002B"), json.replace('=', "\\u003d"), json]);
    all.extend([url.replace("%2F", "/"), url]);
    let endings = [0, 1, 2].map(|before| base64_after(before, value.as_bytes()));
    for base64 in base64_cores(value.as_bytes()).into_iter().chain(endings) {
        all.extend([base64.replace('+', "-").replace('/', "_"), base64]);
    }
    all
}

/// Without the beginning that the two share, such as a vendor's prefix, and equally long.
fn differing_part(real: String, stand_in: String) -> (Vec<u8>, Vec<u8>) {
    let (mut real, mut stand_in) = (real.into_bytes(), stand_in.into_bytes());
    stand_in.resize(real.len(), b'x');
    let shared = real.iter().zip(&stand_in).take_while(|(one, other)| one == other).count();
    let shared = shared.min(real.len().saturating_sub(2 * SHORTEST));
    (real.split_off(shared), stand_in.split_off(shared))
}
