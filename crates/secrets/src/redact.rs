//! Replaces secrets with markers that tell them apart without telling what they are.

use std::borrow::Cow;
use std::fmt;

use belljar_catalog::variables::secret_name;

use crate::known::{self, Known};
use crate::scan::{self, Span};
use crate::value::{has, is_named_secret, is_placeholder};

/// How every marker begins.
pub const MARKER: &str = "[redacted:";

const ID_LENGTH: usize = 8;
const LONGEST_KIND: usize = 64;

/// Making one costs nothing, and redacting takes time in proportion to the text.
#[derive(Clone)]
pub struct Redactor {
    key: [u8; 32],
    known: Known,
}

/// What a marker says. It is written as `[redacted:github-token:1a2b3c4d]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Redaction<'a> {
    /// The form of the secret, or the name under which it was learned.
    pub kind: &'a str,
    /// A keyed hash: the same for the same value, and useless for guessing it without the key.
    pub id: &'a str,
}

impl Redactor {
    pub fn new(key: [u8; 32]) -> Self {
        Self { key, known: Known::default() }
    }

    /// Has a real value redacted wherever it appears, unless it is so common that text would suffer.
    pub fn learn(&mut self, label: &str, value: &str) {
        let label: String =
            label.chars().map(|c| if is_in_kind(c) { c } else { '-' }).take(LONGEST_KIND).collect();
        let value = value.trim();
        let inside: Vec<_> =
            scan::secrets(value).into_iter().map(|span| &value[span.range]).collect();
        let lines = value.lines().filter(|line| line.len() >= 40 && !line.contains(' '));
        for part in [value].into_iter().chain(inside).chain(lines) {
            let is_a_word =
                part.len() < 12 && !has(part, u8::is_ascii_digit) && secret_name(part).is_some();
            if part.len() >= known::SHORTEST && !is_placeholder(part) && !is_a_word {
                self.known.insert(&label, part);
            }
        }
    }

    pub fn redact<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.redact_with(text, None)
    }

    /// Redacts the value of a variable, or of a key in JSON, whose name may give it away.
    pub fn redact_named<'t>(&self, name: &str, value: &'t str) -> Cow<'t, str> {
        let whole = Span { range: 0..value.len(), kind: "secret" };
        self.redact_with(value, is_named_secret(name, value).then_some(whole))
    }

    /// Redacts a command's arguments, where `--password` gives away the one after it.
    pub fn redact_args<'t>(&self, arguments: &'t [impl AsRef<str>]) -> Vec<Cow<'t, str>> {
        let arguments: Vec<&str> = arguments.iter().map(AsRef::as_ref).collect();
        let announced = scan::secret_arguments(&arguments);
        arguments
            .into_iter()
            .zip(announced)
            .map(|(text, span)| self.redact_with(text, span))
            .collect()
    }

    fn redact_with<'t>(&self, text: &'t str, announced: Option<Span<'_>>) -> Cow<'t, str> {
        let mut spans = Vec::new();
        if text.len() >= known::SHORTEST {
            self.known.collect(text, &mut spans);
            scan::collect(text, &mut spans);
        }
        spans.extend(announced);
        if spans.is_empty() {
            return text.into();
        }
        let mut redacted = String::with_capacity(text.len());
        let mut done = 0;
        for Span { range, kind } in scan::merged(spans) {
            let hash = blake3::keyed_hash(&self.key, text[range.clone()].as_bytes()).to_hex();
            redacted += &text[done..range.start];
            redacted += &Redaction { kind, id: &hash[..ID_LENGTH] }.to_string();
            done = range.end;
        }
        (redacted + &text[done..]).into()
    }
}

impl<'a> Redaction<'a> {
    /// The markers in a redacted text.
    pub fn find_all(text: &'a str) -> impl Iterator<Item = Self> {
        text.split(MARKER).skip(1).filter_map(|rest| {
            let (kind, rest) = rest.split_at(rest.find(|c| !is_in_kind(c))?);
            let (id, rest) = rest.strip_prefix(':')?.split_at_checked(ID_LENGTH)?;
            (rest.starts_with(']') && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
                .then_some(Self { kind, id })
        })
    }
}

impl fmt::Display for Redaction<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{MARKER}{}:{}]", self.kind, self.id)
    }
}

fn is_in_kind(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}
