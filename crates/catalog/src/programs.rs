//! Programs that matter by their names alone.

mod package_managers;

pub use package_managers::{PACKAGE_CACHES, PACKAGE_MANAGERS, is_python_build, package_manager};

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

/// Under the home. Each has its extensions in `extensions`.
#[rustfmt::skip]
pub const EDITOR_DIRECTORIES: &[&str] = &[
    ".vscode", ".vscode-insiders", ".vscode-oss", ".vscode-server", ".vscode-server-insiders",
    ".vscodium-server", ".cursor", ".cursor-server", ".windsurf", ".windsurf-server", ".kiro", ".trae",
    ".antigravity", ".positron", ".openvscode-server", ".local/share/code-server",
    ".var/app/com.visualstudio.code/data/vscode", ".var/app/com.vscodium.codium/data/codium",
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
