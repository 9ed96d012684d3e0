//! Programs that read files or their input, and print some form of them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::Call;
use super::call::is_among;
use crate::shell::Shell;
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
    let text = if call.program == "sort" { text } else { narrowed(text) };
    match call.value("-o --output") {
        Some(file) => shell.write(file, &text),
        None if call.has("--brief") || (call.program == "diff" && call.has("-q")) => {}
        None => shell.print(&text),
    }
}

pub(super) fn transform(shell: &mut Shell, call: &Call) {
    let text = contents(shell, &call.operands, false);
    shell.print(&scrambled(&text, call));
}

pub(super) fn translate(shell: &mut Shell, call: &Call) {
    let text = shell.standard_input();
    // Swapping one separator for another leaves a list of names as it was.
    let is_separator =
        |set: &Value| matches!(set.text.as_str(), "\\n" | "\\0" | "\\r" | "\n" | " ");
    shell.print(&if call.operands.iter().all(is_separator) {
        text
    } else {
        scrambled(&text, call)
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

pub(super) fn sed(shell: &mut Shell, call: &Call) {
    let (mut script, mut files) = program_and_files(call, "-e --expression", "-f --file");
    // `sed -i '' SCRIPT`, as BSD's wants it.
    if script.text.is_empty()
        && call.has("-i")
        && let [first, rest @ ..] = files
    {
        (script, files) = (first.clone(), rest);
    }
    let file_after = |command| {
        let (before, file) = script.text.rsplit_once(command)?;
        let address = before.trim_end_matches(|c: char| c.is_ascii_digit() || c == '$');
        (address.is_empty() || address.ends_with(['/', ';'])).then(|| Value::known(file.trim()))
    };
    if let Some(file) = file_after("w ") {
        shell.write(&file, &Value::unknown());
    }
    if let Some(file) = file_after("r ") {
        concatenate(shell, &Call::parse("cat", "", &[file]));
    }
    if call.has("-i --in-place") {
        // The script holds whatever text is put in.
        return files.iter().for_each(|file| edit(shell, file, &script));
    }
    let text = contents(shell, files, false);
    shell.print(&if blanks_values(&script.text) {
        Value::unknown()
    } else {
        scrambled(&text, call)
    });
}

pub(super) fn awk(shell: &mut Shell, call: &Call) {
    let (program, files) = program_and_files(call, "", "-f");
    let code: String = program.text.split_whitespace().collect();
    for start in program.text.split("system(\"").skip(1) {
        let (command, rest) = start.split_once('"').unwrap_or((start, ""));
        let more = if rest.starts_with(')') { "" } else { "\u{fffd}" };
        if crate::syntax::parse(command).is_ok() {
            shell.subshell(|shell| shell.run_code(&Value::known(format!("{command}{more}"))));
        }
    }
    for (before, after) in code.match_indices("<\"").map(|(at, _)| code.split_at(at)) {
        if before.rsplit([';', '(', '{']).next().is_some_and(|call| call.starts_with("getline")) {
            let contents = shell.read(&Value::known(after.split('"').nth(1).unwrap_or_default()));
            shell.print(&contents);
        }
    }
    if code.contains("inENVIRON") {
        shell.print(&shell.environment());
    }
    let splits_names =
        call.value("-F --field-separator").is_some_and(|separator| separator.text == "=");
    if splits_names && code.contains("print$1") && !code.contains("$2") && !code.contains("$0") {
        return summarise(shell, &Call::parse("awk", "", files));
    }
    edit_or_print(shell, call, files, call.has("-i"));
}

pub(super) fn jq(shell: &mut Shell, call: &Call) {
    let mut words = call.words.to_vec();
    while let Some(at) =
        words.iter().position(|word| is_among(&word.text, "--arg --argjson --rawfile --slurpfile"))
    {
        let taken: Vec<Value> = words.drain(at..words.len().min(at + 3)).collect();
        if !shell.spend(words.len() * crate::limits::STEP) {
            return;
        }
        if let [flag, _, value] = taken.as_slice() {
            let value = if flag.text.ends_with("file") { shell.read(value) } else { value.clone() };
            shell.print(&Value { text: String::new(), ..value });
        }
    }
    let call = Call::parse(call.program, super::table::row("jq").0, &words);
    let (filter, files) = program_and_files(&call, "", "-f --from-file");
    if matches!(filter.text.as_str(), "env" | "$ENV") {
        shell.print(&shell.environment());
    }
    edit_or_print(shell, &call, files, call.has("-i --inplace"));
}

pub(super) fn edit_or_print(shell: &mut Shell, call: &Call, files: &[Value], in_place: bool) {
    if in_place {
        let script = Value::join(call.words, " ");
        return files.iter().for_each(|file| edit(shell, file, &script));
    }
    let text = contents(shell, files, false);
    shell.print(&scrambled(&text, call));
}

pub(super) fn tee(shell: &mut Shell, call: &Call) {
    let text = shell.standard_input();
    call.operands.iter().for_each(|file| shell.write(file, &text));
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

fn edit(shell: &mut Shell, file: &Value, script: &Value) {
    if shell.spend(script.cost()) {
        let text = Some(script.text.clone());
        shell.emit(Effect::Write { target: shell.target(file), text, from: script.sources() });
    }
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

fn scrambled(text: &Value, call: &Call) -> Value {
    let mut output = text.obscured();
    output.from.insert(Source::Scrambled(call.program.to_owned()));
    output
}

/// A list of every file becomes a list of some.
pub(super) fn narrowed(mut text: Value) -> Value {
    if text.pattern {
        text.text = text.text.replace("*\n", &format!("*{UNKNOWN}\n"));
    }
    text
}

/// Whether a sed script drops what follows each `=`, as `s/=.*/=***/` does.
fn blanks_values(script: &str) -> bool {
    let mut parts = script.split(script.chars().nth(1).unwrap_or('/'));
    let (Some("s"), Some(old), Some(new)) = (parts.next(), parts.next(), parts.next()) else {
        return false;
    };
    let ends_with_value = ["=.*", "=.+", "=).*", "=).+", "=\\).*"]
        .iter()
        .any(|end| old.trim_end_matches('$').ends_with(end));
    ends_with_value && !new.contains('&')
}
