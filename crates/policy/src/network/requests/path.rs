//! A request's path, read so that no server can take it for one outside a rule.

use percent_encoding::percent_decode_str;

/// No server behind any number of proxies decodes a path more often.
const MAX_DECODINGS: usize = 4;

#[derive(Debug)]
pub struct Path {
    /// Each decoded once, so an encoded slash stays inside its segment.
    pub segments: Vec<String>,
    /// Some server might resolve it to another place than its first segments name.
    pub may_climb: bool,
}

impl Path {
    pub fn parse(text: &str) -> Self {
        let mut decoded = text.to_owned();
        let settles = (0..MAX_DECODINGS).any(|_| {
            let again = decode(&decoded);
            std::mem::replace(&mut decoded, again) == decoded
        });
        let is_dots = |segment: &str| {
            // Java's servers drop what follows a semicolon, and Windows drops final spaces.
            let name = segment.split([';', '?', '#']).next().unwrap_or_default().trim();
            !name.is_empty() && name.bytes().all(|byte| byte == b'.')
        };
        let may_climb = !settles
            || !text.starts_with('/')
            // Overlong UTF-8 is an old spelling of a dot.
            || decoded.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER)
            || decoded.split(['/', '\\']).any(is_dots);
        Self { segments: text.split('/').skip(1).map(decode).collect(), may_climb }
    }

    /// What comes before `end`, if every server divides the path at the same places.
    pub fn before(&self, end: &str) -> Option<&[String]> {
        let start = self.segments.len().checked_sub(end.split('/').count())?;
        let (before, last) = self.segments.split_at(start);
        let is_clear = !self.may_climb && before.iter().all(|segment| is_plain(segment));
        (is_clear && last.iter().eq(end.split('/'))).then_some(before)
    }
}

/// Whether a server that decodes before it routes would still see one segment here.
pub fn is_plain(segment: &str) -> bool {
    !segment.is_empty() && !segment.contains(['/', '\\', '?', '#', ';', '%'])
}

pub fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The values that a query gives `name`.
pub fn parameters(query: Option<&str>, name: &str) -> impl Iterator<Item = String> {
    let pairs = query.unwrap_or_default().split(['&', ';']).filter_map(|it| it.split_once('='));
    pairs.filter(move |(key, _)| decode(key).eq_ignore_ascii_case(name)).map(|it| decode(it.1))
}
