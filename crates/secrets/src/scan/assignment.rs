//! Values whose names announce them: `TOKEN=…`, `"password": "…"`, `Authorization: …`.
//!
//! The hard part is to leave `token = getToken()` and `password: string` alone.

use std::ops::Range;

use belljar_catalog::variables::{SecretName, secret_name};

use super::{Span, quoted_at, run_end};
use crate::redact::MARKER;
use crate::value::{fits_name, has, has_letters_and_digits, is_placeholder, is_random};

/// The secret after the `:` or `=` at `separator`, if there is one.
pub(super) fn value_after(text: &str, separator: usize) -> Option<Span<'static>> {
    let bytes = text.as_bytes();
    let after = match bytes[separator..] {
        [b':', b':', ..] | [b'=', b'=', ..] => return None,
        [b':', b'=', ..] | [b'=', b'>', ..] => separator + 2,
        _ => separator + 1,
    };
    let name = name_before(bytes, separator)?;
    let assignment = Assignment {
        text,
        is_tight: bytes[separator] == b'='
            && name.end == separator
            && bytes.get(after) != Some(&b' '),
        is_colon: bytes[separator] == b':' && after == separator + 1,
        start: run_end(text, after, |byte| byte == b' ' || byte == b'\t'),
        name: &text[name.clone()],
        before: &text[..name.start],
    };
    let Some(kind) = may_be_secret(assignment.name).then(|| secret_name(assignment.name)).flatten()
    else {
        return assignment.signed_query();
    };
    if assignment.before.ends_with(MARKER) {
        return None;
    }
    let range = assignment.header().or_else(|| assignment.literal(kind))?;
    Some(Span { range, kind: if kind == SecretName::Password { "password" } else { "secret" } })
}

struct Assignment<'a> {
    text: &'a str,
    before: &'a str,
    name: &'a str,
    /// Where the value begins.
    start: usize,
    /// `name=value` without spaces, as in a shell, a query or a connection string.
    is_tight: bool,
    is_colon: bool,
}

impl Assignment<'_> {
    /// What follows `Bearer` or `Basic`, or all of a `Cookie` header.
    fn header(&self) -> Option<Range<usize>> {
        let text = self.text;
        let start = quoted_at(text, self.start).map_or(self.start, |inside| inside.start);
        let is_in_header = |byte: u8| byte >= b' ' && !b"\"'`\\".contains(&byte);
        if self.name.get(self.name.len().saturating_sub(6)..)?.eq_ignore_ascii_case("cookie") {
            let value = &text[start..run_end(text, start, is_in_header)];
            let (name, rest) = value.split_once('=')?;
            let first = rest.split(';').next()?;
            let is_cookie = self.is_colon && !name.contains([' ', '(']) && !is_placeholder(first);
            return (is_cookie && has_letters_and_digits(rest))
                .then_some(start..start + value.len());
        }
        let scheme_end = run_end(text, start, |byte| byte.is_ascii_alphabetic());
        let is_scheme = ["bearer", "basic", "token", "bot", "apikey", "negotiate"]
            .iter()
            .any(|scheme| text[start..scheme_end].eq_ignore_ascii_case(scheme));
        if !is_scheme || !text[scheme_end..].starts_with(' ') {
            return None;
        }
        let start = scheme_end + 1;
        let range =
            start..run_end(text, start, |byte| is_in_header(byte) && !b" ,;".contains(&byte));
        let value = &text[range.clone()];
        let is_word = value.len() < 16 && value.bytes().all(|byte| byte.is_ascii_lowercase());
        (value.len() >= 6 && !is_word && !value.contains(['(', '?']) && !is_placeholder(value))
            .then_some(range)
    }

    fn literal(&self, kind: SecretName) -> Option<Range<usize>> {
        let quoted = quoted_at(self.text, self.start);
        let is_quoted = quoted.is_some();
        let range = quoted.unwrap_or_else(|| self.bare());
        let value = &self.text[range.clone()];
        let is_secret = fits_name(kind, value)
            && match (self.is_for_a_shell(), is_quoted) {
                (true, _) => kind > SecretName::Key || has_letters_and_digits(value),
                (false, true) => is_secret_string(kind, self.name, value),
                (false, false) => self.is_bare_secret(kind, &range),
            };
        is_secret.then_some(range)
    }

    fn bare(&self) -> Range<usize> {
        let stops: &[u8] = match self.before.as_bytes().last() {
            Some(b'?' | b'&') => b"\"'`\\&#)<>",
            _ if self.is_for_a_shell() => b"\"'`\\;|<>",
            _ => b"\"'`\\;,",
        };
        let end = run_end(self.text, self.start, |byte| byte > b' ' && !stops.contains(&byte));
        let word = self.text[self.start..end].split("&&").next().unwrap_or_default();
        self.start..self.start + word.trim_end_matches(['&', ',']).len()
    }

    /// A variable, a flag, or a part of a query or a connection string, whose value is no expression.
    fn is_for_a_shell(&self) -> bool {
        self.is_tight
            && !self.name.contains('.')
            && (!has(self.name, u8::is_ascii_lowercase)
                || self.name.starts_with('-')
                || self.before.ends_with(['?', '&'])
                || self.before.ends_with("/:")
                || (self.before.ends_with(';') && self.name.starts_with(char::is_uppercase)))
    }

    /// In a settings file a bare word is the value itself; in code it is a variable or a type.
    fn is_bare_secret(&self, kind: SecretName, range: &Range<usize>) -> bool {
        let value = &self.text[range.clone()];
        let is_expression = value.contains(['(', ')', '[', ']', '<', '{', '}'])
            || value.contains("::")
            || value.contains("->")
            || value.starts_with(['&', '*', '!', '$', '@', '/', '+', '-']) && !is_random(value, 10)
            || is_member_access(value);
        if is_expression {
            return false;
        }
        if is_random(value, 16) && (has(value, u8::is_ascii_digit) || value.len() >= 32) {
            return true;
        }
        let rest = self.text[range.end..].trim_start_matches(' ');
        let ends_setting = self.text[range.end..].starts_with(['"', '\'', '\\'])
            || rest.is_empty()
            || rest.starts_with(['\n', '\r', '#'])
            || self.is_tight && !rest.starts_with([',', ';']);
        let is_variable = secret_name(value).is_some() && !has(value, u8::is_ascii_digit)
            || value.contains('_') && !has(value, u8::is_ascii_digit);
        if ends_setting && kind == SecretName::Password && is_random(value, 8) {
            return true;
        }
        if !ends_setting || is_variable {
            return false;
        }
        let is_word = value.bytes().all(|byte| byte.is_ascii_alphabetic());
        match kind {
            SecretName::Password if is_word => {
                let starts_line = self.before.trim_end_matches([' ', '-']).ends_with('\n')
                    || self.before.is_empty();
                starts_line
                    && !self.name.starts_with("self.")
                    && !has(value, u8::is_ascii_uppercase)
                    && value.len() >= if self.is_colon || self.is_tight { 7 } else { 10 }
                    && !matches!(value, "boolean" | "unknown" | "required" | "optional")
            }
            SecretName::Password => value.len() >= 6 && has(value, u8::is_ascii_alphanumeric),
            SecretName::Token => {
                value.len() >= 8 && (has_letters_and_digits(value) || value.contains('-'))
            }
            _ => false,
        }
    }

    /// `?key=…` and `&sig=…` are secret only in a URL.
    fn signed_query(&self) -> Option<Span<'static>> {
        let is_signature = self.is_tight
            && self.before.ends_with(['?', '&'])
            && (matches!(self.name, "key" | "sig") || self.name.ends_with("ignature"));
        let range = is_signature.then(|| self.bare())?;
        is_random(&self.text[range.clone()], 16).then_some(Span { range, kind: "secret" })
    }
}

/// `process.env.API_KEY` or `this.options?.secret`, but not a token with dots in it.
fn is_member_access(value: &str) -> bool {
    let is_generated = |part: &str| is_random(part, 12) && has(part, u8::is_ascii_digit);
    value.contains('.')
        && !value.contains(['!', '@', '#', '%'])
        && !value.split('.').any(is_generated)
}

/// A string in code is often the name of a secret, or a message about one.
fn is_secret_string(kind: SecretName, name: &str, value: &str) -> bool {
    let letters = |text: &str| text.to_ascii_lowercase().replace(['-', '_'], "");
    if letters(name) == letters(value) {
        return false;
    }
    let is_constant = value.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    let is_name = !has(value, u8::is_ascii_digit)
        && (is_constant
            || value.len() < 24 && secret_name(value).is_some() && !value.contains('-'));
    match kind {
        _ if is_name || value.starts_with([' ', ',', ')']) || value.ends_with(' ') => false,
        SecretName::Password if value.contains(' ') => {
            value.is_ascii() && !value.to_ascii_lowercase().contains("pass")
        }
        SecretName::Password => value.len() >= 4,
        _ if value.contains(' ') || !value.is_ascii() => false,
        SecretName::Token => {
            let is_also_a_common_word =
                ["token", "credentials"].iter().any(|word| name.eq_ignore_ascii_case(word));
            is_random(value, 16)
                || value.len() >= 8 && has_letters_and_digits(value)
                || value.len() >= 12 && !is_also_a_common_word && !value.contains(['.', '/', ':'])
        }
        _ => is_random(value, 16) && has(value, u8::is_ascii_digit),
    }
}

/// The name before a separator, past any spaces and the end of `["name"]`.
fn name_before(bytes: &[u8], separator: usize) -> Option<Range<usize>> {
    let back = |end: usize, limit: usize, fits: fn(&u8) -> bool| {
        end - bytes[..end].iter().rev().take(limit).take_while(|byte| fits(byte)).count()
    };
    let end = back(separator, 40, |byte| matches!(byte, b' ' | b'\t'));
    let end = back(end, 3, |byte| matches!(byte, b'"' | b'\'' | b'\\' | b']'));
    let start =
        back(end, 96, |byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.'));
    // The `n` of an escaped line break is no part of the name.
    let start = start + usize::from(bytes[..start].ends_with(b"\\"));
    (end >= start + 3).then_some(start..end)
}

/// Every secret name has one of these pairs of letters, and few other names do.
fn may_be_secret(name: &str) -> bool {
    name.as_bytes().windows(2).any(|pair| {
        matches!(
            &[pair[0] | 0x20, pair[1] | 0x20],
            b"ke"
                | b"ss"
                | b"cr"
                | b"pw"
                | b"au"
                | b"ki"
                | b"wt"
                | b"ph"
                | b"pa"
                | b"mn"
                | b"lt"
                | b"pp"
                | b"sk"
                | b"be"
        )
    })
}
