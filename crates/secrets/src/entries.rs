//! The named values in a settings file, as positions in its text.
//!
//! One lenient reader serves dotenv, INI, TOML, YAML, JSON and their relatives. A real parser would
//! reject a file with one mistake and skip commented-out secrets, and both must still be masked.

use std::ops::Range;

const LONGEST_KEY: usize = 512;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry<'a> {
    /// The value's key. An item of a list, or a stray line, has the last key before it.
    pub name: &'a str,
    /// Without its quotes.
    pub value: Range<usize>,
    pub has_key: bool,
    pub is_quoted: bool,
    pub in_comment: bool,
}

/// `nests` says whether brackets and YAML blocks are structure, as they are not in a dotenv file.
pub(crate) fn entries(text: &str, nests: bool) -> Vec<Entry<'_>> {
    let at = text.len() - text.trim_start_matches('\u{feff}').len();
    let mut reader = Reader {
        text,
        at,
        nests,
        depth: 0,
        name: "",
        line: 0..0,
        in_comment: false,
        found: vec![],
    };
    while reader.at < text.len() {
        reader.item();
    }
    reader.found
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    nests: bool,
    depth: usize,
    name: &'a str,
    line: Range<usize>,
    in_comment: bool,
    found: Vec<Entry<'a>>,
}

impl<'a> Reader<'a> {
    fn item(&mut self) {
        if self.at >= self.line.end {
            self.line = self.at..self.line_end(self.at);
            self.in_comment = false;
        }
        let rest = self.rest();
        let Some(first) = rest.chars().next() else { return self.at += 1 };
        match first {
            '#' | ';' => {
                self.in_comment = true;
                self.at += 1;
            }
            '[' if self.is_section() => self.at = self.line.end,
            '{' | '[' | '}' | ']' if self.nests => {
                if !self.in_comment {
                    let opens = matches!(first, '{' | '[');
                    self.depth = if opens { self.depth + 1 } else { self.depth.saturating_sub(1) };
                }
                self.at += 1;
            }
            _ if first == ',' || first.is_whitespace() => self.at += first.len_utf8(),
            _ if rest.starts_with("- ") => self.at += 2,
            _ if rest.starts_with("export ") => self.at += "export ".len(),
            _ => {
                let has_key = self.key();
                self.value(has_key);
            }
        }
    }

    fn is_section(&self) -> bool {
        let rest = self.rest();
        self.depth == 0
            && self.at == self.line.start
            && rest.trim_end().ends_with(']')
            && rest.trim_start_matches('[').starts_with(|c: char| c.is_ascii_alphabetic())
    }

    /// Moves past a key and its separator, if they come next.
    fn key(&mut self) -> bool {
        let rest = self.rest();
        let quote = rest.chars().next().filter(|c| matches!(c, '"' | '\''));
        let (name, after) = match quote {
            Some(quote) => rest[1..].split_once(quote).unwrap_or(("", "")),
            None => {
                let start = &rest[..rest.floor_char_boundary(LONGEST_KEY)];
                let end = start.find([' ', '\t', '=', ',', '"', '\r']).unwrap_or(start.len());
                rest.split_at(end - usize::from(rest[..end].ends_with(':')))
            }
        };
        let spaced = after.trim_start_matches([' ', '\t']);
        let is_padding = quote.is_none()
            && after.trim_end().bytes().all(|byte| byte == b'=')
            && name.len() >= 20
            && name.contains(char::is_lowercase)
            && !name.contains(['_', '.']);
        let value = match spaced.strip_prefix(['=', ':']) {
            Some(_) if is_padding => return false,
            Some(value) => value,
            // Yarn 1 puts only a space between the two.
            None if spaced.len() < after.len() && spaced.starts_with('"') => spaced,
            None => return false,
        };
        self.name = name;
        self.at += rest.len() - value.trim_start_matches([' ', '\t']).len();
        true
    }

    fn value(&mut self, has_key: bool) {
        let rest = self.rest();
        if has_key && (rest.trim().is_empty() || self.nests && rest.starts_with(['{', '['])) {
            return;
        }
        let quoted = self.quoted();
        let is_quoted = quoted.is_some();
        let value = quoted.or_else(|| self.block()).unwrap_or_else(|| self.bare());
        let (name, in_comment) = (self.name, self.in_comment);
        self.found.push(Entry { name, value, has_key, is_quoted, in_comment });
    }

    fn quoted(&mut self) -> Option<Range<usize>> {
        let rest = self.rest();
        let quote = ["\"\"\"", "'''", "\"", "'", "`"].into_iter().find(|q| rest.starts_with(q))?;
        let start = self.at + quote.len();
        let limit = if self.in_comment { self.line.end } else { self.text.len() };
        let bytes = &self.text.as_bytes()[..limit];
        let mut end = start;
        loop {
            match bytes.get(end..)? {
                [] => return None,
                [b'\\', ..] if quote.starts_with('"') => end += 2,
                [b'\'', b'\'', ..] if quote == "'" => end += 2,
                tail if tail.starts_with(quote.as_bytes()) => break,
                _ => end += 1,
            }
        }
        // A quote left open by mistake must not swallow the lines up to the next entry's quote.
        let after = end + quote.len();
        if end > self.line.end && bytes.get(after).is_some_and(|b| !b" \t\r\n,]}#;".contains(b)) {
            return None;
        }
        self.at = after;
        Some(start..end)
    }

    /// A YAML block or a here-document.
    fn block(&mut self) -> Option<Range<usize>> {
        let header = self.rest().trim_end();
        let marker = header.strip_prefix("<<").map(|marker| marker.trim_start_matches('-'));
        let is_block = matches!(header, "|" | "|-" | "|+" | ">" | ">-" | ">+");
        if !self.nests || self.in_comment || !(is_block || marker.is_some()) {
            return None;
        }
        let indent = |line: &str| line.len() - line.trim_start().len();
        let opening = self.text[..self.at].rsplit('\n').next().unwrap_or("");
        let start = self.text.len().min(self.line.end + 1);
        let lines = self.text[start..].split_inclusive('\n').take_while(|line| match marker {
            Some(marker) => line.trim() != marker,
            None => line.trim().is_empty() || indent(line) > indent(opening),
        });
        let end = start + lines.map(str::len).sum::<usize>();
        self.at = if marker.is_some() { self.line_end(end) } else { end };
        Some(self.trimmed(start..end))
    }

    fn bare(&mut self) -> Range<usize> {
        let start = self.at;
        let rest = self.rest();
        let in_brackets = self.depth > 0 && !self.in_comment;
        let length = rest.char_indices().skip(1).find(|(index, c)| {
            in_brackets && matches!(c, ',' | '}' | ']')
                || *c == '#' && rest[..*index].ends_with([' ', '\t'])
        });
        self.at = length.map_or(self.line.end, |(length, _)| start + length);
        while self.text[start..self.at].trim_end_matches('\r').ends_with('\\')
            && self.at < self.text.len()
        {
            self.at = self.line_end(self.at + 1);
        }
        self.trimmed(start..self.at)
    }

    fn trimmed(&self, range: Range<usize>) -> Range<usize> {
        let text = self.text[range.clone()].trim_start();
        let start = range.end - text.len();
        start..start + text.trim_end().len()
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..self.line.end]
    }

    fn line_end(&self, from: usize) -> usize {
        self.text[from..].find('\n').map_or(self.text.len(), |length| from + length)
    }
}
