//! The git settings that are known to run nothing. Any other is taken to run something.

use crate::variables::Hijack;

/// `key` is `section.name` or `section.subsection.name`, as `git config --list` prints it.
pub fn git_setting_is_harmless(key: &str, value: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let section = key.split('.').next().unwrap_or_default();
    let name = key.rsplit('.').next().unwrap_or_default();
    let value = value.trim();
    match (section, name) {
        ("core", "sshcommand") => Hijack::Ssh.is_harmless(value),
        ("core", "hookspath") => matches!(value, "" | "/dev/null"),
        ("core", "pager" | "editor" | "askpass")
        | ("sequence", "editor")
        | ("diff", "external")
        | ("interactive", "difffilter") => Hijack::Command.is_harmless(value),
        ("pager", _) => is_boolean(value) || Hijack::Command.is_harmless(value),
        ("core", "fsmonitor") => is_boolean(value),
        // An option can name a program too, as in `-c core.pager=…` or `rebase --exec …`.
        ("alias", _) => {
            !value.starts_with(['!', '-', '"', '\''])
                && !["exec", " -x", "-pack", "foreach", "bisect run", "cmd", "config", " -O"]
                    .iter()
                    .any(|word| value.contains(word))
        }
        ("credential", "helper") => {
            matches!(value.split(' ').next(), Some("" | "cache" | "store" | "osxkeychain"))
                && !value.contains([';', '|', '&', '$', '`', '\n'])
        }
        ("filter", _) if key.starts_with("filter.lfs.") => {
            is_boolean(value) || LFS_FILTERS.contains(&value)
        }
        ("remote" | "submodule", "url" | "pushurl") | ("branch", "remote" | "pushremote") => {
            !value.starts_with('-') && !value.split('/').next().is_some_and(|s| s.contains("::"))
        }
        ("submodule", "update") => !value.starts_with('!'),
        ("protocol", "allow") => key == "protocol.file.allow" || value == "never",
        ("url", _) => !key.contains("::"),
        _ => {
            SECTIONS.contains(&section)
                || KEYS.iter().any(|(known, names)| *known == section && names.contains(&name))
        }
    }
}

/// The same for a `GIT_CONFIG_KEY_n`, or for the quoted settings of `GIT_CONFIG_PARAMETERS`.
pub(crate) fn git_variable_is_harmless(text: &str) -> bool {
    /// A key's value is in another variable. No key that can run something is harmless with this.
    const WORST_VALUE: &str = "!ext::";
    let Some(quoted) = text.strip_prefix('\'') else {
        return git_setting_is_harmless(text, WORST_VALUE);
    };
    quoted.strip_suffix('\'').unwrap_or(quoted).split("' '").all(|setting| {
        let pair = setting.split_once("'='").or(setting.split_once('='));
        let (key, value) = pair.unwrap_or((setting, ""));
        ![key, value].iter().any(|part| part.contains('\'')) && git_setting_is_harmless(key, value)
    })
}

fn is_boolean(value: &str) -> bool {
    ["", "true", "false", "yes", "no", "on", "off", "0", "1"]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(value))
}

const LFS_FILTERS: &[&str] =
    &["git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process"];

/// Sections in which no key names a program.
#[rustfmt::skip]
const SECTIONS: &[&str] = &[
    "add", "advice", "am", "apply", "author", "blame", "branch", "checkout", "clean", "color",
    "column", "commit", "commitgraph", "committer", "feature", "fetch", "format", "fsck", "gitflow",
    "github", "grep", "gui", "i18n", "index", "log", "mailmap", "notes", "pack", "pretty", "pull",
    "push", "rebase", "repack", "rerere", "reset", "revert", "safe", "sparse", "stash", "status",
    "tag", "transfer", "user", "versionsort", "worktree",
];

#[rustfmt::skip]
const KEYS: &[(&str, &[&str])] = &[
    ("core", &[
        "abbrev", "autocrlf", "bare", "bigfilethreshold", "checkstat", "commentchar", "commitgraph",
        "compression", "eol", "excludesfile", "filemode", "fscache", "ignorecase",
        "logallrefupdates", "longpaths", "multipackindex", "precomposeunicode", "preloadindex",
        "quotepath", "repositoryformatversion", "safecrlf", "sharedrepository", "sparsecheckout",
        "sparsecheckoutcone", "splitindex", "symlinks", "trustctime", "untrackedcache", "whitespace",
    ]),
    ("credential", &["username", "usehttppath", "interactive"]),
    ("diff", &[
        "algorithm", "binary", "colormoved", "colormovedws", "context", "ignoresubmodules",
        "indentheuristic", "mnemonicprefix", "noprefix", "relative", "renamelimit", "renames",
        "submodule", "tool", "wordregex", "wserrorhighlight", "xfuncname",
    ]),
    ("extensions", &["objectformat", "partialclone", "refstorage", "relativeworktrees", "worktreeconfig"]),
    ("gc", &["aggressivedepth", "aggressivewindow", "auto", "autodetach", "autopacklimit"]),
    ("gpg", &["format", "allowedsignersfile"]),
    ("help", &["autocorrect"]),
    ("http", &[
        "extraheader", "lowspeedlimit", "lowspeedtime", "postbuffer", "proxy", "sslcainfo",
        "sslverify", "version",
    ]),
    ("init", &["defaultbranch"]),
    ("lfs", &["access", "fetchexclude", "fetchinclude", "locksverify", "repositoryformatversion"]),
    ("maintenance", &["auto", "strategy"]),
    ("merge", &[
        "autostash", "conflictstyle", "directoryrenames", "ff", "log", "name", "renamelimit",
        "renames", "renormalize", "stat", "tool",
    ]),
    ("protocol", &["version"]),
    ("receive", &["denycurrentbranch", "denydeletes", "denynonfastforwards"]),
    ("remote", &[
        "fetch", "gh-resolved", "mirror", "partialclonefilter", "promisor", "prune", "prunetags",
        "push", "pushdefault", "tagopt",
    ]),
    ("submodule", &["active", "branch", "fetchjobs", "ignore", "path", "recurse", "shallow"]),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_harmless_setting_has_a_twin_that_runs_code() {
        for (key, harmless, running) in [
            ("core.pager", "cat", "/tmp/x.sh"),
            ("core.hooksPath", "/dev/null", "cat"),
            ("core.fsmonitor", "false", "./watch"),
            ("alias.st", "status -sb", "!sh x"),
            ("alias.r", "rebase -i", "rebase --exec ./x"),
            ("credential.helper", "cache --timeout 60", "!./x"),
            ("filter.lfs.process", "git-lfs filter-process", "git-lfs filter-process; ./x"),
            ("remote.origin.url", "git@git.example:a/b.git", "ext::sh x"),
            ("submodule.a.update", "checkout", "!./x"),
        ] {
            assert!(git_setting_is_harmless(key, harmless), "{key}={harmless}");
            assert!(!git_setting_is_harmless(key, running), "{key}={running}");
        }
    }

    #[test]
    fn only_listed_keys_are_harmless() {
        for key in ["user.name", "branch.a.b.merge", "remote.origin.fetch", "core.fileMode"] {
            assert!(git_setting_is_harmless(key, "x"), "{key}");
        }
        for key in ["include.path", "diff.a.textconv", "core.worktree", "new.section", ""] {
            assert!(!git_setting_is_harmless(key, "x"), "{key}");
        }
    }
}
