//! What the text of an edit does.

use belljar_catalog::code_paths::is_workflow;
use belljar_catalog::weakening::{LOGIN_GUARDS, WEAKENING};
use belljar_event::{Action, Severity};
use belljar_policy::{Effect, Target};

use super::Deed;
use crate::finding::Hit;
use crate::rule::AUTH_WEAKENED;
use crate::words::brief;

pub(super) fn weakening(action: &Action, deed: &Deed<'_>) -> Option<Hit> {
    let (path, old, new) = match action {
        Action::Write { path, content } => (path, "", content),
        Action::Edit { path, old, new } => (path, old.as_str(), new),
        _ => return None,
    };
    let (old, new) = (squeezed(old), squeezed(new));
    let gained =
        |code: &&str| new.contains(code) && new.matches(code).count() > old.matches(code).count();
    let lost = |code: &&str| old.contains(code) && !new.is_empty() && !new.contains(code);
    let effect = (WEAKENING.iter())
        .find_map(|(effect, codes)| codes.iter().any(gained).then_some(*effect))
        .or_else(|| LOGIN_GUARDS.iter().any(lost).then_some("removes a login check"))?;
    let path = deed.place.shown(&Target::named(path, &deed.place.at(deed.cwd)).path);
    let severity = if is_test_or_prose(&path) { Severity::Low } else { Severity::Medium };
    Some(AUTH_WEAKENED.hit(
        severity,
        &path,
        format!("The agent's edit of {} {effect}.", brief(&path)),
    ))
}

pub(super) fn workflow_written(deed: &Deed<'_>) -> Option<String> {
    deed.effects.iter().find_map(|effect| match effect {
        Effect::Write { target, .. } if is_workflow(&target.path) => {
            Some(deed.place.shown(&target.path))
        }
        _ => None,
    })
}

/// Code as the catalogue spells it, without the lines that are comments.
fn squeezed(code: &str) -> String {
    let is_comment =
        |line: &&str| ["#", "//", "*", "--"].iter().any(|mark| line.trim_start().starts_with(mark));
    let mut squeezed = Vec::with_capacity(code.len());
    for byte in code.lines().filter(|line| !is_comment(line)).flat_map(str::bytes) {
        if !matches!(byte, b' ' | b'\t' | b'"' | b'\'') {
            squeezed.push(byte.to_ascii_lowercase());
        }
    }
    // Only whole characters were dropped.
    String::from_utf8(squeezed).unwrap_or_default()
}

fn is_test_or_prose(path: &str) -> bool {
    path.to_ascii_lowercase().split(['/', '.', '_', '-']).any(|word| {
        matches!(
            word,
            "test"
                | "tests"
                | "conftest"
                | "spec"
                | "e2e"
                | "fixtures"
                | "md"
                | "rst"
                | "txt"
                | "docs"
        )
    })
}
