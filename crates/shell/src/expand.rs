//! Turns a word into arguments: braces, `~`, variables, substitutions and splitting.
//!
//! Wildcards stay as they are. A [`crate::Target`] is judged both as a pattern and by its matches.

use crate::braces::{Piece, expand_braces};
use crate::glob;
use crate::limits::{BRACE_WORDS, SHORT, STEP};
use crate::shell::Shell;
use crate::syntax::{Command, Part, Word};
use crate::value::Value;

/// The arguments that a word has made so far. The last may still grow, if `open`.
#[derive(Default)]
struct Fields {
    values: Vec<Value>,
    open: bool,
}

impl Shell<'_> {
    pub fn fields(&mut self, word: &Word) -> Vec<Value> {
        let Some(variants) = expand_braces(word) else {
            self.not_understood(format!("its braces expand to more than {BRACE_WORDS} words"));
            return Vec::new();
        };
        let mut fields = Vec::new();
        for field in variants.iter().flat_map(|it| self.expand(it, true)).collect::<Vec<_>>() {
            let name = field.text.rfind('/').map_or(0, |slash| slash + 1);
            if self.scope.matches_dots && field.pattern && field.text[name..].starts_with('*') {
                let mut hidden = field.clone();
                hidden.text.insert(name, '.');
                fields.push(hidden);
            }
            fields.push(field);
        }
        fields
    }

    /// Expands without braces or splitting, as in an assignment.
    pub fn string(&mut self, word: &Word) -> Value {
        let mut values = self.without_braces(word, false);
        if values.len() == 1 { values.remove(0) } else { Value::join(&values, " ") }
    }

    pub fn without_braces(&mut self, word: &Word, split: bool) -> Vec<Value> {
        self.expand(&Vec::from_iter(word.iter().map(Piece::of)), split)
    }

    /// Parts of a value's text, as values of their own.
    pub fn pieces<'t>(&self, whole: &Value, texts: impl Iterator<Item = &'t str>) -> Vec<Value> {
        let texts = texts.take_while(|_| self.spend(STEP * (1 + whole.from.len())));
        let piece = |text| Value {
            pattern: whole.pattern && glob::has_wildcard(text),
            ..whole.with_text(text)
        };
        texts.map(piece).collect()
    }

    fn expand(&mut self, pieces: &[Piece], split: bool) -> Vec<Value> {
        let mut fields = Fields::default();
        for (index, piece) in pieces.iter().enumerate() {
            let (values, splits) = match *piece {
                Piece::Bare(text) => {
                    let text = self.tildes(text, index == 0);
                    let pattern = split && glob::has_wildcard(&text);
                    (vec![Value { pattern, ..self.literal(text) }], false)
                }
                Piece::Other(part) => self.part(part),
            };
            for (index, value) in values.iter().enumerate() {
                if !self.spend(value.cost()) {
                    return Vec::new();
                }
                fields.open &= index == 0;
                if !(split && splits) {
                    fields.push(value);
                    continue;
                }
                let separators = self.separators();
                for (index, text) in value.text.split(|c| separators.contains(c)).enumerate() {
                    fields.open &= index == 0;
                    if !text.is_empty() && self.spend(STEP * (1 + value.from.len())) {
                        let field = value.with_text(text);
                        fields.push(&Value { pattern: glob::has_wildcard(text), ..field });
                    }
                }
            }
        }
        fields.values
    }

    /// A part's values, and whether they are split into words.
    fn part(&mut self, part: &Part) -> (Vec<Value>, bool) {
        let single = match part {
            Part::Bare(text) | Part::Quoted(text) => self.literal(text.clone()),
            Part::Parameter { parameter, quoted } => return self.parameter(parameter, *quoted),
            Part::Output { command, quoted } => return (vec![self.output_of(command)], !quoted),
            Part::Process { command, writes } => self.process(command, *writes),
            Part::Opaque { inner, stands_for } => {
                self.nested(|shell| {
                    let sum = shell.string(inner);
                    shell.calculate(&sum.text);
                });
                Value { pattern: *stands_for == '*', ..Value::known(*stands_for) }
            }
            Part::Array(_) => Value::default(),
        };
        (vec![single], false)
    }

    fn literal(&self, text: String) -> Value {
        let mut value = Value::known(text);
        if !self.scope.code_from.is_empty() && !value.is_known() {
            value.from.clone_from(&self.scope.code_from);
        }
        value
    }

    fn tildes(&self, text: &str, at_start: bool) -> String {
        if !text.contains('~') || text.len() > SHORT {
            return text.to_owned();
        }
        let home = self.value_of("HOME").text;
        let mut text = text.to_owned();
        if at_start && text.starts_with('~') {
            let end = text.find('/').unwrap_or(text.len());
            let directory = match &text[1..end] {
                "+" => self.scope.directory.clone(),
                "-" => self.value_of("OLDPWD").text,
                "root" => "/root".to_owned(),
                user if user.is_empty() || home.ends_with(&format!("/{user}")) => home.clone(),
                user => format!("/home/{user}"),
            };
            text.replace_range(..end, &directory);
        }
        if let Some(start) = text.strip_suffix("=~") {
            text = format!("{start}={home}");
        }
        ["=", ":", "@"]
            .iter()
            .fold(text, |text, mark| text.replace(&format!("{mark}~/"), &format!("{mark}{home}/")))
    }

    fn output_of(&mut self, command: &Command) -> Value {
        let mut output = self.capture(|shell| {
            shell.subshell(|shell| match only_input(command) {
                Some(word) => {
                    let name = Value::join(&shell.fields(word), " ");
                    let contents = shell.read(&name);
                    shell.print(&contents);
                }
                None => shell.walk(command),
            });
        });
        output.text.truncate(output.text.trim_end_matches('\n').len());
        output
    }

    /// Gives the substitution a name like the one that bash would.
    fn process(&mut self, command: &Command, writes: bool) -> Value {
        let contents = if writes {
            // What will be written is most likely what `tee` is being given.
            self.subshell(|shell| shell.walk(command));
            Value::default()
        } else {
            self.output_of(command)
        };
        let path = format!("/dev/fd/{}", 63 + self.made.files.len());
        self.made.files.insert(path.clone(), contents);
        Value::known(path)
    }
}

impl Fields {
    fn push(&mut self, value: &Value) {
        match self.values.last_mut().filter(|_| self.open) {
            Some(last) => last.append(value),
            None => self.values.push(value.clone()),
        }
        self.open = true;
    }
}

/// The file in `$(< file)`.
fn only_input(command: &Command) -> Option<&Word> {
    let Command::Sequence(commands) = command else { return None };
    let [Command::Simple(words, redirects)] = commands.as_slice() else { return None };
    let [redirect] = redirects.as_slice() else { return None };
    (words.is_empty() && redirect.operator == "<").then_some(&redirect.word)
}
