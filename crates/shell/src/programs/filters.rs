//! sed, awk and jq: programs that apply a script to text, and may write it back.

use super::Call;
use super::call::is_among;
use super::text::{concatenate, contents, program_and_files, scrambled, summarise};
use crate::Effect;
use crate::shell::Shell;
use crate::value::Value;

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

fn edit(shell: &mut Shell, file: &Value, script: &Value) {
    if shell.spend(script.cost()) {
        let (target, text) = (shell.target(file), Some(script.text.clone()));
        if let Some(contents) = shell.made.files.get_mut(&target.path) {
            *contents = std::mem::take(contents).in_doubt();
        }
        shell.emit(Effect::Write { target, text, from: script.sources() });
    }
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
