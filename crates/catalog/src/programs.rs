//! Programs, and pieces of code, that matter to findings by their names alone.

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
