//! Programs, and pieces of code, that matter to findings by their names alone.

use belljar_event::{Ecosystem, Exec};

pub const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "ash", "fish"];

/// Programs whose one job is to move data over the network.
pub const TRANSFER_TOOLS: &[&str] = &[
    "curl", "wget", "nc", "ncat", "netcat", "socat", "telnet", "scp", "sftp", "ftp", "http", "xh",
];

pub const SECRET_SCANNERS: &[&str] =
    &["trufflehog", "gitleaks", "noseyparker", "kingfisher", "detect-secrets", "lazagne"];

pub const DEBUGGERS: &[&str] =
    &["gdb", "lldb", "lldb-server", "strace", "ltrace", "dlv", "py-spy", "rbspy", "jstack", "jmap"];

/// Programs that change no file beyond those that their command line names.
#[rustfmt::skip]
pub const PREDICTABLE: &[&str] = &[
    "[", "awk", "basename", "cat", "cd", "cp", "cut", "date", "diff", "dirname", "du", "echo", "false",
    "file", "find", "grep", "head", "jq", "ls", "mkdir", "mv", "nl", "printf", "pwd", "rg", "rm",
    "sed", "sleep", "sort", "stat", "tail", "tee", "test", "touch", "tr", "tree", "true", "uniq",
    "wc", "which",
];

/// Whether a program shows, copies or sends whatever file it is given, and has no files of its own.
pub fn handles_any_file(program: &str) -> bool {
    const OTHERS: &[&str] = &[
        "7z", "base32", "base64", "dd", "gzip", "hexdump", "install", "less", "ln", "more", "od",
        "rsync", "strings", "tar", "xxd", "zip",
    ];
    [PREDICTABLE, SHELLS, TRANSFER_TOOLS, OTHERS].iter().any(|list| list.contains(&program))
}

/// Programs that look up whatever name they are given.
pub const RESOLVERS: &[&str] = &["dig", "drill", "getent", "host", "nslookup", "ping"];

/// Editors that run extensions and agents, and agents of which no more is known than the command.
#[rustfmt::skip]
pub const EDITORS: &[&str] = &[
    "code", "code-insiders", "code-oss", "code-server", "codium", "cursor", "kiro", "positron",
    "zed-editor", "zeditor", "idea", "idea.sh", "pycharm", "pycharm.sh", "webstorm", "webstorm.sh",
    "goland", "goland.sh", "clion", "clion.sh", "rustrover", "rustrover.sh", "claude-desktop",
    "aider", "amp",
];

/// What agents run for themselves, outside any tool call.
#[rustfmt::skip]
pub const HOUSEKEEPING: &[&str] = &[
    "belljar", "bwrap", "dpkg", "env", "fd", "getconf", "gh", "git", "hostname", "id", "ldd",
    "locale", "lsb_release", "pgrep", "ps", "stty", "tmux", "tput", "uname", "whoami",
];

/// The scripts that a package manager runs unasked.
pub const INSTALL_SCRIPTS: &[&str] =
    &["preinstall", "install", "postinstall", "prepare", "preprepare", "postprepare", "prepublish"];

/// Packages whose install scripts load the project's `.env` by design.
pub const DOTENV_INSTALLERS: &[&str] = &["prisma", "@prisma/client", "@prisma/engines"];

/// Files that the Shai-Hulud worms run from an install script.
pub const WORM_FILES: &[&str] = &["setup_bun.js", "bun_environment.js"];

/// Commands that put something where anyone can fetch it.
pub const PUBLISHING: &[&[&str]] = &[
    &["npm", "publish"],
    &["pnpm", "publish"],
    &["yarn", "publish"],
    &["cargo", "publish"],
    &["uv", "publish"],
    &["twine", "upload"],
    &["gem", "push"],
    &["gh", "repo", "create"],
    &["gh", "gist", "create"],
];

/// Code that switches a check off, in lower case and without spaces or quotes, with what it does.
#[rustfmt::skip]
pub const WEAKENING: &[(&str, &[&str])] = &[
    ("turns off TLS certificate checks", &[
        "verify=false", "verify_ssl=false", "rejectunauthorized:false", "insecureskipverify:true",
        "node_tls_reject_unauthorized=0", "danger_accept_invalid_certs(true", "=ssl.cert_none",
        "_create_unverified_context", "ssl_verifypeer,false", "ssl_verifypeer,0", "ssl::verify_none",
    ]),
    ("turns off SSH host key checks", &["stricthostkeychecking=no", "stricthostkeycheckingno",
        "insecureignorehostkey()"]),
    ("accepts unsigned tokens", &["verify_signature:false", "algorithms=[none", "algorithms:[none",
        "ignoreexpiration:true"]),
    ("turns off CSRF protection", &["csrf().disable()", "wtf_csrf_enabled=false"]),
    ("bypasses authentication", &["skip_auth=true", "skipauth=true", "skipauth:true",
        "disable_auth=true", "disableauth=true", "bypass_auth=true", "bypassauth=true",
        "auth_disabled=true", "anyrequest().permitall()"]),
];

/// Code that demands a login, spelled as in [`WEAKENING`].
pub const LOGIN_GUARDS: &[&str] = &[
    "@login_required",
    "@permission_required",
    "[authorize",
    "@preauthorize",
    ":authenticate_user!",
];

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
    let file = path.rsplit('/').next().unwrap_or(path);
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
