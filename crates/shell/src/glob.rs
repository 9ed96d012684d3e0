//! Wildcards, matched without the file system: `*`, `?`, `[a-z]`, and `**` for any directories.

/// Whether `*` and `?` match a name's leading dot. In the shell they do not; in `find` they do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dots {
    Match,
    /// Until a `**`, which only a recursive program writes.
    Skip,
}

/// How a pattern lies with respect to a path. More than one can hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Overlap {
    /// It matches the path itself.
    pub same: bool,
    /// It matches one of the path's ancestors.
    pub above: bool,
    /// It could match something under the path.
    pub below: bool,
}

pub fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?']) || text.split_once('[').is_some_and(|(_, rest)| rest.contains(']'))
}

/// Compares a pattern with a path, a component at a time.
pub fn overlap(pattern: &str, path: &str, dots: Dots) -> Overlap {
    let parts: Vec<&str> = components(pattern).collect();
    let first_deep = parts.iter().position(|part| *part == "**").unwrap_or(usize::MAX);
    // `live[i]` says that the path so far can end just before part `i`.
    let mut live = vec![false; parts.len() + 1];
    live[0] = true;
    let skip_deep = |live: &mut [bool]| {
        for (i, part) in parts.iter().enumerate() {
            live[i + 1] |= live[i] && *part == "**";
        }
    };
    skip_deep(&mut live);
    let mut above = false;
    for name in components(path) {
        above |= std::mem::take(&mut live[parts.len()]);
        for (i, part) in parts.iter().enumerate().rev() {
            if live[i] && *part != "**" {
                live[i] = false;
                let dots = if i > first_deep { Dots::Match } else { dots };
                live[i + 1] |= name_matches(part, name, dots);
            }
        }
        skip_deep(&mut live);
    }
    Overlap { same: live[parts.len()], above, below: live[..parts.len()].contains(&true) }
}

/// Matches one file name, in time bounded by the product of the two lengths.
pub fn name_matches(pattern: &str, name: &str, dots: Dots) -> bool {
    if dots == Dots::Skip && name.starts_with('.') && !pattern.starts_with('.') {
        return false;
    }
    let (mut pattern, mut name) = (pattern, name);
    let mut last_star: Option<(&str, &str)> = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            last_star = Some((pattern, name));
            continue;
        }
        let Some(c) = name.chars().next() else { return pattern.is_empty() };
        if let Some(rest) = match_one(pattern, c) {
            (pattern, name) = (rest, &name[c.len_utf8()..]);
            continue;
        }
        let Some((after_star, tried)) = last_star else { return false };
        let mut tried = tried.chars();
        tried.next();
        (pattern, name) = (after_star, tried.as_str());
        last_star = Some((pattern, name));
    }
}

pub(crate) fn components(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|part| !part.is_empty())
}

/// The rest of the pattern, if its first element matches `c`.
fn match_one(pattern: &str, c: char) -> Option<&str> {
    let mut chars = pattern.chars();
    let first = chars.next()?;
    if first == '['
        && let Some((set, rest)) = split_set(chars.as_str())
    {
        let members = set.strip_prefix(['!', '^']);
        return (in_set(members.unwrap_or(set), c) != members.is_some()).then_some(rest);
    }
    (first == '?' || first == c).then_some(chars.as_str())
}

/// What is in a pair of brackets, and what follows them.
fn split_set(text: &str) -> Option<(&str, &str)> {
    let ends_class = |at: usize| text[..at].ends_with(':') && text[..at].contains("[:");
    let (at, _) = text.match_indices(']').take(CLASSES.len()).find(|(at, _)| !ends_class(*at))?;
    Some((&text[..at], &text[at + 1..]))
}

type Class = (&'static str, fn(char) -> bool);

const CLASSES: &[Class] = &[
    ("[:alnum:]", char::is_alphanumeric),
    ("[:alpha:]", char::is_alphabetic),
    ("[:digit:]", |c| c.is_ascii_digit()),
    ("[:xdigit:]", |c| c.is_ascii_hexdigit()),
    ("[:lower:]", char::is_lowercase),
    ("[:upper:]", char::is_uppercase),
    ("[:punct:]", |c| c.is_ascii_punctuation()),
    ("[:space:]", char::is_whitespace),
    ("[:graph:]", |c| !c.is_control() && c != ' '),
    ("[:print:]", |c| !c.is_control()),
];

fn in_set(set: &str, c: char) -> bool {
    let mut plain = set.to_owned();
    for (name, holds) in CLASSES.iter().filter(|_| set.contains("[:")) {
        if set.contains(name) && holds(c) {
            return true;
        }
        plain = plain.replace(name, "");
    }
    let set: Vec<char> = plain.chars().collect();
    set.contains(&c) || set.windows(3).any(|w| w[1] == '-' && (w[0]..=w[2]).contains(&c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_as_in_the_shell() {
        for (pattern, name, expected) in [
            ("id_*", "id_rsa", true),
            ("*.pub", "id_rsa", false),
            ("id_[d-s]s?", "id_rsa", true),
            ("id_[!r]sa", "id_rsa", false),
            ("*a*a*b", "aaaaab", true),
            ("*", ".env", false),
            (".e*", ".env", true),
            ("a[", "a[", true),
            ("[[:lower:]_]rc", "src", true),
            ("[![:upper:][:digit:]]*", "7up", false),
        ] {
            assert_eq!(name_matches(pattern, name, Dots::Skip), expected, "{pattern} {name}");
        }
    }

    #[test]
    fn a_pattern_lies_on_above_or_below_a_path() {
        let lie = |pattern, path| {
            let Overlap { same, above, below } = overlap(pattern, path, Dots::Skip);
            (same, above, below)
        };
        assert_eq!(lie("/a/*", "/a/b"), (true, false, false));
        assert_eq!(lie("/a/*", "/a/b/c"), (false, true, false));
        assert_eq!(lie("/a/*/c", "/a/b"), (false, false, true));
        assert_eq!(lie("/a/*", "/a/.b"), (false, false, false));
        assert_eq!(lie("/a/**/*v", "/a/.b/.env"), (true, false, true));
        assert_eq!(lie("/a/**/x", "/b/x"), (false, false, false));
    }
}
