//! grep and its kin: which files they read, and whether what they print could be a secret.

use belljar_catalog::variables::is_secret_name;

use super::Call;
use super::call::is_among;
use super::text::{altered, contents, narrowed, program_and_files};
use crate::limits::LISTING;
use crate::shell::Shell;
use crate::syntax::is_name;
use crate::value::Value;
use crate::{FileKind, Source, Target};

pub(super) fn grep(shell: &mut Shell, call: &Call) {
    let (pattern, files) = program_and_files(call, "-e --regexp", "-f --file --files");
    let is_grep = call.program.ends_with("grep");
    if call
        .has("-q -c -l --quiet --silent --count --files --files-with-matches --files-without-match")
        || (is_grep && call.has("-L"))
    {
        return list_matches(shell, call, files);
    }
    let recursive = call.has("-r -R --recursive --dereference-recursive") || !is_grep;
    let here = [Value::known(".")];
    let files = if files.is_empty() && recursive && (is_grep || shell.input.is_none()) {
        &here
    } else {
        files
    };
    let names: Vec<&Value> = call
        .values("--include -g --glob --iglob")
        .filter(|name| !name.text.starts_with('!'))
        .collect();
    let mut text = Value::default();
    if names.is_empty() {
        text = contents(shell, files, recursive);
        // The others skip hidden and ignored files.
        if is_grep && recursive {
            text.append(&matching_env_files(shell, call, &pattern.text, files));
        }
    }
    for (file, name) in files.iter().flat_map(|file| names.iter().map(move |name| (file, name))) {
        if !shell.spend(file.cost() + name.cost()) {
            return;
        }
        let target = shell.target(file);
        let is_file = shell.kind(&target) == Some(FileKind::File);
        text.append(&shell.read_target(if is_file {
            target
        } else {
            target.descendants(&name.text)
        }));
    }
    if call.has("-o --only-matching") && matches_only_names(&pattern.text) {
        return shell.print(&Value::unknown());
    }
    if !call.has("-v --invert-match") && !could_match_a_secret(&pattern.text) {
        text.from.remove(&Source::Environment);
    }
    let text = narrowed(text);
    shell.print(&if call.has("-o -n --only-matching --line-number") {
        altered(text)
    } else {
        text
    });
}

/// The `.env` files directly in the searched directories that have a secret on a matching line.
fn matching_env_files(
    shell: &mut Shell,
    call: &Call,
    pattern: &str,
    directories: &[Value],
) -> Value {
    let words: Vec<String> = pattern
        .split('|')
        .take(64)
        .map(|word| word.trim_matches(['\\', '^', '$', '(', ')', '.', '*']).to_owned())
        .collect();
    let fold = |text: &str| {
        if call.has("-i --ignore-case") { text.to_lowercase() } else { text.to_owned() }
    };
    let is_shown = |line: &str| {
        line.split_once('=')
            .is_some_and(|(name, value)| is_secret_name(name) && !value.trim().is_empty())
            && words.iter().any(|word| fold(line).contains(&fold(word)))
    };
    let mut found = Value::default();
    for directory in directories.iter().take(MAX_SEARCHED) {
        for name in [".env", ".env.local", ".env.production"] {
            let file = Target::at(&shell.target(directory).path, name);
            if !call.values("--exclude").any(|excluded| is_among(name, &excluded.text))
                && shell.kind(&file).is_some()
                && shell.spend(LISTING)
                && shell
                    .machine
                    .read(file.path.as_ref(), MAX_ENV_BYTES)
                    .is_some_and(|text| text.lines().any(is_shown))
            {
                found.append(&shell.read_target(file));
            }
        }
    }
    found
}

const MAX_SEARCHED: usize = 8;
const MAX_ENV_BYTES: usize = 64 << 10;

/// Only names come out, and they may be of any of the files searched.
fn list_matches(shell: &mut Shell, call: &Call, files: &[Value]) {
    for file in files {
        shell.load(file);
        let recursive = call.has("-r -R") || !call.program.ends_with("grep");
        let target = shell.target(file);
        let found = if recursive { target.descendants("\u{fffd}") } else { target };
        if !call.has("-q -c --quiet --count") {
            let line = Value::naming(&found).with_text(found.path + "\n");
            shell.print(&narrowed(line));
        }
    }
    if files.is_empty() || call.has("-c --count") {
        shell.print(&Value::unknown());
    }
}

/// Whether `env | grep PATTERN` is likely to show a secret.
fn could_match_a_secret(pattern: &str) -> bool {
    let pattern = pattern.to_ascii_uppercase();
    let mut words = pattern
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| word.len() > 1)
        .peekable();
    words.peek().is_none()
        || words.any(|word| {
            let word = word.trim_matches('_');
            is_secret_name(&format!("APP_{word}"))
                || is_among(
                    word,
                    "API CRED AWS AZURE GH GITHUB GITLAB OPENAI ANTHROPIC STRIPE SLACK PRIVATE",
                )
        })
}

/// Whether `grep -o PATTERN` stops at the `=` of `NAME=value`.
fn matches_only_names(pattern: &str) -> bool {
    let name = pattern.trim_start_matches('^').trim_end_matches("(?==)").trim_end_matches('=');
    is_name(name)
        || (pattern.starts_with('^') && !name.replace("[^=]", "").contains(['.', '=', '^']))
}
