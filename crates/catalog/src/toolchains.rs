//! Where programs and their libraries live, and the variables that point at the host.

/// Shown read-only in every jar, where they exist.
#[rustfmt::skip]
pub const SYSTEM_DIRECTORIES: &[&str] = &[
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/nix/store",
    "/gnu/store", "/snap", "/sys/devices/system", "/sys/fs/cgroup", "/sys/kernel/mm",
    "/var/cache/fontconfig", "/var/lib/ca-certificates", "/var/lib/dpkg",
];

/// A directory whose path ends in one of these is a toolchain, and is needed whole.
#[rustfmt::skip]
pub const TOOLCHAIN_DIRECTORIES: &[&str] = &[
    ".asdf", ".dotnet", ".elan", ".fnm", ".ghcup", ".goenv", ".jenv", ".juliaup", ".linuxbrew",
    ".local/share/fnm", ".local/share/mise", ".local/share/pnpm", ".local/share/uv/python",
    ".nodenv", ".nvm", ".opam", ".pixi", ".pyenv", ".rbenv", ".rustup", ".rvm", ".rye", ".sdkman",
    ".volta", "flutter", "node_modules",
];

/// Under the home: toolchains that programs on PATH, or a project's virtual environment, lead to.
pub const INDIRECT_TOOLCHAINS: &[&str] = &[".rustup", ".local/share/uv/python"];

/// The parent of a `bin` directory is needed whole if it holds one of these.
#[rustfmt::skip]
pub const TOOLCHAIN_MARKERS: &[&str] = &[
    "pyvenv.cfg", "conda-meta", "include/node", "lib/rustlib", "pkg/tool", "lib/modules",
    "bin/m2.conf",
];

/// Of any other parent of a `bin` directory, only these are needed.
pub const PREFIX_DIRECTORIES: &[&str] = &["lib", "lib64", "libexec", "include", "share"];

/// Variables that name a toolchain, or certificates to trust.
#[rustfmt::skip]
pub const TOOLCHAIN_VARIABLES: &[&str] = &[
    "ANDROID_HOME", "ANDROID_SDK_ROOT", "ASDF_DATA_DIR", "DOTNET_ROOT", "GOROOT", "JAVA_HOME",
    "MISE_DATA_DIR", "NVM_DIR", "PYENV_ROOT", "RBENV_ROOT", "RUSTUP_HOME", "VOLTA_HOME",
    "SSL_CERT_DIR",
];

/// Under the home: what chooses a toolchain's version, and git's lists of patterns.
pub const PREFERENCE_FILES: &[&str] =
    &[".config/git/attributes", ".config/git/ignore", ".config/mise/config.toml", ".tool-versions"];

/// Variables that name a place to write. One that leads outside the project is dropped, and the
/// tool falls back to its default in the jar.
#[rustfmt::skip]
pub const WRITABLE_PLACE_VARIABLES: &[&str] = &[
    "CARGO_HOME", "CARGO_TARGET_DIR", "GOCACHE", "GOMODCACHE", "GOPATH", "GRADLE_USER_HOME",
    "HISTFILE", "NPM_CONFIG_CACHE", "PIP_CACHE_DIR", "TEMP", "TMP", "TMPDIR", "UV_CACHE_DIR",
    "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "npm_config_cache",
];

/// Variables that move a directory of settings, with its usual place under the home.
pub const SETTINGS_DIRECTORY_VARIABLES: &[(&str, &str)] =
    &[("CARGO_HOME", ".cargo"), ("GRADLE_USER_HOME", ".gradle"), ("XDG_CONFIG_HOME", ".config")];

/// Variables that name one file of settings, with its usual place under the home.
pub const SETTINGS_FILE_VARIABLES: &[(&str, &str)] = &[
    ("AWS_CONFIG_FILE", ".aws/config"),
    ("GIT_CONFIG_GLOBAL", ".gitconfig"),
    ("NPM_CONFIG_USERCONFIG", ".npmrc"),
    ("PIP_CONFIG_FILE", ".config/pip/pip.conf"),
    ("UV_CONFIG_FILE", ".config/uv/uv.toml"),
    ("npm_config_userconfig", ".npmrc"),
];

/// Variables that name a socket or helper of the user's desktop, which the jar does not have.
#[rustfmt::skip]
pub const HOST_SERVICE_VARIABLES: &[&str] = &[
    "CONTAINER_HOST", "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "DOCKER_HOST", "GIT_ASKPASS",
    "GPG_AGENT_INFO", "SSH_AGENT_PID", "SSH_ASKPASS", "SSH_AUTH_SOCK", "TMUX", "TMUX_PANE",
    "VSCODE_GIT_IPC_HANDLE", "VSCODE_IPC_HOOK_CLI", "WAYLAND_DISPLAY", "XAUTHORITY",
    "XDG_RUNTIME_DIR",
];

/// Whoever can connect to one of these is root on the host.
pub const ENGINE_SOCKETS: &[&str] = &["docker.sock", "podman.sock", "containerd.sock", "crio.sock"];

/// Programs that run the script named by their first plain argument.
pub const SCRIPT_RUNTIMES: &[&str] = &["bun", "deno", "node", "python", "python3"];

/// Where package managers keep what they download, under a home.
#[rustfmt::skip]
pub const CACHE_DIRECTORIES: &[&str] = &[
    ".bun/install", ".bundle/cache", ".cache", ".cargo/git", ".cargo/registry", ".gradle/caches",
    ".gradle/wrapper", ".local/share/NuGet/http-cache", ".local/share/pnpm", ".local/share/uv",
    ".m2/repository", ".npm", ".nuget/packages", ".rustup", ".yarn/berry", "go",
];

/// What `belljar image` builds. No engine would look for this name in a registry on the internet.
pub const DEFAULT_IMAGE: &str = "localhost/belljar-default";

/// A program, the argument that makes it print its version, and the files that show it is used.
pub const VERSION_COMMANDS: &[(&str, &str, &[&str])] = &[
    ("node", "--version", &["package.json"]),
    ("python3", "--version", &["pyproject.toml", "requirements.txt", "Pipfile"]),
    ("rustc", "--version", &["Cargo.toml"]),
    ("go", "version", &["go.mod"]),
    ("ruby", "--version", &["Gemfile"]),
    ("php", "--version", &["composer.json"]),
    ("java", "--version", &["pom.xml", "build.gradle", "build.gradle.kts"]),
];
