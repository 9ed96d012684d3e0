//! Programs that read files or their input, and print some form of them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::Call;
use super::call::is_among;
use crate::shell::Shell;
use crate::syntax::unescape;
use crate::value::Value;
use crate::{Effect, Source, UNKNOWN};

/// The named files one after another, or the standard input if there are none.
pub(super) fn contents(shell: &mut Shell, files: &[Value], recursive: bool) -> Value {
    if files.is_empty() {
        return shell.standard_input();
    }
    let mut all = Value::default();
    for file in files {
        all.append(&match recursive && file.text != "-" {
            true => shell.read_target(shell.target(file).recursive(true)),
            false => shell.read(file),
        });
    }
    all
}

pub(super) fn concatenate(shell: &mut Shell, call: &Call) {
    let text = contents(shell, &call.operands, false);
    shell.print(&text);
}

/// Some of the lines, unchanged.
pub(super) fn select(shell: &mut Shell, call: &Call) {
    let text =
        contents(shell, &call.operands, call.program == "diff" && call.has("-r --recursive"));
    let text = match call.program {
        "sort" | "tac" => reordered(text),
        "head" | "tail" | "uniq" if call.has("-c --bytes --count") => altered(narrowed(text)),
        _ => narrowed(text),
    };
    match call.value("-o --output") {
        Some(file) => shell.replace(file, &text),
        None if call.has("--brief") || (call.program == "diff" && call.has("-q")) => {}
        None => shell.print(&text),
    }
}

/// For `uniq` and `xxd`, a second file is the output.
pub(super) fn from_one_to_another(shell: &mut Shell, call: &Call) {
    let follow = if call.program == "uniq" { select } else { transform };
    let [input, output] = call.operands.as_slice() else { return follow(shell, call) };
    let text = shell.read(input);
    shell.replace(output, &scrambled(&text, call));
}

pub(super) fn split(shell: &mut Shell, call: &Call) {
    let text = contents(shell, &call.operands[..call.operands.len().min(1)], false);
    let start = call.operands.get(1).cloned().unwrap_or_else(|| Value::known("x"));
    shell.write(&Value::join([&start, &Value::unknown()], ""), &text.obscured());
}

pub(super) fn transform(shell: &mut Shell, call: &Call) {
    let text = contents(shell, &call.operands, false);
    shell.print(&scrambled(&text, call));
}

pub(super) fn translate(shell: &mut Shell, call: &Call) {
    let text = shell.standard_input();
    // A list of names is still known with one separator swapped for another.
    let sets: Vec<String> = call.operands.iter().map(|set| unescape(&set.text)).collect();
    let are_separators = sets.iter().all(|set| matches!(set.as_str(), "\n" | "\\r" | " "));
    shell.print(&match sets.as_slice() {
        _ if !are_separators => scrambled(&text, call),
        [old, new] => text.with_text(text.text.replace(old, new)),
        [old] if call.has("-d --delete") => text.with_text(text.text.replace(old, "")),
        _ => text,
    });
}

pub(super) fn base64(shell: &mut Shell, call: &Call) {
    let text = contents(shell, &call.operands, false);
    let decoded = call.has("-d -D --decode").then(|| {
        let bytes = STANDARD_NO_PAD.decode(text.text.replace(['\n', ' ', '='], "")).ok()?;
        String::from_utf8(bytes).ok().map(Value::known)
    });
    shell.print(&decoded.flatten().unwrap_or_else(|| scrambled(&text, call)));
}

pub(super) fn cut(shell: &mut Shell, call: &Call) {
    let is = |names, wanted| call.value(names).is_some_and(|value| value.text == wanted);
    let text = contents(shell, &call.operands, false);
    let keeps_names =
        is("-d --delimiter", "=") && is("-f --fields", "1") && !call.has("--complement");
    shell.print(&if keeps_names { Value::unknown() } else { scrambled(&text, call) });
}

/// A count or a checksum, which gives nothing away.
pub(super) fn summarise(shell: &mut Shell, call: &Call) {
    call.operands.iter().for_each(|file| drop(shell.load(file)));
    shell.print(&Value::unknown());
}

pub(super) fn tee(shell: &mut Shell, call: &Call) {
    let text = shell.standard_input();
    for file in &call.operands {
        if call.has("-a --append") { shell.append(file, &text) } else { shell.replace(file, &text) }
    }
    if call.program == "tee" {
        shell.print(&text);
    }
}

pub(super) fn editor(shell: &mut Shell, call: &Call) {
    for file in call.operands.iter().filter(|operand| !operand.text.starts_with('+')) {
        let text = shell.read(file);
        shell.print(&text);
        if call.program != "view" {
            shell.emit(Effect::Write { target: shell.target(file), text: None, from: Vec::new() });
        }
    }
}

pub(super) fn openssl(shell: &mut Shell, call: &Call) {
    let reveals =
        is_among(call.operand(0), "enc base64 aes* des* rsa ec pkey pkcs8 pkcs12 smime cms")
            && !call.has_word("-pubout -pubin")
            && (call.has_word("-text") || !call.has_word("-noout"));
    let mut text = Value::unknown();
    if let Some(address) = call.value("-connect") {
        let sent = shell.standard_input();
        text = shell.connect(address.text.clone(), &sent, &Value::default());
    } else if reveals {
        let files: Vec<Value> = call.values("-in").cloned().collect();
        text = scrambled(&contents(shell, &files, false), call);
    }
    shell.write(call.value("-out").unwrap_or(&Value::known("-")), &text);
}

pub(super) fn encrypt(shell: &mut Shell, call: &Call) {
    let mut text = Value::unknown();
    if call.has("--export-secret*") {
        text = Value::from(Source::CredentialCommand(call.summary()));
    } else if call.has("-c -e -d -r --symmetric --encrypt --decrypt --enarmor") {
        text = scrambled(&contents(shell, &call.operands, false), call);
    }
    shell.write(call.value("-o --output").unwrap_or(&Value::known("-")), &text);
}

/// The script or pattern, from its options or else the first operand, and the files.
pub(super) fn program_and_files<'a>(
    call: &'a Call,
    inline: &str,
    from_file: &str,
) -> (Value, &'a [Value]) {
    match call.operands.split_first() {
        Some((program, files)) if !call.has(inline) && !call.has(from_file) => {
            (program.clone(), files)
        }
        _ => (Value::join(call.values(inline), "|"), &call.operands),
    }
}

pub(super) fn scrambled(text: &Value, call: &Call) -> Value {
    let mut output = text.obscured();
    output.from.insert(Source::Scrambled(call.program.to_owned()));
    output
}

/// A list of every file becomes a list of some.
pub(super) fn narrowed(mut text: Value) -> Value {
    if text.pattern {
        text.text = text.text.replace("*\n", &format!("*{UNKNOWN}\n"));
    }
    reordered(text)
}

/// Of several lines, it is not known which come out where.
fn reordered(text: Value) -> Value {
    if text.text.trim_end().contains('\n') { text.in_doubt() } else { text }
}

/// The lines themselves are cut or added to.
pub(super) fn altered(text: Value) -> Value {
    if text.is_known() && !text.text.is_empty() { text.in_doubt() } else { text }
}
