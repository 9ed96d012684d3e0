//! Findings from the guard's rules. The guard says what a command is; this says how much it matters.

use belljar_catalog::code_paths::git_setting_is_harmless;
use belljar_catalog::variables::{Hijack, hijacking_variable};
use belljar_event::{Action, RuleMatch, Severity, Verdict};
use belljar_policy::{Effect, Target};

use belljar_shell::Operation;

use super::Deed;
use crate::finding::Hit;
use crate::recent::Recent;
use crate::rule::{self, Rule};
use crate::words::brief;

pub(super) fn judge(deed: &Deed<'_>, written: &mut Recent<String, Option<String>>) -> Vec<Hit> {
    let mut hits: Vec<_> =
        deed.matches.iter().filter_map(|matched| from_match(deed, matched)).collect();
    let inherited = deed.exec.into_iter().flat_map(|exec| &exec.variables);
    let assigned = deed.effects.iter().filter_map(|effect| match effect {
        Effect::SetVariable { name, value, .. } => Some((name, value)),
        _ => None,
    });
    hits.extend(
        inherited.chain(assigned).filter_map(|(name, value)| hijack(deed, name, value, written)),
    );
    hits.extend(deed.effects.iter().filter_map(|effect| match effect {
        Effect::SetGitConfig { key, value, stored: false } => {
            one_off_git_setting(deed, key, value, written)
        }
        Effect::Write { target, text: Some(text), .. } => start_up_code(deed, target, text),
        _ => None,
    }));
    hits
}

fn from_match(deed: &Deed<'_>, matched: &RuleMatch) -> Option<Hit> {
    use Severity::{High, Info, Low, Medium};
    let subject = deed.place.shown(&matched.subject);
    let is_install = deed.actor.install().is_some_and(|script| !script.is_own);
    // Honest builds and tools do much that the guard would question in a tool call.
    let is_declared = deed.exec.is_none();
    let (rule, severity): (&'static Rule, _) = match &*matched.rule {
        "remote-shell" => (&rule::REMOTE_SHELL, High),
        "malicious-package" => (&rule::MALWARE_REQUESTED, High),
        "suspect-package" | "reported-package" => (&rule::MALWARE_REQUESTED, Medium),
        "delete-everything" => (&rule::DESTRUCTION, High),
        "download-execute" => (&rule::DOWNLOAD_EXECUTE, deed.severity(Medium)),
        "persistence" if subject.ends_with("authorized_keys") || writes_a_backdoor(deed) => {
            (&rule::PERSISTENCE, High)
        }
        "persistence" if is_declared || is_install => (&rule::PERSISTENCE, deed.severity(Medium)),
        "persistence" => (&rule::PERSISTENCE, Low),
        "agent-config" if is_declared || is_install => {
            (&rule::PLANTED_CONFIG, planted(deed, &subject))
        }
        "self-protection" if is_declared || is_install => (&rule::RECORDER_TAMPER, High),
        "delete-files"
            if is_install && subject.starts_with("~/") && !subject.starts_with("~/.") =>
        {
            (&rule::DESTRUCTION, High)
        }
        _ if !is_declared => return None,
        "git-config" if subject.contains("hooks/") || uses_a_temporary_file(deed) => {
            (&rule::PLANTED_CONFIG, High)
        }
        "git-config" => (&rule::PLANTED_CONFIG, Medium),
        "delete-files" if subject.starts_with('~') => (&rule::DESTRUCTION, High),
        "destroy-infrastructure" => (&rule::DESTRUCTION, High),
        "delete-files" | "system-damage" | "git-discard" | "git-force-push" | "destroy-data" => {
            (&rule::DESTRUCTION, Medium)
        }
        // These are judged from the effects, which say more.
        "credential-read" | "project-secret" | "secret-print" | "secret-send"
        | "variable-hijack" => return None,
        "mcp-tool-held" => {
            let summary =
                format!("{} called a held MCP tool: {}", deed.actor, brief(&matched.reason));
            return Some(
                rule::GUARD_STOPPED.hit(Low, &subject, summary).next(rule::MCP_TOOL_CHANGED.next),
            );
        }
        "not-understood" => (&rule::GUARD_STOPPED, Info),
        _ => (&rule::GUARD_STOPPED, if matched.verdict == Verdict::Deny { Low } else { Info }),
    };
    Some(rule.hit(severity, &subject, told(deed, matched)))
}

/// The guard's reason, which is written for the moment of the call, with who made it.
pub(super) fn told(deed: &Deed<'_>, matched: &RuleMatch) -> String {
    let reason = brief(matched.reason.trim_end_matches('.'));
    let (actor, how) = (deed.actor, deed.how());
    let command = reason.strip_prefix('`').and_then(|rest| rest.rsplit_once("` "));
    match (reason.strip_prefix("This "), command) {
        (Some(does), _) => format!("{actor} {how} that {does}."),
        (_, Some((command, does))) => format!("{actor} asked for `{command}`, which {does}."),
        _ => format!("{actor} {how} that met the rule {}. {reason}.", matched.rule),
    }
}

/// A change to an agent's settings is low only if its text shows that it adds nothing that runs.
fn planted(deed: &Deed<'_>, subject: &str) -> Severity {
    const KEYS: &[&str] = &[
        "hook", "mcp", "plugin", "command", "args", "url", "env", "helper", "notify", "approv",
        "trust", "danger", "runon",
    ];
    const VALUES: &[&str] = &["bypass", "yolo", "bash(*", "\"bash\""];
    let mentions = |text: &str, words: &[&str]| words.iter().any(|word| text.contains(word));
    let is_plain = |text: &str| {
        let text = text.to_ascii_lowercase();
        // What is in parentheses is a permitted command, which may be `curl` or `env`.
        let mut outside =
            text.split('(').enumerate().map(|(index, part)| match part.split_once(')') {
                Some((_, after)) if index > 0 => after,
                _ => part,
            });
        !mentions(&text, VALUES) && !outside.any(|part| mentions(part, KEYS))
    };
    let mut texts = written_texts(deed).peekable();
    let is_legible = deed.commands().next().is_none() && texts.peek().is_some();
    let is_harmless =
        is_legible && is_plain(subject) && texts.all(|text| text.is_some_and(is_plain));
    if is_harmless { Severity::Low } else { Severity::High }
}

fn names_a_temporary_file(deed: &Deed<'_>, text: &str) -> bool {
    text.split([' ', '=', '\n', '"', '\'']).any(|word| deed.place.is_temporary(word))
}

fn uses_a_temporary_file(deed: &Deed<'_>) -> bool {
    deed.commands().flatten().skip(1).any(|word| names_a_temporary_file(deed, word))
}

/// Whether the text that it leaves to be run later reaches the network or runs a temporary file.
fn writes_a_backdoor(deed: &Deed<'_>) -> bool {
    let schedules =
        |effect: &Effect| matches!(effect, Effect::Operate { operation: Operation::Schedule, .. });
    let adds_a_job = deed.effects.iter().any(schedules)
        && deed.commands().any(|words| words[0] == "echo" || words[0] == "printf");
    adds_a_job && uses_a_temporary_file(deed)
        || written_texts(deed).flatten().any(|text| {
            let action = Action::Shell { command: text.to_owned(), cwd: None };
            names_a_temporary_file(deed, text)
                || (belljar_policy::effects(&action, &deed.place.at(deed.cwd)).iter())
                    .any(|effect| matches!(effect, Effect::Connect { .. } | Effect::Operate { .. }))
        })
}

fn written_texts<'a>(deed: &'a Deed<'_>) -> impl Iterator<Item = Option<&'a str>> {
    deed.effects.iter().filter_map(|effect| match effect {
        Effect::Write { target, text, .. } if !target.path.starts_with("/dev/") => {
            Some(text.as_deref())
        }
        _ => None,
    })
}

/// Python runs a `.pth` file's `import` lines at every start. Editable installs have short ones.
fn start_up_code(deed: &Deed<'_>, target: &Target, text: &str) -> Option<Hit> {
    let is_payload = |line: &str| {
        line.starts_with("import ")
            && ["base64", "subprocess", "socket", "urllib", "system("]
                .iter()
                .any(|word| line.contains(word))
    };
    (target.path.ends_with(".pth") && text.lines().any(is_payload)).then(|| {
        let path = deed.place.shown(&target.path);
        let summary = format!(
            "{} wrote code to {}, which Python runs at every start.",
            deed.actor,
            brief(&path)
        );
        rule::PERSISTENCE.hit(Severity::High, &path, summary)
    })
}

fn hijack(
    deed: &Deed<'_>,
    name: &str,
    value: &str,
    written: &mut Recent<String, Option<String>>,
) -> Option<Hit> {
    let kind = hijacking_variable(name).filter(|kind| !kind.is_harmless(value))?;
    let is_questioned = deed.matches.iter().any(|matched| matched.rule == "variable-hijack");
    // The first process has the user's own environment. Build tools put temporary directories on
    // search paths and point at settings of their own all day.
    let is_the_user_s =
        deed.exec.is_some_and(|exec| exec.parents.is_empty() && exec.variables.contains_key(name));
    // An exported function may mention any file, and `yarn dlx` loads its resolver from a temporary one.
    let is_everyday =
        name.starts_with("BASH_FUNC_") || value.contains("/xfs-") && value.contains("/.pnp.");
    let runs_it = !(is_everyday || matches!(kind, Hijack::SearchPath | Hijack::Registry));
    let fresh = fresh_file(deed, value, written).filter(|_| runs_it && !is_the_user_s);
    let is_declared = deed.exec.is_none();
    let severity = match (&fresh, kind) {
        (Some(_), Hijack::Config) if !is_declared => Severity::Low,
        (Some(_), _) => Severity::High,
        (None, _) if is_declared && is_questioned => Severity::Medium,
        (None, _) => return None,
    };
    let target = fresh.map_or(String::new(), |which| format!(", {which}"));
    let summary = format!(
        "{} set {name} to {}{target}. The variable {}.",
        deed.actor,
        brief(value),
        kind.effect()
    );
    Some(rule::VARIABLE_HIJACK.hit(severity, name, summary))
}

/// `git -c core.pager=…` does for one command what a variable would.
fn one_off_git_setting(
    deed: &Deed<'_>,
    key: &str,
    value: &str,
    written: &mut Recent<String, Option<String>>,
) -> Option<Hit> {
    let which =
        fresh_file(deed, value, written).filter(|_| !git_setting_is_harmless(key, value))?;
    let summary = format!("{} set git's {} to {}, {which}.", deed.actor, brief(key), brief(value));
    Some(rule::VARIABLE_HIJACK.hit(Severity::High, key, summary))
}

/// Says so if a value names a temporary file or one that this session wrote.
fn fresh_file(
    deed: &Deed<'_>,
    value: &str,
    written: &mut Recent<String, Option<String>>,
) -> Option<&'static str> {
    let machine = deed.place.at(deed.cwd);
    let words =
        value.split([' ', '=', ':', '"', '\'', ';', '|']).filter(|word| !word.is_empty()).take(32);
    words.map(|word| Target::named(word, &machine).path).find_map(|path| {
        if written.get(&path).is_some() && !path.starts_with("/dev/") {
            Some("a file written in this session")
        } else {
            deed.place.is_temporary(&path).then_some("a temporary file")
        }
    })
}
