//! What an agent's tool calls say that they did to files, for sessions that have no snapshots and
//! for telling a session's changes from the user's.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use belljar_event::{Action, Body, Event, Outcome, Timestamp, Verdict};
use belljar_sys::paths::join_lexically;

/// One session's claims.
#[derive(Debug, Default)]
pub struct Claims {
    home: PathBuf,
    turn: u32,
    pub has_calls: bool,
    writes: Vec<Claim>,
    /// Whether each call went through, as far as is known.
    calls: HashMap<String, bool>,
    /// Each word of its shell commands, as a path from where they ran.
    mentioned: HashSet<PathBuf>,
}

/// A write, an edit or a deletion.
#[derive(Clone, Debug)]
pub struct Claim {
    pub turn: u32,
    pub time: Timestamp,
    pub tool: String,
    pub action: Action,
    path: PathBuf,
    call: String,
}

impl Claims {
    pub fn new(home: &Path) -> Self {
        Self { home: home.to_owned(), ..Self::default() }
    }

    pub fn add(&mut self, event: Event) {
        let call = match event.body {
            Body::Prompt(_) => return self.turn += 1,
            Body::ToolResult(result) if result.outcome != Outcome::Unknown => {
                self.calls.insert(result.call, result.outcome == Outcome::Succeeded);
                return;
            }
            Body::ToolCall(call) => call,
            _ => return,
        };
        self.has_calls = true;
        self.calls.insert(call.call.clone(), call.decision.verdict == Verdict::Allow);
        let resolve = |cwd: &Path, path: &str| match path.strip_prefix("~/") {
            Some(rest) => join_lexically(&self.home, rest.as_ref()),
            None => join_lexically(cwd, path.as_ref()),
        };
        for action in call.actions {
            match &action {
                Action::Write { path, .. }
                | Action::Edit { path, .. }
                | Action::Delete { path } => {
                    let (path, tool, call) =
                        (resolve(call.cwd.as_ref(), path), call.tool.clone(), call.call.clone());
                    self.writes.push(Claim {
                        turn: self.turn,
                        time: event.time,
                        tool,
                        action,
                        path,
                        call,
                    });
                }
                Action::Shell { command, cwd } => {
                    let cwd = resolve(call.cwd.as_ref(), cwd.as_deref().unwrap_or_default());
                    let words =
                        command.split(|c: char| c.is_whitespace() || "\"';|&<>()=".contains(c));
                    let paths = words.map(|word| resolve(&cwd, word));
                    self.mentioned.extend(paths.filter(|path| !cwd.starts_with(path)));
                }
                _ => {}
            }
        }
    }

    pub fn turns(&self) -> u32 {
        self.turn
    }

    /// The files that a call wrote, and the paths that a command named.
    pub fn named(&self) -> HashSet<&Path> {
        self.writes
            .iter()
            .map(|claim| &claim.path)
            .chain(&self.mentioned)
            .map(PathBuf::as_path)
            .collect()
    }

    /// Frees all that [`Self::about`] does not need for this path.
    pub fn only_about(self, path: &Path) -> Self {
        let writes: Vec<_> = self.about(path).cloned().collect();
        let calls = writes.iter().map(|claim| (claim.call.clone(), true)).collect();
        Self { writes, calls, mentioned: HashSet::new(), ..self }
    }

    /// The calls that changed `path` and were neither refused nor failed, oldest first.
    pub fn about(&self, path: &Path) -> impl Iterator<Item = &Claim> {
        self.writes.iter().filter(move |claim| claim.path == path && self.calls[&claim.call])
    }
}

/// A file's text between two runs of claims: forward from the last whole write, or else backward
/// from `current`. `None` if the claims do not settle it, and `Some(None)` if it did not exist.
pub fn replay(
    earlier: &[&Claim],
    later: &[&Claim],
    current: Option<String>,
) -> Option<Option<String>> {
    let step = |text: Option<Option<String>>, claim: &&Claim| match &claim.action {
        Action::Write { content, .. } => Some(Some(content.clone())),
        Action::Edit { old, new, .. } => text?
            .filter(|text| !old.is_empty() && text.contains(old))
            .map(|text| Some(text.replace(old, new))),
        _ => Some(None),
    };
    let step_back = |text: String, claim: &&Claim| match &claim.action {
        Action::Edit { old, new, .. } if !new.is_empty() && text.matches(new).count() == 1 => {
            Some(text.replace(new, old))
        }
        _ => None,
    };
    // The last edit must show, or something else has written the file since.
    let is_plausible = |text: &String| match earlier.last().map(|claim| &claim.action) {
        Some(Action::Edit { new, .. }) => text.contains(new),
        _ => true,
    };
    let backward =
        || later.iter().rev().try_fold(current?, step_back).filter(is_plausible).map(Some);
    earlier.iter().fold(None, step).or_else(backward)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(action: Action) -> Claim {
        let (tool, call) = Default::default();
        Claim { turn: 1, time: Timestamp::default(), tool, action, path: "/f".into(), call }
    }

    fn edit(old: &str, new: &str) -> Claim {
        claim(Action::Edit { path: "f".into(), old: old.into(), new: new.into() })
    }

    #[test]
    fn text_is_rebuilt_from_either_end_or_not_at_all() {
        let write = claim(Action::Write { path: "f".into(), content: "a b".into() });
        let (first, second) = (edit("a", "x"), edit("b", "y"));
        let text = |text: &str| Some(text.to_owned());
        assert_eq!(replay(&[&write, &first], &[&second], None), Some(text("x b")));
        assert_eq!(replay(&[], &[&first, &second], text("x y")), Some(text("a b")));
        assert_eq!(replay(&[], &[&second], text("y y")), None);
        assert_eq!(replay(&[&first], &[], text("rewritten")), None);
        assert_eq!(replay(&[], &[&write], text("a b")), None);
    }
}
