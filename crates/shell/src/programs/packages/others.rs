//! The package managers of Rust, Go, Ruby, PHP, .NET and Java, editors' and systems'.

use std::path::Path;

use super::{Plan, after, is_among, is_rehearsal, verb_among};
use crate::limits::LISTING;
use crate::programs::Call;
use crate::value::Value;

pub(super) const EXTENSION_FLAG: &str = "--install-extension";
const EDITORS: &str = "code code-* codium codium-* vscodium cursor windsurf kiro trae positron \
    antigravity openvscode-server flatpak";

pub(super) fn cargo(plan: &mut Plan, call: &Call) {
    let valued = "-F= -p= -j= -Z= -C= --features= --package= --jobs= --version= --vers= --git= \
        --branch= --tag= --rev= --path= --root= --bin= --example= --target= --target-dir= --profile= \
        --registry= --index= --rename= --manifest-path= --config= --color= --precise=";
    let call = &Call::parse(call.program, valued, call.words);
    let at = usize::from(call.operand(0).starts_with('+'));
    let named = call.operands_from(at + 1);
    plan.enter(call.value("-C"));
    match call.operand(at) {
        _ if is_rehearsal(call) => {}
        "install" if call.has("--path") => {
            plan.enter(call.value("--path"));
            plan.project("Cargo.toml", if call.has("--locked") { "Cargo.lock" } else { "" });
        }
        "install" | "add" if call.has("--git --path") => plan.add(call.value("--git")),
        "install" | "binstall" | "add" => plan.add_at(named, "@", call.value("--version --vers")),
        "update" if call.has("--precise") => {
            let names = named.iter().chain(call.values("-p --package"));
            let bare = |it: &Value| it.with_text(it.text.split('@').next().unwrap_or_default());
            plan.add_at(&names.map(bare).collect::<Vec<_>>(), "@", call.value("--precise"));
        }
        verb if is_among(
            verb,
            "build b check c test t run r bench doc d clippy fix fetch vendor rustc nextest",
        ) =>
        {
            let manifest = call.value("--manifest-path");
            plan.enter(manifest.map(|it| it.with_text(format!("{}/..", it.text))).as_ref());
            plan.project("Cargo.toml", "Cargo.lock");
        }
        _ => {}
    }
}

pub(super) fn go(plan: &mut Plan, call: &Call) {
    let valued = "-C -o -p -tags -ldflags -gcflags -asmflags -mod -modfile -exec -buildmode -run";
    // Its options have one dash and never cluster.
    let (mut operands, mut words) = (Vec::new(), call.words.iter());
    while let Some(word) = words.next() {
        match word.text.as_str() {
            "-n" | "-h" | "--help" if operands.len() < 2 => return,
            "-C" => plan.enter(words.next()),
            flag if is_among(flag, valued) => drop(words.next()),
            flag if flag.starts_with('-') => {}
            _ => operands.push(word),
        }
    }
    let named = match operands.iter().map(|word| word.text.as_str()).collect::<Vec<_>>()[..] {
        ["get" | "install", ..] => &operands[1..],
        ["run", _, ..] => &operands[1..2],
        ["mod", "download", ..] => &operands[2..],
        ["build" | "test" | "vet" | "generate", ..] | ["mod", "tidy" | "vendor", ..] => &[],
        _ => return,
    };
    let is_remote = |word: &&Value| !word.text.starts_with(['.', '/']) && word.text.contains('/');
    let named: Vec<_> = named.iter().copied().filter(is_remote).collect();
    // This takes modules out.
    if !named.is_empty() && named.iter().all(|word| word.text.ends_with("@none")) {
        return;
    }
    plan.add(named.iter().copied());
    // With a version, `install` and `run` ignore the module around them.
    if operands[0].text == "get" || !named.iter().any(|word| word.text.contains('@')) {
        // `tidy` is what rids `go.sum` of the modules that `go.mod` has dropped.
        plan.project("go.mod", if call.has_word("tidy") { "" } else { "go.sum" });
    }
}

pub(super) fn gem(plan: &mut Plan, call: &Call) {
    let valued = "-v= -s= -i= -n= -P= --version= --source= --install-dir= --bindir= --platform= \
        --trust-policy= --config-file= --gem=";
    let own = call.words.split(|word| word.text == "--").next().unwrap_or_default();
    let call = &Call::parse(call.program, valued, own);
    let version = call.value("-v --version");
    match call.operand(0) {
        _ if is_rehearsal(call) || call.has("--explain") => {}
        "exec" => plan.add_at(call.value("--gem").or(call.operands.get(1)), ":", version),
        "i" | "in" | "ins" | "inst" | "install" if call.has("-g --file") => {
            let file = call.value("--file").or(call.operands.get(1));
            gemfile(plan, file.cloned(), true);
        }
        "i" | "in" | "ins" | "inst" | "install" | "update" | "fetch" => {
            plan.add_at(call.operands_from(1), ":", version);
        }
        _ => {}
    }
}

pub(super) fn bundler(plan: &mut Plan, call: &Call) {
    let valued = "-v= -g= -s= -r= -j= --version= --group= --source= --require= --jobs= --retry= \
        --gemfile= --path= --git= --github= --branch= --ref= --with= --without=";
    let call = &Call::parse(call.program, valued, call.words);
    let at = usize::from(call.operand(0).starts_with('_'));
    let (verb, named) = (call.operand(at), call.operands_from(at + 1));
    let is_bare = verb.is_empty() && !call.has("-v --version");
    if is_rehearsal(call) || !(is_bare || is_among(verb, "install i add update cache package")) {
        return;
    }
    if !call.has("--git --github --path") {
        plan.add_at(named, ":", call.value("-v --version"));
    }
    let from_variable = || plan.shell.variable("BUNDLE_GEMFILE")?.pop();
    let file = call.value("--gemfile").cloned().or_else(from_variable);
    gemfile(plan, file, verb != "update" || !named.is_empty());
}

fn gemfile(plan: &mut Plan, file: Option<Value>, is_locked: bool) {
    let Some(file) = file else {
        return plan
            .project("Gemfile gems.rb", if is_locked { "Gemfile.lock gems.locked" } else { "" });
    };
    plan.read(&file, "Gemfile");
    let lockfile = file.with_text(format!("{}.lock", file.text));
    if is_locked && plan.exists(&plan.path(&lockfile.text)) {
        plan.read(&lockfile, "Gemfile.lock");
    }
}

pub(super) fn composer(plan: &mut Plan, call: &Call) {
    let valued = "-d= -s= --working-dir= --stability= --repository= --prefer-install= --with= \
        --ignore-platform-req= --audit-format=";
    let call = &Call::parse(call.program, valued, call.words);
    let is_global = call.operand(0) == "global";
    let (verb, named) =
        (call.operand(is_global.into()), call.operands_from(1 + usize::from(is_global)));
    plan.enter(call.value("-d --working-dir"));
    if is_rehearsal(call) {
        return;
    }
    if verb == "create-project" {
        return plan.add_at(named.first(), ":", named.get(2));
    }
    let updates = is_among(verb, "update u upgrade");
    if !updates && !is_among(verb, "install i require r req reinstall") {
        return;
    }
    // A version may be a word of its own.
    let is_name = |word: &&Value| word.text.contains('/');
    for (at, name) in named.iter().enumerate().filter(|(_, word)| is_name(word)) {
        plan.add_at([name], ":", named.get(at + 1).filter(|next| !is_name(next)));
    }
    plan.add(call.values("--with"));
    // `install` follows the lockfile, whatever the manifest has come to say.
    let is_locked = !is_global
        && is_among(verb, "install i")
        && plan.read_in(&plan.directory.clone(), "composer.lock");
    if !is_global && !is_locked {
        plan.project(
            "composer.json",
            if updates && named.is_empty() { "" } else { "composer.lock" },
        );
    }
}

pub(super) fn dotnet(plan: &mut Plan, call: &Call) {
    let valued = "-v= -s= -f= -c= -o= -r= -p= -Source= -OutputDirectory= --version= \
        --source= --framework= --configuration= --output= --runtime= --project= --tool-path= \
        --add-source= --configfile= --package-directory= --verbosity=";
    // An option's value may also follow a colon.
    let spelled = |word: &Value| match word.text.split_once(':') {
        Some(("-v" | "--version", value)) => word.with_text(format!("--version={value}")),
        _ if word.text.eq_ignore_ascii_case("-version") => word.with_text("--version"),
        _ => word.clone(),
    };
    let words = Vec::from_iter(call.words.iter().map(spelled));
    let call = &Call::parse(call.program, valued, &words);
    let version = call.value("--version");
    let package = match (call.operand(0), call.operand(1), call.operand(2)) {
        _ if is_rehearsal(call) => return,
        _ if call.program == "dnx" => 0,
        ("add", "package", _) | ("package", "add" | "update", _) => {
            return plan.add_at(call.operands.get(2), "@", version.or(call.value("-v")));
        }
        ("add", _, "package") => {
            return plan.add_at(call.operands.get(3), "@", version.or(call.value("-v")));
        }
        ("tool", "restore", _) => {
            return plan.project(".config/dotnet-tools.json dotnet-tools.json", "");
        }
        ("tool", "install" | "update" | "exec" | "execute", _) | ("new", "install", _) => 2,
        ("install" | "dnx", ..) if !call.operand(1).ends_with(".config") => 1,
        ("restore" | "build" | "test" | "run" | "publish" | "pack" | "install", ..) => {
            let named = call.operands.get(1).filter(|_| call.operand(0) != "run");
            return dotnet_project(plan, call.value("--project").or(named));
        }
        _ => return,
    };
    plan.add_at(call.operands.get(package), "@", version);
}

/// A project or a solution: the one named, or those in a directory.
fn dotnet_project(plan: &mut Plan, named: Option<&Value>) {
    let is_project =
        |name: &str| is_among(name, "*.csproj *.fsproj *.vbproj *.sln *.slnx packages.config");
    let path = plan.path(named.map_or(".", |it| &it.text));
    let (directory, names) = match path.rsplit_once('/').filter(|(_, name)| is_project(name)) {
        Some((directory, name)) => (directory, vec![name.to_owned()]),
        None if plan.shell.spend(LISTING) => {
            (&*path, plan.shell.machine.list(Path::new(&path), 2048))
        }
        None => return,
    };
    for name in names.iter().filter(|name| is_project(name)) {
        plan.read(&Value::known(format!("{directory}/{name}")), name);
    }
    plan.directory = directory.to_owned();
    plan.read_in(directory, "packages.lock.json");
    plan.project("Directory.Packages.props", "");
    plan.project("Directory.Build.props", "");
}

pub(super) fn maven(plan: &mut Plan, call: &Call) {
    let valued = "-D= -f= -P= -s= -T= -pl= -rf= -gs= --define= --file= --settings= --projects=";
    // Without its long options that have one dash, which would be taken for clusters.
    let words: Vec<_> = call
        .words
        .iter()
        .filter(|it| !is_among(&it.text, "-fae -ff -fn -nsu -npu -ntp"))
        .cloned()
        .collect();
    let call = &Call::parse(call.program, valued, &words);
    if is_rehearsal(call)
        || call.has("-v --version")
        || call.operands.iter().all(|it| it.text == "clean")
    {
        return;
    }
    let property = |name: &str| {
        let mut defined = call.values("-D --define").filter_map(|it| it.text.split_once('='));
        defined.find(|(key, _)| *key == name).map(|(_, value)| value.to_owned())
    };
    let coordinates = |[group, artifact, version]: [&str; 3]| {
        Some(format!(
            "{}:{}:{}",
            property(group)?,
            property(artifact)?,
            property(version).unwrap_or_default()
        ))
    };
    let fetches = call.operands.iter().any(|goal| goal.text.contains("dependency"));
    let artifact =
        property("artifact").or_else(|| coordinates(["groupId", "artifactId", "version"]));
    let archetype = coordinates(["archetypeGroupId", "archetypeArtifactId", "archetypeVersion"]);
    plan.install.packages.extend(artifact.filter(|_| fetches).into_iter().chain(archetype));
    // A goal may name its plugin in full, as GROUP:ARTIFACT[:VERSION]:GOAL.
    let plugins = call.operands.iter().filter_map(|goal| goal.text.rsplit_once(':'));
    plan.install.packages.extend(plugins.map(|it| it.0.to_owned()).filter(|it| it.contains(':')));
    match call.value("-f --file") {
        Some(file) if file.text.ends_with(".xml") => plan.read(file, "pom.xml"),
        directory => {
            plan.read_in(&plan.path(directory.map_or(".", |it| &it.text)), "pom.xml");
        }
    }
}

pub(super) fn gradle(plan: &mut Plan, call: &Call) {
    let call = &Call::parse(call.program, "-p= -x= -D= -P= --project-dir= --tests=", call.words);
    if is_rehearsal(call)
        || call.operands.iter().all(|task| is_among(&task.text, "clean help tasks init wrapper"))
    {
        return;
    }
    plan.enter(call.value("-p --project-dir"));
    let files = "build.gradle build.gradle.kts settings.gradle settings.gradle.kts gradle.lockfile \
        buildscript-gradle.lockfile gradle/libs.versions.toml";
    plan.read_in(&plan.directory.clone(), files);
}

pub(super) fn editor(plan: &mut Plan, call: &Call) {
    if is_among(call.program, EDITORS) {
        plan.add(
            Call::parse(call.program, &format!("{EXTENSION_FLAG}="), call.words)
                .values(EXTENSION_FLAG),
        );
    }
}

pub(super) fn system(plan: &mut Plan, call: &Call) {
    let valued = "-o= -t= -n= -c= -p= --name= --channel= --prefix= --file=";
    let call = &Call::parse(call.program, valued, call.words);
    if let Some(at) = verb_among(call, "install add create").filter(|_| !is_rehearsal(call)) {
        plan.add(&Call::parse("", valued, after(call, at)).operands);
    }
}
