//! Containers: what they are given of this machine, and the commands that run inside.

use super::call::is_among;
use super::{Call, files, text, unknown};
use crate::shell::Shell;
use crate::value::Value;
use crate::{Effect, Source};

pub(super) const GLOBAL: &str = "+ -f= -p= -H= -c= --file= --project-name= --profile= --context= --host= \
    --project-directory= --config@ --env-file@";
const RUN: &str = "+ -v= -e= -w= -u= -p= -l= -m= -h= --volume= --mount= --env= --env-file@ --workdir= \
    --user= --publish= --name= --network= --net= --entrypoint= --platform= --label= --memory= --cpus= \
    --hostname= --add-host= --cap-add= --cap-drop= --security-opt= --restart= --gpus= --device= \
    --tmpfs= --shm-size= --pull= --pid= --ipc= --link= --ulimit= --health-cmd=";

pub(super) fn docker(shell: &mut Shell, call: &Call) {
    match call.operand(0) {
        "compose" | "container" => {
            call.subcommand(GLOBAL).iter().for_each(|inner| docker(shell, inner))
        }
        "run" | "create" | "exec" => {
            call.subcommand(RUN).iter().for_each(|inner| run(shell, inner))
        }
        "cp" => call.subcommand("").iter().for_each(|inner| copy(shell, &inner.operands)),
        _ => unknown(shell, call),
    }
}

pub(super) fn kubectl(shell: &mut Shell, call: &Call) {
    let command = call.words.iter().position(|word| word.text == "--");
    match (call.operand(0), command) {
        ("exec" | "run", Some(at)) => {
            shell.elsewhere(Vec::new(), |shell| shell.run(&call.words[at + 1..]))
        }
        ("cp", _) => copy(shell, call.operands_from(1)),
        _ => unknown(shell, call),
    }
}

fn run(shell: &mut Shell, call: &Call) {
    let mut mounts = Vec::new();
    let volumes = call.values("-v --volume").filter_map(|volume| {
        let mut parts = volume.text.split(':');
        Some((volume.with_text(parts.next()?), parts.next()?))
    });
    let binds = call.values("--mount").filter_map(|mount| {
        let field = |keys| {
            mount
                .text
                .split(',')
                .filter_map(|field| field.split_once('='))
                .find(|(key, _)| is_among(key, keys))
        };
        Some((mount.with_text(field("source src")?.1), field("target destination dst")?.1))
    });
    for (source, inside) in
        volumes.chain(binds).filter(|(source, _)| source.text.starts_with(['/', '.', '~']))
    {
        let target = shell.target(&source).recursive(true);
        mounts.push((inside.to_owned(), target.path.clone()));
        shell.emit(Effect::Pass { target, program: "a container".to_owned() });
    }
    let entrypoint = call.value("--entrypoint").into_iter();
    let command: Vec<Value> = entrypoint.chain(call.operands_from(1)).cloned().collect();
    let mut output = shell.capture(|shell| {
        shell.elsewhere(mounts, |shell| {
            if let Some(directory) = call.value("-w --workdir") {
                shell.scope_mut().directory.clone_from(&directory.text);
            }
            shell.run(&command);
        });
    });
    output.from.retain(|from| !matches!(from, Source::Download(_)));
    shell.print(&output);
}

fn copy(shell: &mut Shell, operands: &[Value]) {
    let [source, destination] = operands else { return };
    if source.text.contains(':') {
        files::put(shell, source, destination, &Value::unknown(), true);
    } else {
        text::contents(shell, &operands[..1], true);
    }
}
