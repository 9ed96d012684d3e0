//! A program's arguments, sorted into options and operands.

use crate::glob::{self, Dots};
use crate::value::Value;

pub(super) struct Call<'a> {
    pub program: &'a str,
    /// Every argument, as given.
    pub words: &'a [Value],
    pub options: Vec<Given>,
    pub operands: Vec<Value>,
}

pub(super) struct Given {
    pub name: String,
    pub value: Option<Value>,
    pub role: Role,
}

/// What an option's value is, written as the last character of its entry in a row.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// `=`
    Data,
    /// `<`: a file whose contents can reach the output.
    Read,
    /// `@`: a file of settings or keys for the program's own use.
    Load,
    /// `>`
    Write,
    /// `!`: a shell command.
    Run,
}

impl<'a> Call<'a> {
    /// `valued` lists the options that take a value, as in `-n= --file< -o>`. If it starts with `+`,
    /// options end at the first operand.
    pub fn parse(program: &'a str, valued: &str, words: &'a [Value]) -> Self {
        let mut call = Self { program, words, options: Vec::new(), operands: Vec::new() };
        let mut rest = words.iter();
        while let Some(word) = rest.next() {
            let text = word.text.as_str();
            if text == "--" {
                break;
            }
            if text.len() < 2 || !text.starts_with('-') {
                call.operands.push(word.clone());
                if valued.starts_with('+') {
                    break;
                }
                continue;
            }
            let (name, attached) = text.split_once('=').map_or((text, None), |(n, v)| (n, Some(v)));
            if name.starts_with("--") || (name.len() > 2 && role(valued, name).is_some()) {
                let role = role(valued, name);
                let value = attached.map(|text| word.with_text(text));
                call.add(name, value.or_else(|| role.and_then(|_| rest.next().cloned())), role);
                continue;
            }
            for (at, letter) in text.char_indices().skip(1).take(MAX_CLUSTER) {
                let name = format!("-{letter}");
                let Some(role) = role(valued, &name) else {
                    call.add(&name, None, None);
                    continue;
                };
                let value = match &text[at + letter.len_utf8()..] {
                    "" => rest.next().cloned(),
                    attached => Some(word.with_text(attached)),
                };
                call.add(&name, value, Some(role));
                break;
            }
        }
        call.operands.extend(rest.cloned());
        call
    }

    /// The call that starts at the first operand, which names a subcommand.
    pub fn subcommand(&self, valued: &str) -> Option<Call<'_>> {
        let (name, words) = self.operands.split_first()?;
        Some(Call::parse(&name.text, valued, words))
    }

    /// Whether any of these options was given. `--rec*` allows for abbreviations.
    pub fn has(&self, names: &str) -> bool {
        self.options.iter().any(|option| is_among(&option.name, names))
    }

    pub fn values<'s>(&'s self, names: &'s str) -> impl Iterator<Item = &'s Value> {
        let given = self.options.iter().filter(move |option| is_among(&option.name, names));
        given.filter_map(|option| option.value.as_ref())
    }

    pub fn value<'s>(&'s self, names: &'s str) -> Option<&'s Value> {
        self.values(names).last()
    }

    pub fn operand(&self, index: usize) -> &str {
        self.operands.get(index).map_or("", |operand| &operand.text)
    }

    pub fn operands_from(&self, index: usize) -> &[Value] {
        self.operands.get(index..).unwrap_or_default()
    }

    pub fn has_word(&self, words: &str) -> bool {
        self.words.iter().any(|word| is_among(&word.text, words))
    }

    /// The start of the command, for a person to recognise it by.
    pub fn summary(&self) -> String {
        let words = self.words.iter().map(|word| word.text.as_str());
        let short = words.take_while(|word| word.len() <= 60 && !word.contains('\n')).take(8);
        std::iter::once(self.program).chain(short).collect::<Vec<_>>().join(" ")
    }

    fn add(&mut self, name: &str, value: Option<Value>, role: Option<Role>) {
        self.options.push(Given { name: name.to_owned(), value, role: role.unwrap_or(Role::Data) });
    }
}

const MAX_CLUSTER: usize = 64;

/// Whether a word is in a list that is separated by spaces or `|`, and may hold `*`.
pub(super) fn is_among(word: &str, list: &str) -> bool {
    list.split([' ', '|']).any(|entry| match entry.contains('*') {
        true => glob::name_matches(entry, word, Dots::Match),
        false => entry == word && !word.is_empty(),
    })
}

fn role(valued: &str, name: &str) -> Option<Role> {
    valued.split_ascii_whitespace().find_map(|entry| match entry.strip_prefix(name)? {
        "=" => Some(Role::Data),
        "<" => Some(Role::Read),
        "@" => Some(Role::Load),
        ">" => Some(Role::Write),
        "!" => Some(Role::Run),
        _ => None,
    })
}
