//! `$name` and the operators of `${…}`.

use belljar_catalog::variables::is_secret_name;

use crate::glob::{self, Dots};
use crate::limits::SHORT;
use crate::shell::Shell;
use crate::syntax::{Parameter, Part};
use crate::value::Value;
use crate::{Source, UNKNOWN};

impl Shell<'_> {
    /// The values, and whether they have yet to be split into words.
    pub fn parameter(&mut self, parameter: &Parameter, quoted: bool) -> (Vec<Value>, bool) {
        let operator = parameter.operator;
        // In `${a:-"b c"}` the quotes keep their meaning.
        let has_blank = |part: &Part| matches!(part, Part::Bare(text) if text.contains(' '));
        let splits_itself = !quoted
            && operator.ends_with(['-', '=', '+'])
            && !parameter.operand.iter().any(has_blank);
        let (mut index, mut operands) = (Value::default(), Vec::new());
        if !parameter.index.is_empty() || !parameter.operand.is_empty() {
            self.nested(|shell| {
                index = shell.string(&parameter.index);
                operands = shell.without_braces(&parameter.operand, splits_itself);
            });
        }
        let operand = Value::join(&operands, " ");
        let name = match parameter.prefix {
            Some('!') if operator.is_empty() && index.text.is_empty() => {
                self.value_of(&parameter.name).text
            }
            Some(_) => return (vec![Value::unknown()], !quoted),
            None => parameter.name.clone(),
        };
        let list = [&name, &index.text].into_iter().find(|it| matches!(it.as_str(), "@" | "*"));
        let known = self.select(&name, &index.text);
        let is_set = known.as_ref().is_some_and(|all| match operator.starts_with(':') {
            true => all.iter().any(|one| !one.text.is_empty()),
            false => !all.is_empty(),
        });
        let is_sure = known.as_ref().is_some_and(|all| all.iter().all(Value::is_known));
        let values = known.unwrap_or_else(|| vec![self.value_of(&name)]);
        let mut splits = !quoted;
        let mut values = match operator {
            "" => values,
            ":-" | "-" | ":=" | "=" if !is_set => {
                if operator.ends_with('=') {
                    self.export(&name, operand.clone(), true);
                }
                splits &= !splits_itself;
                match is_secret_name(&name) {
                    true => vec![Value::join([&operand].into_iter().chain(&values), "")],
                    false => operands,
                }
            }
            ":-" | "-" | ":=" | "=" => values,
            ":+" | "+" => {
                splits &= !splits_itself;
                let is_given = if is_sure { is_set } else { self.ways.maybe() };
                if is_given { operands } else { Vec::new() }
            }
            // The shell stops if it is unset, so it cannot turn out empty.
            ":?" | "?" if !is_set && !is_secret_name(&name) => vec![Value::unknown()],
            ":?" | "?" => values,
            ":" if list.is_some() => some_of(values, &operand.text, name == "@" || name == "*"),
            ":" if !is_sure && is_glimpse(&operand.text) => vec![Value::unknown()],
            _ => {
                let passes = |value: &Value| {
                    value.text.len().min(SHORT).pow(2) * operand.text.len().min(SHORT)
                };
                let values = values.iter().take_while(|value| self.spend(passes(value)));
                values.map(|value| edited(value, operator, &operand.text)).collect()
            }
        };
        if quoted && list.is_some_and(|list| list == "*") {
            let joint = String::from_iter(self.separators().chars().next());
            values = vec![Value::join(&values, &joint)];
        } else if values.is_empty() && list.is_none() {
            values.push(Value::default());
        }
        (values, splits)
    }

    /// A variable, an argument or an array's element. An index that is no number gives them all.
    fn select(&mut self, name: &str, index: &str) -> Option<Vec<Value>> {
        let (name, index) = match (name, name.parse::<isize>()) {
            ("@" | "*", _) => ("@", None),
            (_, Ok(position @ 1..)) => ("@", Some(position - 1)),
            _ => (name, if index.is_empty() { Some(0) } else { index.parse().ok() }),
        };
        let mut values = self.variable(name)?;
        let Some(index) = index else { return Some(values) };
        let at = usize::try_from(index).unwrap_or(values.len().wrapping_add_signed(index));
        let element = match values.get(at) {
            Some(element) => vec![element.clone()],
            None if values.iter().all(Value::is_known) => Vec::new(),
            None => vec![Value::join(&values, " ").obscured()],
        };
        // A wildcard before it may stand for any number of elements.
        values.truncate(at.saturating_add(1));
        let wild = values.iter().take(at).position(|value| value.pattern).unwrap_or(values.len());
        let earlier = values.drain(wild..).map(|value| vec![value]);
        self.ways.choose(std::iter::once(element).chain(earlier).collect())
    }
}

/// The start and the length in `2` or `2:3`.
fn bounds(slice: &str) -> Option<(usize, usize)> {
    let (start, length) = slice.split_once(':').map_or((slice, None), |(a, b)| (a, Some(b)));
    let length = length.map_or(Ok(usize::MAX), |length| length.trim().parse());
    Some((start.trim().parse().ok()?, length.ok()?))
}

/// `${@:2}`, in which arguments count from one.
fn some_of(values: Vec<Value>, slice: &str, are_arguments: bool) -> Vec<Value> {
    let Some((start, length)) = bounds(slice) else {
        return vec![Value::join(&values, " ").obscured()];
    };
    let start = start.saturating_sub(are_arguments.into());
    let mut is_counted = true;
    let kept = values.into_iter().enumerate().filter(|(at, value)| {
        is_counted &= !value.pattern;
        (!is_counted || !value.is_known() || *at >= start) && *at < start.saturating_add(length)
    });
    kept.map(|(_, value)| value).collect()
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
    let is_vague = !value.is_known() || value.pattern || operand.contains(UNKNOWN);
    if is_vague || text.len() + operand.len() > SHORT {
        let mut value = value.obscured();
        value.from.retain(|from| !matches!(from, Source::Variable(name) if !is_secret_name(name)));
        return value;
    }
    let cuts = || text.char_indices().map(|(at, _)| at).chain([text.len()]);
    let matches = |part: &str| glob::name_matches(operand, part, Dots::Match);
    let (old, new) = operand.split_once('/').unwrap_or((operand, ""));
    // A second slash may have been quoted, and so be a part of either.
    let is_plain = !glob::has_wildcard(old) && !old.is_empty() && !new.contains(['/', '&']);
    Value::known(match (operator, bounds(operand)) {
        ("#", _) => text[cuts().find(|at| matches(&text[..*at])).unwrap_or(0)..].to_owned(),
        ("##", _) => text[cuts().rfind(|at| matches(&text[..*at])).unwrap_or(0)..].to_owned(),
        ("%", _) => text[..cuts().rfind(|at| matches(&text[*at..])).unwrap_or(text.len())].into(),
        ("%%", _) => text[..cuts().find(|at| matches(&text[*at..])).unwrap_or(text.len())].into(),
        ("/", _) if is_plain && !old.starts_with(['#', '%']) => text.replacen(old, new, 1),
        ("//", _) if is_plain => text.replace(old, new),
        (":", Some((start, length))) => text.chars().skip(start).take(length).collect(),
        _ => UNKNOWN.into(),
    })
}
