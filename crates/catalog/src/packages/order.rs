//! The order of SemVer, RubyGems, Composer and Maven versions.

use std::cmp::Ordering;

/// Digits without leading zeros, after their count, so that the derived order is numeric.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Number<'a>(usize, &'a str);

impl<'a> Number<'a> {
    pub const ZERO: Self = Self(0, "");

    pub fn parse(text: &'a str) -> Option<Self> {
        let digits = text.trim_start_matches('0');
        (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()))
            .then_some(Self(digits.len(), digits))
    }
}

/// A word sorts below every number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Part<'a> {
    Word(&'a str),
    Number(Number<'a>),
}

impl<'a> Part<'a> {
    const ZERO: Self = Self::Number(Number::ZERO);

    pub fn parse(text: &'a str) -> Self {
        Number::parse(text).map_or(Self::Word(text), Self::Number)
    }
}

pub(super) fn semver(a: &str, b: &str) -> Ordering {
    fn key(version: &str) -> (Vec<Part<'_>>, bool, Vec<Result<Number<'_>, &str>>) {
        let version = version.trim_start_matches(['=', 'v', 'V']);
        let version = version.split('+').next().unwrap_or(version);
        let (core, labels) = version.split_once('-').unwrap_or((version, ""));
        let core = without_trailing_zeros(core.split('.').map(Part::parse).collect());
        // Here numbers sort below words.
        let parts = labels.split('.').map(|label| Number::parse(label).ok_or(label));
        (core, labels.is_empty(), parts.collect())
    }
    key(a).cmp(&key(b))
}

pub(super) fn rubygems(a: &str, b: &str) -> Ordering {
    fn key(version: &str) -> Vec<Part<'_>> {
        let parts = version.split('.').flat_map(runs).map(Part::parse);
        release_then_rest(parts.collect())
    }
    let (a, b) = (a.replace('-', ".pre."), b.replace('-', ".pre."));
    padded(&key(&a), &key(&b), |_| Part::ZERO)
}

pub(super) fn composer(a: &str, b: &str) -> Ordering {
    fn key(version: &str) -> (Vec<Part<'_>>, u8, Vec<Part<'_>>) {
        let version = version.trim_start_matches('v').split('+').next().unwrap_or(version);
        let mut release: Vec<_> =
            version.split(['.', '-', '_']).flat_map(runs).map(Part::parse).collect();
        let mut rest = release.split_off(first_word(&release));
        let stability = match rest.first() {
            Some(Part::Word("alpha" | "a")) => 1,
            Some(Part::Word("beta" | "b")) => 2,
            Some(Part::Word("rc")) => 3,
            None | Some(Part::Word("stable")) => 4,
            Some(Part::Word("patch" | "pl" | "p")) => 5,
            Some(_) => 0,
        };
        if stability > 0 && !rest.is_empty() {
            rest.remove(0);
        }
        (without_trailing_zeros(release), stability, rest)
    }
    key(a).cmp(&key(b))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Token<'a> {
    /// A rank, and the word itself if Maven does not know it.
    Qualifier(u8, &'a str),
    AfterHyphen(Number<'a>),
    AfterDot(Number<'a>),
}

const RELEASE: Token = Token::Qualifier(5, "");

impl Token<'_> {
    /// What stands opposite this one when the other version has run out.
    fn null(&self) -> Self {
        match self {
            Self::Qualifier(..) => RELEASE,
            Self::AfterHyphen(_) => Self::AfterHyphen(Number::ZERO),
            Self::AfterDot(_) => Self::AfterDot(Number::ZERO),
        }
    }
}

pub(super) fn maven(a: &str, b: &str) -> Ordering {
    padded(&maven_tokens(a), &maven_tokens(b), Token::null)
}

fn maven_tokens(version: &str) -> Vec<Token<'_>> {
    fn trim(tokens: &mut Vec<Token>) {
        while tokens.len() > 1 && tokens.last().is_some_and(|last| *last == last.null()) {
            tokens.pop();
        }
    }
    let mut tokens = Vec::new();
    for group in version.split(['-', '_']) {
        for (nth, piece) in group.split('.').enumerate() {
            let parts: Vec<_> = runs(if piece.is_empty() { "0" } else { piece }).collect();
            for (at, part) in parts.iter().enumerate() {
                let token = match Number::parse(part) {
                    Some(n) if tokens.is_empty() || (nth > 0 && at == 0) => Token::AfterDot(n),
                    Some(n) => Token::AfterHyphen(n),
                    None => qualifier(part, at + 1 < parts.len()),
                };
                if !matches!(token, Token::AfterDot(_)) {
                    trim(&mut tokens);
                }
                tokens.push(token);
            }
        }
    }
    trim(&mut tokens);
    tokens
}

fn qualifier(word: &str, is_before_digit: bool) -> Token<'_> {
    let rank = match (word, is_before_digit) {
        ("alpha", _) | ("a", true) => 0,
        ("beta", _) | ("b", true) => 1,
        ("milestone", _) | ("m", true) => 2,
        ("rc" | "cr", _) => 3,
        ("snapshot", _) => 4,
        ("final" | "ga" | "release", _) => return RELEASE,
        ("sp", _) => 6,
        _ => return Token::Qualifier(7, word),
    };
    Token::Qualifier(rank, "")
}

/// Splits where digits meet other characters.
pub(super) fn runs(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let is_digit = text.chars().next()?.is_ascii_digit();
        let end = text.find(|c: char| c.is_ascii_digit() != is_digit).unwrap_or(text.len());
        let run;
        (run, text) = text.split_at(end);
        Some(run)
    })
}

pub(super) fn without_trailing_zeros(mut parts: Vec<Part>) -> Vec<Part> {
    while parts.last() == Some(&Part::ZERO) {
        parts.pop();
    }
    parts
}

/// Drops the zeros before the first word, so that 1.0.a is 1.a.
fn release_then_rest(mut parts: Vec<Part>) -> Vec<Part> {
    let rest = parts.split_off(first_word(&parts));
    [without_trailing_zeros(parts), rest].concat()
}

fn first_word(parts: &[Part]) -> usize {
    parts.iter().position(|part| matches!(part, Part::Word(_))).unwrap_or(parts.len())
}

fn padded<T: Copy + Ord>(a: &[T], b: &[T], opposite: impl Fn(&T) -> T) -> Ordering {
    let at =
        |own: &[T], other: &[T], at| own.get(at).copied().unwrap_or_else(|| opposite(&other[at]));
    let mut orders = (0..a.len().max(b.len())).map(|nth| at(a, b, nth).cmp(&at(b, a, nth)));
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}
