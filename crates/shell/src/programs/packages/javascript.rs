//! npm, pnpm, yarn, bun and deno.

use super::{Plan, after, is_among, is_on, is_rehearsal, verb_among};
use crate::programs::Call;
use crate::target::join;
use crate::value::Value;

const VALUED: &str = "-C= --prefix= --dir= --cwd= --filter= --workspace= --registry= --tag= --omit= \
    --include= --package= --loglevel= --cache= --userconfig= --globalconfig= --location= --before= \
    --install-strategy= --save-prefix= --cpu= --os= --libc= --otp= --scope= --only= --proxy= \
    --https-proxy= --script-shell= --node-options= --reporter= --store-dir= --lockfile-dir= \
    --virtual-store-dir= --allow-build= --network-timeout= --network-concurrency= --cache-folder= \
    --cache-dir= --modules-folder= --mutex= --mode= --backend= --linker= --call=";

/// With npm's aliases, and the abbreviations and slips that it accepts.
const INSTALLS: &str = "install i in ins inst insta instal isnt isnta isntal isntall add a it \
    install-test installTest";
/// These install too, but take no packages.
const RESTORES: &str = "ci clean-install ic install-clean isntall-clean cit install-ci-test \
    clean-install-test sit dedupe ddp fetch focus";
const UPDATES: &str = "update up upgrade udpate u";
/// npm fetches a package that is not yet among the global ones.
const LINKS: &str = "link ln";
const RUNS: &str = "exec exe x dlx";
const CREATES: &str = "create init innit";
/// Their operands are not subcommands, whatever they look like.
const OTHERS: &str = "run run-script test help remove rm uninstall view info why ls";

pub(super) fn manager(plan: &mut Plan, call: &Call) {
    let (short, lockfiles) = match call.program {
        "pnpm" => ("-F=", "pnpm-lock.yaml"),
        "yarn" | "yarnpkg" => ("", "yarn.lock"),
        "bun" => ("-F= -c=", "bun.lock bun.lockb package-lock.json yarn.lock pnpm-lock.yaml"),
        _ => ("-w=", "npm-shrinkwrap.json package-lock.json yarn.lock"),
    };
    let valued = format!("{VALUED} {short}");
    let call = &Call::parse(call.program, &valued, call.words);
    let is_yarn = call.program.starts_with("yarn");
    plan.enter(call.value("-C --prefix --dir --cwd"));
    let is_npm = matches!(call.program, "npm" | "cnpm");
    let verb = match call.operand(0) {
        "set" if is_yarn && call.operand(1) == "resolution" => return resolve(plan, call),
        "c" if call.program == "bun" => Some(0),
        "workspace" if is_yarn => Some(2),
        "workspaces" if is_yarn && call.operand(1) == "foreach" => Some(2),
        "global" | "workspaces" | "recursive" | "multi" | "m" => Some(1),
        "" if is_yarn && !call.has("-v --version") => Some(0),
        _ => {
            verb_among(call, &[INSTALLS, RESTORES, UPDATES, RUNS, CREATES, LINKS, OTHERS].join(" "))
        }
    };
    let Some(at) = verb else { return };
    let verb = if call.operands.is_empty() { "install" } else { call.operand(at) };
    // pnpm's and yarn's `exec` run only what is there.
    if is_among(verb, RUNS) && (verb != "exec" || is_npm) {
        let leading = &call.words[..call.words.len() - after(call, at).len() - 1];
        let words = [leading, after(call, at)].concat();
        return fetch(plan, &words, verb != "dlx");
    }
    if is_among(verb, CREATES) || verb == "c" {
        let is_local = verb == "init" && !is_npm;
        let template = call.operands.get(at + 1).filter(|_| !is_local);
        return template.into_iter().for_each(|it| plan.run(&it.with_text(initializer(&it.text))));
    }
    let (updates, restores) = (is_among(verb, UPDATES), is_among(verb, RESTORES));
    let installs = is_among(verb, INSTALLS) || (is_npm && is_among(verb, LINKS));
    if is_rehearsal(call) || !(updates || restores || installs) {
        return;
    }
    // pnpm then takes them from the project's own tree, or fails.
    let are_own = call.program == "pnpm" && call.has("--workspace");
    let named = if restores || are_own { &[] } else { call.operands_from(at + 1) };
    for package in named {
        // `--tag` takes a version too, and applies where none is given.
        let name = package.text.strip_prefix('@').and_then(|it| it.split_once('/'));
        let is_bare =
            !name.map_or(package.text.as_str(), |(_, name)| name).contains(['@', ':', '/'])
                && !package.text.starts_with('.')
                && !package.text.ends_with(".tgz");
        plan.add_at([package], "@", call.value("--tag").filter(|_| is_bare));
    }
    let is_global = is_on(call, "-g --global")
        || call.operand(0) == "global"
        || call.value("--location").is_some_and(|place| place.text == "global");
    if !is_global {
        let ignores_lock = (updates && named.is_empty())
            || call.has("--no-package-lock --no-lockfile")
            || call.value("--package-lock").is_some_and(|value| value.text == "false");
        plan.project("package.json", if ignores_lock { "" } else { lockfiles });
        if call.program == "pnpm" {
            plan.read_in(&plan.directory.clone(), "pnpm-workspace.yaml");
        }
    }
}

/// `yarn set resolution NAME@RANGE npm:VERSION` changes the lockfile, and installs.
fn resolve(plan: &mut Plan, call: &Call) {
    if let [request, resolution] = call.operands_from(2)
        && !is_rehearsal(call)
    {
        let ends = request.text.match_indices('@').map(|(at, _)| at).find(|at| *at > 0);
        let name = request.with_text(&request.text[..ends.unwrap_or(request.text.len())]);
        plan.add_at([&name], "@", Some(resolution));
        plan.project("package.json", "yarn.lock");
    }
}

/// Programs that hand their packages to one of the managers.
pub(super) fn front_end(plan: &mut Plan, call: &Call) {
    let call = &Call::parse(call.program, VALUED, call.words);
    match (call.program, call.operand(0)) {
        ("nlx", _) => run(plan, call.words),
        _ if is_rehearsal(call) => {}
        ("ni", _) => plan.add(&call.operands),
        (_, "install" | "add") => plan.add(call.operands_from(1)),
        _ => {}
    }
}

/// `npx` and its like.
pub(super) fn run(plan: &mut Plan, words: &[Value]) {
    fetch(plan, words, true);
}

/// The command is the package unless an option names one. What follows it is the command's own.
fn fetch(plan: &mut Plan, words: &[Value], prefers_installed: bool) {
    let call = Call::parse("", &format!("+ -p= -c= -w= {VALUED}"), words);
    if is_rehearsal(&call) || call.has("--no --no-install") {
        return;
    }
    call.values("-p --package").for_each(|package| plan.run(package));
    let Some(command) = call.operands.first().filter(|_| !call.has("-p --package")) else { return };
    // A project's own programs are often named like somebody else's package.
    let program = format!("node_modules/.bin/{}", command.text);
    let is_installed =
        || plan.directories_around().iter().any(|it| plan.exists(&join(it, &program)));
    if !(prefers_installed && !command.text.contains(['/', '@']) && is_installed()) {
        plan.run(command);
    }
}

/// The package that `npm init NAME` runs.
fn initializer(template: &str) -> String {
    if template.contains(':') || template.starts_with(['.', '/']) {
        return template.to_owned();
    }
    let Some(scoped) = template.strip_prefix('@') else {
        return if template.contains('/') { template.into() } else { format!("create-{template}") };
    };
    let (scope, rest) = scoped.split_at(scoped.find(['/', '@']).unwrap_or(scoped.len()));
    match rest.strip_prefix('/') {
        Some(name) => format!("@{scope}/create-{name}"),
        None => format!("@{scope}/create{rest}"),
    }
}

pub(super) fn deno(plan: &mut Plan, call: &Call) {
    let valued = "-c= -n= -L= --config= --name= --root= --import-map= --cert= --log-level=";
    let call = &Call::parse(call.program, valued, call.words);
    if is_rehearsal(call) {
        return;
    }
    let (verb, named) = (call.operand(0), call.operands_from(1));
    let from_npm = |word: &&Value| word.text.starts_with("npm:");
    match verb {
        "add" | "install" | "i" | "cache" => {
            let is_global = call.has("-g --global");
            let are_modules = verb == "cache" || call.has("-e --entrypoint --jsr");
            let named = named.iter().take(if is_global { 1 } else { usize::MAX });
            plan.add(named.filter(|word| from_npm(word) || !are_modules));
            if !is_global {
                plan.project("deno.json deno.jsonc package.json", "deno.lock");
            }
        }
        "update" => plan.add(named),
        "x" => plan.add(named.first()),
        "init" | "create" => {
            let template = named.first().filter(|it| from_npm(it) || call.has("--npm"));
            let name = |it: &Value| it.with_text(initializer(it.text.trim_start_matches("npm:")));
            plan.add(&template.map(name));
        }
        "run" | "serve" | "test" | "compile" => match named.first().filter(from_npm) {
            Some(package) => plan.add([package]),
            None => plan.project("deno.json deno.jsonc", "deno.lock"),
        },
        _ => plan.add(call.operands.first().filter(from_npm)),
    }
}
