//! Turns a word into arguments: braces, `~`, variables, substitutions and splitting.
//!
//! Wildcards stay as they are. A [`crate::Target`] is judged both as a pattern and by its matches.

use belljar_catalog::variables::is_secret_name;

use crate::glob::{self, Dots};
use crate::limits::{BRACE_WORDS, STEP};
use crate::shell::Shell;
use crate::syntax::{Command, Parameter, Part, Word};
use crate::value::Value;
use crate::{Source, UNKNOWN};

/// Longer text is not searched for braces or trimmed by pattern, both of which take many passes.
const SHORT: usize = 1024;

#[derive(Clone, Copy)]
enum Piece<'a> {
    Bare(&'a str),
    Other(&'a Part),
}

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
        variants.iter().flat_map(|pieces| self.expand(pieces, true)).collect()
    }

    /// Expands without braces or splitting, as in an assignment.
    pub fn string(&mut self, word: &Word) -> Value {
        let pieces: Vec<Piece> = word.iter().map(Piece::of).collect();
        let mut values = self.expand(&pieces, false);
        if values.len() == 1 { values.remove(0) } else { Value::join(&values, " ") }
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
                for (index, text) in value.text.split([' ', '\t', '\n']).enumerate() {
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

    /// A part's values, and whether they are split at blanks.
    fn part(&mut self, part: &Part) -> (Vec<Value>, bool) {
        let single = match part {
            Part::Bare(text) | Part::Quoted(text) => self.literal(text.clone()),
            Part::Parameter { parameter, quoted } => return (self.parameter(parameter), !quoted),
            Part::Output { command, quoted } => return (vec![self.output_of(command)], !quoted),
            Part::Process { command, writes } => self.process(command, *writes),
            Part::Opaque { inner, stands_for } => {
                self.nested(|shell| drop(shell.string(inner)));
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
        let path = format!("/dev/fd/{}", 63 + self.written.len());
        self.written.insert(path.clone(), contents);
        Value::known(path)
    }

    fn parameter(&mut self, parameter: &Parameter) -> Vec<Value> {
        let (mut index, mut operand) = (Value::default(), Value::default());
        if !parameter.index.is_empty() || !parameter.operand.is_empty() {
            self.nested(|shell| {
                (index, operand) =
                    (shell.string(&parameter.index), shell.string(&parameter.operand));
            });
        }
        let name = match parameter.prefix {
            Some('!') if parameter.operator.is_empty() => self.value_of(&parameter.name).text,
            Some(_) => return vec![Value::unknown()],
            None => parameter.name.clone(),
        };
        let known = self.variable(&name);
        let is_set = known.as_ref().is_some_and(|all| all.iter().any(|one| !one.text.is_empty()));
        let mut values = known.unwrap_or_else(|| vec![self.value_of(&name)]);
        if let Some(element) = index.text.parse().ok().and_then(|at: usize| values.get(at)) {
            values = vec![element.clone()];
        }
        match parameter.operator {
            "" => values,
            ":-" | "-" | ":=" | "=" if !is_set => {
                if parameter.operator.ends_with('=') {
                    self.export(&name, operand.clone(), true);
                }
                if is_secret_name(&name) {
                    operand.append(&Value::join(&values, " "));
                }
                vec![operand]
            }
            ":-" | "-" | ":=" | "=" => values,
            ":+" | "+" => vec![operand],
            // The shell stops if it is unset, so it cannot turn out empty.
            ":?" | "?" if !is_set && !is_secret_name(&name) => vec![Value::unknown()],
            ":?" | "?" => values,
            ":" if is_glimpse(&operand.text) => vec![Value::unknown()],
            operator => {
                let passes = |value: &Value| {
                    value.text.len().min(SHORT).pow(2) * operand.text.len().min(SHORT)
                };
                let values = values.iter().take_while(|value| self.spend(passes(value)));
                values.map(|value| edited(value, operator, &operand.text)).collect()
            }
        }
    }
}

impl<'a> Piece<'a> {
    fn of(part: &'a Part) -> Self {
        if let Part::Bare(text) = part { Self::Bare(text) } else { Self::Other(part) }
    }

    fn is(&self, text: &str) -> bool {
        matches!(self, Self::Bare(bare) if *bare == text)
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

/// Whether a slice such as `0:4` or ` -4` is too short to give a secret away.
fn is_glimpse(slice: &str) -> bool {
    let length = slice.split_once(':').map(|(_, length)| length).or(slice.trim().strip_prefix('-'));
    length.and_then(|length| length.trim().parse::<u8>().ok()).is_some_and(|length| length <= 10)
}

/// Applies an operator such as the `%` of `${file%.c}`.
fn edited(value: &Value, operator: &str, operand: &str) -> Value {
    let text = value.text.as_str();
    if operator.starts_with('%') && operand == "=*" {
        return Value::unknown();
    }
    if !value.is_known() || value.pattern || text.len() + operand.len() > SHORT {
        let mut value = value.obscured();
        value.from.retain(|from| !matches!(from, Source::Variable(name) if !is_secret_name(name)));
        return value;
    }
    let cuts = || text.char_indices().map(|(at, _)| at).chain([text.len()]);
    let matches = |part: &str| glob::name_matches(operand, part, Dots::Match);
    let (old, new) = operand.split_once('/').unwrap_or((operand, ""));
    Value::known(match operator {
        "#" => text[cuts().find(|at| matches(&text[..*at])).unwrap_or(0)..].to_owned(),
        "##" => text[cuts().rfind(|at| matches(&text[..*at])).unwrap_or(0)..].to_owned(),
        "%" => text[..cuts().rfind(|at| matches(&text[*at..])).unwrap_or(text.len())].to_owned(),
        "%%" => text[..cuts().find(|at| matches(&text[*at..])).unwrap_or(text.len())].to_owned(),
        "/" if !glob::has_wildcard(old) => text.replacen(old, new, 1),
        "//" if !glob::has_wildcard(old) && !old.is_empty() => text.replace(old, new),
        _ => UNKNOWN.into(),
    })
}

/// `None` if there would be too many words.
fn expand_braces(word: &Word) -> Option<Vec<Vec<Piece<'_>>>> {
    if !word.iter().any(|part| matches!(part, Part::Bare(text) if text.contains('{'))) {
        return Some(vec![word.iter().map(Piece::of).collect()]);
    }
    let mut pieces = Vec::new();
    for part in word {
        let Part::Bare(text) = part else {
            pieces.push(Piece::Other(part));
            continue;
        };
        for run in text.split_inclusive(['{', ',', '}']).take(SHORT + 1) {
            let (text, mark) = run.split_at(run.trim_end_matches(['{', ',', '}']).len());
            pieces
                .extend([text, mark].into_iter().filter(|text| !text.is_empty()).map(Piece::Bare));
        }
    }
    let (mut pending, mut done) = (vec![pieces], Vec::new());
    while let Some(pieces) = pending.pop() {
        if pieces.len() > SHORT || pending.len() + done.len() >= BRACE_WORDS {
            return None;
        }
        let Some(marks) = first_group(&pieces) else {
            done.push(pieces);
            continue;
        };
        let (before, after) = (&pieces[..marks[0]], &pieces[marks[marks.len() - 1] + 1..]);
        if marks.len() == 2 {
            // A range of numbers or letters.
            pending.push([before, &[Piece::Bare("\u{fffd}")], after].concat());
            continue;
        }
        let choices = marks.windows(2).rev().map(|pair| &pieces[pair[0] + 1..pair[1]]);
        pending.extend(choices.map(|choice| [before, choice, after].concat()));
    }
    Some(done)
}

/// Where the braces and commas of the first complete list or range are.
fn first_group(pieces: &[Piece]) -> Option<Vec<usize>> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    for (at, piece) in pieces.iter().enumerate() {
        if piece.is("{") {
            open.push(vec![at]);
        } else if piece.is(",")
            && let Some(marks) = open.last_mut()
        {
            marks.push(at);
        } else if piece.is("}")
            && let Some(mut marks) = open.pop()
        {
            let is_range = at == marks[0] + 2
                && matches!(pieces[at - 1], Piece::Bare(text) if text.contains(".."));
            if marks.len() > 1 || is_range {
                marks.push(at);
                return Some(marks);
            }
        }
    }
    None
}
