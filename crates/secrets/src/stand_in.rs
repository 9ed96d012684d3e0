//! Copies of a project's secret files in which each secret has a look-alike.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use belljar_catalog::credentials::project_file;
use belljar_catalog::tokens::token_at;

use crate::Seed;
use crate::entries::{Entry, entries};
use crate::random::{DIGITS, LOWER, Random, UPPER};
use crate::scan::{self, Span};
use crate::url::{Url, is_loopback};
use crate::value::{
    has_letters_and_digits, is_distinctive, is_named_secret, is_path, is_placeholder, is_random,
    is_switch,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StandIn {
    /// As long as the original, and different only in its secrets.
    pub content: Vec<u8>,
    /// Empty for a binary file, all of which is replaced.
    pub secrets: Vec<Replaced>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replaced {
    pub name: String,
    pub real: String,
    pub stand_in: String,
}

/// The stand-in for a secret file, or `None` when it holds no secret and can be left as it is.
pub fn stand_in_file(path: &str, content: &[u8], seed: &Seed) -> Option<StandIn> {
    let is_store = project_file(path).is_none_or(|file| !file.mostly_settings);
    // A program such as `rotate-key`.
    if !is_store && content.starts_with(b"\x7fELF") {
        return None;
    }
    let Some(text) = as_text(content) else {
        let content = Random::new(seed, content).bytes(content.len());
        return Some(StandIn { content, secrets: Vec::new() });
    };
    let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
    if [".pem", ".crt", ".cer", ".key"].iter().any(|end| name.ends_with(end))
        && is_all_public(&text)
    {
        return None;
    }
    let is_dotenv =
        name.starts_with(".env") || name.ends_with("env") || name.starts_with(".dev.vars");
    // In a script, or in data that is named after a hash, only an unmistakable secret counts.
    let is_ordinary = !is_store && !is_dotenv && (text.starts_with("#!") || ends_with_id(&name));
    if is_ordinary && scan::secrets(&text).into_iter().next().is_none() {
        return None;
    }
    let file = File {
        text: &text,
        is_store,
        trusts_names: is_dotenv || !is_store && !text.contains("kind: Secret"),
    };
    let mut stand_in = StandIn { content: content.to_vec(), secrets: Vec::new() };
    for Span { range, kind } in file.secrets(&entries(&text, !is_dotenv)) {
        let real = &text[range.clone()];
        let value = stand_in_value(real, seed);
        stand_in.content[range].copy_from_slice(value.as_bytes());
        let name = if kind.is_empty() { &name } else { kind };
        stand_in.secrets.push(Replaced { name: name.into(), real: real.into(), stand_in: value });
    }
    (!stand_in.secrets.is_empty()).then_some(stand_in)
}

fn ends_with_id(name: &str) -> bool {
    let last = name.strip_suffix(".json").and_then(|stem| stem.rsplit_once('-'));
    last.is_some_and(|(_, id)| id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// A value of the same length, with the same vendor's prefix, kinds of character and separators.
/// The same value gets the same stand-in wherever it appears.
pub fn stand_in_value(real: &str, seed: &Seed) -> String {
    let mut random = Random::new(seed, real.as_bytes());
    let bytes = real.as_bytes();
    let is_hex = bytes.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-');
    let letters = if is_hex { 6 } else { 26 };
    let mut kept = prefix_length(real);
    let mut look_alike = String::with_capacity(real.len());
    for (index, byte) in bytes.iter().enumerate() {
        if index >= kept {
            kept = index + structure_length(&bytes[index..]);
        }
        look_alike.push(match byte {
            _ if index < kept && byte.is_ascii() => char::from(*byte),
            b'0'..=b'9' if index == 0 => random.pick(&DIGITS[1..]),
            b'0'..=b'9' => random.pick(DIGITS),
            b'A'..=b'Z' => random.pick(&UPPER[..letters]),
            _ => random.pick(&LOWER[..letters]),
        });
    }
    look_alike
}

/// As [`stand_in_value`], but a signed token keeps its claims, which its holder reads.
pub fn stand_in_token(real: &str, seed: &Seed) -> String {
    match real.rsplit_once('.') {
        Some((claims, signature))
            if claims.starts_with("eyJ") && claims.contains('.') && is_distinctive(signature) =>
        {
            format!("{claims}.{}", stand_in_value(signature, seed))
        }
        _ => stand_in_value(real, seed),
    }
}

/// A vendor's prefix, with the word after it that tells one of its kinds of token from another.
pub(crate) fn prefix_length(value: &str) -> usize {
    let Some((format, _)) = token_at(value.as_bytes()) else { return 0 };
    let kind = value[format.prefix.len()..].split_once('-').filter(|(kind, rest)| {
        let version = kind.trim_start_matches(|c: char| c.is_ascii_lowercase());
        kind.len() == 5 && version.len() == 2 && version.starts_with('0') && rest.len() >= 32
    });
    format.prefix.len() + kind.map_or(0, |(kind, _)| kind.len() + 1)
}

/// The ports of loopback services that a dotenv file names, each with the variable that names it.
pub fn loopback_ports(text: &str) -> BTreeMap<u16, String> {
    let settings: BTreeMap<_, _> = entries(text, false)
        .into_iter()
        .filter(|entry| entry.has_key && !entry.in_comment)
        .map(|entry| (entry.name, &text[entry.value]))
        .collect();
    let port_of = |name: &str, value: &str| match Url::parse(value) {
        Some(url) => url.service_port().filter(|_| url.is_loopback()),
        None if is_loopback(value) => settings
            .get(&*format!("{}PORT", name.strip_suffix("HOST").filter(|s| !s.is_empty())?))?
            .parse()
            .ok(),
        None => value.rsplit_once(':').filter(|(host, _)| is_loopback(host))?.1.parse().ok(),
    };
    settings
        .iter()
        .filter_map(|(name, value)| Some((port_of(name, value)?, (*name).into())))
        .collect()
}

/// How many bytes at the start give a value its form, and so are kept: separators, escapes, armour.
fn structure_length(bytes: &[u8]) -> usize {
    match bytes {
        [b'\\', b'u', ..] => 6,
        [b'\\', ..] => 2,
        _ if bytes.starts_with(b"-----BEGIN ") || bytes.starts_with(b"-----END ") => {
            5 + bytes[5..]
                .iter()
                .take(64)
                .take_while(|b| b.is_ascii_uppercase() || **b == b' ')
                .count()
        }
        [byte, ..] => usize::from(byte.is_ascii_whitespace() || b"-_.,:/+=@\"'{}[]".contains(byte)),
        [] => 0,
    }
}

/// The content with each byte that is not UTF-8 made a `?`, so that positions hold. `None` if binary.
fn as_text(content: &[u8]) -> Option<String> {
    if content.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()) {
        return None;
    }
    let mut unreadable = 0;
    let mut text = String::with_capacity(content.len());
    for chunk in content.utf8_chunks() {
        unreadable += chunk.invalid().len();
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|_| '?'));
    }
    // Dotenv libraries and YAML take a lone carriage return for a line break.
    if !text.contains('\n') {
        text = text.replace('\r', "\n");
    }
    (unreadable * 5 <= content.len()).then_some(text)
}

struct File<'a> {
    text: &'a str,
    /// The file exists to hold secrets, so a line that cannot be understood is one.
    is_store: bool,
    /// Whether a plain name vouches for a value that is not obviously random.
    trusts_names: bool,
}

impl<'a> File<'a> {
    /// Each secret, with its name as the kind.
    fn secrets(&self, entries: &[Entry<'a>]) -> Vec<Span<'a>> {
        let armoured = armoured_blocks(self.text);
        let mut spans = Vec::new();
        for entry in entries {
            let is_armoured = armoured
                .range(..=(entry.value.start, usize::MAX))
                .next_back()
                .is_some_and(|(_, end)| entry.value.start < *end);
            if !is_armoured {
                spans.extend(self.secret_in(entry).map(|range| Span { range, kind: entry.name }));
            }
        }
        for span in scan::secrets(self.text) {
            let before = entries.partition_point(|entry| entry.value.start <= span.range.start);
            let holder =
                entries[..before].last().filter(|entry| span.range.start < entry.value.end);
            let is_local = span.kind == "url-password"
                && holder
                    .and_then(|entry| Url::parse(&self.text[entry.value.clone()]))
                    .is_some_and(|url| url.is_loopback());
            if !is_local {
                let name =
                    holder.filter(|entry| entry.has_key).map_or(span.kind, |entry| entry.name);
                spans.push(Span { kind: name, ..span });
            }
        }
        scan::merged(spans)
    }

    fn secret_in(&self, entry: &Entry<'_>) -> Option<Range<usize>> {
        let value = &self.text[entry.value.clone()];
        let within = |part: &str| {
            let start = entry.value.start + value.rfind(part)?;
            Some(start..start + part.len())
        };
        // What `${NAME:-DEFAULT}` falls back on is spelled out.
        let reference = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
        if let Some((_, default)) = reference.and_then(|it| it.split_once('-'))
            && !default.contains('$')
        {
            return self.secret_in(&Entry { value: within(default)?, ..*entry });
        }
        if let Some(url) = Url::parse(value) {
            // Hosted services put keys in the path: `https://rpc.example/v3/KEY`.
            let mut path = value[url.host_at..].split(['/', '?', '&', '=']).skip(1);
            return within(path.find(|part| !url.is_loopback() && is_random(part, 20))?);
        }
        if entry.in_comment && !entry.has_key {
            return within(
                value.split(' ').find(|word| is_random(word, 20) && !word.contains("://"))?,
            );
        }
        if is_placeholder(value)
            || is_switch(value)
            || is_path(value)
            || value.contains("-----BEGIN")
        {
            return None;
        }
        let is_stray = self.is_store && !entry.has_key && !entry.is_quoted && entry.name.is_empty();
        let is_secret = is_named_secret(entry.name, value)
            && !(entry.in_comment && value.contains(' '))
            || is_stray
            || is_random(value, 16) && !is_public(entry.name) && !is_address(value)
            || !self.trusts_names
                && value
                    .split(['-', '_', '.', ' ', '/'])
                    .any(|part| part.len() >= 6 && has_letters_and_digits(part));
        is_secret.then(|| entry.value.clone())
    }
}

/// Where certificates and keys begin and end. The scanner tells the private ones from the public.
fn armoured_blocks(text: &str) -> BTreeSet<(usize, usize)> {
    let mut blocks = BTreeSet::new();
    let mut from = 0;
    while let Some(start) = text[from..].find("-----BEGIN ").map(|offset| from + offset) {
        let Some(length) = text[start..].find("-----END ") else { break };
        from = start + length + 1;
        let is_known = ["PRIVATE KEY", "PUBLIC KEY", "CERTIFICATE", "PARAMETERS", "CRL"]
            .iter()
            .any(|label| text[start..from].lines().next().is_some_and(|line| line.contains(label)));
        if is_known {
            blocks.insert((start, from));
        }
    }
    blocks
}

/// Certificates and public keys alone. The text between them describes them, serial numbers and all.
fn is_all_public(text: &str) -> bool {
    let blocks = text.matches("-----BEGIN ").count();
    blocks > 0 && blocks == armoured_blocks(text).len() && !text.contains("PRIVATE KEY")
}

/// Names of values that look random and are meant to be seen.
fn is_public(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.contains("publi")
        || ["id", "sha", "commit", "version", "host", "bucket", "model", "name", "address", "image"]
            .iter()
            .any(|end| {
                name.strip_suffix(end).is_some_and(|rest| !rest.ends_with(char::is_alphabetic))
            })
}

/// A host name or an e-mail address, whose generated parts are no secret.
fn is_address(value: &str) -> bool {
    value.rsplit_once('.').is_some_and(|(_, domain)| {
        (2..=8).contains(&domain.len()) && domain.bytes().all(|byte| byte.is_ascii_lowercase())
    })
}
