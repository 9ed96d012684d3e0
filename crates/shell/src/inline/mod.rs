//! The plain uses of files, commands and the network in `python -c`, `node -e` and their like.
//!
//! Paths are worked out from strings, variables and the usual path functions. Data is followed
//! roughly: whatever has been read may reach any later call that is given more than literals.

mod functions;
mod tokens;

use std::collections::BTreeMap;

use tokens::{Token, tokens};

use crate::limits::{INLINE_CODE_BYTES, NESTING};
use crate::shell::Shell;
use crate::value::Value;
use crate::{Source, UNKNOWN};

pub(crate) fn follow(shell: &mut Shell, code: &Value, arguments: &[Value]) {
    if code.text.len() > INLINE_CODE_BYTES {
        return shell
            .not_understood(format!("its inline code is over {} MiB", INLINE_CODE_BYTES >> 20));
    }
    if !shell.spend(code.text.len() * size_of::<Token>()) {
        return;
    }
    let mut script = Script {
        signs_in: ["Authorization", "headers", "auth="].iter().any(|word| code.text.contains(word)),
        // What the shell put into the code counts as read already.
        read: Value { from: code.from.clone(), ..Value::default() },
        shell,
        arguments,
        variables: BTreeMap::new(),
        host: None,
        printing: false,
        depth: 0,
    };
    script.read.from.retain(|from| !matches!(from, Source::File(_)) || !code.is_known());
    script.list(&mut tokens(&code.text).as_slice(), false);
}

struct Script<'s, 'm> {
    shell: &'s mut Shell<'m>,
    arguments: &'s [Value],
    variables: BTreeMap<String, Value>,
    /// Everything read so far.
    read: Value,
    /// The last host connected to.
    host: Option<String>,
    signs_in: bool,
    /// Whether this statement has printed a value that it may yet read, as a comprehension does.
    printing: bool,
    depth: usize,
}

type Tokens<'t, 'a> = &'t [Token<'a>];

impl Script<'_, '_> {
    /// The items up to the closing bracket, or the statements up to the end.
    fn list(&mut self, tokens: &mut Tokens, bracketed: bool) -> Vec<Value> {
        let mut items = Vec::new();
        if self.depth >= NESTING {
            *tokens = &[];
            self.shell.not_understood("its inline code nests too deeply");
        }
        self.depth += 1;
        while let Some(token) = tokens.first() {
            match token {
                Token::Mark(')' | ']' | '}') if bracketed => break,
                Token::Mark(mark @ (',' | ';' | '\n' | ':' | ')' | ']' | '}')) => {
                    self.printing &= !matches!(mark, ';' | '\n');
                    *tokens = &tokens[1..];
                }
                _ => items.push(self.item(tokens)),
            }
        }
        *tokens = tokens.get(1..).unwrap_or_default();
        self.depth -= 1;
        items
    }

    fn item(&mut self, tokens: &mut Tokens) -> Value {
        if let [Token::Name("const" | "let" | "var" | "my"), rest @ ..] = tokens {
            *tokens = rest;
        }
        let name = match tokens {
            [_, Token::Mark('='), Token::Mark('=' | '>'), ..] => None,
            [Token::Name(name), Token::Mark('='), rest @ ..]
            | [Token::Name("for"), Token::Name(name), Token::Name("in"), rest @ ..]
            | [Token::Name(name @ "env"), Token::Mark(':'), rest @ ..] => {
                let name = *name;
                *tokens = rest;
                Some(name)
            }
            _ => None,
        };
        let had_environment = self.read.from.contains(&Source::Environment);
        let mut value = self.expression(tokens);
        // An environment that is built for a child process is not shown to anyone.
        if name == Some("env") && !had_environment {
            self.read.from.remove(&Source::Environment);
            value.from.clear();
        }
        if let Some(name) = name.filter(|_| self.shell.spend(value.cost())) {
            self.variables.insert(name.to_owned(), value.clone());
        }
        value
    }

    /// Joins the operands of `+` and `/`. Any other operator leaves the text unknown.
    fn expression(&mut self, tokens: &mut Tokens) -> Value {
        let (mut value, mut only_tests) = (Value::default(), false);
        while let Some(token) = tokens.first() {
            match token {
                Token::Mark(',' | ';' | '\n' | ':' | ')' | ']' | '}') => break,
                Token::Mark('(' | '[' | '{') | Token::Text { .. } => {
                    value.append(&self.operand(tokens))
                }
                // Asking whether a name is set, or looping over the names, shows no value.
                Token::Name("in") if matches!(tokens, [_, Token::Name("os"), Token::Mark('.'), Token::Name("environ"), rest @ ..] if rest.first() != Some(&Token::Mark('.'))) =>
                {
                    *tokens = &tokens[4..];
                }
                Token::Name(name) if !matches!(*name, "await" | "new" | "return" | "if" | "in") => {
                    value.append(&self.operand(tokens));
                }
                _ => {
                    match token {
                        Token::Mark('/') => value.text.push('/'),
                        Token::Mark('?') | Token::Name("if") => {
                            only_tests = !value.text.is_empty() && tokens.get(1) != Some(token)
                        }
                        Token::Mark('!') => only_tests = true,
                        Token::Mark('+' | '.' | '&') | Token::Name(_) => {}
                        _ => value.text.push(UNKNOWN),
                    }
                    *tokens = &tokens[1..];
                }
            }
            if !self.shell.spend(value.from.len() * size_of::<Source>()) {
                *tokens = &[];
            }
        }
        if only_tests {
            value.from.retain(|from| !matches!(from, Source::Variable(_)));
        }
        value
    }

    /// A string, a name or a bracket, with the attributes and calls that follow it.
    fn operand(&mut self, tokens: &mut Tokens) -> Value {
        let Some((first, rest)) = tokens.split_first() else { return Value::default() };
        *tokens = rest;
        let (mut owner, mut name) = ("", "");
        let mut value = match first {
            Token::Text { text, template: true } => self.template(text),
            Token::Text { text, .. } if text.contains("$ENV{") => {
                self.template(&text.replace("$ENV{", "{ENV."))
            }
            Token::Text { text, .. } => Value::known(text),
            Token::Name(first) => {
                name = first;
                self.variable(first)
            }
            Token::Mark(_) => Value::join(&self.list(tokens, true), "\n"),
        };
        loop {
            if !self.shell.spend(value.cost()) {
                *tokens = &[];
            }
            match *tokens {
                [Token::Mark('.'), Token::Name(next), rest @ ..]
                | [Token::Mark('\n'), Token::Mark('.'), Token::Name(next), rest @ ..]
                | [Token::Mark(':'), Token::Mark(':'), Token::Name(next), rest @ ..] => {
                    *tokens = rest;
                    let is_called = rest.first() == Some(&Token::Mark('('));
                    if name == "ENV" && next.starts_with(char::is_lowercase) && !is_called {
                        value = self.call(name, next, &value, &[]);
                    } else if is_environment(name) && !is_called {
                        value = self.shell.value_of(next);
                    } else if matches!(*next, "home" | "parent") && !is_called {
                        value = self.call(name, next, &value, &[]);
                    }
                    (owner, name) = (name, next);
                }
                [Token::Mark(bracket @ ('(' | '[' | '{')), rest @ ..]
                    if *bracket != '{' || is_environment(name) =>
                {
                    *tokens = rest;
                    let arguments = self.list(tokens, true);
                    let key = arguments.first().map_or("", |key| key.text.as_str());
                    value = if is_environment(name)
                        || (is_environment(owner) && matches!(name, "get" | "fetch"))
                        || name == "getenv"
                    {
                        self.shell.value_of(key)
                    } else if name.eq_ignore_ascii_case("argv") {
                        Value::join(self.arguments.first(), "")
                    } else if *bracket == '(' {
                        self.call(owner, name, &value, &arguments)
                    } else {
                        value.obscured()
                    };
                    owner = "";
                    name = if matches!(name, "require" | "__import__") { module(key) } else { "" };
                }
                // Ruby and Perl need no parentheses.
                [Token::Name(_) | Token::Text { .. }, ..]
                    if functions::takes_bare_arguments(name) && self.depth < NESTING =>
                {
                    self.depth += 1;
                    let argument = self.expression(tokens);
                    self.depth -= 1;
                    return self.call(owner, name, &value, &[argument]);
                }
                _ => break,
            }
        }
        if is_environment(name) && (name != "env" || !owner.is_empty()) {
            value = self.note(self.shell.environment());
        } else if name == "stdin" || name == "STDIN" {
            let input = self.shell.standard_input();
            value = self.note(input);
        }
        value
    }

    fn variable(&self, name: &str) -> Value {
        self.variables.get(name).cloned().unwrap_or_else(Value::unknown)
    }

    fn template(&mut self, text: &str) -> Value {
        let mut value = Value::default();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once('{')
            && let Some((code, after)) = after.split_once('}')
        {
            value.text.push_str(before.trim_end_matches(['$', '#']));
            value.append(&Value::join(&self.list(&mut tokens(code).as_slice(), false), ""));
            rest = after;
        }
        value.text.push_str(rest);
        value
    }

    /// Adds to what has been read.
    fn note(&mut self, value: Value) -> Value {
        self.read.from.extend(value.from.iter().cloned());
        if self.printing {
            self.shell.print(&value);
        }
        value
    }

    /// What arguments may hold: themselves and, unless they are literals, all that has been read.
    fn data(&mut self, arguments: &[Value]) -> Value {
        let mut data = Value::join(arguments, " ");
        if !data.is_known() && self.shell.spend(self.read.cost()) {
            data.append(&self.read);
        }
        data
    }
}

fn is_environment(name: &str) -> bool {
    matches!(name, "environ" | "env" | "ENV" | "_ENV")
}

/// The modules whose functions are known by their owner's name.
fn module(name: &str) -> &'static str {
    let name = name.trim_start_matches("node:");
    ["os", "fs", "child_process", "shutil", "subprocess", "http", "https"]
        .into_iter()
        .find(|known| *known == name)
        .unwrap_or("")
}
