//! The small programs whose output is plain from their arguments.

use super::Call;
use crate::UNKNOWN;
use crate::limits::{SHORT, STEP};
use crate::shell::Shell;
use crate::syntax::unescape;
use crate::target::join;
use crate::value::Value;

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
            let is_layout = |c: char| c.is_ascii_digit() || "-+.".contains(c);
            let (layout, after) = after.split_at(after.find(|c| !is_layout(c)).unwrap_or(0));
            let mut after = after.chars();
            match after.next() {
                Some('%') => output.text.push('%'),
                conversion => {
                    let argument = arguments.next().map(|it| converted(it, layout, conversion));
                    output.append(&argument.unwrap_or_default());
                }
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

/// An argument as `%LAYOUT` and a letter print it.
fn converted(argument: &Value, layout: &str, conversion: Option<char>) -> Value {
    let (width, most) = layout.split_once('.').unwrap_or((layout, ""));
    let width = width.parse::<isize>().unwrap_or(0).unsigned_abs();
    let text = match conversion {
        Some('b') => unescape(&argument.text),
        Some('s') if argument.is_known() && !argument.pattern => {
            argument.text.chars().take(most.parse().unwrap_or(usize::MAX)).collect()
        }
        Some('s' | 'q' | 'd' | 'i') => argument.text.clone(),
        _ => return argument.obscured(),
    };
    let width = if argument.is_known() && !argument.pattern { width.min(SHORT) } else { 0 };
    argument.with_text(match layout.chars().next() {
        Some('-') => format!("{text:<width$}"),
        Some('0') => format!("{text:0>width$}"),
        _ => format!("{text:>width$}"),
    })
}

/// In BSD's style of options, `e` adds each process's environment.
pub(super) fn processes(shell: &mut Shell, call: &Call) {
    let letters = call.words.first().map_or("", |word| &word.text);
    let shows_all = letters.contains('e') && letters.chars().all(|c| c.is_ascii_alphabetic());
    shell.print(&if shows_all { shell.environment() } else { Value::unknown() });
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
