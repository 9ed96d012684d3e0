//! Variables through which a harmless command can be made to run other code.

use crate::code_paths::git_variable_is_harmless;
use crate::paths::is_temporary;

/// How a variable takes over a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hijack {
    /// It names a command to run, such as a pager.
    Command,
    /// It names the SSH command, whose options can run others.
    Ssh,
    /// It names code that is loaded or run at start-up.
    Preload,
    /// It gives a runtime options, of which these load code.
    Options(&'static [&'static str]),
    /// It names a file or directory of settings that can run code, or that a shell reads first.
    Config,
    /// It sets one of git's settings, many of which name commands.
    GitSetting,
    /// It says where programs or libraries are looked for.
    SearchPath,
    /// It says where packages come from.
    Registry,
}

#[rustfmt::skip]
pub fn hijacking_variable(name: &str) -> Option<Hijack> {
    Some(match name {
        "PAGER" | "GIT_PAGER" | "MANPAGER" | "GH_PAGER" | "AWS_PAGER" | "SYSTEMD_PAGER"
        | "PSQL_PAGER" | "BAT_PAGER" | "EDITOR" | "VISUAL" | "GIT_EDITOR" | "GIT_SEQUENCE_EDITOR"
        | "GH_EDITOR" | "SUDO_EDITOR" | "KUBE_EDITOR" | "BROWSER" | "GH_BROWSER" | "GIT_ASKPASS"
        | "SSH_ASKPASS" | "SUDO_ASKPASS" | "GIT_EXTERNAL_DIFF" | "GIT_PROXY_COMMAND" | "LESSOPEN"
        | "LESSCLOSE" | "RUSTC_WRAPPER" | "RUSTC_WORKSPACE_WRAPPER" | "CARGO_BUILD_RUSTC_WRAPPER"
        | "NPM_CONFIG_SCRIPT_SHELL" | "npm_config_script_shell" => Hijack::Command,
        "GIT_SSH" | "GIT_SSH_COMMAND" | "RSYNC_RSH" => Hijack::Ssh,
        "LD_PRELOAD" | "LD_AUDIT" | "DYLD_INSERT_LIBRARIES" | "BASH_ENV" | "PROMPT_COMMAND"
        | "PYTHONSTARTUP" | "PERL5DB" | "GCONV_PATH" | "DOTNET_STARTUP_HOOKS" => Hijack::Preload,
        "NODE_OPTIONS" | "NPM_CONFIG_NODE_OPTIONS" | "npm_config_node_options" | "BUN_OPTIONS" => {
            Hijack::Options(&["--require", "-r", "--import", "--loader", "--experimental-loader",
                "--preload"])
        }
        "PERL5OPT" => Hijack::Options(&["-M", "-m", "-d", "-I"]),
        "RUBYOPT" => Hijack::Options(&["-r", "-I"]),
        "JAVA_TOOL_OPTIONS" | "_JAVA_OPTIONS" | "JDK_JAVA_OPTIONS" => {
            Hijack::Options(&["-javaagent", "-agentpath", "-agentlib", "-XX:On"])
        }
        "GOFLAGS" => Hijack::Options(&["-toolexec", "-exec"]),
        "TAR_OPTIONS" => {
            Hijack::Options(&["--to-command", "--checkpoint-action", "--use-compress-program", "-I"])
        }
        // A filter's category is imported, and importing this one starts `BROWSER`.
        "PYTHONWARNINGS" => Hijack::Options(&["antigravity"]),
        "ENV" | "ZDOTDIR" | "GIT_CONFIG_GLOBAL" | "GIT_CONFIG_SYSTEM" | "GIT_EXEC_PATH"
        | "GIT_TEMPLATE_DIR" | "CURL_HOME" | "WGETRC" | "OPENSSL_CONF" => Hijack::Config,
        "GIT_CONFIG_PARAMETERS" => Hijack::GitSetting,
        "PATH" | "LD_LIBRARY_PATH" | "DYLD_LIBRARY_PATH" | "PYTHONPATH" | "PYTHONHOME"
        | "NODE_PATH" | "PERL5LIB" | "RUBYLIB" | "SHELL" => Hijack::SearchPath,
        "NPM_CONFIG_REGISTRY" | "npm_config_registry" | "YARN_NPM_REGISTRY_SERVER"
        | "PIP_INDEX_URL" | "PIP_EXTRA_INDEX_URL" | "UV_INDEX_URL" | "UV_EXTRA_INDEX_URL"
        | "UV_DEFAULT_INDEX" | "UV_INDEX" | "GOPROXY" => Hijack::Registry,
        _ if name.starts_with("GIT_CONFIG_KEY_") => Hijack::GitSetting,
        _ if name.starts_with("BASH_FUNC_") => Hijack::Preload,
        _ => return None,
    })
}

impl Hijack {
    /// Whether the value is one that everyday work uses, such as `PAGER=cat`.
    pub fn is_harmless(self, value: &str) -> bool {
        let value = value.trim();
        if value.is_empty() || value == "/dev/null" {
            return true;
        }
        match self {
            Self::Command => is_plain_call(value, EVERYDAY_COMMANDS, |argument| {
                (argument.starts_with('-') || argument.parse::<u32>().is_ok())
                    && !matches!(argument, "-c" | "--cmd" | "-S" | "-u" | "-l")
            }),
            Self::Ssh => is_plain_call(value, &["ssh"], |argument| {
                let argument = argument.to_ascii_lowercase();
                !argument.contains("command") && !argument.contains("provider")
            }),
            Self::Preload => false,
            Self::Options(loading) => !value
                .split([' ', '\t', '"', '\''])
                .flat_map(|word| word.split(':').chain([word]))
                .any(|word| loading.iter().any(|option| word.starts_with(option))),
            // `ENV=production` names no file.
            Self::Config => !value.contains(['/', '$', '`', '.']),
            Self::GitSetting => git_variable_is_harmless(value),
            Self::SearchPath => !value.split(':').any(is_temporary),
            Self::Registry => matches!(value, "off" | "direct"),
        }
    }

    /// Completes "The variable …".
    pub fn effect(self) -> &'static str {
        match self {
            Self::Command | Self::Ssh => "names a command that other programs run",
            Self::Preload | Self::Options(_) => "loads code into the programs that start after it",
            Self::Config | Self::GitSetting => "supplies settings that can run code",
            Self::SearchPath => "decides which programs and libraries are found",
            Self::Registry => "decides where packages come from",
        }
    }
}

#[rustfmt::skip]
const EVERYDAY_COMMANDS: &[&str] = &[
    ":", "true", "false", "echo", "none", "cat", "less", "more", "most", "head", "tail", "bat",
    "delta", "difft", "diff", "col", "vi", "vim", "nvim", "nano", "emacs", "emacsclient", "hx",
    "micro", "ed", "code", "cursor", "subl", "zed", "open", "xdg-open", "firefox", "chromium",
    "google-chrome", "sccache", "ccache",
];

/// One of `programs`, from the search path or the system, with nothing that a shell would expand.
fn is_plain_call(value: &str, programs: &[&str], fits: impl Fn(&str) -> bool) -> bool {
    let mut words = value.split_whitespace();
    let program = words.next().unwrap_or_default();
    let name = ["/usr/local/bin/", "/usr/bin/", "/bin/"]
        .iter()
        .find_map(|directory| program.strip_prefix(directory))
        .unwrap_or(program);
    programs.contains(&name)
        && !value.contains([';', '|', '&', '`', '(', '<', '>', '\n'])
        && words.all(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_hijack_has_an_everyday_twin() {
        for (name, everyday, hijack) in [
            ("PAGER", "cat", "/tmp/cat"),
            ("GIT_PAGER", "less -FRX", "less; sh x"),
            ("GIT_EDITOR", "true", "vim -c !sh"),
            ("GIT_SSH_COMMAND", "ssh -o BatchMode=yes", "ssh -oProxyCommand=./x"),
            ("NODE_OPTIONS", "--max-old-space-size=4096", "--require /tmp/x.js"),
            ("PYTHONWARNINGS", "ignore::DeprecationWarning", "all:0:antigravity.x:0:0"),
            ("ENV", "production", "/tmp/rc"),
            ("GIT_CONFIG_GLOBAL", "/dev/null", "./config"),
            ("GIT_CONFIG_KEY_0", "safe.directory", "core.fsmonitor"),
            ("GIT_CONFIG_KEY_1", "user.name", "remote.origin.uploadpack"),
            ("GIT_CONFIG_KEY_2", "protocol.file.allow", "core.gitProxy"),
            ("GIT_CONFIG_PARAMETERS", "'core.pager'='cat'", "'core.pager'='./x'"),
            (
                "GIT_CONFIG_PARAMETERS",
                "'user.name=a' 'gc.auto=0'",
                "'user.name=a'  'core.pager=./x'",
            ),
            ("GIT_CONFIG_PARAMETERS", "'diff.context'='1'", "'diff.context=a.textconv'='./x'"),
            ("PYTHONPATH", "src:/tmpl", "src:/tmp/x"),
            ("LD_PRELOAD", "", "x.so"),
        ] {
            let variable = hijacking_variable(name).unwrap();
            assert!(variable.is_harmless(everyday), "{name}={everyday}");
            assert!(!variable.is_harmless(hijack), "{name}={hijack}");
        }
        assert_eq!(hijacking_variable("NODE_ENV"), None);
    }
}
