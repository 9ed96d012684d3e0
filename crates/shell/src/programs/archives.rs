//! Programs that pack and unpack files.

use super::{Call, text};
use crate::shell::Shell;
use crate::target::join;
use crate::value::Value;
use crate::{Effect, Source};

const TAR: &str = "-f= -C= -T= -X= -I! --file= --directory= --exclude= --files-from= --transform= \
    --strip-components= --to-command! --use-compress-program!";

pub(super) fn tar(shell: &mut Shell, call: &Call) {
    let mut words = call.words.to_vec();
    // In the old form, as in `tar cfz a.tgz`, values follow all the letters.
    if let Some(first) = words.first_mut().filter(|first| !first.text.starts_with('-')) {
        let file = if first.text.contains('f') { "f" } else { "" };
        first.text = format!("-{}{file}", first.text.replace('f', ""));
    }
    let call = Call::parse(call.program, TAR, &words);
    shell.follow_options(&call);
    let archive = call.value("-f --file").cloned().unwrap_or_else(|| Value::known("-"));
    let inside = |shell: &mut Shell| {
        for directory in call.values("-C --directory") {
            shell.scope_mut().directory = join(&shell.scope.directory, &directory.text);
        }
    };
    if call.has("-c -r -u --create --append --update") {
        let mut names = call.operands.clone();
        for list in call.values("-T --files-from") {
            let list = shell.read(list);
            names.extend(list.text.lines().map(|name| list.with_text(name)));
        }
        let packed = shell.subshell(|shell| {
            inside(shell);
            let packed = text::contents(shell, &names, true);
            if call.has("--remove-files") {
                for name in &names {
                    shell.emit(Effect::Move { target: shell.target(name).recursive(true) });
                }
            }
            packed
        });
        shell.write(&archive, &packed.obscured());
    } else if call.has("-x --extract --get") {
        let contents = shell.read(&archive).obscured();
        if call.has("-O --to-stdout") {
            return shell.print(&contents);
        }
        shell.subshell(|shell| {
            inside(shell);
            unpack(shell, &Value::known("."), &call.operands);
        });
    } else if call.has("-t --list") {
        shell.load(&archive);
        shell.print(&Value::unknown());
    }
}

pub(super) fn zip(shell: &mut Shell, call: &Call) {
    let is_zip = call.program == "zip";
    let Some((archive, names)) = call.operands_from(usize::from(!is_zip)).split_first() else {
        return;
    };
    if is_zip || call.operand(0) == "a" {
        let packed = text::contents(shell, names, true);
        shell.write(archive, &packed.obscured());
    }
}

pub(super) fn unzip(shell: &mut Shell, call: &Call) {
    if !call.has("-l -t -v -Z -p") {
        unpack(shell, call.value("-d").unwrap_or(&Value::known(".")), call.operands_from(1));
    }
}

pub(super) fn compress(shell: &mut Shell, call: &Call) {
    let mut contents = text::contents(shell, &call.operands, call.has("-r")).obscured();
    if call.operands.is_empty() || call.has("-c --stdout") {
        contents.from.insert(Source::Scrambled(call.program.to_owned()));
        return shell.print(&contents);
    }
    let ending = match call.program {
        "gzip" | "gunzip" => ".gz",
        "bzip2" | "bunzip2" => ".bz2",
        "xz" | "unxz" => ".xz",
        _ => ".zst",
    };
    let expands = call.program.contains("un") || call.has("-d --decompress");
    for name in call.operands.iter().filter(|_| !call.has("-t -l --test --list")) {
        let made = match expands {
            true => name.text.strip_suffix(ending).map(str::to_owned),
            false => Some(format!("{}{ending}", name.text)),
        };
        if let Some(made) = made.filter(|_| !call.has("-o")) {
            let target = shell.target(&name.with_text(made));
            shell.emit(Effect::Write { target, text: None, from: Vec::new() });
        }
        if !call.has("-k --keep") {
            shell.emit(Effect::Move { target: shell.target(name) });
        }
    }
}

fn unpack(shell: &mut Shell, directory: &Value, members: &[Value]) {
    let members = members.iter().map(|member| Value::join([directory, member], "/"));
    for name in members.chain([directory.clone()]) {
        let target = shell.target(&name).recursive(true);
        shell.emit(Effect::Write { target, text: None, from: Vec::new() });
    }
}
