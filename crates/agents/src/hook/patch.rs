//! The `*** Begin Patch` format, which agents use with OpenAI's models.

use belljar_event::Action;

/// Each hunk holds a copy of its path. Past this many bytes of them, a file's hunks are joined.
const PATH_COPIES_LIMIT: usize = 1 << 20;

/// What a patch does to each file. Text that is not a patch does nothing.
pub fn actions(patch: &str) -> Vec<Action> {
    let mut actions = Vec::new();
    for line in patch.lines() {
        // Agents accept a header with spaces around it.
        let header = line.trim().strip_prefix("***").and_then(|rest| rest.split_once(':'));
        let header = header.map(|(verb, path)| (verb.trim(), path.trim().to_owned()));
        let count = actions.len();
        match (header, actions.last_mut()) {
            (Some(("Add File", path)), _) => {
                actions.push(Action::Write { path, content: String::new() })
            }
            (Some(("Delete File", path)), _) => actions.push(Action::Delete { path }),
            (Some(("Update File", path)), _) => actions.push(empty_edit(path)),
            (Some(("Move to", to)), Some(Action::Edit { path, .. })) => {
                let from = path.clone();
                actions.pop();
                actions.extend(moved(&from, &to));
            }
            (Some(("Move File", paths)), _) => {
                let (from, to) = paths.split_once(" -> ").unwrap_or((&paths, &paths));
                actions.extend(moved(from, to));
            }
            _ if line.starts_with("***") => {}
            (_, Some(Action::Write { content, .. })) => {
                push_line(content, line.strip_prefix('+').unwrap_or(line));
            }
            (_, Some(Action::Edit { path, old, new })) => match line.split_at_checked(1) {
                Some(("@", _)) if old.is_empty() && new.is_empty() => {}
                Some(("@", _)) if count * path.len() > PATH_COPIES_LIMIT => {}
                Some(("@", _)) => {
                    let next = empty_edit(path.clone());
                    actions.push(next);
                }
                Some(("-", removed)) => push_line(old, removed),
                Some(("+", added)) => push_line(new, added),
                _ => {
                    let context = line.strip_prefix(' ').unwrap_or(line);
                    push_line(old, context);
                    push_line(new, context);
                }
            },
            _ => {}
        }
    }
    actions
}

fn moved(from: &str, to: &str) -> [Action; 3] {
    [
        Action::Read { path: from.into() },
        Action::Delete { path: from.into() },
        empty_edit(to.into()),
    ]
}

fn empty_edit(path: String) -> Action {
    Action::Edit { path, old: String::new(), new: String::new() }
}

fn push_line(text: &mut String, line: &str) {
    text.push_str(line);
    text.push('\n');
}
