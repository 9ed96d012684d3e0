//! Finds secrets in any text. Each pass is linear, and none needs anything built beforehand.

mod assignment;
mod flags;

use std::ops::Range;

use belljar_catalog::tokens::{WEBHOOKS, may_begin_token, token_at};
use memchr::{memchr2_iter, memmem};

pub(crate) use self::flags::secret_arguments;
use crate::redact::MARKER;
use crate::url::Url;
use crate::value::{has_letters_and_digits, is_placeholder, is_random};

/// Where a secret is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Span<'a> {
    pub range: Range<usize>,
    pub kind: &'a str,
}

/// The secrets in a text, in order and apart.
pub(crate) fn secrets(text: &str) -> Vec<Span<'static>> {
    let mut spans = Vec::new();
    collect(text, &mut spans);
    merged(spans)
}

/// Adds what it finds, in any order. Where two spans are the same, the first names the kind.
pub(crate) fn collect(text: &str, spans: &mut Vec<Span<'_>>) {
    private_keys(text, spans);
    tokens(text.as_bytes(), spans);
    separators(text, spans);
    flags::in_text(text, spans);
    phrases(text, spans);
}

/// Sorts spans and joins those that overlap.
pub(crate) fn merged(mut spans: Vec<Span<'_>>) -> Vec<Span<'_>> {
    spans.sort_by_key(|span| span.range.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
        }
        overlaps
    });
    spans
}

fn tokens(text: &[u8], spans: &mut Vec<Span<'_>>) {
    let mut from = 0;
    while let Some(offset) = text[from..].windows(3).position(may_begin_token) {
        let start = from + offset;
        from = start + 1;
        if begins_word(text, start)
            && let Some((format, length)) = token_at(&text[start..])
        {
            from = start + length;
            spans.push(Span { range: start..from, kind: format.kind });
        }
    }
}

/// An escape such as `\n` or `%3D`, or a flag such as `-p`, ends in a letter but begins a word.
fn begins_word(text: &[u8], at: usize) -> bool {
    match text[..at] {
        [.., b'\\', _] | [.., b'%', _, _] | [.., b' ', b'-', _] | [b'-', _] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

/// Looks at each `:` and `=` for a URL or a named value.
fn separators(text: &str, spans: &mut Vec<Span<'_>>) {
    const JUDGED: usize = 160;
    let mut done = 0;
    for at in memchr2_iter(b':', b'=', text.as_bytes()) {
        if at < done {
            continue;
        }
        let found = if text[at..].starts_with("://") {
            in_url(text, at)
        } else {
            // A value is judged by its start, or a long word full of names would be read once for each.
            let start = &text[..text.floor_char_boundary(at + JUDGED)];
            assignment::value_after(start, at)
                .map(|span| assignment::value_after(text, at).unwrap_or(span))
        };
        if let Some(span) = found {
            done = span.range.end;
            spans.push(span);
        }
    }
}

fn in_url(text: &str, colon: usize) -> Option<Span<'static>> {
    let url = Url::at(text, colon);
    let Some(userinfo) = url.userinfo.clone() else {
        let hook = WEBHOOKS.iter().find(|hook| text[url.host_at..].starts_with(**hook))?;
        let start = url.host_at + hook.len();
        let range =
            start..run_end(text, start, |b| b.is_ascii_alphanumeric() || b"/-_:".contains(&b));
        return (range.len() >= 12 && has_letters_and_digits(&text[range.clone()]))
            .then_some(Span { range, kind: "webhook" });
    };
    let (user, password) =
        text[userinfo.clone()].split_once(':').unwrap_or((&text[userinfo.clone()], ""));
    if text[userinfo.clone()].contains(MARKER) {
        return None;
    }
    if is_random(user, 16) && !is_placeholder(user) {
        return Some(Span { range: userinfo, kind: "url-token" });
    }
    let is_local_default = url.is_loopback() && password == user;
    (!is_placeholder(password) && !is_local_default).then_some(Span {
        range: userinfo.end - password.len()..userinfo.end,
        kind: "url-password",
    })
}

/// The base64 between a private key's first and last lines, even when cut short or in a string.
fn private_keys(text: &str, spans: &mut Vec<Span<'_>>) {
    let mut done = 0;
    for at in occurrences(text, "-----BEGIN ") {
        let label = at + "-----BEGIN ".len();
        let label_end = run_end(text, label, |b| b.is_ascii_alphanumeric() || b == b' ');
        if at < done || !text[label..label_end].contains("PRIVATE KEY") {
            continue;
        }
        if let Some(range) = key_body(text, label_end) {
            done = range.end;
            spans.push(Span { range, kind: "private-key" });
        }
    }
}

fn key_body(text: &str, from: usize) -> Option<Range<usize>> {
    /// Room for the headers of an encrypted key, or for the quotes and indentation between lines.
    const LONGEST_GAP: usize = 160;
    const SHORTEST_LINE: usize = 24;
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
    let bytes = text.as_bytes();
    let mut body: Option<Range<usize>> = None;
    let (mut at, mut last_line_end, mut last_word_end) = (from, from, from);
    while at < bytes.len() && at - last_line_end <= LONGEST_GAP {
        if bytes[at..].starts_with(b"-----END") {
            return body.map(|body| body.start..last_word_end);
        }
        if !is_base64(bytes[at]) {
            at += if bytes[at] == b'\\' { 2 } else { 1 };
            continue;
        }
        let end = run_end(text, at, is_base64);
        if end - at >= SHORTEST_LINE {
            body = Some(body.map_or(at, |body| body.start)..end);
            last_line_end = end;
        }
        if end - at > 1 {
            last_word_end = end;
        }
        at = end;
    }
    body
}

/// Secrets that follow a set phrase, with no `:` or `=` to mark them.
fn phrases(text: &str, spans: &mut Vec<Span<'_>>) {
    let bytes = text.as_bytes();
    let mut after = |phrase: &str, kind, fits: &dyn Fn(usize, &str) -> bool| {
        for at in occurrences(text, phrase) {
            let range = word_at(text, at + phrase.len());
            if !is_placeholder(&text[range.clone()]) && fits(range.start, &text[range.clone()]) {
                spans.push(Span { range, kind });
            }
        }
    };
    let is_quoted = |start: usize, _: &str| bytes[start - 1] == b'\'';
    after("Bearer ", "token", &|_, word| word.len() >= 16 && has_letters_and_digits(word));
    after("IDENTIFIED BY ", "password", &is_quoted);
    after(" PASSWORD ", "password", &is_quoted);
    after("<password>", "password", &|start, word| text[start + word.len()..].starts_with("</"));
    // A line of `.netrc`: machine HOST login NAME password SECRET.
    after(" password ", "password", &|start, _| {
        line_before(text, start).split_whitespace().rev().nth(2) == Some("login")
    });
}

/// Most texts are short and lack the phrase, which `contains` tells without preparing a searcher.
fn occurrences<'a>(text: &'a str, phrase: &'a str) -> impl Iterator<Item = usize> + 'a {
    let is_possible = text.len() > 512 || text.contains(phrase);
    is_possible.then(|| memmem::find_iter(text.as_bytes(), phrase)).into_iter().flatten()
}

/// How far a value is followed when nothing ends it sooner.
const LONGEST_VALUE: usize = 8192;

/// The shell word at `start`, without its quotes.
fn word_at(text: &str, start: usize) -> Range<usize> {
    quoted_at(text, start).unwrap_or_else(|| {
        start..run_end(text, start, |byte| byte > b' ' && !b"\"'`;&|<>()\\".contains(&byte))
    })
}

/// The inside of the one-line string that opens at `start`, with a plain or an escaped quote.
fn quoted_at(text: &str, start: usize) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    let quote: &[u8] = match bytes.get(start..)? {
        [b'"' | b'\'', ..] => &bytes[start..=start],
        [b'\\', b'"', ..] => b"\\\"",
        _ => return None,
    };
    let inside = start + quote.len();
    let mut at = inside;
    while at < bytes.len().min(inside + LONGEST_VALUE) && bytes[at] != b'\n' {
        if bytes[at] == quote[0] && bytes[at..].starts_with(quote) {
            return Some(inside..at);
        }
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    // A text may have been cut short.
    (at >= bytes.len()).then_some(inside..bytes.len())
}

fn run_end(text: &str, start: usize, fits: impl Fn(u8) -> bool) -> usize {
    let length =
        text.as_bytes()[start..].iter().take(LONGEST_VALUE).take_while(|b| fits(**b)).count();
    text.floor_char_boundary(start + length)
}

/// As much of the line before `at` as a command's name and flags take.
fn line_before(text: &str, at: usize) -> &str {
    let window = &text[text.ceil_char_boundary(at.saturating_sub(400))..at];
    window.rsplit('\n').next().unwrap_or(window)
}
