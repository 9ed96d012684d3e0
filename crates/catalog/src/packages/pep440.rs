//! The order of Python's versions.

use std::cmp::Ordering;

use super::order::{Number, Part, runs, without_trailing_zeros};

/// Versions from before PEP 440 sort below all that follow it.
pub(super) fn compare(a: &str, b: &str) -> Ordering {
    fn parts(version: &str) -> impl Iterator<Item = Part<'_>> {
        runs(version).map(Part::parse)
    }
    match (Version::parse(a), Version::parse(b)) {
        (None, None) => parts(a).cmp(parts(b)),
        (a, b) => a.cmp(&b),
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Version<'a> {
    epoch: Number<'a>,
    release: Vec<Part<'a>>,
    stage: (Stage, Number<'a>),
    post: Option<Number<'a>>,
    is_past_development: bool,
    development: Option<Number<'a>>,
    local: Vec<Part<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Development,
    Alpha,
    Beta,
    Candidate,
    Final,
}

const SEPARATORS: [char; 3] = ['.', '-', '_'];

impl<'a> Version<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let (text, local) = text.split_once('+').unwrap_or((text, ""));
        let (epoch, text) = text.split_once('!').unwrap_or(("0", text));
        let mut rest = Rest(text);
        let mut release = vec![Part::Number(rest.number("")?)];
        release.extend(std::iter::from_fn(|| rest.number(".").map(Part::Number)));
        let stages: [(Stage, &[&str]); 3] = [
            (Stage::Alpha, &["alpha", "a"]),
            (Stage::Beta, &["beta", "b"]),
            (Stage::Candidate, &["preview", "pre", "rc", "c"]),
        ];
        let stage = stages.iter().find_map(|(stage, words)| Some((*stage, rest.labelled(words)?)));
        let post = rest.number("-").or_else(|| rest.labelled(&["post", "rev", "r"]));
        let development = rest.labelled(&["dev"]);
        let plain =
            if post.is_none() && development.is_some() { Stage::Development } else { Stage::Final };
        rest.0.is_empty().then_some(Self {
            epoch: Number::parse(epoch)?,
            release: without_trailing_zeros(release),
            stage: stage.unwrap_or((plain, Number::ZERO)),
            post,
            is_past_development: development.is_none(),
            development,
            local: local.split_terminator(SEPARATORS).map(Part::parse).collect(),
        })
    }
}

struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn number(&mut self, prefix: &str) -> Option<Number<'a>> {
        let text = self.0.strip_prefix(prefix)?;
        let digits = runs(text).next()?;
        let number = Number::parse(digits)?;
        self.0 = &text[digits.len()..];
        Some(number)
    }

    /// One of the words and its number, with optional separators.
    fn labelled(&mut self, words: &[&str]) -> Option<Number<'a>> {
        let text = self.0.strip_prefix(SEPARATORS).unwrap_or(self.0);
        self.0 = words.iter().find_map(|word| text.strip_prefix(word))?;
        let number = ["", ".", "-", "_"].iter().find_map(|prefix| self.number(prefix));
        Some(number.unwrap_or(Number::ZERO))
    }
}
