//! Which of git's subcommands drop work that it cannot bring back.

use belljar_catalog::build_files::is_generated_directory;

use super::work_tree;
use crate::limits::LISTING;
use crate::programs::{Call, is_among};
use crate::shell::Shell;
use crate::value::Value;
use crate::{FileKind, Source, UNKNOWN};

pub(super) fn discards(shell: &Shell, call: &Call) -> bool {
    let is_broad = |path: &Value| names_many(shell, path);
    match call.program {
        "reset" => call.has("--ha*"),
        "clean" => {
            let is_generated = |path: &Value| path.text.split('/').any(is_generated_directory);
            call.has("-f --force")
                && !call.has("-n --dry-run")
                && (call.operands.is_empty() || !call.operands.iter().all(is_generated))
        }
        "checkout" => {
            // Without `--`, a first name that is not plainly a path is taken for a branch.
            let is_path = |(index, path): &(usize, &Value)| {
                *index > 0
                    || call.words.windows(2).any(|pair| pair[0].text == "--" && pair[1] == **path)
                    || path.text.starts_with(['.', ':', '*'])
                    || path.text.ends_with('/')
                    || (is_broad(path) && is_no_branch(shell, &path.text))
            };
            call.has("-f --force")
                || (!call.has("-p --ours --theirs")
                    && call
                        .operands
                        .iter()
                        .enumerate()
                        .filter(is_path)
                        .any(|(_, path)| is_broad(path)))
        }
        "switch" => call.has("-f --force --discard-changes"),
        "restore" => {
            let only_unstages = call.has("-S --staged") && !call.has("-W --worktree");
            !only_unstages && !call.has("-p --ours --theirs") && call.operands.iter().any(is_broad)
        }
        "rm" => {
            call.has("-f --force")
                && !call.has("--cached -n --dry-run")
                && call.operands.iter().any(|path| matches!(path.text.as_str(), "." | "*"))
        }
        "submodule" => call.operand(0) == "deinit" && call.has_word("-f --force"),
        "stash" => is_among(call.operand(0), "clear drop"),
        "reflog" => is_among(call.operand(0), "expire delete") && !call.has("-n --dry-run"),
        "gc" => call.value("--prune").is_some_and(|age| is_among(&age.text, "now all")),
        "branch" => call.has("-D") && call.has_word("main master"),
        "update-ref" => call.has("-d") && call.has_word("HEAD refs/heads/main refs/heads/master"),
        "read-tree" => call.has("--reset") && call.has("-u"),
        "checkout-index" => call.has("-f --force") && call.has("-a --all"),
        "filter-branch" | "filter-repo" => !call.has("--analyze --dry-run"),
        _ => false,
    }
}

/// Whether a pathspec is more than one file that its author picked.
fn names_many(shell: &Shell, path: &Value) -> bool {
    let name = path.text.trim_end_matches('/');
    // Such as what `git diff --name-only` prints.
    let is_listing = name == UNKNOWN.to_string()
        && !path.from.iter().any(|from| matches!(from, Source::Variable(_)));
    !name.split('/').any(is_generated_directory)
        && (matches!(name, "." | ".." | ":")
            || name.contains('*')
            || is_listing
            || path.text.ends_with('/')
            || shell.kind(&shell.target(path)) == Some(FileKind::Directory))
}

/// Whether it is certain that no branch or tag has this name.
fn is_no_branch(shell: &Shell, name: &str) -> bool {
    let git = work_tree(shell).join(".git");
    let exists = |path: &str| shell.machine.kind(&git.join(path)).is_some();
    let adds_names = |word: &String| is_among(word, "fetch pull branch tag remote switch -b -B");
    let is_packed = || {
        let packed = shell.machine.read(&git.join("packed-refs"), LISTING);
        packed.is_none_or(|text| text.contains(&format!("/{name}\n")))
    };
    !name.contains([UNKNOWN, '*'])
        && exists("HEAD")
        && !exists("reftable")
        && !shell.programs_run().any(|(_, words)| words.iter().any(adds_names))
        && !["heads", "tags", "remotes/origin", "remotes/upstream"]
            .iter()
            .any(|kind| exists(&format!("refs/{kind}/{name}")))
        && !(exists("packed-refs") && shell.spend(LISTING) && is_packed())
}
