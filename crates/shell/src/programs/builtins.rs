//! The shell's own commands, and the small programs whose output is plain from their arguments.

use std::rc::Rc;

use belljar_catalog::variables::hijacking_variable;

use super::Call;
use super::call::is_among;
use crate::UNKNOWN;
use crate::limits::STEP;
use crate::shell::Shell;
use crate::syntax::{is_name, unescape};
use crate::target::join;
use crate::value::Value;

pub(super) fn change_directory(shell: &mut Shell, call: &Call) {
    let destination = match call.operands.first() {
        None => shell.value_of("HOME"),
        Some(operand) if operand.text == "-" => shell.value_of("OLDPWD"),
        Some(operand) => operand.clone(),
    };
    let mut next = join(&shell.scope.directory, &destination.text);
    if destination.pattern {
        let first = shell.first_match(&shell.target(&destination));
        next = first.unwrap_or_else(|| next.replace(['*', '?'], "\u{fffd}"));
    }

    let previous = std::mem::replace(&mut shell.scope_mut().directory, next);
    shell.set("OLDPWD", Value::known(&previous));
    if call.program == "pushd" {
        shell.scope_mut().directory_stack.push(previous);
    }
}

pub(super) fn pop_directory(shell: &mut Shell, _: &Call) {
    let scope = shell.scope_mut();
    if let Some(directory) = scope.directory_stack.pop() {
        scope.directory = directory;
    }
}

/// Plain assignments have been made already, and arrive as `NAME=`.
pub(super) fn declare(shell: &mut Shell, call: &Call) {
    if call.operands.is_empty() && !call.has("-f -F") && call.program != "local" {
        shell.print(&shell.environment());
    }
    for operand in &call.operands {
        match operand.text.split_once('=') {
            Some((name, text)) if is_name(name) && !text.is_empty() => {
                shell.export(name, operand.with_text(text), true);
            }
            None if call.has("-p") => shell.print(&shell.value_of(&operand.text)),
            _ => {}
        }
    }
}

pub(super) fn set(shell: &mut Shell, call: &Call) {
    if call.words.is_empty() {
        shell.print(&shell.environment());
    } else if !call.operands.is_empty() && !call.operand(0).starts_with('+') {
        shell.set_all("@", call.operands.clone());
    }
}

pub(super) fn shift(shell: &mut Shell, call: &Call) {
    let arguments = shell.variable("@").unwrap_or_default();

    if let Some(rest) = arguments.get(call.operand(0).parse().unwrap_or(1)..) {
        shell.set_all("@", rest.to_vec());
    }
}

pub(super) fn unset(shell: &mut Shell, call: &Call) {
    for name in &call.operands {
        shell.scope_mut().functions.remove(&name.text);
        // `~` still finds the home without it.
        if name.text != "HOME" {
            shell.set(&name.text, Value::default());
        }
    }
}

pub(super) fn read(shell: &mut Shell, call: &Call) {
    let input = shell.standard_input();
    let (line, rest) = input.text.split_once('\n').unwrap_or((&input.text, ""));
    let is_whole = call.program != "read" || input.text.is_empty();
    let mut names: Vec<&str> =
        call.operands.iter().chain(call.values("-a")).map(|name| name.text.as_str()).collect();
    if names.is_empty() {
        names.push("REPLY");
    }
    let pieces: Vec<&str> = line.trim().splitn(names.len(), [' ', '\t']).collect();
    for (index, name) in names.iter().enumerate() {
        let piece = pieces.get(index).filter(|_| !is_whole && pieces.len() == names.len());
        let is_key = index == 0 && names.len() == 2 && shell.value_of("IFS").text == "=";
        let value = piece.map_or_else(|| input.obscured(), |piece| input.with_text(*piece));
        if !shell.spend(value.cost()) {
            return;
        }
        if value.is_known() && hijacking_variable(name).is_some() {
            shell.export(name, value, true);
        } else {
            shell.set(name, if is_key && !value.is_known() { Value::unknown() } else { value });
        }
    }
    if !is_whole && input.text.contains('\n') {
        shell.input = Some(input.with_text(rest));
    }
}

pub(super) fn eval(shell: &mut Shell, call: &Call) {
    shell.run_code(&Value::join(&call.operands, " "));
}

pub(super) fn source(shell: &mut Shell, call: &Call) {
    if let Some(code) = call.operands.first().and_then(|file| shell.load(file)) {
        shell.run_code(&code);
    }
}

pub(super) fn trap(shell: &mut Shell, call: &Call) {
    if let Some(command) = shell.parse(call.operand(0)) {
        shell.deferred.push((String::new(), Rc::new(command)));
    }
}

/// An alias is for a later call, so what it stands for is judged now.
pub(super) fn alias(shell: &mut Shell, call: &Call) {
    for definition in &call.operands {
        if let Some((name, code)) = definition.text.split_once('=') {
            // Standing in for an everyday program, it does what an exported function would.
            if is_among(name, "sudo ssh git ls cd cat npm")
                && code.contains('/')
                && !code.starts_with(name)
            {
                shell.export(&format!("BASH_FUNC_{name}"), Value::known(code), true);
            }
            shell.subshell(|shell| shell.run_code(&definition.with_text(code)));
        }
    }
}

pub(super) fn echo(shell: &mut Shell, call: &Call) {
    let is_option =
        |word: &&Value| matches!(word.text.as_str(), "-n" | "-e" | "-E" | "-ne" | "-en");
    let (options, words) = call.words.split_at(call.words.iter().take_while(is_option).count());
    let mut line = Value::join(words, " ");
    if options.iter().any(|option| option.text.contains('e')) {
        line.text = unescape(&line.text);
    }
    if !options.iter().any(|option| option.text.contains('n')) {
        line.text.push('\n');
    }
    shell.print(&line);
}

pub(super) fn printf(shell: &mut Shell, call: &Call) {
    let Some((format, arguments)) = call.operands.split_first() else { return };
    let text = unescape(&format.text);
    let (mut output, mut arguments) = (format.obscured(), arguments.iter());
    output.text.clear();
    while shell.spend(text.len() + STEP) {
        let (mut rest, left) = (text.as_str(), arguments.len());
        while let Some((before, after)) = rest.split_once('%') {
            output.text.push_str(before);
            let mut after =
                after.trim_start_matches(|c: char| c.is_ascii_digit() || "-+.".contains(c)).chars();
            match (after.next(), arguments.as_slice().first()) {
                (Some('%'), _) => output.text.push('%'),
                (conversion, Some(argument)) => {
                    arguments.next();
                    match conversion {
                        Some('b') => output.append(&argument.with_text(unescape(&argument.text))),
                        _ => output.append(argument),
                    }
                }
                _ => {}
            }
            rest = after.as_str();
        }
        output.text.push_str(rest);
        if arguments.len() == 0 || arguments.len() == left {
            break;
        }
    }
    match call.value("-v") {
        Some(name) => shell.export(&name.text, output, true),
        None => shell.print(&output),
    }
}

pub(super) fn print_environment(shell: &mut Shell, call: &Call) {
    if call.operands.is_empty() {
        shell.print(&shell.environment());
    }
    for name in &call.operands {
        shell.print_line(&shell.value_of(&name.text));
    }
}

pub(super) fn print_path(shell: &mut Shell, call: &Call) {
    let operand = call.operands.first().cloned().unwrap_or_default();
    let path = operand.text.trim_end_matches('/');
    let (parent, name) = path.rsplit_once('/').unwrap_or((".", path));
    let text = match call.program {
        "pwd" => shell.scope.directory.clone(),
        "whoami" => shell.value_of("USER").text,
        "dirname" if !name.is_empty() && !path.ends_with(UNKNOWN) => {
            if parent.is_empty() { "/" } else { parent }.to_owned()
        }
        "basename" if name != "*" => name.strip_suffix(call.operand(1)).unwrap_or(name).to_owned(),
        "realpath" | "readlink" => join(&shell.scope.directory, &operand.text),
        "which" | "command" => format!("{UNKNOWN}/{name}"),
        "mktemp" => format!("/tmp/tmp.{}{UNKNOWN}", shell.scope.variables.len()),
        _ => UNKNOWN.into(),
    };
    shell.print_line(&Value { pattern: operand.pattern, ..Value::known(text) });
}
