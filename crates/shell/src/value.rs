//! A word or a stream: its text as far as that is known, and where the rest comes from.

use std::collections::BTreeSet;

use crate::limits::STEP;
use crate::{Source, Target, UNKNOWN};

const DOUBT: &str = "\n\u{fffd}\n";

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Value {
    pub text: String,
    /// Whether it stands for the file names that its wildcards match.
    pub pattern: bool,
    pub from: BTreeSet<Source>,
}

impl Value {
    pub fn known(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn unknown() -> Self {
        Self::known(UNKNOWN)
    }

    pub fn from(source: Source) -> Self {
        Self { from: [source].into(), ..Self::unknown() }
    }

    /// The name of each file of a target.
    pub fn naming(target: &Target) -> Self {
        Self { pattern: target.pattern, ..Self::known(&target.path) }
    }

    pub fn join<'a>(values: impl IntoIterator<Item = &'a Self>, separator: &str) -> Self {
        let mut joined = Self::default();
        for (index, value) in values.into_iter().enumerate() {
            if index > 0 {
                joined.text.push_str(separator);
            }
            joined.append(value);
        }
        joined
    }

    pub fn append(&mut self, other: &Self) {
        self.text.push_str(&other.text);
        self.pattern |= other.pattern;
        self.from.extend(other.from.iter().cloned());
    }

    /// A part or a variant of this value.
    pub fn with_text(&self, text: impl Into<String>) -> Self {
        let text = text.into();
        // Known text comes from nowhere, as `Authorization:` does in `Authorization: $TOKEN`.
        let from = if text.contains(UNKNOWN) { self.from.clone() } else { BTreeSet::new() };
        Self { text, pattern: self.pattern, from }
    }

    /// The same data in a form that is not known.
    pub fn obscured(&self) -> Self {
        Self { from: self.from.clone(), ..Self::unknown() }
    }

    /// Lines of which some may be gone or changed. They stay, to be judged, beside an unknown one.
    pub fn in_doubt(mut self) -> Self {
        if !self.text.ends_with(DOUBT) {
            self.text.truncate(self.text.trim_end_matches('\n').len());
            self.text.push_str(DOUBT);
        }
        self
    }

    /// The text, as it was before any doubt.
    pub fn likely_text(&self) -> String {
        self.text.strip_suffix(DOUBT).map_or_else(|| self.text.clone(), |text| format!("{text}\n"))
    }

    pub fn is_known(&self) -> bool {
        !self.text.contains(UNKNOWN)
    }

    /// Whether, as a file's name, it means the standard input.
    pub fn names_input(&self) -> bool {
        matches!(self.text.as_str(), "-" | "/dev/stdin" | "/dev/fd/0" | "/proc/self/fd/0")
    }

    pub fn sources(&self) -> Vec<Source> {
        self.from.iter().cloned().collect()
    }

    /// What handling it once counts as.
    pub fn cost(&self) -> usize {
        self.text.len() + STEP * (1 + self.from.len())
    }
}
