//! The plain uses of files, commands and the network in `python -c`, `node -e` and their like.
//!
//! Paths are worked out from strings, variables and the usual path functions. Data is followed
//! roughly: whatever has been read may reach any later call that is given more than literals.

mod functions;
mod tokens;

use std::collections::BTreeMap;

use tokens::{Token, imports, tokens};

use crate::limits::{INLINE_CODE_BYTES, NESTING};
use crate::shell::Shell;
use crate::value::Value;
use crate::{Source, UNKNOWN};

/// How many tokens ahead a comprehension's `for` or a pattern's `=` is looked for.
const LOOK_AHEAD: usize = 64;

/// `interpreter` is its name, or a script's first line.
pub(crate) fn follow(shell: &mut Shell, interpreter: &str, code: &Value, arguments: &[Value]) {
    if code.text.len() > INLINE_CODE_BYTES {
        return shell
            .not_understood(format!("its inline code is over {} MiB", INLINE_CODE_BYTES >> 20));
    }
    if !shell.spend(code.text.len() * size_of::<Token>()) {
        return;
    }
    let tokens = tokens(&code.text);
    let mut script = Script {
        imported: imports(&tokens).collect(),
        signs_in: ["Authorization", "headers", "auth="].iter().any(|word| code.text.contains(word)),
        interpreter,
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
    script.list(&mut tokens.as_slice(), false);
}

struct Script<'s, 'm> {
    shell: &'s mut Shell<'m>,
    interpreter: &'s str,
    arguments: &'s [Value],
    variables: BTreeMap<String, Value>,
    /// The module of each function that is called without its module's name.
    imported: BTreeMap<&'s str, &'s str>,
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
        if bracketed {
            self.bind_comprehension(tokens);
        }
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

    /// In `[open(name) for name in […]]`, the variable is used before it is given its values.
    fn bind_comprehension(&mut self, tokens: Tokens) {
        let mut depth = 0;
        for (at, token) in tokens.iter().enumerate().take(LOOK_AHEAD) {
            match (token, tokens.get(at + 3)) {
                (Token::Mark('(' | '[' | '{'), _) => depth += 1,
                (Token::Mark(')' | ']' | '}'), _) if depth == 0 => return,
                (Token::Mark(')' | ']' | '}'), _) => depth -= 1,
                (Token::Name("for"), Some(Token::Mark('[' | '(') | Token::Name("glob")))
                    if depth == 0 =>
                {
                    self.item(&mut &tokens[at..]);
                    return;
                }
                _ => {}
            }
        }
    }

    /// `{A, B} = process.env` takes only those variables.
    fn pick_variables(&mut self, tokens: &mut Tokens) {
        let [Token::Mark('{'), inside @ ..] = *tokens else { return };
        let is_plain = |token: &&Token| matches!(token, Token::Name(_) | Token::Mark(',' | '\n'));
        let (names, rest) =
            inside.split_at(inside.iter().take(LOOK_AHEAD).take_while(is_plain).count());
        if let [
            Token::Mark('}'),
            Token::Mark('='),
            Token::Name("process"),
            Token::Mark('.'),
            Token::Name("env"),
            rest @ ..,
        ] = rest
        {
            for name in names.iter().filter_map(Token::name) {
                self.variables.insert(name.to_owned(), self.shell.value_of(name));
            }
            *tokens = rest;
        }
    }

    fn item(&mut self, tokens: &mut Tokens) -> Value {
        if let [Token::Name("const" | "let" | "var" | "my"), rest @ ..] = tokens {
            *tokens = rest;
            self.pick_variables(tokens);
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
                Token::Name("in") if is_whole_environ(&tokens[1..]) => *tokens = &tokens[4..],
                Token::Name("len" | "list" | "set" | "sorted")
                    if tokens.get(5) == Some(&Token::Mark(')'))
                        && is_whole_environ(&tokens[2..]) =>
                {
                    value.text.push(UNKNOWN);
                    *tokens = &tokens[6..];
                }
                Token::Mark('%') if value.text.contains("%s") => {
                    *tokens = &tokens[1..];
                    value = functions::filled(&value, "%s", &self.operand(tokens));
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
            Token::Text { text, backticked: true, .. }
                if ["perl", "ruby", "php"].iter().any(|it| self.interpreter.contains(it))
                    && crate::syntax::parse(text).is_ok() =>
            {
                let command = self.template(text);
                self.command(&command)
            }
            Token::Text { text, template: true, .. } => self.template(text),
            Token::Text { text, .. } if text.contains("$ENV{") => {
                self.template(&text.replace("$ENV{", "{ENV."))
            }
            Token::Text { text, .. } => Value::known(text),
            Token::Name(first) => {
                name = first;
                owner = self.imported.get(name).copied().unwrap_or_default();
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
                    } else if is_standard_input(name) && next.starts_with("read") {
                        value = self.standard_input().obscured();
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
                    let mut arguments = vec![self.expression(tokens)];
                    while let [Token::Mark(','), rest @ ..] = *tokens {
                        *tokens = rest;
                        arguments.push(self.expression(tokens));
                    }
                    self.depth -= 1;
                    return self.call(owner, name, &value, &arguments);
                }
                _ => break,
            }
        }
        if is_environment(name) && (name != "env" || !owner.is_empty()) {
            value = self.note(self.shell.environment());
        } else if is_standard_input(name) {
            value = self.standard_input();
        } else if (owner, name) == ("", "eval") && tokens.first() == Some(&Token::Mark(')')) {
            // Handed over as a callback, as in `.then(eval)`.
            value = self.call(owner, name, &value, &[Value::unknown()]);
        }
        value
    }

    fn standard_input(&mut self) -> Value {
        self.note(self.shell.standard_input())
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

/// `os.environ`, with no method after it.
fn is_whole_environ(tokens: Tokens) -> bool {
    tokens.starts_with(&[Token::Name("os"), Token::Mark('.'), Token::Name("environ")])
        && tokens.get(3) != Some(&Token::Mark('.'))
}

fn is_standard_input(name: &str) -> bool {
    matches!(name, "stdin" | "STDIN")
}

/// The modules whose functions are known by their owner's name.
fn module(name: &str) -> &'static str {
    let name = name.trim_start_matches("node:");
    ["os", "fs", "child_process", "shutil", "subprocess", "http", "https"]
        .into_iter()
        .find(|known| *known == name)
        .unwrap_or("")
}
