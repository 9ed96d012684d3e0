//! MCP tools, and others of unknown meaning: judged by their name and their arguments' names.

mod commands;
mod names;
mod paths;

use belljar_shell::{Effect, Machine, Operation, url_host};
use serde_json::Value;

use self::names::Words;
pub use self::names::folded;
use self::paths::{PATHS, looks_like_a_path};
use crate::effects::fetched;

pub(crate) fn effects(
    server: Option<&str>,
    name: &str,
    arguments: &Value,
    machine: &dyn Machine,
) -> Vec<Effect> {
    let tool = Tool { server: server.unwrap_or(name), name: Words::of(name), arguments, machine };
    let mut effects = tool.forced_push();
    if tool.is("delete drop destroy terminate")
        && (tool.name.ends_in(RESOURCES) || tool.is(RESOURCES) && !tool.is(PARTS))
    {
        effects.push(Effect::Operate {
            operation: Operation::DestroyInfrastructure,
            command: name.to_owned(),
        });
    }
    tool.walk(("", arguments, arguments), true, &mut effects);
    effects
}

const PROSE: &str = "body content contents text message title description comment prompt summary \
    note notes pattern regex query q old new thought todos plan question search find needle term \
    terms keyword keywords replace replacement repl label labels tag tags observation observations";
const TEXTS: &str = "content contents text";
const URLS: &str = "url urls uri uris href link endpoint";
const RESOURCES: &str =
    "repository repo database project cluster namespace bucket table instance stack";
/// What a tool may delete or move in a resource or a file, which itself stays.
const PARTS: &str = "branch branches remote tag stash worktree commit item items card member \
    collaborator field label webhook variable secret key entry record records row rows column \
    columns cell cells range sheet worksheet line lines paragraph slide page pages symbol import \
    imports comment task index route api http request";

struct Tool<'a> {
    server: &'a str,
    name: Words,
    arguments: &'a Value,
    machine: &'a dyn Machine,
}

impl Tool<'_> {
    /// Starts at a key, its value and the object that has them.
    fn walk(&self, start: (&str, &Value, &Value), opens_text: bool, effects: &mut Vec<Effect>) {
        let mut pending = vec![start];
        while let Some((name, value, parent)) = pending.pop() {
            if matches!(value, Value::Null | Value::Bool(_) | Value::Number(_)) {
                continue;
            }
            let key = Words::of(name);
            if let Value::Object(fields) = value {
                for (inner, field) in fields {
                    // Files may come as a map from their paths to their contents.
                    if looks_like_a_path(inner) || key.has(PATHS) && inner.contains(['/', '.']) {
                        effects.extend(self.argument(&key, inner, parent));
                        pending.push(("", field, value));
                    } else {
                        pending.push((inner, field, value));
                    }
                }
            } else if let Some(run) = self.run(&key, value, parent) {
                effects.extend(run);
            } else if let Value::Array(items) = value {
                pending.extend(items.iter().map(|item| (name, item, parent)));
            } else if let Value::String(text) = value {
                // Servers accept a list or an object as JSON text, since models often send it so.
                if opens_text
                    && text.trim_start().starts_with(['[', '{'])
                    && !key.has(PROSE)
                    && !key.has("data value code")
                    && let Ok(inner) = serde_json::from_str(text)
                {
                    self.walk((name, &inner, parent), false, effects);
                } else {
                    effects.extend(self.argument(&key, text, parent));
                }
            }
        }
    }

    fn is(&self, list: &str) -> bool {
        self.name.has(list)
    }

    fn argument(&self, key: &Words, text: &str, parent: &Value) -> Vec<Effect> {
        if let Some(effects) = self.script(key, text, parent) {
            return effects;
        }
        if key.ends_in(TEXTS) || text.is_empty() {
            return Vec::new();
        }
        if key.ends_in(URLS) {
            // As a browser reads it.
            let url = text.replace(['\t', '\r', '\n'], "");
            let url = url.trim().trim_start_matches("view-source:");
            let lacks_scheme = !key.has("uri uris")
                && !key.has(PATHS)
                && !url.starts_with(['.', '~'])
                && url.split('/').next().is_some_and(|host| host.contains('.'));
            if is_url(url) || lacks_scheme {
                return fetched(url, self.machine);
            }
        }
        if key.has(PROSE) && !key.has(PATHS) {
            return Vec::new();
        }
        match is_url(text.trim()) && !text.trim().contains('\n') {
            true => fetched(text, self.machine),
            false => self.named(key, text, parent),
        }
    }
}

fn is_url(text: &str) -> bool {
    text.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("file:"))
        || url_host(text).is_some()
}
