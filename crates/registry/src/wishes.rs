//! Finds the versions that a command line or a manifest asks for by number.

/// What may stand between a name and its version, in any of the formats.
const FILLER: [&str; 3] = ["version", "vers", "precise"];

pub struct Wishes(Vec<String>);

impl Wishes {
    pub fn new(text: &str, name: &str) -> Self {
        let fold = |text: &str| text.to_ascii_lowercase().replace('_', "-");
        let (text, name) = (fold(text), fold(name));
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || ".-+!/".contains(c);
        let version = |(at, _): (usize, &str)| {
            let (before, after) = (&text[..at], &text[at + name.len()..]);
            if before.ends_with(|c| c != '.' && is_in_word(c)) || after.starts_with(is_in_word) {
                return None;
            }
            let words = after.split(|c| !is_in_word(c)).map(|word| word.trim_start_matches('-'));
            words.into_iter().find(|it| !it.is_empty() && !FILLER.contains(it)).map(str::to_owned)
        };
        Self(text.match_indices(&name).filter_map(version).collect())
    }

    pub fn name(&self, version: &str) -> bool {
        self.0.iter().any(|wish| wish.eq_ignore_ascii_case(version))
    }
}
