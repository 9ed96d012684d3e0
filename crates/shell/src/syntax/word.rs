//! Reads one word: its quoting, variables and substitutions.

use super::{Parameter, Part, Result, Scanner, SyntaxError, Word, in_name};
use crate::UNKNOWN;

#[rustfmt::skip]
const OPERATORS: &[&str] = &[
    ":-", ":=", ":+", ":?", "-", "=", "+", "?", "##", "#", "%%", "%", "//", "/", ":", "^", ",", "@",
    "*",
];

/// What ends the text being read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Blank,
    Quote,
    /// A closing bracket. Quotes nest inside it, unless the brackets are themselves `quoted`.
    Bracket {
        closer: char,
        quoted: bool,
    },
    /// The end of a here-document or a sum.
    Text,
}

impl End {
    pub(super) fn is_at(self, c: char) -> bool {
        match self {
            Self::Blank => matches!(c, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>'),
            Self::Quote => c == '"',
            Self::Bracket { closer, .. } => c == closer,
            Self::Text => false,
        }
    }

    fn is_quoted(self) -> bool {
        !matches!(self, Self::Blank | Self::Bracket { quoted: false, .. })
    }
}

impl Scanner<'_> {
    /// Consumes a closing quote or bracket, but not a blank.
    pub(super) fn word(&mut self, end: End) -> Result<Word> {
        let (mut word, quoted) = (Word::new(), end.is_quoted());
        self.count_word()?;
        loop {
            let plain = self.take_while(|c| !end.is_at(c) && !"\\'\"`$".contains(c));
            if !plain.is_empty() {
                push_text(&mut word, plain, quoted);
            }
            if end == End::Blank && self.parenthesised(&mut word)? {
                continue;
            }
            if end == End::Blank && self.peek().is_none_or(|c| end.is_at(c)) {
                return Ok(word);
            }
            match self.next() {
                None if end == End::Text => return Ok(word),
                None if end == End::Quote => return Err(SyntaxError::Unclosed("double quote")),
                None => return Err(SyntaxError::Unclosed("bracket")),
                Some('\\') => self.escape(&mut word, end),
                Some('$') => self.dollar(&mut word, quoted)?,
                Some('`') => word.push(self.backticks(end)?),
                Some(c) if end.is_at(c) => return Ok(word),
                Some('\'') if !quoted => {
                    self.count_word()?;
                    push_text(&mut word, self.take_while(|c| c != '\''), true);
                    self.next().ok_or(SyntaxError::Unclosed("single quote"))?;
                }
                Some('"') if end != End::Text => {
                    let inner = self.nested(|scanner| scanner.word(End::Quote))?;
                    if inner.is_empty() {
                        push_text(&mut word, "", true);
                    }
                    word.extend(inner);
                }
                Some(c) => push_text(&mut word, c.encode_utf8(&mut [0; 4]), true),
            }
        }
    }

    /// `((…))`, if that is what comes next, as opposed to a subshell in a subshell.
    pub(super) fn arithmetic(&mut self) -> Result<Option<Part>> {
        let Some(inside) = self.rest.strip_prefix("((") else { return Ok(None) };
        let Some((sum, rest)) = split_at_closer(inside) else { return Ok(None) };
        let Some(rest) = rest.strip_prefix(')') else { return Ok(None) };
        self.rest = rest;
        let inner = self.within(sum, |sum| sum.word(End::Text))?;
        Ok(Some(Part::Opaque { inner, stands_for: UNKNOWN }))
    }

    /// A process substitution, an array or an extended pattern.
    fn parenthesised(&mut self, word: &mut Word) -> Result<bool> {
        if let Some(opener) = self.eat_any(&["<(", ">("]) {
            let command = self.nested(|scanner| scanner.script(true))?;
            word.push(Part::Process { command, writes: opener == ">(" });
            return Ok(true);
        }
        let (Some(Part::Bare(text)), Some(inside)) = (word.last_mut(), self.rest.strip_prefix('('))
        else {
            return Ok(false);
        };
        if text.ends_with('=') {
            self.rest = inside;
            word.push(Part::Array(self.nested(Self::elements)?));
        } else if text.ends_with(['@', '!', '+', '*', '?']) {
            text.pop();
            let (pattern, rest) = split_at_closer(inside).ok_or(SyntaxError::Unclosed("("))?;
            self.rest = rest;
            let inner = self.within(pattern, |pattern| pattern.word(End::Text))?;
            word.push(Part::Opaque { inner, stands_for: '*' });
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn elements(&mut self) -> Result<Vec<Word>> {
        let mut elements = Vec::new();
        loop {
            self.skip_blanks();
            match self.eat_any(&[")", "\n"]) {
                Some(")") => return Ok(elements),
                Some(_) => {}
                None => match self.word(End::Blank)? {
                    word if word.is_empty() => return Err(SyntaxError::Unclosed("(")),
                    word => elements.push(word),
                },
            }
        }
    }

    fn escape(&mut self, word: &mut Word, end: End) {
        match self.peek() {
            Some('\n') => self.rest = &self.rest[1..],
            Some(c)
                if !end.is_quoted()
                    || "\\$`".contains(c)
                    || end.is_at(c)
                    || (c == '"' && end != End::Text) =>
            {
                self.next();
                push_text(word, c.encode_utf8(&mut [0; 4]), true);
            }
            _ => push_text(word, "\\", true),
        }
    }

    fn dollar(&mut self, word: &mut Word, quoted: bool) -> Result<()> {
        self.count_word()?;
        while self.eat("\\\n") {}
        let part = if let Some(sum) = self.arithmetic()? {
            sum
        } else if self.eat("(") {
            Part::Output { command: self.nested(|scanner| scanner.script(true))?, quoted }
        } else if self.eat("{") {
            Part::Parameter { parameter: self.nested(|scanner| scanner.parameter(quoted))?, quoted }
        } else if !quoted && self.eat("'") {
            Part::Quoted(unescape(self.escaped_until('\'', "single quote")?))
        } else if !quoted && self.peek() == Some('"') {
            return Ok(());
        } else if let Some(name) = self.parameter_name(false) {
            Part::Parameter { parameter: Parameter { name, ..Parameter::default() }, quoted }
        } else {
            Part::Quoted("$".to_owned())
        };
        word.push(part);
        Ok(())
    }

    fn parameter_name(&mut self, in_braces: bool) -> Option<String> {
        match self.peek()? {
            c if "@*#?-$!".contains(c) || (c.is_ascii_digit() && !in_braces) => {
                self.next().map(String::from)
            }
            c => in_name(c).then(|| self.take_while(in_name).to_owned()),
        }
    }

    fn parameter(&mut self, quoted: bool) -> Result<Parameter> {
        let has_prefix =
            self.rest.starts_with(['#', '!']) && !self.rest[1..].starts_with(['}', ':']);
        let prefix = if has_prefix { self.next() } else { None };
        let name = self.parameter_name(true).ok_or(SyntaxError::BadSubstitution)?;
        let index = match self.eat("[") {
            true => self.word(End::Bracket { closer: ']', quoted })?,
            false => Word::new(),
        };
        let operator = self.eat_any(OPERATORS).unwrap_or_default();
        // Single quotes keep their meaning in a pattern, even inside double quotes.
        let quoted = quoted && !operator.starts_with(['#', '%', '/']);
        let operand = self.word(End::Bracket { closer: '}', quoted })?;
        Ok(Parameter { prefix, name, index, operator, operand })
    }

    fn backticks(&mut self, end: End) -> Result<Part> {
        self.count_word()?;
        let mut chars = self.escaped_until('`', "backtick")?.chars().peekable();
        let mut text = String::new();
        while let Some(c) = chars.next() {
            let escapable = |next: &char| {
                c == '\\' && ("\\$`".contains(*next) || (*next == '"' && end == End::Quote))
            };
            text.push(chars.next_if(escapable).unwrap_or(c));
        }
        let command = self.within(&text, |inner| inner.script(false))?;
        Ok(Part::Output { command, quoted: end.is_quoted() })
    }

    fn escaped_until(&mut self, closer: char, name: &'static str) -> Result<&str> {
        let start = self.rest;
        loop {
            match self.next().ok_or(SyntaxError::Unclosed(name))? {
                '\\' => drop(self.next()),
                c if c == closer => return Ok(&start[..start.len() - self.rest.len() - 1]),
                _ => {}
            }
        }
    }
}

/// Decodes the backslash escapes of `$'…'`, `printf` and `echo -e`.
pub(crate) fn unescape(text: &str) -> String {
    let mut scanner = Scanner { rest: text, depth: 0, words: 0 };
    let mut decoded = String::new();
    loop {
        decoded.push_str(scanner.take_while(|c| c != '\\'));
        if !scanner.eat("\\") {
            return decoded;
        }
        let (radix, most) = match scanner.eat_any(&["x", "u", "U"]) {
            Some("x") => (16, 2),
            Some("u") => (16, 4),
            Some(_) => (16, 8),
            None => (8, if scanner.peek() == Some('0') { 4 } else { 3 }),
        };
        let digits = scanner.rest.chars().take(most).take_while(|c| c.is_digit(radix)).count();
        if let Ok(code) = u32::from_str_radix(&scanner.rest[..digits], radix) {
            scanner.rest = &scanner.rest[digits..];
            decoded.push(char::from_u32(code).filter(|c| *c != '\0').unwrap_or('\n'));
            continue;
        }
        match scanner.next() {
            Some('n') => decoded.push('\n'),
            Some('t') => decoded.push('\t'),
            Some(c @ ('\\' | '\'' | '"')) => decoded.push(c),
            other => decoded.extend(['\\'].into_iter().chain(other)),
        }
    }
}

fn push_text(word: &mut Word, text: &str, quoted: bool) {
    match (word.last_mut(), quoted) {
        (Some(Part::Quoted(last)), true) | (Some(Part::Bare(last)), false) => last.push_str(text),
        (_, true) => word.push(Part::Quoted(text.to_owned())),
        (_, false) => word.push(Part::Bare(text.to_owned())),
    }
}

/// The text before and after the `)` that closes an open parenthesis.
fn split_at_closer(text: &str) -> Option<(&str, &str)> {
    let mut depth = 1;
    let at = text.bytes().position(|byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    })?;
    Some((&text[..at], &text[at + 1..]))
}
