//! Programs that list files.

use std::collections::BTreeSet;

use super::Call;
use super::call::is_among;
use super::xargs::{run_with, run_with_or_append};
use crate::glob::{self, Dots};
use crate::limits::STEP;
use crate::shell::Shell;
use crate::target::join;
use crate::value::Value;
use crate::{Effect, FileKind, UNKNOWN};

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
    let depth = expression.windows(2).find(|pair| pair[0].text == "-maxdepth");
    let search = Search { roots, depth: depth.map(|pair| pair[1].text.as_str()) };
    // The kinds of file that get this far, and the groups in parentheses that are open.
    let mut passing = vec![Filter::default()];
    let mut groups = vec![Group { entering: passing.clone(), ..Group::default() }];
    let (mut negated, mut acts) = (false, false);
    while let [word, rest @ ..] = expression {
        if !shell.spend(passing.iter().map(|filter| STEP * (1 + filter.names.len())).sum()) {
            return;
        }
        expression = rest;
        let operand = rest.first().map_or("", |operand| operand.text.as_str());
        acts |= is_among(&word.text, "-delete -exec* -ok* -print* -fprint* -fls -ls");
        match word.text.as_str() {
            "(" => groups.push(Group { entering: passing.clone(), passed: Vec::new(), negated }),
            "-o" | "-or" => {
                let Some(group) = groups.last_mut() else { return };
                group.passed.append(&mut passing);
                passing.clone_from(&group.entering);
            }
            ")" if groups.len() > 1 => passing = groups.pop().unwrap_or_default().close(passing),
            "-delete" => {
                // It removes a directory only if that is empty.
                passing.iter_mut().for_each(|filter| filter.narrowed |= filter.directories);
                for found in search.found(shell, &passing) {
                    shell.emit(Effect::Delete { target: shell.entry(&found) });
                }
            }
            action @ ("-exec" | "-execdir" | "-ok" | "-okdir") => {
                let end = rest.iter().position(|word| matches!(word.text.as_str(), ";" | "+"));
                let command;
                (command, expression) = rest.split_at(end.unwrap_or(rest.len()));
                for found in search.found(shell, &passing) {
                    match action.ends_with("dir") {
                        true => run_beside(shell, command, &found),
                        false => run_with(shell, command, "{}", &found),
                    }
                }
                // As a test, a command leaves out the files that it fails on.
                passing.iter_mut().for_each(|filter| filter.narrowed = true);
            }
            "-print" | "-print0" | "-printf" => search.print(shell, &passing),
            "-ls" => shell.print_line(&Value::unknown()),
            "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                shell.write(&Value::known(operand), &Value::unknown())
            }
            test => passing.iter_mut().for_each(|filter| filter.add(test, operand, negated)),
        }
        negated = matches!(word.text.as_str(), "!" | "-not");
    }
    if !acts {
        search.print(shell, &groups.into_iter().rfold(passing, |last, group| group.close(last)));
    }
}

/// Runs a command in the directory of what was found: where the search starts, or deeper.
fn run_beside(shell: &mut Shell, command: &[Value], found: &Value) {
    let file = shell.target(found);
    let top = if file.pattern { file.base().to_owned() } else { join(&file.path, "..") };
    for directory in [join(&top, &format!("./{UNKNOWN}")), top] {
        shell.subshell(|shell| {
            shell.scope_mut().directory = directory;
            run_with(shell, command, "{}", &Value::naming(&file));
        });
    }
}

#[derive(Default)]
struct Group {
    entering: Vec<Filter>,
    /// What passed before an `-o`.
    passed: Vec<Filter>,
    negated: bool,
}

impl Group {
    fn close(self, last: Vec<Filter>) -> Vec<Filter> {
        if self.negated { self.entering } else { [self.passed, last].concat() }
    }
}

#[derive(Clone, Default)]
struct Filter {
    /// A file may have any of these names. With none, it may have any name at all.
    names: Vec<String>,
    narrowed: bool,
    directories: bool,
}

impl Filter {
    fn add(&mut self, test: &str, operand: &str, negated: bool) {
        match test {
            _ if negated => self.narrowed |= is_among(test, "-*time -*min -newer*"),
            "-name" => self.names.push(operand.to_owned()),
            "-iname" => {
                let lower = operand.to_ascii_lowercase();
                let mut capital = lower.clone();
                capital.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
                self.names.extend(BTreeSet::from([operand.to_owned(), lower, capital]));
            }
            "-path" | "-ipath" if !operand.ends_with("/*") => {
                self.names.push(
                    operand.trim_start_matches(['*', '/']).trim_start_matches("./").to_owned(),
                );
            }
            "-type" if operand == "d" => self.directories = true,
            "-type" => self.narrowed |= operand != "f",
            _ => self.narrowed |= is_among(test, NARROWING),
        }
    }
}

struct Search<'a> {
    roots: &'a [Value],
    depth: Option<&'a str>,
}

impl Search<'_> {
    fn print(&self, shell: &mut Shell, filters: &[Filter]) {
        self.found(shell, filters).iter().for_each(|found| shell.print_line(found));
    }

    /// The names as find would print them, which start as its arguments do.
    fn found(&self, shell: &Shell, filters: &[Filter]) -> Vec<Value> {
        let mut found = Vec::new();
        for (root, filter) in self.roots.iter().flat_map(|it| filters.iter().map(move |f| (it, f)))
        {
            let any = [if filter.narrowed { UNKNOWN.to_string() } else { "*".to_owned() }];
            let names = if filter.names.is_empty() { &any } else { filter.names.as_slice() };
            if !shell.spend(names.iter().map(|name| root.cost() + name.len()).sum()) {
                break;
            }
            // A starting point is among what is found, which matters where it is a file.
            let target = shell.target(root);
            let may_be_file = match shell.kind(&target) {
                Some(kind) => kind == FileKind::File,
                None => target.name().contains('.'),
            };
            let fits = |name: &String| glob::name_matches(name, target.name(), Dots::Match);
            let is_found = filter.names.is_empty() || names.iter().any(fits);
            if self.depth == Some("0") || (may_be_file && is_found && !filter.directories) {
                found.push(root.clone());
            }
            let below = match self.depth {
                Some("0") => continue,
                Some("1") => "",
                _ => "**/",
            };
            let start = root.text.trim_end_matches('/');
            let named =
                |name| Value { pattern: true, ..Value::known(format!("{start}/{below}{name}")) };
            found.extend(names.iter().map(named));
        }
        found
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
