//! pip, uv, pipx, poetry and their like.

use super::{Plan, after, is_among, is_rehearsal, verb_among};
use crate::programs::Call;
use crate::value::Value;

const VALUED: &str = "-r= -c= -e= -i= -f= -t= -C= --requirement= --requirements= --constraint= \
    --constraints= --override= --overrides= --editable= --index-url= --extra-index-url= --index= \
    --default-index= --find-links= --target= --prefix= --root= --src= --dest= --wheel-dir= --python= \
    --python-version= --python-platform= --platform= --implementation= --abi= --upgrade-strategy= \
    --only-binary= --progress-bar= --report= --log= --proxy= --retries= --timeout= --trusted-host= \
    --cert= --client-cert= --cache-dir= --config-settings= --config-setting= --config-file= \
    --use-feature= --use-deprecated= --root-user-action= --exists-action= --group= --only-group= \
    --no-group= --extra= --optional= --project= --directory= --package= --script= --branch= --tag= \
    --rev= --marker= --bounds= --resolution= --prerelease= --index-strategy= --exclude-newer= \
    --link-mode= --color= --torch-backend= --upgrade-package= --reinstall-package= \
    --refresh-package= --no-install-package= --env-file= --from= --spec= --with= \
    --with-requirements= --with-editable= --pip-args= --suffix= --preinstall=";
const FILES: &str = "-r -c --requirement* --constraint* --override* --with-requirements";

pub(super) fn pip(plan: &mut Plan, call: &Call) {
    let valued = format!("{VALUED} -d= -w= --no-binary=");
    let call = &Call::parse(call.program, &valued, call.words);
    // pip builds source distributions even to download them, or in a dry run.
    if let Some(at) = verb_among(call, "install download wheel uninstall show help")
        && is_among(call.operand(at), "install download wheel")
        && !call.has("--help -h")
    {
        requirements(plan, call, call.operands_from(at + 1));
    }
}

pub(super) fn uv(plan: &mut Plan, call: &Call) {
    let valued = format!("{VALUED} -p= -P= -w=");
    let call = &Call::parse(call.program, &valued, call.words);
    if call.operand(0) == "run" {
        let command = Call::parse("", &format!("+ {valued}"), after(call, 0)).operands;
        let own = &call.words[..call.words.len() - command.len()];
        return uv_run(plan, &Call::parse(call.program, &valued, own), command.first());
    }
    plan.enter(call.value("--directory"));
    match (call.operand(0), call.operand(1)) {
        ("tool", "run" | "uvx") => run(plan, after(call, 1)),
        _ if is_rehearsal(call) => {}
        ("pip", "install") => requirements(plan, call, call.operands_from(2)),
        ("pip", "sync") => {
            call.operands_from(2).iter().for_each(|file| requirements_file(plan, file))
        }
        ("tool", "install" | "upgrade") => {
            plan.add(call.value("--from").or(call.operands.get(2)));
            extras(plan, call);
        }
        ("add" | "sync", _) => {
            requirements(plan, call, call.operands_from(1));
            plan.add(call.values("-P --upgrade-package"));
            plan.enter(call.value("--project"));
            uv_project(plan, call);
        }
        _ => {}
    }
}

/// It brings the project's environment up to date first.
fn uv_run(plan: &mut Plan, own: &Call, command: Option<&Value>) {
    plan.enter(own.value("--directory"));
    extras(plan, own);
    let is_script = |it: &&Value| it.text.ends_with(".py") && plan.exists(&plan.path(&it.text));
    if let Some(script) = own.value("--script").or(command).filter(is_script) {
        plan.read(script, "script.py");
    }
    if !own.has("--no-project --no-sync --help -h") {
        plan.enter(own.value("--project"));
        uv_project(plan, own);
    }
}

fn uv_project(plan: &mut Plan, call: &Call) {
    match (call.has("--frozen"), call.has("-U --upgrade")) {
        // The lockfile is installed as it stands, whatever the manifest has come to say.
        (true, _) => plan.project("uv.lock", ""),
        (_, true) => plan.project("pyproject.toml", ""),
        _ => plan.project("pyproject.toml", "uv.lock"),
    }
}

/// `uvx` and `pipx run`. The command is the package unless an option names one.
pub(super) fn run(plan: &mut Plan, words: &[Value]) {
    let call = &Call::parse("", &format!("+ {VALUED} -p= -w="), words);
    if !is_rehearsal(call) {
        call.value("--from --spec")
            .or(call.operands.first())
            .into_iter()
            .for_each(|it| plan.run(it));
        extras(plan, call);
    }
}

pub(super) fn pipx(plan: &mut Plan, call: &Call) {
    let call =
        &Call::parse(call.program, &VALUED.replace("-e= ", "").replace("-f= ", ""), call.words);
    match call.operand(0) {
        "run" => run(plan, after(call, 0)),
        "runpip" => pip(plan, &Call::parse("pip", "+", after(call, 1))),
        _ if is_rehearsal(call) => {}
        "install" | "upgrade" | "reinstall" => {
            plan.add(call.operands_from(1).iter().chain(call.values("--preinstall --spec")));
        }
        "inject" => requirements(plan, call, call.operands_from(2)),
        _ => {}
    }
}

pub(super) fn project_manager(plan: &mut Plan, call: &Call) {
    let valued = "-C= -P= -G= -E= -p= -r= --directory= --project= --group= --extras= --optional= \
        --source= --python= --platform= --markers= --with= --without= --only= --requirements= \
        --index= --categories=";
    let call = &Call::parse(call.program, valued, call.words);
    let at = usize::from(call.operand(0) == "self");
    let (verb, named) = (call.operand(at), call.operands_from(at + 1));
    if is_rehearsal(call) || !is_among(verb, "add install sync update upgrade") {
        return;
    }
    plan.enter(call.value("-C --directory"));
    // Poetry also takes a colon or a space before the version.
    let spelled = |word: &Value| match word.text.split_once([':', ' ']) {
        Some((name, version))
            if version.starts_with(|c: char| c.is_ascii_digit() || c == '^')
                && !name.contains(['<', '>', '=', '@', '/']) =>
        {
            word.with_text(format!("{name}@{version}"))
        }
        _ => word.clone(),
    };
    requirements(plan, call, &Vec::from_iter(named.iter().map(spelled)));
    plan.enter(call.value("-P -p --project"));
    let (manifest, lockfile) = match call.program {
        _ if at > 0 => return,
        "poetry" => ("pyproject.toml", "poetry.lock"),
        "pdm" => ("pyproject.toml", "pdm.lock"),
        "pipenv" => ("Pipfile", "Pipfile.lock"),
        _ => ("pyproject.toml", "requirements.lock"),
    };
    plan.project(manifest, if verb.starts_with("up") && named.is_empty() { "" } else { lockfile });
}

/// What pip takes: packages, directories with a project in them, and files that list more.
fn requirements(plan: &mut Plan, call: &Call, named: &[Value]) {
    for word in named.iter().chain(call.values("-e --editable")) {
        let path = word.text.split('[').next().unwrap_or_default();
        let is_path = path.starts_with(['.', '~']) || (path.contains('/') && !path.contains(':'));
        if !(is_path && plan.read_in(&plan.path(path), "pyproject.toml")) {
            plan.add([word]);
        }
    }
    call.values(FILES).for_each(|file| requirements_file(plan, file));
    for name in ["PIP_REQUIREMENT", "PIP_CONSTRAINT", "UV_CONSTRAINT"] {
        plan.shell.variable(name).iter().flatten().for_each(|file| requirements_file(plan, file));
    }
    if call.has("--group") && call.has_word("install") {
        plan.project("pyproject.toml", "");
    }
}

/// What is installed beside a tool.
fn extras(plan: &mut Plan, call: &Call) {
    for list in call.values("-w --with") {
        // A comma also parts the bounds of one version, and a package's extras.
        let mut open = false;
        let ends = list.text.char_indices().filter(|&(at, letter)| {
            open = (open || letter == '[') && letter != ']';
            letter == ','
                && !open
                && list.text[at + 1..].trim_start().starts_with(char::is_alphanumeric)
        });
        let mut start = 0;
        for end in ends.map(|(at, _)| at).chain([list.text.len()]) {
            plan.run(&list.with_text(&list.text[start..end]));
            start = end + 1;
        }
    }
    call.values(FILES).for_each(|file| requirements_file(plan, file));
}

fn requirements_file(plan: &mut Plan, file: &Value) {
    let name = file.text.rsplit('/').next().unwrap_or_default();
    plan.read(file, if name.ends_with(".toml") { name } else { "requirements.txt" });
}
