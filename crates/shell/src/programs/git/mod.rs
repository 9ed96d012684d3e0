//! git: what its subcommands discard, overwrite, configure and show.

mod discards;

use std::path::Path;

use self::discards::discards;
use super::call::is_among;
use super::network::remote_host;
use super::{Call, files, text};
use crate::shell::Shell;
use crate::target::join;
use crate::value::Value;
use crate::{Effect, UNKNOWN};

pub(super) fn git(shell: &mut Shell, call: &Call) {
    shell.subshell(|shell| {
        for directory in call.values("-C --work-tree") {
            shell.scope_mut().directory = join(&shell.scope.directory, &directory.text);
        }
        call.values("-c").for_each(|setting| set_once(shell, setting, false));
        for setting in call.values("--config-env") {
            if let Some((key, variable)) = setting.text.split_once('=') {
                set(shell, key, &shell.value_of(variable).text, false);
            }
        }
        if let Some(command) =
            call.subcommand(valued(call.operand(0))).filter(|command| !command.has("--help"))
        {
            shell.follow_options(&command);
            if discards(shell, &command) {
                let (directory, command) =
                    (shell.scope.directory.clone(), format!("git {}", command.summary()));
                shell.emit(Effect::DiscardWork { directory, command });
            }
            follow(shell, &command);
        }
    });
}

fn valued(subcommand: &str) -> &'static str {
    match subcommand {
        "commit" | "tag" | "merge" | "notes" => {
            "-m= -F< -C= -c= --message= --file< --author= --date="
        }
        "stash" => "-m= --message=",
        "checkout" | "switch" | "restore" => "-b= -B= -c= -C= -s= --source= --orphan=",
        "clean" => "-e= --exclude=",
        "config" => "-f< --file< --type= --default=",
        "push" | "fetch" | "pull" | "ls-remote" => {
            "-o= --push-option= --receive-pack! --exec! --upload-pack!"
        }
        "clone" => "-b= -c= -o= -u! --branch= --config= --depth= --template= --upload-pack!",
        "rebase" | "difftool" => "-x! --exec! --extcmd! --onto=",
        "grep" => "-e= -A= -B= -C= -m=",
        "log" | "show" | "diff" | "blame" => {
            "-S= -G= -L= -n= --grep= --format= --author= --output>"
        }
        "rev-parse" => "--git-path=",
        "ls-files" => "-x= -X= --exclude= --format=",
        "submodule" | "bisect" => "+",
        _ => "",
    }
}

fn work_tree<'a>(shell: &'a Shell) -> &'a Path {
    let here = Path::new(&shell.scope.directory);
    let is_root = |directory: &&Path| {
        directory.is_absolute() && shell.machine.kind(&directory.join(".git")).is_some()
    };
    here.ancestors().take(64).find(is_root).unwrap_or(here)
}

/// What git tracks is not known, so it is taken to be every file that the pathspecs match.
fn list_files(shell: &mut Shell, call: &Call) {
    let is_tree = call.program == "ls-tree";
    if call.has("-d -i -s -u --deleted --ignored --stage --unmerged --format")
        || (is_tree && !call.has("--name-only"))
    {
        return shell.print(&Value::unknown());
    }
    // New and changed files are not all of them, but are those that git cannot bring back.
    let any = if call.has("-o -m --others --modified") { "*.*" } else { "*" };
    let given = call.operands_from(is_tree.into()).iter().map(|path| path.text.as_str());
    let mut paths = Vec::from_iter(given.filter(|path| !path.starts_with(':')));
    if paths.is_empty() {
        paths.push(".");
    }
    for path in paths {
        let (directory, name) = path.rsplit_once('/').unwrap_or((".", path));
        let text = match name.trim_start_matches('.').contains('.') || name.contains('*') {
            true if name.starts_with('*') => format!("{directory}/**/{name}"),
            true => path.to_owned(),
            false => format!("{}/**/{any}", path.trim_end_matches('/')),
        };
        shell.print_line(&Value { pattern: true, ..Value::known(text) });
    }
}

fn follow(shell: &mut Shell, call: &Call) {
    match call.program {
        "config" => config(shell, call),
        "push" => push(shell, call),
        "apply" | "am" if !call.has("--check --stat") => files::patch(shell, call),
        "clone" | "fetch" | "pull" | "ls-remote" => {
            call.values("-c --config").for_each(|setting| set_once(shell, setting, true));
            connect(shell, call);
        }
        "worktree" if call.operand(0) == "remove" && call.has("-f --force") => {
            for path in call.operands_from(1) {
                let directory = shell.target(path).path;
                shell.emit(Effect::DiscardWork {
                    directory,
                    command: format!("git {}", call.summary()),
                });
            }
        }
        "submodule" if call.operand(0) == "foreach" => {
            let command = Call::parse("foreach", "+", call.operands_from(1));
            shell.run_code(&Value::join(&command.operands, " "));
        }
        "ls-files" | "ls-tree" => list_files(shell, call),
        // Unforced, it refuses to lose changes. All of the work tree counts as discarded instead.
        "rm" if call.has("-r") && call.has("-f --force") && !call.has("--cached -n --dry-run") => {
            for path in call.operands.iter().filter(|it| !matches!(it.text.as_str(), "." | "*")) {
                shell.emit(Effect::Delete { target: shell.entry(path).recursive(true) });
            }
        }
        "bisect" if call.operand(0) == "run" => shell.run(call.operands_from(1)),
        "show" | "diff" | "blame" | "cat-file" | "log" | "grep" => show(shell, call),
        "add" | "hash-object" => {
            let contents = text::contents(shell, &call.operands, true);
            // Forcing puts an ignored file where the next push will publish it.
            if call.has("-f --force") {
                shell.write(&Value::known(".git/index"), &contents);
            }
        }
        "commit" | "tag" => shell.print(&Value::join(call.values("-m --message"), "").obscured()),
        "rev-parse" if call.has("--show-toplevel --git-dir --git-common-dir --git-path") => {
            let root = work_tree(shell).display();
            let inside = match call.value("--git-path") {
                Some(path) => format!("/.git/{}", path.text),
                None if call.has("--show-toplevel") => String::new(),
                None => "/.git".to_owned(),
            };
            shell.print_line(&Value::known(format!("{root}{inside}")));
        }
        _ => shell.print(&Value::unknown()),
    }
}

fn show(shell: &mut Shell, call: &Call) {
    let shows_text = match call.program {
        "log" => call.has("-p -u --patch"),
        _ => !call.has("--stat --name-only --name-status --numstat --quiet -q -l -c -t -s"),
    };
    let skipped = usize::from(call.program == "grep" && !call.has("-e"));
    for operand in call.operands_from(skipped).iter().filter(|operand| {
        shows_text && !operand.text.starts_with(":!") && !operand.text.starts_with(":(")
    }) {
        let path = operand.text.rsplit(':').next().unwrap_or_default();
        // A plain word, such as `fix/secrets`, is more likely a branch.
        if path.starts_with('/') || path.contains(['.', '_']) {
            let contents = shell.read(&operand.with_text(path));
            shell.print(&contents.obscured());
        }
    }
    shell.print(&Value::unknown());
}

fn config(shell: &mut Shell, call: &Call) {
    let operands = call.operands_from(usize::from(call.operand(0) == "set"));
    if call.has("--get* --unset* --list -l --remove-section")
        || is_among(call.operand(0), "get list unset")
    {
        return shell.print(&Value::unknown());
    }
    if let [key, value, ..] = operands {
        set(shell, &key.text, &value.text, true);
    }
}

fn set_once(shell: &mut Shell, setting: &Value, stored: bool) {
    let (key, value) = setting.text.split_once('=').unwrap_or((&setting.text, "true"));
    set(shell, key, value, stored);
}

fn set(shell: &mut Shell, key: &str, value: &str, stored: bool) {
    shell.emit(Effect::SetGitConfig { key: key.to_owned(), value: value.to_owned(), stored });
}

fn push(shell: &mut Shell, call: &Call) {
    connect(shell, call);
    if call.has("-n --dry-run") {
        return;
    }
    let mut overwrite = |branch: Option<&str>| {
        let (branch, directory) = (branch.map(str::to_owned), shell.scope.directory.clone());
        shell.emit(Effect::OverwriteBranch { branch, directory });
    };
    let forced = call.has("-f --force");
    let refspecs = call.operands_from(1);
    if call.has("--mirror") || (forced && call.has("--all --branches")) {
        return overwrite(Some("*"));
    }
    if forced && refspecs.is_empty() && !call.has("--tags") {
        overwrite(None);
    }
    for refspec in refspecs.iter().map(|refspec| refspec.text.as_str()) {
        if forced
            || call.has("--force-with-lease -d --delete --prune")
            || refspec.starts_with(['+', ':'])
        {
            let branch = refspec.rsplit(':').next().unwrap_or(refspec).trim_start_matches('+');
            let branch = branch.trim_start_matches("refs/heads/");
            overwrite(
                Some(branch).filter(|branch| *branch != "HEAD" && !branch.starts_with(UNKNOWN)),
            );
        }
    }
}

fn connect(shell: &mut Shell, call: &Call) {
    if let Some(host) = call.operands.first().and_then(|place| remote_host(&place.text)) {
        shell.connect(host, &Value::default(), &call.operands[0]);
    }
}
