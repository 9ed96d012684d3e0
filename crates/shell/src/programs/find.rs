//! Programs that list files, and those that hand such lists to others.

use super::Call;
use super::call::is_among;
use crate::shell::Shell;
use crate::value::Value;
use crate::{Effect, Target, UNKNOWN, glob};

/// Tests that leave out files in ways that no pattern describes.
const NARROWING: &str = "-path -ipath -wholename -regex -iregex -empty -size -*time -*min -newer* -perm \
    -user -group -nouser -nogroup -inum -links -lname -xtype -samefile -uid -gid -executable";

pub(super) fn find(shell: &mut Shell, call: &Call) {
    let options =
        call.words.iter().take_while(|word| is_among(&word.text, "-H -L -P -E -x")).count();
    let words = &call.words[options..];
    let (roots, mut expression) = words
        .split_at(words.iter().take_while(|word| !word.text.starts_with(['-', '(', '!'])).count());
    let here = [Value::known(".")];
    let roots = if roots.is_empty() { &here } else { roots };
    let mut filter = Filter::default();
    let mut prints = true;
    while let [word, rest @ ..] = expression {
        expression = rest;
        let operand = rest.first().map_or("", |operand| operand.text.as_str());
        match word.text.as_str() {
            "-delete" => {
                // It removes a directory only if that is empty.
                filter.narrowed |= filter.directories;
                for target in filter.targets(shell, roots) {
                    shell.emit(Effect::Delete { target });
                }
                prints = false;
            }
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let end = rest.iter().position(|word| matches!(word.text.as_str(), ";" | "+"));
                let command;
                (command, expression) = rest.split_at(end.unwrap_or(rest.len()));
                for target in filter.targets(shell, roots) {
                    run_with(shell, command, "{}", &Value::naming(&target));
                }
                // As a test, a command leaves out the files that it fails on.
                (prints, filter.narrowed) = (false, true);
            }
            "-print" | "-print0" => prints = true,
            "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                shell.write(&Value::known(operand), &Value::unknown())
            }
            test => filter.add(test, operand),
        }
    }
    if prints {
        filter
            .targets(shell, roots)
            .iter()
            .for_each(|found| shell.print_line(&Value::naming(found)));
    }
}

#[derive(Default)]
struct Filter {
    /// A file may have any of these names. With none, it may have any name at all.
    names: Vec<String>,
    narrowed: bool,
    directories: bool,
    negated: bool,
    depth: Option<String>,
}

impl Filter {
    fn add(&mut self, test: &str, operand: &str) {
        match test {
            "!" | "-not" => return self.negated = true,
            "-prune" if matches!(operand, "-o" | "-or") => {
                *self = Self { depth: self.depth.take(), ..Self::default() }
            }
            "-maxdepth" => self.depth = Some(operand.to_owned()),
            _ if self.negated => self.narrowed |= is_among(test, "-*time -*min -newer*"),
            "-name" | "-iname" => self.names.push(operand.to_owned()),
            "-path" | "-ipath" if !operand.ends_with("/*") => {
                self.names.push(
                    operand.trim_start_matches(['*', '/']).trim_start_matches("./").to_owned(),
                );
            }
            "-type" if operand == "d" => self.directories = true,
            "-type" => self.narrowed |= operand != "f",
            _ => self.narrowed |= is_among(test, NARROWING),
        }
        self.negated = false;
    }

    fn targets(&self, shell: &mut Shell, roots: &[Value]) -> Vec<Target> {
        let any = [if self.narrowed { UNKNOWN.to_string() } else { "*".to_owned() }];
        let names = if self.names.is_empty() { &any } else { self.names.as_slice() };
        let mut targets = Vec::new();
        for (root, name) in roots.iter().flat_map(|root| names.iter().map(move |name| (root, name)))
        {
            if !shell.spend(root.cost() + name.len()) {
                break;
            }
            let root = shell.target(root);
            targets.push(match self.depth.as_deref() {
                Some("0") => root,
                Some("1") => {
                    Target { pattern: true, ..Target::at(&root.path, &format!("./{name}")) }
                }
                _ => root.descendants(name),
            });
        }
        targets
    }
}

pub(super) fn fd(shell: &mut Shell, call: &Call) {
    let at = call.words.iter().position(|word| is_among(&word.text, "-x -X --exec --exec-batch"));
    let (words, command) = call.words.split_at(at.unwrap_or(call.words.len()));
    let call = Call::parse("fd", super::table::row("fd").0, words);
    let name = match (call.value("-e --extension"), call.operand(0)) {
        (Some(extension), _) => format!("*.{}", extension.text),
        (None, "" | ".") => "*".to_owned(),
        (None, pattern) => format!("*{}*", pattern.replace(['^', '$', '\\'], "")),
    };
    let root = call.operands.get(1).cloned().unwrap_or_else(|| Value::known("."));
    let found = Value::naming(&shell.target(&root).descendants(&name));
    match command.split_first() {
        Some((_, command)) => run_with_or_append(shell, command, &found),
        None => shell.print_line(&found),
    }
}

pub(super) fn list(shell: &mut Shell, call: &Call) {
    if call.has("-l -R") {
        return shell.print(&Value::unknown());
    }
    if call.operands.is_empty() {
        shell.print_line(&Value { pattern: true, ..Value::known("*") });
    }
    for operand in &call.operands {
        let is_listed = operand.pattern || call.has("-d");
        shell.print_line(&if is_listed { operand.clone() } else { Value::unknown() });
    }
}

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
    let separators: &[char] =
        if marker.is_some() || call.has("-0 -d") { &['\n'] } else { &['\n', ' ', '\t'] };
    let mut items = Vec::new();
    for text in input.text.split(separators).filter(|text| !text.is_empty()) {
        if !shell.spend(crate::limits::STEP * (1 + input.from.len())) {
            return;
        }
        items.push(Value {
            pattern: input.pattern && glob::has_wildcard(text),
            ..input.with_text(text)
        });
    }
    shell.with_input(None, |shell| match marker {
        Some(marker) => items.iter().for_each(|item| run_with(shell, command, marker, item)),
        None if is_parallel => {
            items.iter().for_each(|item| run_with_or_append(shell, command, item))
        }
        None => shell.run(&[command, &items].concat()),
    });
}

fn run_with_or_append(shell: &mut Shell, command: &[Value], item: &Value) {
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

fn run_with(shell: &mut Shell, command: &[Value], marker: &str, item: &Value) {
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
