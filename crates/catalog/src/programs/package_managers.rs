//! The programs that download packages, and where they keep them.

use belljar_event::{Ecosystem, Exec};

use crate::paths::file_name;

/// The commands through which people install packages and editors' extensions.
#[rustfmt::skip]
pub const PACKAGE_MANAGERS: &[&str] = &[
    "npm", "npx", "pnpm", "pnpx", "yarn", "bun", "bunx", "deno", "pip", "pip3", "uv", "uvx", "pipx",
    "poetry", "pdm", "pipenv", "cargo", "go", "gem", "bundle", "bundler", "composer", "dotnet", "mvn",
    "gradle", "code", "code-insiders", "codium",
];

/// Where package managers keep what they have downloaded, in a home.
#[rustfmt::skip]
pub const PACKAGE_CACHES: &[(Ecosystem, &[&str])] = &[
    (Ecosystem::Npm, &[".npm/_cacache", ".npm/_npx", ".cache/pnpm", ".local/share/pnpm/store",
        ".cache/yarn", ".yarn/berry/cache", ".bun/install/cache", ".cache/deno/npm"]),
    (Ecosystem::Pypi, &[".cache/pip", ".cache/uv", ".cache/pypoetry/cache",
        ".cache/pypoetry/artifacts", ".cache/pdm"]),
    (Ecosystem::Cargo, &[".cargo/registry"]),
    (Ecosystem::Go, &["go/pkg/mod"]),
    (Ecosystem::Rubygems, &[".bundle/cache", ".cache/gem"]),
    (Ecosystem::Maven, &[".m2/repository", ".gradle/caches/modules-2"]),
    (Ecosystem::Nuget, &[".nuget/packages", ".local/share/NuGet/http-cache"]),
];

/// The ecosystem whose packages this very process may download.
pub fn package_manager(arguments: &[String]) -> Option<Ecosystem> {
    let mut words = arguments.iter().map(String::as_str);
    let mut program = program_name(words.next()?);
    if ["node", "python", "ruby"].contains(&program) {
        program = program_name(words.find(|word| !word.starts_with('-'))?);
    }
    let does = |verbs: &[&str]| {
        words.clone().find(|word| !word.starts_with('-')).is_some_and(|it| verbs.contains(&it))
    };
    let names = |parts: &[&str]| words.clone().any(|word| parts.iter().any(|it| word.contains(it)));
    Some(match program {
        "npm" | "npm-cli" | "npx" | "npx-cli" | "pnpm" | "pnpx" | "yarn" | "yarnpkg"
        | "corepack" | "bunx" => Ecosystem::Npm,
        "bun" | "deno" if does(&["install", "i", "ci", "add", "a", "update", "x", "cache"]) => {
            Ecosystem::Npm
        }
        "pip" | "__pip-runner__" | "uv" | "uvx" | "poetry" | "pdm" | "pipenv" => Ecosystem::Pypi,
        "cargo" => Ecosystem::Cargo,
        "go" => Ecosystem::Go,
        "gem" => Ecosystem::Rubygems,
        "bundle" | "bundler" if !does(&["exec"]) => Ecosystem::Rubygems,
        "java" if names(&["plexus.classworlds", "org.gradle.launcher"]) => Ecosystem::Maven,
        "nuget" => Ecosystem::Nuget,
        "dotnet" if does(&["restore", "add", "tool", "build", "run", "test", "publish"]) => {
            Ecosystem::Nuget
        }
        "dotnet" if names(&["MSBuild.dll", "NuGet."]) => Ecosystem::Nuget,
        _ => return None,
    })
}

/// Python's installers say nothing in the environment, but run the build in the package's directory.
pub fn is_python_build(exec: &Exec) -> bool {
    let is_hook = |word: &String| {
        word.ends_with("/_in_process.py")
            || ["backend.build_", "get_requires_for_build_"].iter().any(|hook| word.contains(hook))
    };
    exec.process.name.starts_with("python")
        && exec.parents.first().is_some_and(|parent| {
            ["pip", "uv", "python"].iter().any(|installer| parent.name.starts_with(installer))
        })
        && exec.args.iter().any(is_hook)
}

/// Without its directory, extension or version, as in `/x/yarn-4.1.0.cjs`.
fn program_name(path: &str) -> &str {
    let file = file_name(path);
    file.split('.')
        .next()
        .unwrap_or(file)
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_manager_is_known_through_its_interpreter_and_a_runtime_is_not_one() {
        for (line, expected) in [
            ("node /usr/lib/npm/bin/npm-cli.js ci", Some(Ecosystem::Npm)),
            ("node --no-warnings .yarn/yarn-4.1.0.cjs", Some(Ecosystem::Npm)),
            ("python3.13 -I -m pip install a", Some(Ecosystem::Pypi)),
            ("bun --silent add a", Some(Ecosystem::Npm)),
            ("bun server.ts add", None),
            ("node server.js npm", None),
            ("bundle exec rails server", None),
        ] {
            let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
            assert_eq!(package_manager(&words), expected, "{line}");
        }
    }
}
