//! What a value looks like: a secret, or a setting, a path or a placeholder.

use belljar_catalog::tokens::token_at;
use belljar_catalog::variables::{SecretName, secret_name};

use crate::known::SHORTEST;
use crate::redact::MARKER;
use crate::scan;
use crate::url::Url;

/// Whether a variable should be kept from the jar, going by its name and by its value.
pub fn variable_is_secret(name: &str, value: &str) -> bool {
    is_named_secret(name, value) || !scan::secrets(value).is_empty()
}

/// Whether a value can be replaced wherever it appears, since no ordinary text holds it.
pub fn is_distinctive(value: &str) -> bool {
    value.len() >= 12 || value.len() >= SHORTEST && has_letters_and_digits(value)
}

/// Whether a value has the form of some vendor's token.
pub fn looks_issued(value: &str) -> bool {
    token_at(value.as_bytes()).is_some()
}

/// Whether the whole of a value is secret because of the name that it has.
pub(crate) fn is_named_secret(name: &str, value: &str) -> bool {
    secret_name(name).is_some_and(|kind| fits_name(kind, value.trim()))
}

/// Whether a literal value can be what its name announces.
pub(crate) fn fits_name(kind: SecretName, value: &str) -> bool {
    if is_placeholder(value) || is_switch(value) || is_path(value) || Url::parse(value).is_some() {
        return false;
    }
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    match kind {
        SecretName::Address => false,
        SecretName::Password => value.len() >= 3,
        _ if is_number => value.len() >= 9,
        SecretName::Token => value.len() >= 3,
        SecretName::Key => value.len() >= 8,
    }
}

/// Whether a value stands for a secret without being one, or is a default that everybody knows.
pub(crate) fn is_placeholder(value: &str) -> bool {
    #[rustfmt::skip]
    const DEFAULTS: &[&str] = &[
        "admin", "change-me", "change_me", "changeit", "changeme", "dummy", "example", "guest",
        "minioadmin", "mysql", "pass", "passwd", "password", "placeholder", "postgres", "redacted",
        "root", "test", "todo",
    ];
    let starts =
        |start: &str| value.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start));
    let is_wrapped = |open, close| value.starts_with(open) && value.ends_with(close);
    value.chars().all(|c| matches!(c, 'x' | 'X' | '*' | '.' | '-' | '_' | '…' | '•'))
        || DEFAULTS.iter().any(|default| value.eq_ignore_ascii_case(default))
        || ["your-", "your_", "your ", "op://", MARKER].into_iter().any(starts)
        || [('<', '>'), ('{', '}'), ('%', '%')]
            .into_iter()
            .any(|(open, close)| is_wrapped(open, close) && !value.contains('"'))
        || value == "%s"
        || value.ends_with("...")
        || is_reference(value)
}

/// `$TOKEN`, `${TOKEN}` or `$(command)`. Hiding these would hide what a command does.
fn is_reference(value: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|c: char| !c.is_ascii_digit() || name.len() == 1)
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && !(has(name, u8::is_ascii_lowercase) && has(name, u8::is_ascii_digit))
    };
    let encloses = |open: &str, close: char| {
        value.split_once(open).is_some_and(|(head, tail)| head.is_empty() || tail.contains(close))
    };
    value.strip_prefix('$').is_some_and(is_name)
        || value.starts_with('`')
        || encloses("$(", ')')
        || encloses("${", '}')
        || encloses("{{", '}')
}

pub(crate) fn is_switch(value: &str) -> bool {
    ["true", "false", "yes", "no", "on", "off", "null", "none", "nil", "undefined", "0", "1"]
        .iter()
        .any(|word| value.eq_ignore_ascii_case(word))
}

/// One base64 key in sixty-four begins with a slash, so that alone does not make a path.
pub(crate) fn is_path(value: &str) -> bool {
    ["./", "../", "~/", "/tmp/", "/home/", "/run/", "/var/"]
        .iter()
        .any(|start| value.starts_with(start))
        || (value.starts_with('/') && (value.contains('.') || !is_random(value, 12)))
}

/// Whether a value of at least `shortest` letters and digits looks generated rather than written.
pub(crate) fn is_random(value: &str, shortest: usize) -> bool {
    let (mut lower, mut upper, mut digits, mut hex, mut crossings) = (0, 0, 0, 0, 0);
    let mut previous = b' ';
    for byte in value.bytes() {
        match byte {
            b'a'..=b'z' => lower += 1,
            b'A'..=b'Z' => upper += 1,
            b'0'..=b'9' => digits += 1,
            b' ' => return false,
            _ => {}
        }
        hex += usize::from(byte.is_ascii_hexdigit());
        crossings += usize::from(
            byte.is_ascii_alphanumeric()
                && previous.is_ascii_alphanumeric()
                && byte.is_ascii_digit() != previous.is_ascii_digit(),
        );
        previous = byte;
    }
    let length: usize = lower + upper + digits;
    length >= shortest
        && (crossings * 6 >= length
            || (hex == length && crossings > 0)
            || (upper * 4 >= length && lower * 4 >= length))
}

pub(crate) fn has(value: &str, class: fn(&u8) -> bool) -> bool {
    value.as_bytes().iter().any(class)
}

pub(crate) fn has_letters_and_digits(value: &str) -> bool {
    has(value, u8::is_ascii_alphabetic) && has(value, u8::is_ascii_digit)
}
