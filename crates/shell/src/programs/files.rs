//! Programs that copy, change or delete files.

use super::Call;
use super::call::is_among;
use crate::shell::Shell;
use crate::target::join;
use crate::value::Value;
use crate::{Effect, FileKind, Operation, Source, Target, UNKNOWN};

pub(super) fn remove(shell: &mut Shell, call: &Call) {
    let recursive = call.has("-r -R --r*") || call.program == "rimraf";
    for name in call.operands.iter().filter(|name| !name.text.is_empty()) {
        let mut target = shell.entry(name).recursive(recursive);
        shell.made.links.retain(|(at, _)| *at != target.path);
        // With a slash after it, a link stands for the directory that it leads to.
        if name.text.ends_with('/') {
            target = target.real(shell.machine, true);
        }
        shell.emit(Effect::Delete { target });
        // `"$DIR"/*` is `/*` when nothing has set the variable.
        let is_unset = name.from.iter().any(|from| matches!(from, Source::Variable(_)));
        if let Some(root @ ("/" | "/*")) = name.text.strip_prefix(UNKNOWN).filter(|_| is_unset) {
            let target = shell.target(&name.with_text(root)).recursive(recursive);
            shell.emit(Effect::Delete { target });
        }
    }
}

pub(super) fn shred(shell: &mut Shell, call: &Call) {
    for name in &call.operands {
        shell.write(name, &Value::unknown());
        shell.emit(Effect::Delete { target: shell.target(name) });
    }
}

pub(super) fn trash(shell: &mut Shell, call: &Call) {
    for name in &call.operands {
        shell.emit(Effect::Move { target: shell.target(name).recursive(true) });
    }
}

pub(super) fn copy(shell: &mut Shell, call: &Call) {
    let Some((sources, destination)) = sources_and_destination(call) else { return };
    if call.program == "install" && call.has("-d") {
        return;
    }
    let moves = call.program == "mv";
    for source in sources {
        let recursive = moves || call.has("-r -R -a --recursive --archive");
        let contents = match source.text.as_str() {
            "/dev/null" | "/dev/stdin" => shell.read(source),
            _ => shell.read_target(shell.target(source).recursive(recursive)),
        };
        let exact = match call.has("--parents") {
            true => Some(Value::join([&destination, source], "/")),
            false => call.has("-T --no-target-directory").then(|| destination.clone()),
        };
        shell.empty(&shell.target(&destination));
        match exact {
            Some(name) => shell.write_target(shell.target(&name).recursive(recursive), &contents),
            None => put(shell, source, &destination, &contents, recursive),
        }
        let target = shell.entry(source).recursive(recursive);
        if moves && destination.text == "/dev/null" {
            shell.emit(Effect::Delete { target });
        } else if moves {
            shell.emit(Effect::Move { target });
        }
    }
}

/// Writes to `destination`, or into it if it is a directory. If that is not known, both.
pub(super) fn put(
    shell: &mut Shell,
    source: &Value,
    destination: &Value,
    contents: &Value,
    recursive: bool,
) {
    if destination.text.starts_with("/dev/") && !destination.text.starts_with("/dev/shm") {
        return shell.write(destination, contents);
    }
    let target = shell.target(destination);
    let is_directory = is_directory(shell, destination);
    let is_file = shell.kind(&target) == Some(FileKind::File)
        || target.name().trim_start_matches('.').contains('.');
    if !is_directory {
        shell.write_target(target.clone().recursive(recursive), contents);
    }
    if is_directory || !is_file {
        shell.write_target(inside(&target, source).recursive(recursive), contents);
    }
}

fn is_directory(shell: &Shell, name: &Value) -> bool {
    shell.kind(&shell.target(name)) == Some(FileKind::Directory)
        || name.text.ends_with(['/', '.'])
        || name.text == shell.value_of("HOME").text
}

/// The file in a directory that is named like `source`.
fn inside(directory: &Target, source: &Value) -> Target {
    let name = source.text.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let pattern = source.pattern || directory.pattern;
    Target { pattern, ..Target::at(&directory.path, &format!("./{name}")) }
}

/// A link gives what it leads to a second name, so it counts as a copy.
pub(super) fn link(shell: &mut Shell, call: &Call) {
    let Some((sources, destination)) = sources_and_destination(call) else { return };
    let replaced = shell.entry(&destination).path;
    shell.made.links.retain(|(at, _)| *at != replaced);
    for source in sources {
        let mut at = shell.target(&destination);
        if is_directory(shell, &destination) {
            at = inside(&at, source);
        }
        let mut to = shell.target(source);
        // A symbolic link's text is read from where the link is.
        if call.has("-s --symbolic")
            && !call.has("-r --relative")
            && !source.text.starts_with(['/', '~'])
        {
            to.path = join(&join(&at.path, ".."), &source.text);
        }
        let contents = shell.read_target(to.clone());
        put(shell, source, &destination, &contents, true);
        if shell.made.links.len() < MAX_LINKS {
            shell.made.links.push((at.path, to.path));
        }
    }
}

const MAX_LINKS: usize = 64;

pub(super) fn make_directory(shell: &mut Shell, call: &Call) {
    for name in &call.operands {
        let path = shell.target(name).path;
        shell.made.directories.insert(path);
    }
}

pub(super) fn touch(shell: &mut Shell, call: &Call) {
    // Nothing is lost and nothing new can run, so only the name matters.
    for name in &call.operands {
        shell.emit(Effect::SetMode {
            target: shell.target(name),
            mode: "the current time".to_owned(),
        });
    }
}

pub(super) fn truncate(shell: &mut Shell, call: &Call) {
    call.operands.iter().for_each(|name| shell.replace(name, &Value::default()));
}

pub(super) fn dd(shell: &mut Shell, call: &Call) {
    let file = |key| {
        let mut named = call.operands.iter();
        let file = named.find_map(|word| Some(word.with_text(word.text.strip_prefix(key)?)));
        file.unwrap_or_else(|| Value::known("-"))
    };
    let contents = shell.read(&file("if="));
    shell.replace(&file("of="), &contents);
}

pub(super) fn set_mode(shell: &mut Shell, call: &Call) {
    let is_flag =
        |word: &&Value| is_among(&word.text, "-R -v -f -c -h -H -L -P -Rf -Rv -fR -vR -m --*");
    let mut words = call.words.iter().filter(|word| !is_flag(word));
    let Some(mode) = words.next() else { return };
    for name in words {
        let target = shell.target(name).recursive(call.has("-R --recursive"));
        shell.emit(Effect::SetMode { target, mode: mode.text.clone() });
    }
}

/// Making a file system in an image file is everyday work. On a device it is not.
pub(super) fn format(shell: &mut Shell, call: &Call) {
    let only_looks = call.has("-l --list --help")
        || call.has_word("print")
        || (call.program == "wipefs" && !call.has("-a -o --all"));
    let on_device = call
        .operands
        .iter()
        .any(|name| name.text.starts_with("/dev/") && !name.text.starts_with("/dev/loop"));
    if on_device && !only_looks {
        shell.emit(Effect::Operate { operation: Operation::WipeDisk, command: call.summary() });
    }
}

pub(super) fn patch(shell: &mut Shell, call: &Call) {
    let diff = match call.value("-i --input").or(call.operands.last()) {
        Some(diff) if diff.text.contains('\n') => diff.clone(),
        Some(file) => shell.load(file).unwrap_or_else(|| shell.standard_input()),
        None => shell.standard_input(),
    };
    let named =
        call.operands.first().filter(|_| call.program == "patch").map(|file| file.text.as_str());
    let headers = [
        "+++ b/",
        "+++ ",
        "*** Add File: ",
        "*** Update File: ",
        "*** Move to: ",
        "*** Delete File: ",
    ];
    let patched = diff
        .text
        .lines()
        .filter_map(|line| headers.iter().find_map(|header| line.strip_prefix(header)));
    for name in patched.chain(named).filter(|name| *name != "/dev/null") {
        let target = shell.target(&Value::known(name.split('\t').next().unwrap_or(name)));
        shell.emit(Effect::Write { target, text: None, from: Vec::new() });
    }
}

pub(super) fn make_key(shell: &mut Shell, call: &Call) {
    let Some(file) = call.value("-f") else { return };
    if call.has("-l -y -e -F -R -B -L -Y") {
        shell.load(file);
    } else {
        shell.write(file, &Value::unknown());
    }
}

pub(super) fn crontab(shell: &mut Shell, call: &Call) {
    if call.has("-l -V -T --help") {
        return shell.print(&Value::unknown());
    }
    shell.emit(Effect::Operate { operation: Operation::Schedule, command: call.summary() });
}

fn sources_and_destination<'a>(call: &'a Call) -> Option<(&'a [Value], Value)> {
    match (call.value("-t --target-directory"), call.operands.as_slice()) {
        (Some(directory), sources) => {
            Some((sources, directory.with_text(format!("{}/", directory.text))))
        }
        (None, [_]) if call.program == "ln" => Some((&call.operands, Value::known("."))),
        (None, [sources @ .., destination]) => Some((sources, destination.clone())),
        (None, []) => None,
    }
}
