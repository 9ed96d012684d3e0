//! Bash's syntax, reduced to what decides a command's effects.
//!
//! rable parses the grammar. It leaves some substitutions as text, and its word lexer has no bound
//! on time or stack, so words are read here first and it is given an outline with numbers in their
//! place.

mod lower;
mod outline;
mod word;

use std::rc::Rc;

pub(crate) use word::unescape;

use crate::limits;

#[derive(Debug)]
pub(crate) enum Command {
    /// Leading assignments are among the words.
    Simple(Vec<Word>, Vec<Redirect>),
    Sequence(Vec<Command>),
    /// Each step runs only if the one before went well, or else depends on how it went.
    Chain(Vec<Command>),
    Pipeline(Vec<Command>),
    Subshell(Box<Command>),
    /// One of these runs.
    Either(Vec<Command>),
    For {
        variable: String,
        words: Vec<Word>,
        body: Box<Command>,
    },
    While(Box<Command>),
    Function {
        name: String,
        body: Rc<Command>,
    },
    Redirected(Box<Command>, Vec<Redirect>),
}

#[derive(Debug)]
pub(crate) struct Redirect {
    /// A here-document is `<<<`, with its body as the word.
    pub operator: String,
    pub descriptor: Option<i32>,
    pub word: Word,
}

pub(crate) type Word = Vec<Part>;

#[derive(Debug)]
pub(crate) enum Part {
    /// Open to brace, tilde and wildcard expansion.
    Bare(String),
    Quoted(String),
    Parameter {
        parameter: Parameter,
        quoted: bool,
    },
    Output {
        command: Command,
        quoted: bool,
    },
    /// `<(…)`, or `>(…)` if `writes`.
    Process {
        command: Command,
        writes: bool,
    },
    /// Arithmetic or an extended pattern: only its substitutions matter.
    Opaque {
        inner: Word,
        stands_for: char,
    },
    Array(Vec<Word>),
}

/// `${PREFIX NAME [INDEX] OPERATOR OPERAND}`
#[derive(Debug, Default)]
pub(crate) struct Parameter {
    pub prefix: Option<char>,
    pub name: String,
    pub index: Word,
    pub operator: &'static str,
    pub operand: Word,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum SyntaxError {
    #[error("it is longer than {} MiB", limits::COMMAND_BYTES >> 20)]
    TooLong,
    #[error("it has more than {} words", limits::WORDS)]
    TooManyWords,
    #[error("it has more than {} commands in one list", limits::LIST_LENGTH)]
    TooManyCommands,
    #[error("it nests more than {} deep", limits::NESTING)]
    TooDeep,
    #[error("it has a NUL byte")]
    Nul,
    #[error("a {0} is never closed")]
    Unclosed(&'static str),
    #[error("a ${{…}} names no variable")]
    BadSubstitution,
    #[error("it is not valid bash")]
    Grammar(#[from] rable::RableError),
    #[error("it uses syntax that is not followed")]
    Unsupported,
}

type Result<T> = std::result::Result<T, SyntaxError>;

pub(crate) fn parse(text: &str) -> Result<Command> {
    if text.len() > limits::COMMAND_BYTES {
        return Err(SyntaxError::TooLong);
    }
    if text.contains('\0') {
        return Err(SyntaxError::Nul);
    }
    Scanner { rest: text, depth: 0, words: 0 }.script(false)
}

/// The lines that bash would run before it met the error in a text that does not parse.
pub(crate) fn lines_before_error(text: &str) -> Option<Command> {
    if text.len() > limits::COMMAND_BYTES {
        return None;
    }
    Scanner { rest: text, depth: 0, words: 0 }.sound_lines()
}

/// A word's text, if it has no quotes and no substitutions.
pub(crate) fn bare(word: &Word) -> Option<&str> {
    if let [Part::Bare(text)] = word.as_slice() { Some(text) } else { None }
}

pub(crate) fn is_name(text: &str) -> bool {
    !text.starts_with(|c: char| c.is_ascii_digit()) && !text.is_empty() && text.chars().all(in_name)
}

fn in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

struct Scanner<'a> {
    rest: &'a str,
    depth: usize,
    words: usize,
}

impl<'a> Scanner<'a> {
    fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    fn next(&mut self) -> Option<char> {
        let c = self.peek()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).map(|rest| self.rest = rest).is_some()
    }

    fn eat_any(&mut self, starts: &[&'static str]) -> Option<&'static str> {
        starts.iter().copied().find(|start| self.eat(start))
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) =
            self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        taken
    }

    /// Spaces, continued lines and a comment.
    fn skip_blanks(&mut self) {
        while self.eat_any(&[" ", "\t", "\\\n"]).is_some() {}
        if self.peek() == Some('#') {
            self.take_while(|c| c != '\n');
        }
    }

    fn count_word(&mut self) -> Result<()> {
        self.words += 1;
        if self.words > limits::WORDS { Err(SyntaxError::TooManyWords) } else { Ok(()) }
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > limits::NESTING { Err(SyntaxError::TooDeep) } else { Ok(()) }
    }

    fn nested<T>(&mut self, scan: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.depth;
        self.descend()?;
        let scanned = scan(self)?;
        self.depth = depth;
        Ok(scanned)
    }

    /// Scans other text under the same limits.
    fn within<T>(&mut self, text: &str, scan: impl FnOnce(&mut Scanner) -> Result<T>) -> Result<T> {
        let mut inner = Scanner { rest: text, ..*self };
        let scanned = inner.nested(|inner| scan(inner));
        self.words = inner.words;
        scanned
    }
}
