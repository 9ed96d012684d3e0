//! One rough tokeniser for Python, JavaScript, Ruby, Perl and PHP.

use crate::syntax::unescape;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    /// A string. `template` says that `{…}` in it is code.
    Text {
        text: String,
        template: bool,
        /// It is in backticks, where Perl and Ruby would take it for a command and not a pattern.
        backticked: bool,
    },
    Mark(char),
}

impl<'a> Token<'a> {
    pub fn name(&self) -> Option<&'a str> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }
}

pub(super) fn tokens(code: &str) -> Vec<Token<'_>> {
    let (mut rest, mut tokens) = (code, Vec::new());
    while let Some(c) = rest.chars().next() {
        let is_division = matches!(tokens.last(), Some(Token::Mark(')')));
        let length = if c == '#' || (rest.starts_with("//") && !is_division) {
            rest.find('\n').unwrap_or(rest.len())
        } else if matches!(c, '\'' | '"' | '`') {
            let prefix = tokens
                .pop_if(|last| matches!(last, Token::Name("f" | "r" | "b" | "rb" | "fr" | "rf")));
            let has =
                |letter| matches!(prefix, Some(Token::Name(prefix)) if prefix.contains(letter));
            let (text, length) = string(rest, c);
            let template = has('f') || c == '`' || text.contains("#{");
            let backticked = c == '`'
                && matches!(
                    tokens.last(),
                    None | Some(Token::Mark('=' | '(' | ';' | '\n' | ','))
                        | Some(Token::Name("print" | "puts" | "say"))
                );
            tokens.push(Token::Text {
                text: if has('r') { text.to_owned() } else { unescape(text) },
                template,
                backticked,
            });
            length
        } else if in_name(c) {
            let length = rest.find(|c| !in_name(c)).unwrap_or(rest.len());
            tokens.push(Token::Name(rest[..length].trim_start_matches('$')));
            length
        } else {
            if c == '\n' || !c.is_whitespace() {
                tokens.push(Token::Mark(c));
            }
            c.len_utf8()
        };
        rest = &rest[length..];
    }
    tokens
}

/// The names that `from MODULE import …` brings in, each with its module.
pub(super) fn imports<'t, 'a>(
    tokens: &'t [Token<'a>],
) -> impl Iterator<Item = (&'a str, &'a str)> + 't {
    let statements = tokens.split(|token| matches!(token, Token::Mark(';' | '\n')));
    statements.flat_map(|statement| {
        let (module, names) = match statement {
            [Token::Name("from"), Token::Name(module), Token::Name("import"), names @ ..] => {
                (*module, names)
            }
            _ => ("", &[][..]),
        };
        names.iter().filter_map(move |token| Some((token.name()?, module)))
    })
}

fn in_name(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '$')
}

/// The text between the quotes, and the length with them. A lone quote ends with its line.
fn string(code: &str, quote: char) -> (&str, usize) {
    let triple = quote.to_string().repeat(3);
    let closer = if code.starts_with(&triple) { &triple } else { &triple[..1] };
    let inside = &code[closer.len()..];
    let mut chars = inside.char_indices();
    while let Some((at, c)) = chars.next() {
        if c == '\\' {
            chars.next();
        } else if inside[at..].starts_with(closer) {
            return (&inside[..at], at + 2 * closer.len());
        } else if c == '\n' && closer.len() == 1 && quote != '`' {
            return (&inside[..at], at + 1);
        }
    }
    (inside, code.len())
}
