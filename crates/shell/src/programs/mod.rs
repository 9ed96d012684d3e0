//! What programs do with their arguments. `table` has a row for each.

mod archives;
mod builtins;
mod call;
mod containers;
mod files;
mod filters;
mod find;
mod git;
mod grep;
mod interpreters;
mod network;
mod operations;
mod packages;
mod printing;
mod sql;
mod table;
mod text;
mod wrappers;
mod xargs;

use std::path::{Path, PathBuf};

use call::{Call, Role, is_among};
pub use network::{remote_host, url_host};
pub use sql::destroys_data;

use crate::shell::Shell;
use crate::value::Value;
use crate::{Effect, Source, UNKNOWN};

impl Shell<'_> {
    /// Follows a program and its arguments.
    pub(crate) fn run(&mut self, words: &[Value]) {
        if self.spend(words.iter().map(Value::cost).sum()) {
            self.nested(|shell| shell.start(words));
        }
    }

    fn start(&mut self, words: &[Value]) {
        let Some((path, words)) = words.split_first() else { return };
        let mut program = path.text.rsplit('/').next().unwrap_or_default().to_owned();
        if program.starts_with(UNKNOWN) {
            // Looking a program up through `sed` or `awk` hides nothing. Decoding its name does.
            let mut name = path.clone();
            if self.scope.code_from.is_empty() {
                name.from.retain(|from| !matches!(from, Source::Scrambled(by) if !is_among(by, "base64 base32 xxd rev openssl")));
            }
            self.run_unknown(&name);
        } else if path.text.contains('/') {
            let target = self.target(path);
            if let Some(contents) = self.written_to(&target) {
                return interpreters::run_script(self, &contents, words);
            }
            if let Some(first) = self.first_match(&target) {
                program = first.rsplit('/').next().unwrap_or_default().to_owned();
            }
        }
        if program.chars().any(|c| c != UNKNOWN && (c.is_uppercase() || !c.is_ascii())) {
            program = self.stored_program(path).unwrap_or(program);
        }
        let arguments = words.iter().map(|word| word.text.clone()).collect();
        self.emit(Effect::Run { program: program.clone(), arguments });
        let name = table::usual_name(&program);
        let (options, follow) = table::row(name);
        let call = Call::parse(name, options, words);
        operations::follow(self, &call);
        packages::follow(self, &call);
        self.follow_options(&call);
        follow(self, &call);
    }

    /// Where letter case is ignored, `CAT` starts `cat`.
    fn stored_program(&mut self, name: &Value) -> Option<String> {
        let places = match name.text.contains('/') {
            true => vec![self.target(name).path.into()],
            false => (self.machine.variable("PATH")?.split(':').filter(|it| it.starts_with('/')))
                .map(|directory| Path::new(directory).join(&name.text))
                .collect(),
        };
        let file: PathBuf = places.into_iter().find(|file| self.machine.kind(file).is_some())?;
        self.machine.stored_name(&file)
    }

    /// Acts on the options whose row says that they name a file or a command.
    fn follow_options(&mut self, call: &Call) {
        for option in &call.options {
            let Some(value) = &option.value else { continue };
            match option.role {
                Role::Data => {}
                Role::Read => {
                    let contents = self.read(value);
                    self.print(&contents.obscured());
                }
                Role::Load => drop(self.load(value)),
                Role::Write => self.write(value, &Value::unknown()),
                Role::Run => self.subshell(|shell| shell.run_code(value)),
            }
        }
    }
}

/// A program that touches no file's contents, or only lists names.
fn inert(shell: &mut Shell, _: &Call) {
    shell.print(&Value::unknown());
}

/// A program that the table does not know. Any argument may be a path.
fn unknown(shell: &mut Shell, call: &Call) {
    let mut previous = "";
    for word in call.words {
        let (flag, text) = match word.text.split_once('=') {
            Some((flag, text)) if flag.starts_with('-') || !flag.contains('/') => (flag, text),
            _ => (previous, word.text.as_str()),
        };
        previous = if word.text.starts_with('-') && text == word.text { text } else { "" };
        let text = text.trim_start_matches('@');
        let text = text.strip_prefix("file://").or(text.strip_prefix("fileb://")).unwrap_or(text);
        if text.starts_with(['-', '~']) || text.contains(['\n', ' ']) || text.is_empty() {
            continue;
        }
        let target = shell.target(&word.with_text(text));
        let flag = flag.trim_start_matches('-').to_ascii_lowercase();
        if matches!(flag.as_str(), "o" | "out" | "output" | "outfile" | "output-file") {
            shell.emit(Effect::Write { target, text: None, from: Vec::new() });
        } else if flag == "i" || SETTINGS_FLAGS.iter().any(|word| flag.contains(word)) {
            shell.emit(Effect::Load { target });
        } else if text.contains(['/', '.']) {
            shell.emit(Effect::Pass { target, program: call.program.to_owned() });
        }
    }
    // A token piped to a program is there to be used, as by `docker login --password-stdin`.
    let mut output = shell.input.as_ref().map_or_else(Value::unknown, Value::obscured);
    output.from.retain(|from| !matches!(from, Source::Variable(_) | Source::CredentialCommand(_)));
    shell.print(&output);
}

/// Words in the options through which programs are given their own credentials.
const SETTINGS_FLAGS: &[&str] =
    &["config", "key", "identity", "cert", "credential", "env", "settings", "defaults", "netrc"];
