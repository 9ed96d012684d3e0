//! Shells and other languages: finding the code that they are given.

use super::{Call, filters, text, unknown};
use crate::shell::Shell;
use crate::value::Value;
use crate::{Effect, Operation, UNKNOWN, inline};

pub(super) fn shell(shell: &mut Shell, call: &Call) {
    // `+e` switches an option off.
    if call.operand(0).starts_with('+') {
        let rest = call.operands_from(if call.operand(0) == "+o" { 2 } else { 1 });
        return shell.run(&[&[Value::known(call.program)], rest].concat());
    }
    if call.has("-n --version --help") {
        return;
    }
    let (code, arguments) = match call.operands.split_first() {
        Some((code, rest)) if call.has("-c") => {
            (Some(code.clone()), rest.get(1..).unwrap_or_default())
        }
        Some((file, rest)) if !call.has("-s") => (shell.load(file), rest),
        _ => (Some(shell.standard_input()), call.operands.as_slice()),
    };
    let Some(code) = code else { return unknown(shell, call) };
    if call.has("-i") && !call.has("-c") && shell.input.is_some() && !code.is_known() {
        shell.emit(Effect::Operate { operation: Operation::RemoteShell, command: call.summary() });
    }
    shell.subshell(|shell| {
        if let Some(name) = call.operands.get(1).filter(|_| call.has("-c")) {
            shell.set("0", name.clone());
        }
        run_shell_code(shell, &code, arguments);
    });
}

/// Runs a file that the command itself has written.
pub(super) fn run_script(shell: &mut Shell, code: &Value, arguments: &[Value]) {
    let first_line = code.text.lines().next().unwrap_or_default();
    match first_line.starts_with("#!") && !first_line.contains("sh") {
        true => run_inline(shell, first_line, code, arguments),
        false => run_shell_code(shell, code, arguments),
    }
}

pub(super) fn python(shell: &mut Shell, call: &Call) {
    // `-cCODE` and `-mMODULE`
    if let [first, rest @ ..] = call.words
        && let Some((flag @ ("-c" | "-m"), attached)) = first.text.split_at_checked(2)
        && !attached.is_empty()
    {
        let start = [Value::known("python"), Value::known(flag), first.with_text(attached)];
        return shell.run(&[&start, rest].concat());
    }
    if call.has("-m") {
        return match call.operand(0) {
            "json.tool" | "base64" => {
                text::transform(shell, &Call::parse("python", "--indent=", call.operands_from(1)));
            }
            _ => shell.run(&call.operands),
        };
    }
    match call.has("-c") {
        true => interpret(shell, call, call.operands.first().cloned(), call.operands_from(1)),
        false => interpret(shell, call, None, &call.operands),
    }
}

pub(super) fn php(shell: &mut Shell, call: &Call) {
    if call.operand(0).trim_end_matches(".phar").ends_with("composer") && !call.has("-r") {
        shell.run(&call.operands);
    }
    interpret(shell, call, call.value("-r").cloned(), &call.operands);
}

pub(super) fn other(shell: &mut Shell, call: &Call) {
    // The package managers are scripts, and can be started as such.
    let manager = match (call.program, call.operand(0).rsplit('/').next().unwrap_or_default()) {
        ("node", "npm" | "npm-cli.js") => "npm",
        ("node", "npx" | "npx-cli.js") => "npx",
        ("node", "pnpm" | "pnpm.cjs") => "pnpm",
        ("node", script) if super::is_among(script, "yarn yarn.js yarn-*.*js") => "yarn",
        ("ruby", script @ ("gem" | "bundle")) => script,
        _ => "",
    };
    if !manager.is_empty() && !call.has("-e -p --eval --print") {
        shell.run(&[&[Value::known(manager)], call.operands_from(1)].concat());
    }
    let pieces: Vec<&Value> = call.values("-e -E -p -pe --eval --print").collect();
    let mut code = (!pieces.is_empty()).then(|| Value::join(pieces, "\n"));
    let mut operands = call.operands.as_slice();
    if call.program == "deno" && matches!(call.operand(0), "eval" | "run") {
        let rest = call.operands_from(1);
        operands = &rest[rest.iter().take_while(|word| word.text.starts_with('-')).count()..];
        code = operands.first().cloned().filter(|_| call.operand(0) == "eval");
    }
    if let Some(host) =
        operands.first().and_then(|url| super::url_host(&url.text)).filter(|_| code.is_none())
    {
        let reply = shell.connect(host, &Value::default(), &Value::default());
        return shell.run_unknown(&reply);
    }
    if matches!(call.program, "perl" | "ruby") && call.has("-n -p -i") {
        filters::edit_or_print(shell, call, operands, call.has("-i"));
    } else if let Some(code) = code.as_mut().filter(|_| call.has("-p -pe --print")) {
        code.text = format!("print({}\n)", code.text);
    }
    interpret(shell, call, code, operands);
}

/// Without inline code, the first operand or the standard input is the program.
fn interpret(shell: &mut Shell, call: &Call, code: Option<Value>, operands: &[Value]) {
    let (code, arguments) = match (code, operands.split_first()) {
        (Some(code), _) => (Some(code), operands),
        (None, Some((file, rest))) => (shell.load(file), rest),
        (None, None) => (shell.input.is_some().then(|| shell.standard_input()), operands),
    };
    match code {
        Some(code) => run_inline(shell, call.program, &code, arguments),
        None => unknown(shell, call),
    }
}

fn run_inline(shell: &mut Shell, interpreter: &str, code: &Value, arguments: &[Value]) {
    if code.text.trim_start().starts_with(UNKNOWN) {
        shell.run_unknown(code);
    }
    shell.subshell(|shell| inline::follow(shell, interpreter, code, arguments));
}

fn run_shell_code(shell: &mut Shell, code: &Value, arguments: &[Value]) {
    shell.subshell(|shell| {
        shell.keep_only_exported();
        shell.set_all("@", arguments.to_vec());
        shell.run_code(code);
    });
}
