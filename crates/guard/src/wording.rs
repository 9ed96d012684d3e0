//! What the agent and its user are told about a decision.

use belljar_event::{Decision, Layer, RuleMatch, Verdict, command_line};
use belljar_policy::config::{Config, PROJECT_FILE, SYSTEM_FILE};
use belljar_policy::{Exception, Rule};

use crate::judge::GUARD_ERROR;

/// How many of a call's matches are spelled out, and how many characters of each.
pub(crate) const MATCHES: usize = 3;
const LENGTH: usize = 600;

pub struct Wording<'a> {
    pub config: &'a Config,
    /// The user's configuration file, as they would write it.
    pub user_file: &'a str,
}

impl Wording<'_> {
    /// Empty for a call that goes ahead. `code` is what `belljar allow --once` takes.
    pub fn decision(&self, decision: &Decision, code: Option<&str>) -> String {
        if let Some(failure) = decision.matches.first().filter(|it| it.rule == GUARD_ERROR) {
            return failed(&failure.reason, decision.verdict);
        }
        let stops = || decision.matches.iter().filter(|it| it.verdict != Verdict::Allow);
        let Some(first) = stops().next() else { return String::new() };
        let mut lines = vec![match (decision.verdict, first.verdict) {
            (Verdict::Ask, _) => "belljar asks before this call.".to_owned(),
            (_, Verdict::Ask) => {
                "belljar refused this call: it needs the user's consent, and cannot ask here."
                    .into()
            }
            _ => "belljar refused this call.".to_owned(),
        }];
        let mut described = Vec::new();
        for matched in stops().take(MATCHES) {
            lines.push(format!("Rule {}: {}", matched.rule, tidy(&matched.reason)));
            if let Some(rule) = Rule::find(&matched.rule).filter(|rule| !described.contains(rule)) {
                lines.push(format!("Why: {}", rule.reason));
                lines.push(format!("Safer: {}", rule.safer));
                described.push(rule);
            }
        }
        if decision.verdict == Verdict::Deny {
            lines.push(
                "Do not work around this. If the call is needed, show the user this message."
                    .into(),
            );
            lines.extend(code.map(|code| {
                format!("To allow it once, they run this in their own terminal: belljar allow --once {code}")
            }));
        }
        for remedy in stops().take(MATCHES).map(|matched| self.remedy(matched)) {
            if !lines.contains(&remedy) {
                lines.push(remedy);
            }
        }
        lines.join("\n")
    }

    /// The narrowest change to the configuration that would let this match through.
    pub fn remedy(&self, matched: &RuleMatch) -> String {
        if Rule::find(&matched.rule).is_some_and(|rule| rule.exception == Exception::Package) {
            return format!(
                "If the report is wrong, the user can run: {}",
                exact_override(&matched.subject)
            );
        }
        let source = self.source(&matched.rule, matched.layer);
        let line = Rule::find(&matched.rule).and_then(|rule| rule.narrow_override(matched));
        match (matched.layer, line.as_ref().and_then(|line| line.split_once("] "))) {
            (Layer::System, _) => format!("Only an administrator can lift this, in {source}."),
            (Layer::BuiltIn | Layer::User, Some((table, setting))) => {
                let file = self.user_file;
                format!(
                    "To allow it from now on, put this under {table}] in {file}: {}",
                    tidy(setting)
                )
            }
            _ => format!("To allow it from now on, change {source}."),
        }
    }

    /// The file, and the line where it can be told, at which `layer` sets a rule.
    pub fn source(&self, rule: &str, layer: Layer) -> String {
        let entries = match rule {
            "custom-path" => ["paths.ask", "paths.shadow", "paths.deny"].as_slice(),
            "custom-host" => &["network.deny"],
            "custom-command" => &["commands.ask", "commands.deny"],
            _ => &[],
        };
        let mode = format!("rules.{rule}");
        let in_layer = self.config.applied.iter().filter(|it| it.origin.layer == layer);
        let mut candidates =
            in_layer.filter(|it| it.key == mode || entries.contains(&it.key.as_str()));
        match (candidates.next(), candidates.next(), layer) {
            (Some(only), None, _) => only.origin.to_string(),
            (_, _, Layer::BuiltIn) => "the built-in default".to_owned(),
            (_, _, Layer::System) => SYSTEM_FILE.to_owned(),
            (_, _, Layer::Project) => PROJECT_FILE.to_owned(),
            (_, _, Layer::User | Layer::Flags) => self.user_file.to_owned(),
        }
    }
}

/// The command that lets one version of a package through.
fn exact_override(package: &str) -> String {
    let has_version = package.match_indices('@').any(|(at, _)| !package[..at].ends_with(':'));
    let package = tidy(package) + if has_version { "" } else { "@VERSION" };
    format!("belljar intel add {} --benign --reason WHY", command_line(&[package]))
}

/// For a call that could not be judged.
pub(crate) fn failed(cause: &str, verdict: Verdict) -> String {
    let cause = tidy(cause);
    match verdict {
        Verdict::Allow => format!(
            "belljar could not judge this call, and guard.on_error lets it through: {cause}"
        ),
        _ => format!(
            "belljar refused this call because it could not judge it: {cause}\n\
            If this happens again, show the user this message. `belljar doctor` checks the set-up."
        ),
    }
}

/// One line of bounded length, which cannot drive the terminal that the agent prints it on.
pub(crate) fn tidy(text: &str) -> String {
    let mut line: String =
        text.chars().take(LENGTH).map(|c| if c.is_control() { ' ' } else { c }).collect();
    line.extend(text.chars().nth(LENGTH).map(|_| '…'));
    line
}
