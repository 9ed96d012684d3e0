//! The commands that change the shell's own state.

use std::rc::Rc;

use belljar_catalog::variables::{hijacking_variable, secret_name};

use super::Call;
use super::call::is_among;
use crate::scope::{BLANKS, Jump};
use crate::shell::Shell;
use crate::syntax::is_name;
use crate::target::join;
use crate::value::Value;
use crate::{Source, Target, UNKNOWN};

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

    let fails = is_missing(shell, &next);
    let previous = std::mem::replace(&mut shell.scope_mut().directory, next);
    shell.scope_mut().stranded = fails.then(|| previous.clone());
    shell.set("OLDPWD", Value::known(&previous));
    if call.program == "pushd" {
        shell.scope_mut().directory_stack.push(previous);
    }
}

/// Whether a directory is not there, and nothing so far can have made it or have set `-e`.
fn is_missing(shell: &Shell, directory: &str) -> bool {
    let exists = |path| shell.kind(&Target::at("/", path)).is_some();
    !shell.is_elsewhere()
        && !directory.contains(UNKNOWN)
        && shell.programs_run().all(|(it, _)| is_among(it, "cd pushd echo pwd ls cat export"))
        && !exists(directory)
        && exists(&shell.scope.directory)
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
        if call.has("-x") || (call.program == "export" && !call.has("-n")) {
            let name = operand.text.split('=').next().unwrap_or_default();
            shell.scope_mut().exported.insert(name.to_owned());
        }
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
    if call.has("-a") || call.has_word("allexport") {
        shell.scope_mut().exports_all = true;
    }
    if call.words.is_empty() {
        shell.print(&shell.environment());
    } else if call.has_word("--") || !call.operands.is_empty() && !call.operand(0).starts_with('+')
    {
        shell.set_all("@", call.operands.clone());
    }
}

pub(super) fn set_option(shell: &mut Shell, call: &Call) {
    if call.has_word("dotglob") && call.has("-s -u") {
        shell.scope_mut().matches_dots = call.has("-s");
    }
}

pub(super) fn shift(shell: &mut Shell, call: &Call) {
    let arguments = shell.variable("@").unwrap_or_default();
    let count = call.operand(0).parse().unwrap_or(1);
    // A wildcard may stand for more arguments than are taken.
    let wild = arguments.iter().take(count).position(|argument| argument.pattern);
    let count = wild.filter(|_| !shell.ways.maybe()).unwrap_or(count);
    if let Some(rest) = arguments.get(count..).filter(|_| !arguments.is_empty()) {
        shell.set_all("@", rest.to_vec());
    }
}

pub(super) fn unset(shell: &mut Shell, call: &Call) {
    for name in &call.operands {
        shell.scope_mut().functions.remove(&name.text);
        if !call.has("-f") {
            shell.unset(&name.text);
        }
    }
}

/// Once a script has looked at a variable, it is taken to know whether that is set.
pub(super) fn test(shell: &mut Shell, call: &Call) {
    for source in call.words.iter().flat_map(|word| &word.from) {
        if let Source::Variable(name) = source
            && secret_name(name).is_none()
            && !shell.scope.variables.contains_key(name)
        {
            shell.set(name, Value::unknown());
        }
    }
}

pub(super) fn calculate(shell: &mut Shell, call: &Call) {
    call.words.iter().for_each(|sum| shell.calculate(&sum.text));
}

pub(super) fn jump(shell: &mut Shell, call: &Call) {
    shell.jump(match call.program {
        "break" => Jump::Break,
        "continue" => Jump::Continue,
        "return" => Jump::Return,
        _ => Jump::Exit,
    });
}

pub(super) fn read(shell: &mut Shell, call: &Call) {
    let input = shell.standard_input();
    let end = call.value("-d").and_then(|end| end.text.chars().next()).unwrap_or('\n');
    let (line, rest) = input.text.split_once(end).unwrap_or((&input.text, ""));
    let is_sure = !line.contains(UNKNOWN) && !input.text.is_empty() && !call.has("-n -N -u");
    let separators = shell.separators();
    let is_blank = |c| BLANKS.contains(c) && separators.contains(c);
    let line = line.trim_matches(is_blank);
    if let Some(array) = call.value("-a") {
        let pieces = line.split(|c| separators.contains(c)).filter(|piece| !piece.is_empty());
        set_pieces(shell, &array.text, &input, pieces);
    }
    let mut names: Vec<&str> = call.operands.iter().map(|name| name.text.as_str()).collect();
    if names.is_empty() && !call.has("-a") {
        names.push("REPLY");
    }
    let mut left = Some(line);
    for (index, name) in names.iter().enumerate() {
        let split = left.filter(|_| index + 1 < names.len());
        let split = split.and_then(|left| left.split_once(|c| separators.contains(c)));
        let piece = split.map(|(piece, _)| piece).or(left);
        left = split.map(|(_, left)| left.trim_start_matches(is_blank));
        let value = match piece {
            Some(piece) if is_sure || line.contains(UNKNOWN) => input.with_text(piece),
            None if is_sure => Value::default(),
            _ => input.obscured(),
        };
        if !shell.spend(value.cost()) {
            return;
        }
        let is_key = index == 0 && names.len() == 2 && separators == "=";
        if value.is_known() && hijacking_variable(name).is_some() {
            shell.export(name, value, true);
        } else {
            shell.set(name, if is_key && !value.is_known() { Value::unknown() } else { value });
        }
    }
    // A last line that is not spelled out may stand for many.
    if !rest.is_empty() || (is_sure && !input.pattern) {
        shell.input = Some(input.with_text(rest));
    }
}

/// `mapfile`
pub(super) fn read_lines(shell: &mut Shell, call: &Call) {
    let input = shell.standard_input();
    let name = call.operands.first().map_or("MAPFILE", |name| &name.text);
    set_pieces(shell, name, &input, input.text.lines());
}

fn set_pieces<'a>(
    shell: &mut Shell,
    name: &str,
    whole: &Value,
    pieces: impl Iterator<Item = &'a str>,
) {
    let mut values = shell.pieces(whole, pieces);
    if values.is_empty() {
        values.push(whole.obscured());
    }
    shell.set_all(name, values);
}

pub(super) fn eval(shell: &mut Shell, call: &Call) {
    shell.run_code(&Value::join(&call.operands, " "));
}

pub(super) fn source(shell: &mut Shell, call: &Call) {
    if let Some(code) = call.operands.first().and_then(|file| shell.load(file)) {
        let hidden = shell.scope.hidden_count();
        if call.operands.len() > 1 {
            shell.hide_variable("@");
            shell.set_all("@", call.operands_from(1).to_vec());
        }
        shell.until_jump(Jump::Return, |shell| shell.run_code(&code));
        shell.restore_variables(hidden);
    }
}

pub(super) fn trap(shell: &mut Shell, call: &Call) {
    if let Some(command) = shell.parse(call.operand(0)) {
        shell.traps.push(Rc::new(command));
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
