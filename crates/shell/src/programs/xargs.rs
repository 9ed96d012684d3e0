//! Programs that run a command on each item of a list.

use super::Call;
use crate::shell::Shell;
use crate::syntax::unescape;
use crate::value::Value;

pub(super) fn xargs(shell: &mut Shell, call: &Call) {
    let listed = call.operands.iter().position(|word| word.text == ":::");
    let (command, listed) = call.operands.split_at(listed.unwrap_or(call.operands.len()));
    let input = match call.value("-a --arg-file") {
        Some(file) => shell.read(file),
        None if listed.is_empty() => shell.standard_input(),
        None => Value::join(&listed[1..], "\n"),
    };
    if command.is_empty() {
        return shell.print(&input);
    }
    let is_parallel = call.program == "parallel";
    let marker = call
        .value("-I -J")
        .map(|marker| marker.text.as_str())
        .or(call.has("-i --replace").then_some("{}"));
    let text = input.text.as_str();
    let delimiter = call.value("-d --delimiter").map(|it| unescape(&it.text));
    let unquoted =
        text.contains(['"', '\'', '\\']).then(|| shell_words::split(text).ok()).flatten();
    let texts: Vec<&str> = match (delimiter.as_deref(), &unquoted) {
        (Some(delimiter), _) if !delimiter.is_empty() => {
            text.split(delimiter).map(|item| item.trim_end_matches('\n')).collect()
        }
        // A NUL is kept as a line's end.
        _ if marker.is_some() || is_parallel || call.has("-0 --null") => text.lines().collect(),
        (_, Some(words)) => words.iter().map(String::as_str).collect(),
        _ => text.split_ascii_whitespace().collect(),
    };
    let items = shell.pieces(&input, texts.into_iter().filter(|text| !text.is_empty()));
    let at_once = call.value("-n -L --max-args --max-lines").and_then(|it| it.text.parse().ok());
    shell.with_input(None, |shell| match (marker, at_once) {
        (Some(marker), _) => items.iter().for_each(|item| run_with(shell, command, marker, item)),
        _ if is_parallel => items.iter().for_each(|item| run_with_or_append(shell, command, item)),
        (_, Some(count @ 1..)) if items.len() > count => {
            items.chunks(count).for_each(|some| shell.run(&[command, some].concat()));
        }
        _ => shell.run(&[command, &items].concat()),
    });
}

pub(super) fn run_with_or_append(shell: &mut Shell, command: &[Value], item: &Value) {
    match command {
        [code] if code.text.contains(' ') => {
            run_with(shell, &[Value::known("sh"), Value::known("-c"), code.clone()], "{}", item);
        }
        _ if command.iter().any(|word| word.text.contains("{}")) => {
            run_with(shell, command, "{}", item)
        }
        _ => shell.run(&[command, std::slice::from_ref(item)].concat()),
    }
}

pub(super) fn run_with(shell: &mut Shell, command: &[Value], marker: &str, item: &Value) {
    let mut words = Vec::new();
    for word in command {
        let uses = if marker.is_empty() { 0 } else { word.text.matches(marker).count() };
        if !shell.spend(word.cost() + uses * item.cost()) {
            return;
        }
        let mut word = word.clone();
        if uses > 0 {
            word.text = word.text.replace(marker, &item.text);
            word.append(&Value { text: String::new(), ..item.clone() });
        }
        words.push(word);
    }
    shell.subshell(|shell| shell.run(&words));
}
