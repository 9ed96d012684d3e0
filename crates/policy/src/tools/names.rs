//! The words in the names of tools and of their arguments.

use serde_json::Value;

use crate::is_among;

const MAX_NAME: usize = 128;

/// The lower-case words of `read_file`, `readFile` or `read-file`.
#[derive(Default)]
pub(super) struct Words(Vec<String>);

impl Words {
    pub fn of(name: &str) -> Self {
        let mut spaced = String::new();
        let mut previous = ' ';
        for c in name.chars().take(MAX_NAME) {
            if c.is_uppercase() && previous.is_lowercase() {
                spaced.push(' ');
            }
            spaced.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
            previous = c;
        }
        let mut words: Vec<_> = spaced.split_whitespace().map(str::to_owned).collect();
        // A server may take `cOmMand` for `command`.
        if name.len() <= MAX_NAME && name.contains(|c: char| c.is_uppercase() || !c.is_ascii()) {
            let whole: String = folded(name).collect();
            words.splice(0..0, whole.split(|c: char| !c.is_alphanumeric()).map(str::to_owned));
        }
        Self(words)
    }

    pub fn has(&self, list: &str) -> bool {
        self.0.iter().any(|word| is_among(word, list))
    }

    /// The last word says what a thing is: `file_content` is a text, and `new_path` a path.
    pub fn ends_in(&self, list: &str) -> bool {
        self.0.last().is_some_and(|word| is_among(word, list))
    }

    pub fn are_all(&self, list: &str) -> bool {
        !self.0.is_empty() && self.0.iter().all(|word| is_among(word, list))
    }
}

/// An object's fields of one name, in any letter case.
pub(super) fn fields<'a>(object: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> {
    let all = object.as_object().into_iter().flatten();
    all.filter(move |(key, _)| folded(key).eq(name.chars())).map(|(_, value)| value)
}

/// A key as decoders that ignore letter case compare it. To Go's, `ſ` is an `s`.
pub fn folded(key: &str) -> impl Iterator<Item = char> {
    key.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
}
