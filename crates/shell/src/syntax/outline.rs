//! Reduces a script to its keywords and operators, and bounds what the parser will meet.

use super::word::End;
use super::{Command, Part, Result, Scanner, SyntaxError, Word, bare, is_name, lower};
use crate::limits;

#[rustfmt::skip]
const REDIRECTS: &[&str] = &["<<<", "<<-", "<<", "&>>", "&>", ">>", ">&", "<&", "<>", ">|", "<", ">"];
const SEPARATORS: &[&str] = &["\n", ";;&", ";;", ";&", ";", "&&", "||", "|&", "|", "&"];
/// `function`, `coproc`, `!` and `()` in a row. The parser recurses on each.
const MAX_PREFIXES: usize = 8;

#[derive(Default)]
struct Outline {
    text: String,
    /// `%3` in the text is the fourth of these.
    words: Vec<Word>,
    /// What would close each open block.
    open: Vec<&'static str>,
    documents: Vec<Document>,
    /// The lengths of `text` and `words` after each line that bash would run before reading on.
    lines: Vec<(usize, usize)>,
    position: Position,
    previous_keyword: &'static str,
    prefixes: usize,
    commands: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Position {
    /// After a separator or a block, where another block may close.
    #[default]
    Boundary,
    Command,
    Argument,
    /// Where a `case` expects a pattern.
    Pattern,
}

/// A here-document whose body starts on the next line.
struct Document {
    word: usize,
    delimiter: String,
    literal: bool,
    strip_tabs: bool,
}

impl Scanner<'_> {
    /// Reads to the end of the text or, in a substitution, past its `)`.
    pub(super) fn script(&mut self, in_substitution: bool) -> Result<Command> {
        let mut outline = Outline::default();
        self.fill(&mut outline, in_substitution)?;
        lower::lower(rable::parse(&outline.text, false)?, outline.words)
    }

    pub(super) fn sound_lines(&mut self) -> Option<Command> {
        let mut outline = Outline::default();
        // The error has been reported. What counts here is how far the outline got.
        let _ = self.fill(&mut outline, false);
        let parse = |length: usize| rable::parse(&outline.text[..length], false);
        let sound = outline.lines.partition_point(|(length, _)| parse(*length).is_ok());
        let (length, words) = *outline.lines[..sound].last()?;
        outline.words.truncate(words);
        lower::lower(parse(length).ok()?, outline.words).ok()
    }

    fn fill(&mut self, outline: &mut Outline, in_substitution: bool) -> Result<()> {
        loop {
            self.skip_blanks();
            if self.rest.is_empty() {
                if in_substitution {
                    return Err(SyntaxError::Unclosed("$("));
                }
                return Ok(());
            }
            if in_substitution && outline.open.is_empty() && self.eat(")") {
                if !outline.documents.is_empty() {
                    return Err(SyntaxError::Unsupported);
                }
                return Ok(());
            }
            self.token(outline, in_substitution)?;
            if outline.commands > limits::LIST_LENGTH {
                return Err(SyntaxError::TooManyCommands);
            }
            if outline.prefixes > MAX_PREFIXES {
                return Err(SyntaxError::TooDeep);
            }
        }
    }

    fn token(&mut self, outline: &mut Outline, in_substitution: bool) -> Result<()> {
        let at_command = matches!(outline.position, Position::Boundary | Position::Command);
        if self.rest.starts_with("<(") || self.rest.starts_with(">(") {
            self.keyword_or_word(outline)
        } else if let Some(operator) = self.eat_any(REDIRECTS) {
            self.redirect(operator, outline)
        } else if let Some(separator) = self.eat_any(SEPARATORS) {
            let is_blank = outline.is_line_blank();
            outline.separate(separator);
            if separator == "\n" {
                for document in std::mem::take(&mut outline.documents) {
                    outline.words[document.word] = self.document(&document, in_substitution)?;
                }
                if !is_blank && outline.open.is_empty() && outline.position == Position::Boundary {
                    outline.lines.push((outline.text.len(), outline.words.len()));
                }
            }
            Ok(())
        } else if at_command && self.rest.starts_with("!(") {
            self.next();
            Ok(())
        } else if (at_command || outline.previous_keyword == "for")
            && let Some(sum) = self.arithmetic()?
        {
            outline.push(if at_command { "{ test" } else { "_ in" });
            outline.push_word(vec![sum]);
            if at_command {
                outline.end_group();
            } else {
                self.skip_blanks();
                self.eat(";");
                outline.separate(";");
            }
            Ok(())
        } else if let Some(parenthesis) = self.eat_any(&["(", ")"]) {
            self.parenthesis(parenthesis, outline)
        } else {
            self.keyword_or_word(outline)
        }
    }

    fn parenthesis(&mut self, parenthesis: &str, outline: &mut Outline) -> Result<()> {
        outline.push(parenthesis);
        match (parenthesis, outline.position) {
            ("(", Position::Pattern) => return Ok(()),
            ("(", _) if self.rest.trim_start_matches([' ', '\t']).starts_with(')') => {
                self.take_while(|c| c != ')');
                self.next();
                outline.push(")");
                outline.prefixes += 1;
            }
            ("(", _) => self.open(")", outline)?,
            (_, Position::Pattern) => {}
            _ => {
                self.close(")", outline);
                return Ok(());
            }
        }
        outline.position = Position::Command;
        Ok(())
    }

    fn redirect(&mut self, operator: &str, outline: &mut Outline) -> Result<()> {
        while self.eat_any(&[" ", "\t", "\\\n"]).is_some() {}
        let before = self.rest;
        let word = self.word(End::Blank)?;
        if word.is_empty() {
            return Err(SyntaxError::Unclosed("redirection"));
        }
        if !matches!(operator, "<<" | "<<-") {
            outline.push(operator);
            outline.push_word(word);
            return Ok(());
        }
        let written = &before[..before.len() - self.rest.len()];
        let delimiter = word.iter().map(|part| match part {
            Part::Bare(text) | Part::Quoted(text) => Ok(text.as_str()),
            _ => Err(SyntaxError::Unsupported),
        });
        outline.documents.push(Document {
            word: outline.words.len(),
            delimiter: delimiter.collect::<Result<_>>()?,
            literal: written.replace("\\\n", "").contains(['\'', '"', '\\']),
            strip_tabs: operator == "<<-",
        });
        outline.push("<<<");
        outline.push_word(Word::new());
        Ok(())
    }

    fn document(&mut self, document: &Document, in_substitution: bool) -> Result<Word> {
        let mut body = String::new();
        while !self.rest.is_empty() {
            if document.strip_tabs {
                self.take_while(|c| c == '\t');
            }
            let after_delimiter = self.rest.strip_prefix(&document.delimiter);
            if let Some(rest) =
                after_delimiter.filter(|rest| in_substitution && rest.starts_with(')'))
            {
                self.rest = rest;
                break;
            }
            let start = body.len();
            loop {
                let line = self.take_while(|c| c != '\n');
                body.push_str(line);
                let backslashes = line.len() - line.trim_end_matches('\\').len();
                if !self.eat("\n") || document.literal || backslashes.is_multiple_of(2) {
                    break;
                }
                body.pop();
            }
            if body[start..] == document.delimiter {
                body.truncate(start);
                break;
            }
            body.push('\n');
        }
        match document.literal {
            true => Ok(vec![Part::Quoted(body)]),
            false => self.within(&body, |body| body.word(End::Text)),
        }
    }

    fn keyword_or_word(&mut self, outline: &mut Outline) -> Result<()> {
        let word = self.word(End::Blank)?;
        let bare = bare(&word).unwrap_or_default();
        if self.rest.starts_with(['<', '>']) && !bare.is_empty() {
            if bare.parse::<u16>().is_ok() {
                outline.text.push_str(bare);
                return Ok(());
            }
            // `{name}>file` only stores a descriptor's number.
            if bare.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).is_some_and(is_name) {
                return Ok(());
            }
        }
        match outline.keyword(bare) {
            Some("[[") => self.test(outline),
            // Before a plain command it is treated as the program, whose options the table knows.
            Some("time") if !self.starts_block() => {
                outline.push_word(word);
                Ok(())
            }
            Some("time") => Ok(()),
            Some(keyword) => self.keyword(keyword, outline),
            None => {
                let previous = outline.previous_keyword;
                outline.push_word(word);
                match previous {
                    "function" => outline.position = Position::Command,
                    "for" | "select" | "case" | "coproc" => outline.previous_keyword = "name",
                    _ => {}
                }
                Ok(())
            }
        }
    }

    fn keyword(&mut self, keyword: &'static str, outline: &mut Outline) -> Result<()> {
        outline.push(keyword);
        outline.previous_keyword = keyword;
        outline.position = match keyword {
            "in" if outline.open.last() == Some(&"esac") => Position::Pattern,
            "in" | "for" | "select" | "case" | "function" => Position::Argument,
            _ => Position::Command,
        };
        match keyword {
            "if" => self.open("fi", outline)?,
            "elif" => self.open("elif", outline)?,
            "for" | "select" | "while" | "until" => self.open("done", outline)?,
            "case" => self.open("esac", outline)?,
            "{" => self.open("}", outline)?,
            "fi" | "done" | "esac" | "}" => self.close(keyword, outline),
            "function" | "coproc" | "!" => outline.prefixes += 1,
            _ => {}
        }
        Ok(())
    }

    /// `[[ … ]]` runs nothing but its words' substitutions, so it becomes `{ test …; }`.
    fn test(&mut self, outline: &mut Outline) -> Result<()> {
        outline.push("{ test");
        loop {
            if !self.rest.starts_with("<(") && self.rest.starts_with(|c| End::Blank.is_at(c)) {
                self.next();
                continue;
            }
            if self.rest.is_empty() {
                return Err(SyntaxError::Unclosed("[["));
            }
            let word = self.word(End::Blank)?;
            if bare(&word) == Some("]]") {
                outline.end_group();
                return Ok(());
            }
            outline.push_word(word);
        }
    }

    fn starts_block(&self) -> bool {
        let rest = self.rest.trim_start_matches([' ', '\t']);
        ["{", "(", "!", "[[", "for ", "while ", "until ", "if ", "case "]
            .iter()
            .any(|start| rest.starts_with(start))
    }

    fn open(&mut self, closer: &'static str, outline: &mut Outline) -> Result<()> {
        outline.open.push(closer);
        outline.prefixes = 0;
        self.descend()
    }

    fn close(&mut self, closer: &str, outline: &mut Outline) {
        while closer == "fi" && outline.open.pop_if(|open| *open == "elif").is_some() {
            self.depth -= 1;
        }
        if outline.open.pop_if(|open| *open == closer).is_some() {
            self.depth -= 1;
        }
        outline.position = Position::Boundary;
    }
}

impl Outline {
    fn push(&mut self, token: &str) {
        self.text.push_str(token);
        self.text.push(' ');
        self.previous_keyword = "";
    }

    fn push_word(&mut self, word: Word) {
        self.push(&format!("%{}", self.words.len()));
        self.words.push(word);
        if self.position != Position::Pattern {
            self.position = Position::Argument;
        }
    }

    fn is_line_blank(&self) -> bool {
        self.text.ends_with("\n ")
    }

    fn end_group(&mut self) {
        self.push("; }");
        self.position = Position::Boundary;
    }

    fn separate(&mut self, separator: &str) {
        let (previous, had_command) = (self.previous_keyword, self.position != Position::Command);
        let blank_line = self.is_line_blank();
        // The parser makes a stray node of `|&`, and the error stream is not followed.
        self.push(if separator == "|&" { "|" } else { separator });
        if separator == "\n" && previous == "name" {
            self.previous_keyword = previous;
        }
        if had_command {
            self.prefixes = 0;
        }
        self.commands += usize::from(!blank_line);
        self.position = match (separator, self.position) {
            (";;" | ";&" | ";;&", _) | ("\n" | "|", Position::Pattern) => Position::Pattern,
            ("&&" | "||" | "|" | "|&", _) | ("\n", Position::Command) => Position::Command,
            _ => Position::Boundary,
        };
    }

    /// The keyword that a bare word is in this position.
    fn keyword(&self, word: &str) -> Option<&'static str> {
        let keywords: &[&'static str] = match self.position {
            _ if self.previous_keyword == "name" => &["in", "do", "{"],
            Position::Argument => &[],
            Position::Pattern => &["esac"],
            Position::Boundary | Position::Command => &[
                "if", "then", "elif", "else", "fi", "for", "select", "while", "until", "do",
                "done", "case", "esac", "function", "coproc", "time", "{", "}", "!", "[[",
            ],
        };
        keywords.iter().copied().find(|keyword| *keyword == word)
    }
}
