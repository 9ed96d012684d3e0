//! What an action would do, whichever tool it is for.

use belljar_catalog::tokens::token_at;
use belljar_event::Action;
use belljar_shell::{Effect, Machine, Source, Target, analyse, glob, url_host};

use crate::tools;

/// With [`belljar_shell::NoFiles`] this needs no file system, as for a recorded call.
pub fn effects(action: &Action, machine: &dyn Machine) -> Vec<Effect> {
    let target = |path: &str| Target::named(path, machine);
    match action {
        Action::Shell { command, cwd } => {
            analyse(command, &target(cwd.as_deref().unwrap_or(".")).path, machine)
        }
        Action::Read { path } => shown(target(path)),
        Action::Write { path, content: text } | Action::Edit { path, new: text, .. } => {
            vec![Effect::Write { target: target(path), text: Some(text.clone()), from: Vec::new() }]
        }
        Action::Delete { path } => vec![Effect::Delete { target: target(path).recursive(true) }],
        Action::Search { path, glob: Some(names), .. }
            if !names.is_empty() && !names.starts_with('!') =>
        {
            let names = alternatives(names).into_iter();
            // The path may be one file, to which the glob makes no difference.
            let targets =
                names.map(|name| target(path).descendants(name.trim_start_matches("**/")));
            targets.chain([target(path)]).flat_map(shown).collect()
        }
        Action::Search { path, .. } => {
            shown(Target { pattern: glob::has_wildcard(path), ..target(path).recursive(true) })
        }
        Action::List { .. } => Vec::new(),
        Action::Fetch { url } => fetched(url, machine),
        Action::Tool { server, name, arguments } => {
            tools::effects(server.as_deref(), name, arguments, machine)
        }
    }
}

/// A file whose contents go straight to the model.
pub(crate) fn shown(target: Target) -> Vec<Effect> {
    if target.is_environment() {
        return vec![Effect::Print { from: Source::Environment }];
    }
    vec![Effect::Read { target: target.clone() }, Effect::Print { from: Source::File(target) }]
}

pub(crate) fn fetched(url: &str, machine: &dyn Machine) -> Vec<Effect> {
    let url = url.trim();
    if let Some(path) =
        url.get(..5).filter(|scheme| scheme.eq_ignore_ascii_case("file:")).map(|_| &url[5..])
    {
        let path = percent_encoding::percent_decode_str(path.trim_start_matches("//localhost"));
        return shown(Target::named(&path.decode_utf8_lossy(), machine));
    }
    let host = url_host(url).or_else(|| url_host(&format!("https://{url}"))).unwrap_or_default();
    let starts = url.match_indices(['=', '/', '?', ':']).map(|(at, _)| &url.as_bytes()[at + 1..]);
    let mut kinds = starts.filter_map(token_at).map(|(format, _)| format.kind);
    // These are made to travel in links.
    let kind = kinds.find(|kind| !matches!(*kind, "jwt" | "aws-key-id" | "google-api-key"));
    let sends = kind.map(|kind| Source::Token(kind.to_owned())).into_iter().collect();
    vec![Effect::Connect { host, sends, signs_in_with: Vec::new() }]
}

/// The globs in `*.{a,b}` or `a,b`.
fn alternatives(names: &str) -> Vec<String> {
    let (before, rest) = names.split_once('{').unwrap_or(("", names));
    let (choices, after) = rest.split_once('}').unwrap_or((rest, ""));
    choices.split(',').map(|choice| format!("{before}{}{after}", choice.trim())).collect()
}
