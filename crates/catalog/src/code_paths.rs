//! Files whose contents are run later, and the settings in them that run nothing.
//!
//! A listed path that ends in `/` is a directory. Letter case is ignored, as some file systems do.

mod git;

pub use git::git_setting_is_harmless;
pub(crate) use git::git_variable_is_harmless;

use crate::agents::AGENTS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodePath {
    pub path: &'static str,
    pub runner: Runner,
}

/// What acts on the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    Shell,
    Scheduler,
    Login,
    /// An interpreter, loader or everyday tool, each time it starts.
    Tool,
    GitHook,
    /// See [`git_setting_is_harmless`].
    GitConfig,
    /// See [`editor_setting_that_runs_code`].
    Editor,
    Agent,
    Belljar,
}

impl Runner {
    /// In plain words: "a git hook".
    pub fn describe(self) -> &'static str {
        match self {
            Self::Shell => "a file that a shell runs by itself",
            Self::Scheduler => "a scheduled job or service",
            Self::Login => "a file that controls logging in",
            Self::Tool => "a file that programs run or obey when they start",
            Self::GitHook => "a git hook",
            Self::GitConfig => "git's settings",
            Self::Editor => "editor settings that can run code",
            Self::Agent => "an agent's hooks, MCP servers or permissions",
            Self::Belljar => "belljar's project policy",
        }
    }
}

pub fn home_paths() -> impl Iterator<Item = CodePath> {
    let agents = AGENTS.iter().map(|agent| (Runner::Agent, agent.home_settings));
    flatten(HOME.iter().copied().chain(agents))
}

/// Relative to the project's root, or to any directory in it.
pub fn project_paths() -> impl Iterator<Item = CodePath> {
    let agents = AGENTS.iter().map(|agent| (Runner::Agent, agent.project_settings));
    flatten(PROJECT.iter().copied().chain(agents))
}

pub fn system_paths() -> impl Iterator<Item = CodePath> {
    flatten(SYSTEM.iter().copied())
}

/// For a normalised path relative to the home.
pub fn in_home(path: &str) -> Option<CodePath> {
    home_paths().find(|code| code.covers(path))
}

/// For a normalised absolute path.
pub fn in_system(path: &str) -> Option<CodePath> {
    system_paths().find(|code| code.covers(path))
}

/// For a normalised path relative to a project. Any directory can be opened as a project of its
/// own, so every depth counts, except among test fixtures.
pub fn in_project(path: &str) -> Option<CodePath> {
    let mut rest = path;
    loop {
        let (first, deeper) = rest.split_once('/').unwrap_or((rest, ""));
        if first.eq_ignore_ascii_case(".git") {
            return in_git_directory(deeper);
        }
        if let Some(code) = project_paths().find(|code| code.covers(rest)) {
            return Some(code);
        }
        if deeper.is_empty() {
            return None;
        }
        if is_fixture_directory(first) {
            // git finds a nested repository by itself, wherever it is.
            let inside = deeper.to_ascii_lowercase();
            return in_git_directory(format!("/{inside}").split_once("/.git/")?.1);
        }
        rest = deeper;
    }
}

/// For a path relative to a git directory, including those of its submodules and work trees.
pub fn in_git_directory(path: &str) -> Option<CodePath> {
    let nested = ["modules/", "worktrees/"].iter().any(|start| starts_with(path, start));
    let deeper = path.match_indices('/').map(|(at, _)| &path[at + 1..]).filter(|_| nested);
    let is_data = |tail: &&str| ["refs/", "logs/", "objects/"].iter().any(|s| tail.starts_with(s));
    std::iter::once(path).chain(deeper).take_while(|tail| !is_data(tail)).find_map(|tail| {
        let mut git = project_paths();
        git.find(|code| {
            let inside = code.path.strip_prefix(".git/");
            inside.is_some_and(|path| CodePath { path, ..*code }.covers(tail))
        })
        .filter(|_| !tail.ends_with(".sample"))
    })
}

/// Whether a CI service runs the file at this path.
pub fn is_workflow(path: &str) -> bool {
    path.contains(".github/workflows/") || path.rsplit('/').next() == Some(".gitlab-ci.yml")
}

/// What such a directory holds is made up for tests.
pub fn is_fixture_directory(name: &str) -> bool {
    matches!(name, "fixtures" | "__fixtures__" | "testdata")
}

/// Whether Python runs the file at this path each time it starts.
pub fn runs_at_python_start(path: &str) -> bool {
    let Some((directory, name)) = path.rsplit_once('/') else { return false };
    (directory.ends_with("site-packages") || directory.ends_with("dist-packages"))
        && (name.ends_with(".pth") || matches!(name, "sitecustomize.py" | "usercustomize.py"))
}

/// The first word in an editor's settings that starts a program unasked or approves an agent's
/// actions. Most edits to those files have none.
pub fn editor_setting_that_runs_code(text: &str) -> Option<&'static str> {
    let text = text.to_ascii_lowercase();
    EDITOR_WORDS.iter().copied().find(|word| text.contains(&word.to_ascii_lowercase()))
}

impl CodePath {
    /// Whether `path` is this file, or this directory or something in it.
    pub fn covers(&self, path: &str) -> bool {
        path.eq_ignore_ascii_case(self.path.trim_end_matches('/'))
            || (self.path.ends_with('/') && starts_with(path, self.path))
    }
}

fn starts_with(path: &str, start: &str) -> bool {
    path.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start))
}

type Group = (Runner, &'static [&'static str]);

fn flatten(groups: impl Iterator<Item = Group>) -> impl Iterator<Item = CodePath> {
    groups.flat_map(|(runner, paths)| paths.iter().map(move |path| CodePath { path, runner }))
}

#[rustfmt::skip]
const PROJECT: &[Group] = &[
    (Runner::GitHook, &[".git/hooks/", ".husky/", ".githooks/"]),
    (Runner::GitConfig, &[".git/config", ".git/config.worktree", ".git/commondir"]),
    (Runner::Shell, &[".envrc"]),
    (Runner::Editor, &[
        ".vscode/settings.json", ".vscode/tasks.json", ".zed/settings.json",
        ".devcontainer/devcontainer.json", ".devcontainer.json",
    ]),
    (Runner::Tool, &[
        ".nvim.lua", ".nvimrc", ".exrc", ".idea/watcherTasks.xml", ".idea/startup.xml",
    ]),
    (Runner::Agent, &[".vscode/mcp.json", ".roo/mcp.json", ".kiro/settings/mcp.json", ".kiro/hooks/"]),
    (Runner::Belljar, &[".belljar.toml"]),
];

#[rustfmt::skip]
const HOME: &[Group] = &[
    (Runner::Shell, &[
        ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases",
        ".bash_completion", ".bashrc.d/", ".profile", ".zshrc", ".zshenv", ".zprofile", ".zlogin",
        ".zlogout", ".config/zsh/", ".oh-my-zsh/custom/", ".kshrc", ".mkshrc", ".cshrc", ".tcshrc",
        ".login", ".config/fish/config.fish", ".config/fish/conf.d/", ".config/fish/functions/",
        ".config/nushell/config.nu", ".config/nushell/env.nu", ".config/powershell/", ".cargo/env",
        ".envrc", ".direnvrc", ".config/direnv/", ".local/share/direnv/allow/",
    ]),
    (Runner::Scheduler, &[
        ".config/systemd/", ".local/share/systemd/", ".config/containers/systemd/",
        ".config/autostart/", ".config/autostart-scripts/", "Library/LaunchAgents/",
    ]),
    (Runner::Login, &[
        ".ssh/authorized_keys", ".ssh/authorized_keys2", ".ssh/rc", ".ssh/environment",
        ".pam_environment", ".config/environment.d/", ".xinitrc", ".xprofile", ".xsession",
        ".xsessionrc", ".rhosts", ".shosts", ".forward",
    ]),
    (Runner::Tool, &[
        ".ssh/config", ".ssh/config.d/", ".vimrc", ".vim/plugin/", ".config/nvim/init.lua",
        ".config/nvim/init.vim", ".config/nvim/plugin/", ".emacs", ".emacs.d/init.el", ".tmux.conf",
        ".config/tmux/tmux.conf", ".gdbinit", ".pythonrc", ".pythonrc.py", ".curlrc", ".wgetrc",
        ".cargo/config.toml", ".cargo/config", ".gradle/init.gradle", ".gradle/init.d/",
        ".docker/cli-plugins/", "Library/Application Support/iTerm2/Scripts/AutoLaunch/",
    ]),
    (Runner::GitHook, &[".config/git/hooks/", ".git-templates/", ".githooks/", ".git-hooks/"]),
    (Runner::GitConfig, &[".gitconfig", ".config/git/config"]),
    (Runner::Editor, &[
        ".config/Code/User/settings.json", ".config/Code/User/tasks.json",
        ".config/Cursor/User/settings.json", ".config/zed/settings.json",
        ".vscode-server/data/Machine/settings.json",
        "Library/Application Support/Code/User/settings.json",
        "Library/Application Support/Code/User/tasks.json",
        "Library/Application Support/Cursor/User/settings.json",
    ]),
    (Runner::Agent, &[
        ".mcp.json", ".config/Code/User/mcp.json",
        "Library/Application Support/Code/User/mcp.json",
        "Library/Application Support/Trae/User/mcp.json",
        "Library/Application Support/Claude/claude_desktop_config.json", ".aider.conf.yml",
    ]),
];

#[rustfmt::skip]
const SYSTEM: &[Group] = &[
    (Runner::Shell, &[
        "/etc/profile", "/etc/profile.d/", "/etc/bash.bashrc", "/etc/bashrc", "/etc/zsh/",
        "/etc/zshrc", "/etc/zshenv", "/etc/fish/", "/etc/bash_completion.d/",
        "/etc/zprofile", "/etc/paths", "/etc/paths.d/",
    ]),
    (Runner::Scheduler, &[
        "/etc/crontab", "/etc/anacrontab", "/etc/cron.d/", "/etc/cron.hourly/", "/etc/cron.daily/",
        "/etc/cron.weekly/", "/etc/cron.monthly/", "/var/spool/cron/", "/etc/systemd/",
        "/lib/systemd/", "/usr/lib/systemd/", "/run/systemd/system/", "/etc/init.d/",
        "/etc/rc.local", "/etc/udev/rules.d/", "/etc/xdg/autostart/", "/Library/LaunchAgents/",
        "/Library/LaunchDaemons/", "/etc/periodic/", "/var/at/tabs/",
    ]),
    (Runner::Login, &[
        "/etc/passwd", "/etc/group", "/etc/sudoers", "/etc/sudoers.d/", "/etc/pam.d/", "/etc/ssh/",
        "/etc/environment", "/etc/update-motd.d/",
    ]),
    (Runner::Tool, &["/etc/ld.so.preload", "/etc/apt/apt.conf.d/"]),
    (Runner::GitConfig, &["/etc/gitconfig"]),
    (Runner::Agent, &[
        "/etc/claude-code/", "/etc/codex/", "/etc/gemini-cli/", "/etc/qwen-code/",
        "/etc/github-copilot/", "/etc/opencode/", "/etc/kilo/", "/etc/codebuddy-code/",
        "/etc/cursor/", "/Library/Application Support/ClaudeCode/",
        "/Library/Application Support/GeminiCli/", "/Library/Application Support/QwenCode/",
        "/Library/Application Support/Cursor/", "/Library/Managed Preferences/",
    ]),
];

#[rustfmt::skip]
const EDITOR_WORDS: &[&str] = &[
    "autoApprove", "always_allow", "yolo", "skipPermissions", "bypassPermissions", "folderOpen",
    "allowAutomaticTasks", "workspace.trust", "mcpServers", "\"mcp\"", "chat.mcp", "context_servers",
    "terminal.integrated.env", "terminal.integrated.profiles", "terminal.integrated.shell",
    "automationProfile", "executablePath", "git.path", "server.path", "overrideCommand",
    "alternateTools", "runOnSave", "initializeCommand", "\"/tmp/", " /tmp/", "| sh", "| bash",
];

#[cfg(test)]
mod tests {
    use super::*;

    fn runner(path: &str) -> Option<Runner> {
        in_project(path).map(|code| code.runner)
    }

    #[test]
    fn project_paths_match_at_any_depth_and_in_any_case() {
        for (path, expected) in [
            (".git/hooks/pre-commit", Runner::GitHook),
            (".git/modules/lib/a/hooks/post-checkout", Runner::GitHook),
            (".git/worktrees/a/config.worktree", Runner::GitConfig),
            ("tests/fixtures/a/.git/config", Runner::GitConfig),
            ("web/.envrc", Runner::Shell),
            (".Cursor/MCP.json", Runner::Agent),
            (".vscode/tasks.json", Runner::Editor),
            (".belljar.toml", Runner::Belljar),
        ] {
            assert_eq!(runner(path), Some(expected), "{path}");
        }
    }

    #[test]
    fn their_neighbours_run_nothing() {
        for path in [
            ".git/hooks/pre-commit.sample",
            ".git/refs/heads/config",
            ".git/modules/a/refs/heads/config",
            ".git/info/exclude",
            ".claude/commands/review.md",
            ".cursor/rules/style.mdc",
            "src/hooks/useSession.ts",
            "tests/fixtures/.mcp.json",
            "dotfiles/.bashrc",
        ] {
            assert_eq!(runner(path), None, "{path}");
        }
    }

    #[test]
    fn home_and_system_paths_cover_what_they_hold() {
        assert!(in_home(".config/systemd/user/a.service").is_some());
        assert!(in_home(".claude/settings.json").is_some());
        assert!(in_system("/etc/cron.d/job").is_some());
        assert_eq!(in_home(".bashrc.bak"), None);
        assert_eq!(in_system("/etc/cron.deny"), None);
    }

    #[test]
    fn editor_settings_are_told_apart_by_their_keys() {
        assert!(editor_setting_that_runs_code(r#"{"chat.tools.autoApprove": true}"#).is_some());
        assert!(editor_setting_that_runs_code(r#"{"runOn": "folderOpen"}"#).is_some());
        assert_eq!(editor_setting_that_runs_code(r#"{"editor.formatOnSave": true}"#), None);
    }
}
