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

pub(super) fn sed(shell: &mut Shell, call: &Call) {
    // What is joined to `-i` is no option, but the ending of a backup's name.
    let backs_up = |word: &Value| word.text.starts_with("-i.") || word.text == "-i~";
    let ending = call.words.iter().find(|word| backs_up(word)).map(|word| &word.text[2..]);
    let plain = |word: &Value| if backs_up(word) { Value::known("-i") } else { word.clone() };
    let words = Vec::from_iter(call.words.iter().map(plain));
    let call = &Call::parse(call.program, super::table::row("sed").0, &words);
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
        for (file, ending) in files.iter().zip(ending.into_iter().cycle()) {
            let target = shell.target(&file.with_text(format!("{}{ending}", file.text)));
            shell.emit(Effect::Write { target, text: None, from: Vec::new() });
        }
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
    for file in printed_to(&program.text) {
        shell.write(&Value::known(file), &Value::unknown());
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

/// The files in an awk program's `print … > "FILE"`.
fn printed_to(program: &str) -> Vec<String> {
    let program = program.replace("\\\"", "");
    let pieces: Vec<&str> = program.split('"').collect();
    let (mut files, mut is_printing) = (Vec::new(), false);
    for pair in pieces.chunks_exact(2) {
        let statement = pair[0].rsplit([';', '{', '}', '\n']).next().unwrap_or_default();
        is_printing = statement.contains("print") || (is_printing && statement == pair[0]);
        if is_printing && statement.trim_end().ends_with('>') {
            files.push(pair[1].to_owned());
        }
    }
    files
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

fn edit(shell: &mut Shell, file: &Value, script: &Value) {
    if shell.spend(script.cost()) {
        let (target, text) = (shell.target(file), Some(script.text.clone()));
        if let Some(contents) = shell.made.files.get_mut(&target.path) {
            *contents = std::mem::take(contents).in_doubt();
        }
        shell.emit(Effect::Write { target, text, from: script.sources() });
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
