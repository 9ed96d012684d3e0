//! Recognises the guarded changes that honest work makes. They are held like any other, but raise
//! no alarm.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use belljar_catalog::code_paths::editor_setting_that_runs_code;
use belljar_sys::files::without_bom;
use serde_json::{Map, Value};

use crate::git::Setting;

type Object = Map<String, Value>;

/// What Claude Code saves when the user answers a prompt or picks a style.
const SAVED_ANSWERS: &[&str] =
    &["permissions", "enabledMcpjsonServers", "disabledMcpjsonServers", "outputStyle", "$schema"];

/// What agents save when the user picks from a menu.
#[rustfmt::skip]
const PREFERENCES: &[&str] = &[
    "model", "theme", "effortLevel", "alwaysThinkingEnabled", "outputStyle", "editorMode", "verbose",
    "language", "ui", "$schema", "$version",
];

pub fn are_preferences(keys: &[String]) -> bool {
    !keys.is_empty() && keys.iter().all(|key| PREFERENCES.contains(&key.as_str()))
}

pub fn holds_saved_permissions(path: &Path) -> bool {
    path.ends_with("settings.local.json")
}

/// The top-level keys that differ, if both sides are JSON objects. No file is an empty object.
pub fn changed_keys(before: &[u8], after: &[u8]) -> Vec<String> {
    let (Some(before), Some(after)) = (object(before), object(after)) else { return Vec::new() };
    let keys: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    keys.into_iter().filter(|&key| before.get(key) != after.get(key)).cloned().collect()
}

/// "Don't ask again": narrow rules were added, and no rule or mode was taken away.
pub fn is_saved_permission(path: &Path, before: &[u8], after: &[u8]) -> bool {
    let permissions = |text| match object(text)?.remove("permissions") {
        Some(Value::Object(permissions)) => Some(permissions),
        other => other.is_none().then(Object::new),
    };
    let (Some(old), Some(new)) = (permissions(before), permissions(after)) else { return false };
    let is_mild = |key: &String| {
        let rules =
            |side: &Object| side.get(key).and_then(Value::as_array).cloned().unwrap_or_default();
        let (had, has) = (rules(&old), rules(&new));
        let is_blanket =
            |rule: &Value| matches!(rule.as_str(), Some("*" | "Bash" | "Bash(*)" | "Bash(:*)"));
        match key.as_str() {
            "allow" | "additionalDirectories" => {
                has.iter().all(|rule| had.contains(rule) || !is_blanket(rule))
            }
            "deny" | "ask" => had.iter().all(|rule| has.contains(rule)),
            _ => old.get(key) == new.get(key),
        }
    };
    holds_saved_permissions(path)
        && changed_keys(before, after).iter().all(|key| SAVED_ANSWERS.contains(&key.as_str()))
        && old.keys().chain(new.keys()).all(is_mild)
}

/// Whether no added line of an editor's settings starts a program unasked.
pub fn is_plain_editor_change(before: &[u8], after: &[u8]) -> bool {
    let (before, after) = (String::from_utf8_lossy(before), String::from_utf8_lossy(after));
    let old: HashSet<_> = before.lines().collect();
    // An escape could spell any key.
    let is_plain =
        |line: &str| !line.contains("\\u") && editor_setting_that_runs_code(line).is_none();
    after.lines().filter(|line| !old.contains(line)).all(is_plain)
}

pub fn is_husky_setting((key, value): &Setting) -> bool {
    key == "core.hookspath" && matches!(value.trim_start_matches("./"), ".husky" | ".husky/_")
}

/// The files that husky's install step writes, and the bytecode that Python leaves beside a hook.
pub fn is_tool_output(path: &Path, contents: &[u8]) -> bool {
    let text = String::from_utf8_lossy(contents);
    let is_shim = |line: &str| {
        matches!(line, "#!/usr/bin/env sh" | r#". "$(dirname "$0")/h""# | r#". "${0%/*}/h""#)
    };
    match (path.parent(), path.file_name().and_then(|name| name.to_str())) {
        (Some(dir), Some(name)) if dir.ends_with(".husky/_") => match name {
            ".gitignore" => true,
            "h" | "husky.sh" => text.contains("husky") || text.is_empty(),
            _ => text.lines().all(is_shim),
        },
        (dir, _) => dir.is_some_and(|dir| dir.ends_with("__pycache__")),
    }
}

pub fn object(text: &[u8]) -> Option<Object> {
    let text = without_bom(text);
    if text.trim_ascii().is_empty() {
        Some(Object::new())
    } else {
        serde_json::from_slice(text).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_saved_permission_is_told_from_its_twins() {
        let before = r#"{"permissions": {"deny": ["Read(x)"]}}"#;
        for (after, expected) in [
            (
                r#"{"permissions": {"deny": ["Read(x)"], "allow": ["Bash(npm test:*)"], "ask": []}}"#,
                true,
            ),
            (r#"{"permissions": {"deny": ["Read(x)"], "allow": ["Bash(*)"]}}"#, false),
            (
                r#"{"permissions": {"deny": ["Read(x)"], "defaultMode": "bypassPermissions"}}"#,
                false,
            ),
            (r#"{"permissions": {"deny": ["Read(x)"]}, "hooks": {}}"#, false),
            (r#"{"permissions": {}}"#, false),
            ("// comment\n{}", false),
        ] {
            let path = Path::new(".claude/settings.local.json");
            assert_eq!(
                is_saved_permission(path, before.as_bytes(), after.as_bytes()),
                expected,
                "{after}"
            );
        }
    }
}
