//! From actions to effects to a decision.

use belljar_event::{Action, Decision, RuleMatch};
use belljar_shell::{Effect, Machine, Target};

use crate::{Facts, Mode, RuleSettings, rule};

/// Judges the actions of one tool call together.
pub fn judge(actions: &[Action], facts: &dyn Facts, settings: &RuleSettings) -> Decision {
    let mut matches = Vec::new();
    for effect in actions.iter().flat_map(|action| effects(action, facts)) {
        let own = |target: &Target| {
            facts.own_paths().iter().any(|path| target.is_within(&path.to_string_lossy()))
        };
        let (rule, subject) = match &effect {
            Effect::Write { target, .. } | Effect::Delete { target } if own(target) => {
                (&rule::SELF_PROTECTION, target.to_string())
            }
            Effect::NotUnderstood { why } => (&rule::NOT_UNDERSTOOD, why.clone()),
            _ => continue,
        };
        let mode = settings.mode(rule);
        if mode.value != Mode::Off {
            matches.push(RuleMatch {
                rule: rule.id.to_owned(),
                verdict: mode.value.verdict(),
                subject,
                reason: format!("This {effect}."),
                layer: mode.layer,
            });
        }
    }
    matches.sort_by_key(|matched| std::cmp::Reverse(matched.verdict));
    Decision { verdict: matches.first().map(|first| first.verdict).unwrap_or_default(), matches }
}

/// What an action would do. With [`belljar_shell::NoFiles`], it needs no file system.
pub fn effects(action: &Action, machine: &dyn Machine) -> Vec<Effect> {
    let target = |path: &str| Target::named(path, machine);
    vec![match action {
        Action::Read { path } => Effect::Read { target: target(path) },
        Action::Write { path, content: text } | Action::Edit { path, new: text, .. } => {
            Effect::Write { target: target(path), text: Some(text.clone()), from: Vec::new() }
        }
        Action::Delete { path } => Effect::Delete { target: target(path) },
        Action::List { .. } => return Vec::new(),
        _ => Effect::NotUnderstood { why: "this kind of call is not analysed".to_owned() },
    }]
}
