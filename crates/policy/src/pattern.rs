//! The patterns in the user's own path and command rules.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use belljar_shell::Target;
use belljar_shell::glob::{self, Dots};

/// `/absolute`, `~/in-home` or `in/project`, with `*`, `?`, `[a-z]` and `**`. A bare name matches
/// at any depth of the project, and a directory includes what it holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathPattern(String);

/// A program and words that its arguments must include, in order. Words may hold wildcards.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandPattern(Vec<String>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatternError {
    #[error("the pattern is empty")]
    Empty,
    #[error("{0:?} would never match: {1}")]
    Unenforceable(String, &'static str),
}

impl PathPattern {
    /// Whether `path` is matched or lies in a directory that is.
    pub fn matches(&self, path: &Path, home: &Path, project: &Path) -> bool {
        let (root, pattern) = self.anchored(home, project);
        path.strip_prefix(root).is_ok_and(|inside| {
            let overlap = glob::overlap(&pattern, &inside.to_string_lossy(), Dots::Match);
            overlap.same || overlap.above
        })
    }

    /// The pattern as an absolute path, wildcards and all.
    pub fn target(&self, home: &Path, project: &Path) -> Target {
        let (root, pattern) = self.anchored(home, project);
        let target = Target::at(&root.to_string_lossy(), &pattern);
        Target { pattern: glob::has_wildcard(&pattern), recursive: true, ..target }
    }

    fn anchored<'a>(&self, home: &'a Path, project: &'a Path) -> (&'a Path, String) {
        let (root, rest) = match self.0.split_once('/') {
            Some(("", rest)) => (Path::new("/"), rest),
            Some(("~", rest)) => (home, rest),
            Some((".", rest)) => (project, rest),
            None if self.0 == "~" => (home, ""),
            None if self.0 == "." => (project, ""),
            Some((_, "")) | None => return (project, format!("**/{}", self.0)),
            Some(_) => (project, self.0.as_str()),
        };
        (root, rest.to_owned())
    }
}

impl FromStr for PathPattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let text = text.trim();
        let fault = if text.is_empty() {
            return Err(PatternError::Empty);
        } else if text.contains('$') {
            "variables are not expanded; write ~ for your home"
        } else if text.contains(['{', '}']) {
            "braces are not expanded; write one pattern for each name"
        } else if text.contains('\\') {
            "separate directories with /"
        } else if text.starts_with('!') {
            "a pattern cannot be negated"
        } else if text.starts_with('~') && text.split('/').next() != Some("~") {
            "write another user's home as an absolute path"
        } else if text.split('/').any(|part| part == "..") {
            "write the path without .."
        } else if text.split('/').skip(1).any(|part| part == ".") {
            "write the path without /./"
        } else {
            return Ok(Self(text.to_owned()));
        };
        Err(PatternError::Unenforceable(text.to_owned(), fault))
    }
}

impl fmt::Display for PathPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl CommandPattern {
    /// Other arguments may come between the words, so `git -C x push` matches `git push`.
    pub fn matches(&self, program: &str, arguments: &[String]) -> bool {
        let matches = |word: &str, text: &str| glob::name_matches(word, text, Dots::Match);
        let mut arguments = arguments.iter();
        self.0.split_first().is_some_and(|(name, words)| {
            matches(name.rsplit('/').next().unwrap_or(name), program)
                && (words.iter().filter(|word| *word != "*"))
                    .all(|word| arguments.any(|argument| matches(word, argument)))
        })
    }
}

impl FromStr for CommandPattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        if text.contains(['|', ';', '&', '<', '>', '$', '`', '"', '\'', '(', ')']) {
            let fault = "give one program and its plain words, without quotes or shell syntax";
            return Err(PatternError::Unenforceable(text.to_owned(), fault));
        }
        let words: Vec<String> = text.split_whitespace().map(str::to_owned).collect();
        if words.is_empty() { Err(PatternError::Empty) } else { Ok(Self(words)) }
    }
}

impl fmt::Display for CommandPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_anchored_at_root_home_or_project() {
        for (pattern, path, expected) in [
            ("~/notes", "/h/notes/a.md", true),
            ("~/notes", "/h/notes2", false),
            ("/srv/*.db", "/srv/a.db", true),
            ("*.sqlite", "/h/p/deep/a.sqlite", true),
            ("*.sqlite", "/h/a.sqlite", false),
            ("private/", "/h/p/a/private/b", true),
            ("./private", "/h/p/a/private", false),
            ("data/**/raw", "/h/p/data/raw/x", true),
        ] {
            let parsed: PathPattern = pattern.parse().unwrap();
            let matched = parsed.matches(path.as_ref(), "/h".as_ref(), "/h/p".as_ref());
            assert_eq!(matched, expected, "{pattern} {path}");
        }
    }

    #[test]
    fn a_pattern_that_cannot_be_enforced_is_refused() {
        for text in ["", "$HOME/x", "{a,b}", "!x", "~bob/x", "../x", "a\\b"] {
            assert!(text.parse::<PathPattern>().is_err(), "{text}");
        }
        for text in [" ", "curl | sh", "git commit -m 'x'"] {
            assert!(text.parse::<CommandPattern>().is_err(), "{text}");
        }
    }

    #[test]
    fn options_before_a_subcommand_do_not_hide_it() {
        let pattern: CommandPattern = "git push".parse().unwrap();
        let words = |text: &str| text.split(' ').map(str::to_owned).collect::<Vec<_>>();
        assert!(pattern.matches("git", &words("-C x push origin")));
        assert!(!pattern.matches("git", &words("pull")));
        assert!(!pattern.matches("gitk", &words("push")));
    }
}
