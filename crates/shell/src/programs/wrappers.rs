//! Programs that run another program.

use belljar_catalog::agents::AGENTS;

use super::call::is_among;
use super::{Call, printing, unknown};
use crate::shell::Shell;
use crate::syntax::is_name;
use crate::target::join;
use crate::value::Value;

pub(super) fn wraps(shell: &mut Shell, call: &Call) {
    shell.run(&call.operands);
}

/// The first operand is a duration, a lock or the like.
pub(super) fn wraps_after_one(shell: &mut Shell, call: &Call) {
    match call.operands_from(1) {
        [flag, code] if flag.text == "-c" => shell.subshell(|shell| shell.run_code(code)),
        words => shell.run(words),
    }
}

/// Each operand is a command of its own.
pub(super) fn each_command(shell: &mut Shell, call: &Call) {
    call.operands.iter().for_each(|code| shell.subshell(|shell| shell.run_code(code)));
}

pub(super) fn command(shell: &mut Shell, call: &Call) {
    if call.has("-v -V") { printing::print_path(shell, call) } else { wraps(shell, call) }
}

/// `NAME=VALUE` may come before the command.
pub(super) fn with_variables(shell: &mut Shell, call: &Call) {
    shell.subshell(|shell| {
        if let Some(directory) =
            call.value(if call.program == "env" { "-C --chdir" } else { "-D --chdir" })
        {
            shell.scope_mut().directory = join(&shell.scope.directory, &directory.text);
        }
        if call.program == "env" {
            call.values("-u --unset").for_each(|name| shell.unset(&name.text));
            if call.has("-i --ignore-environment") {
                shell.scope_mut().exported.clear();
            }
        }
        let mut words = call.operands.as_slice();
        while let [word, rest @ ..] = words {
            match word.text.split_once('=') {
                Some((name, text)) if is_name(name) || name.starts_with("BASH_FUNC_") => {
                    shell.export(name, word.with_text(text), false);
                }
                _ if word.text == "-" => {}
                _ => break,
            }
            words = rest;
        }
        match call.value("-S --split-string") {
            Some(start) => shell.run_code(&Value::join(std::iter::once(start).chain(words), " ")),
            None if !words.is_empty() => shell.run(words),
            None if call.program != "env" && call.has("-s -i") => shell.run(&[Value::known("sh")]),
            None if call.program == "env" && !call.has("-i --help --version") => {
                shell.print(&shell.environment());
            }
            None => {}
        }
    });
}

pub(super) fn dotenv(shell: &mut Shell, call: &Call) {
    match call.operand(0) {
        "list" | "get" => {
            let file = call.value("-e -f").cloned().unwrap_or_else(|| Value::known(".env"));
            let contents = shell.read(&file);
            shell.print(&contents);
        }
        first => {
            let words = call.operands_from(usize::from(first == "run"));
            shell.run(&Call::parse(first, "+", words).operands);
        }
    }
}

/// `belljar mcp -- SERVER` runs the server as it is.
pub(super) fn belljar(shell: &mut Shell, call: &Call) {
    let dashes = call.words.iter().position(|word| word.text == "--");
    match dashes.filter(|_| call.operand(0) == "mcp") {
        Some(at) => shell.run(&call.words[at + 1..]),
        None => unknown(shell, call),
    }
}

/// tmux and screen run what they are given in a new window, or type it into one.
pub(super) fn terminal(shell: &mut Shell, call: &Call) {
    let starts = (call.program == "screen" && !call.has("-X"))
        || is_among(call.operand(0), "new* split* send* run* respawn*");
    if !starts {
        return shell.print(&Value::unknown());
    }
    let first = call.operands.get(usize::from(call.program == "tmux"));
    let Some(at) = call.words.iter().position(|word| Some(word) == first) else { return };
    // Keys may be meant for any program, so only what parses as a command counts.
    let is_keys = call.operand(0).starts_with("send");
    shell.subshell(|shell| match &call.words[at..] {
        [code, ..] if is_keys && crate::syntax::parse(&code.text).is_err() => {}
        [code, ..] if is_keys || code.text.contains(' ') => shell.run_code(code),
        words => shell.run(words),
    });
}

/// `rustup run TOOLCHAIN …`, `nvm exec [VERSION] …`, `pyenv exec …`
pub(super) fn version_manager(shell: &mut Shell, call: &Call) {
    let verb = if matches!(call.program, "rustup" | "volta") { "run" } else { "exec" };
    let Some(at) = call.words.iter().take(3).position(|word| word.text == verb) else {
        return unknown(shell, call);
    };
    let valued = "+ --using= --node= --npm= --pnpm= --yarn= --env=";
    let inner = Call::parse(call.program, valued, &call.words[at + 1..]);
    let is_version = |word: &str| {
        word.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
            || is_among(word, "lts/* default stable")
    };
    let names_version = call.program == "rustup" || is_version(inner.operand(0));
    shell.run(inner.operands_from(names_version.into()));
}

/// `npx NAME@VERSION ARGUMENTS`
pub(super) fn package_runner(shell: &mut Shell, call: &Call) {
    let mut words = call.operands.clone();
    if let Some(package) = words.first_mut() {
        let agent = AGENTS
            .iter()
            .find(|agent| agent.package.is_some_and(|name| package.text.starts_with(name)));
        let name = agent
            .and_then(|agent| agent.programs.first().copied())
            .or(package.text.rsplit('/').next())
            .unwrap_or_default();
        package.text = name.split(['@', '=']).next().unwrap_or(name).to_owned();
    }
    shell.run(&words);
}

/// `uv run …`, `pnpm exec …`, `aws-vault exec PROFILE -- …`
pub(super) fn project_runner(shell: &mut Shell, call: &Call) {
    let runs = match call.program {
        "npm" | "pnpm" | "yarn" | "bundle" | "direnv" | "mise" | "aws-vault" => "exec dlx x",
        _ => "run",
    };
    // A stored setting does what the variable of its name would.
    if let [config, set, setting, rest @ ..] = call.words
        && config.text == "config"
        && set.text == "set"
    {
        let (key, value) = setting
            .text
            .split_once('=')
            .unwrap_or((&setting.text, rest.first().map_or("", |value| &value.text)));
        let name = format!("{}_CONFIG_{key}", call.program).to_ascii_uppercase().replace('-', "_");
        shell.export(&name, Value::known(value), true);
    }
    let Some(at) = call.words.iter().take(4).position(|word| is_among(&word.text, runs)) else {
        return unknown(shell, call);
    };
    let valued = "+ -n= -p= --with= --python= --project= --package= --extra= --group= --env-file@";
    let inner = Call::parse(call.program, valued, &call.words[at + 1..]);
    let skipped = usize::from(matches!(call.program, "direnv" | "aws-vault"));
    package_runner(shell, &Call::parse(call.program, "+", inner.operands_from(skipped)));
}
