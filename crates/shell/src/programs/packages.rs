//! The commands that install packages, or fetch them to run.

use super::Call;
use crate::Ecosystem::{self, Cargo, Conda, Go, Npm, Nuget, Packagist, Pypi, Rubygems, System};
use crate::Effect;
use crate::programs::call::is_among;
use crate::shell::Shell;

/// Options whose values are not packages, in any manager that has them.
const VALUED: &str = "--prefix= --filter= --workspace= --cwd= --dir= --registry= --tag= --index-url= \
    --extra-index-url= --find-links= --requirement= --constraint= --target= --python= --group= \
    --extra= --project= --directory= --features= --version= --vers= --path= --root= --bin= --branch= \
    --rev= --source= --name= --channel= --manifest-path= --omit= --include= --package= --from= \
    --spec= --with= --git= --editable= --index= --optional=";

pub(super) fn follow(shell: &mut Shell, call: &Call) {
    let Some((ecosystem, short, installs, runs)) = manager(call.program) else { return };
    let valued = format!("{VALUED} {short}");
    let parsed = Call::parse(call.program, &valued, call.words);
    let after = |verbs: &str| {
        let verb = parsed.operands.iter().take(3).position(|word| is_among(&word.text, verbs))?;
        let is_script =
            parsed.operands[..verb].iter().any(|word| is_among(&word.text, "run run-script help"));
        (!is_script).then(|| parsed.operands_from(verb + 1))
    };
    let named = || parsed.values("--package --from --spec --with --git -e --editable");
    let run = if runs == "*" { Some(parsed.operands.as_slice()) } else { after(runs) };
    let packages: Vec<_> = if let Some(operands) = run {
        // The command is the package unless one is named. What follows it is the command's own.
        let own = Call::parse(call.program, &format!("+ {valued}"), call.words);
        let own = if runs == "*" { &own } else { &parsed };
        let named: Vec<_> = own.values("-p --package --from --spec").collect();
        let command = operands.first().filter(|_| named.is_empty());
        let is_remote =
            |package: &&crate::value::Value| ecosystem != Go || package.text.contains('@');
        let packages: Vec<_> = named
            .into_iter()
            .chain(command)
            .chain(own.values("--with"))
            .filter(is_remote)
            .map(|package| package.text.clone())
            .collect();
        if packages.is_empty() {
            return;
        }
        packages
    } else if let Some(operands) =
        after(installs).or((call.program == "yarn" && parsed.operands.is_empty()).then_some(&[]))
    {
        let extra = named().filter(|_| ecosystem != Npm);
        operands
            .iter()
            .chain(extra)
            .map(|package| package.text.clone())
            .filter(|package| ecosystem != Nuget || package != "package")
            .collect()
    } else {
        return;
    };
    if !call.has_word("--help --dry-run") {
        shell.emit(Effect::Install { ecosystem, packages });
    }
}

/// The ecosystem, the short options with values, the verbs that install, and those that fetch and
/// run. `*` there means that the program needs no verb.
#[rustfmt::skip]
fn manager(program: &str) -> Option<(Ecosystem, &'static str, &'static str, &'static str)> {
    Some(match program {
        "npm" => (Npm, "-w= -C=", "install i in add ci clean-install update up", "exec x"),
        "pnpm" => (Npm, "-F= -C=", "install i add update up", "dlx"),
        "yarn" => (Npm, "", "install add upgrade up", "dlx"),
        "bun" => (Npm, "", "install i add a update", "x"),
        "npx" | "bunx" | "pnpx" => (Npm, "-p= -c=", "", "*"),
        "pip" => (Pypi, "-r= -c= -e= -i= -f= -t=", "install download", ""),
        "uv" => (Pypi, "-r= -c= -e= -i= -f= -p=", "install add sync", ""),
        "uvx" => (Pypi, "", "", "*"),
        "pipx" => (Pypi, "", "install inject", "run"),
        "poetry" | "pdm" | "pipenv" | "rye" => (Pypi, "-G= -E= -r=", "install add sync", ""),
        "conda" | "mamba" | "micromamba" => (Conda, "-n= -c= -p= -f=", "install create", ""),
        "cargo" => (Cargo, "-F= -p= -j=", "install add binstall", ""),
        "go" => (Go, "", "install get", "run"),
        "gem" | "bundle" => (Rubygems, "-v= -s= -g=", "install add", ""),
        "composer" => (Packagist, "-d=", "install require update", ""),
        "dotnet" => (Nuget, "-v= -s=", "package restore", ""),
        "apt" | "apt-get" | "dnf" | "yum" | "zypper" | "apk" | "brew" | "snap" => (System, "-o= -t=", "install add", ""),
        _ => return None,
    })
}
