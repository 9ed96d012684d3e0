//! The commands that install packages, or fetch them to run.

use super::call::is_among;
use super::{Call, url_host};
use crate::Ecosystem::{self, Cargo, Conda, Go, Npm, Nuget, Packagist, Pypi, Rubygems, System};
use crate::shell::Shell;
use crate::value::Value;
use crate::{Effect, Source};

/// Options that take a value, in any manager that has them.
const VALUED: &str = "--prefix= --filter= --workspace= --cwd= --dir= --registry= --tag= --index-url= \
    --extra-index-url= --find-links= --requirement= --constraint= --target= --python= --group= \
    --extra= --project= --directory= --features= --version= --vers= --path= --root= --bin= --branch= \
    --rev= --source= --name= --channel= --manifest-path= --omit= --include= --package= --from= \
    --spec= --with= --git= --editable= --index= --optional=";

/// The ecosystem, the short options with values, the verbs that install, and those that fetch and
/// run. No verbs at all means that the program itself fetches and runs.
type Manager = (Ecosystem, &'static str, &'static str, &'static str);

#[rustfmt::skip]
fn manager(program: &str) -> Option<Manager> {
    Some(match program {
        "npm" => (Npm, "-w= -C=", "install i in add ci clean-install update up", "exec x"),
        "pnpm" => (Npm, "-F= -C=", "install i add update up", "dlx"),
        "yarn" => (Npm, "", "install add upgrade up", "dlx"),
        "bun" => (Npm, "", "install i add a update", "x"),
        "npx" | "bunx" | "pnpx" => (Npm, "-p= -c=", "", ""),
        "pip" => (Pypi, "-r= -c= -e= -i= -f= -t=", "install download", ""),
        "uv" => (Pypi, "-r= -c= -e= -i= -f= -p=", "install add sync", ""),
        "uvx" => (Pypi, "", "", ""),
        "pipx" => (Pypi, "", "install inject", "run"),
        "poetry" | "pdm" | "pipenv" | "rye" => (Pypi, "-G= -E= -r=", "install add sync", ""),
        "conda" | "mamba" | "micromamba" => (Conda, "-n= -c= -p= -f=", "install create", ""),
        "cargo" => (Cargo, "-F= -p= -j=", "install add binstall", ""),
        "go" => (Go, "", "install get", "run"),
        "gem" | "bundle" => (Rubygems, "-v= -s= -g=", "install add", ""),
        "composer" => (Packagist, "-d=", "install require update", ""),
        "dotnet" => (Nuget, "-v= -s=", "package", ""),
        "apt" | "apt-get" | "dnf" | "yum" | "zypper" | "apk" | "brew" | "snap" => (System, "-o= -t=", "install add", ""),
        _ => return None,
    })
}

pub(super) fn follow(shell: &mut Shell, call: &Call) {
    let Some((ecosystem, short, installs, runs)) = manager(call.program) else { return };
    let valued = format!("{VALUED} {short}");
    let whole = Call::parse(call.program, &valued, call.words);
    let verbs = || whole.operands.iter().take(3).map(|word| word.text.as_str());
    let is_own = |verb: &&str| !is_among(verb, "run run-script test help");
    if installs.is_empty() {
        fetch_and_run(shell, ecosystem, &valued, call.words);
    } else if is_among(whole.operand(0), runs) {
        let verb = call.words.iter().position(|word| word.text == whole.operand(0));
        fetch_and_run(shell, ecosystem, &valued, &call.words[verb.map_or(0, |at| at + 1)..]);
    } else if call.has_word("--help --version --dry-run") && whole.value("--version").is_none() {
        // Nothing is fetched.
    } else if let Some(verb) = verbs().take_while(is_own).position(|verb| is_among(verb, installs))
    {
        let named = whole.operands_from(verb + 1).iter().chain(whole.values("--git -e --editable"));
        let packages = named.map(|package| package.text.clone()).collect();
        shell.emit(Effect::Install { ecosystem, packages });
    } else if call.program == "yarn" && whole.operands.is_empty() {
        shell.emit(Effect::Install { ecosystem, packages: Vec::new() });
    }
}

/// The command is the package unless an option names one. What follows it is the command's own.
fn fetch_and_run(shell: &mut Shell, ecosystem: Ecosystem, valued: &str, words: &[Value]) {
    let call = Call::parse("", &format!("+ {valued}"), words);
    let named = "-p --package --from --spec";
    let command = call.operands.first().filter(|_| !call.has(named));
    let specs = call.values(named).chain(command).chain(call.values("--with"));
    let packages: Vec<String> = specs
        .map(|spec| spec.text.clone())
        .filter(|spec| ecosystem != Go || spec.contains('@'))
        .collect();
    // Straight from a repository, it has passed no registry's checks.
    for spec in &packages {
        if let Some(host) =
            url_host(spec).or(spec.starts_with("github:").then(|| "github.com".into()))
        {
            shell.emit(Effect::RunCode { from: Source::Download(host) });
        }
    }
    if !packages.is_empty() {
        shell.emit(Effect::Install { ecosystem, packages });
    }
}
