//! Passwords on command lines, whether as text or as separate arguments.

use std::ops::Range;

use belljar_catalog::tokens::{PASSWORD_FLAGS, PasswordForm};
use belljar_catalog::variables::{SecretName, secret_name};

use super::{Span, line_before, occurrences, run_end, word_at};
use crate::value::{fits_name, has_letters_and_digits, is_random};

/// For each argument, the secret in it that only the arguments before it give away.
pub(crate) fn secret_arguments(arguments: &[&str]) -> Vec<Option<Span<'static>>> {
    let mut found = vec![None; arguments.len()];
    let programs: Vec<&str> = arguments.iter().take(16).copied().collect();
    for (index, word) in arguments.iter().enumerate() {
        let is_running = |names: &[&str]| names_any(programs.iter().take(index).copied(), names);
        let sets_it = index > 0 && arguments[index - 1] == "set";
        let Some(flag) = Flag::read(word, sets_it, is_running) else { continue };
        let (index, start) = flag.attached_at.map_or((index + 1, 0), |start| (index, start));
        if let Some(argument) = arguments.get(index) {
            found[index] = flag.secret(argument, start..argument.len(), false);
        }
    }
    found
}

pub(super) fn in_text(text: &str, spans: &mut Vec<Span<'_>>) {
    let flags = occurrences(text, " -").map(|at| (at + 1, false));
    let settings = occurrences(text, " set ").map(|at| (at + 5, true));
    for (start, sets_it) in flags.chain(settings) {
        let end = run_end(text, start, |byte| byte > b' ');
        let is_running = |names: &[&str]| {
            let command = line_before(text, start).rsplit([';', '|']).next().unwrap_or("");
            let command = command.rsplit("&&").next().unwrap_or(command);
            names_any(command.split([' ', '"', '\'', '(', '`']), names)
        };
        let Some(flag) = Flag::read(&text[start..end], sets_it, is_running) else { continue };
        let value = match flag.attached_at {
            Some(offset) => start + offset,
            None => run_end(text, end, |byte| byte == b' '),
        };
        let range = word_at(text, value);
        let may_be_prose = range.start == value && flag.form.is_none();
        spans.extend(flag.secret(text, range, may_be_prose));
    }
}

/// Words that follow a flag's name in a sentence or a help text.
#[rustfmt::skip]
const PROSE: &[&str] = &[
    "and", "are", "argument", "but", "can", "flag", "flags", "for", "from", "instead", "must",
    "option", "options", "parameter", "requires", "string", "the", "value", "was", "when", "with",
];

/// A word that announces a secret.
struct Flag {
    name: SecretName,
    /// Set for a particular program's flag.
    form: Option<PasswordForm>,
    /// Where in the same word the value begins, unless it is the next word.
    attached_at: Option<usize>,
}

impl Flag {
    /// `sets_it` says that the word follows `set`, as in `npm config set NAME VALUE`.
    fn read(word: &str, sets_it: bool, is_running: impl Fn(&[&str]) -> bool) -> Option<Self> {
        let is_long = word.starts_with("--") && !word.starts_with("--no-") || word == "-password";
        // "Set token limits" is a sentence.
        let is_setting = sets_it && word.contains(['_', '.', '-']);
        if (is_long || is_setting)
            && !word.contains('=')
            && word.ends_with(|c: char| c.is_ascii_alphanumeric())
            && let Some(name) = secret_name(word)
        {
            return Some(Self { name, form: None, attached_at: None });
        }
        PASSWORD_FLAGS.iter().find_map(|(programs, flags, form)| {
            let attached_at = flags.iter().find_map(|flag| match word.strip_prefix(flag)? {
                "" => (*form != PasswordForm::Attached).then_some(None),
                _ if flag.len() == 2 => Some(Some(2)),
                rest => rest.starts_with('=').then_some(Some(flag.len() + 1)),
            })?;
            is_running(programs).then_some(Self {
                name: SecretName::Password,
                form: Some(*form),
                attached_at,
            })
        })
    }

    fn secret(
        &self,
        text: &str,
        mut range: Range<usize>,
        may_be_prose: bool,
    ) -> Option<Span<'static>> {
        if self.form == Some(PasswordForm::AfterColon) {
            let (user, password) = text[range.clone()].split_once(':')?;
            if matches!(user, "env" | "file" | "fd") {
                return None;
            }
            // Some APIs take the key as the user, with no password.
            if !(password.is_empty() && is_random(user, 16)) {
                range.start += user.len() + 1;
            }
        }
        let value = &text[range.clone()];
        let is_prose = may_be_prose
            && (PROSE.contains(&value.trim_end_matches([',', '.', ':']))
                || value.bytes().all(|byte| byte.is_ascii_uppercase() || b"_[]".contains(&byte)));
        let is_secret = fits_name(self.name, value)
            && !value.starts_with('-')
            && !is_prose
            && (self.name > SecretName::Key
                || has_letters_and_digits(value) && is_random(value, 12));
        let kind = if self.name == SecretName::Password { "password" } else { "secret" };
        is_secret.then_some(Span { range, kind })
    }
}

fn names_any<'a>(mut words: impl Iterator<Item = &'a str>, programs: &[&str]) -> bool {
    words.any(|word| programs.contains(&word.rsplit('/').next().unwrap_or(word)))
}
