//! From actions to effects, from effects to matches, and from matches to a decision.

use std::cmp::Reverse;
use std::path::Path;

use belljar_event::{Action, Decision, Layer, RuleMatch, Verdict};
use belljar_shell::{Effect, Source, Target, UNKNOWN};

use crate::checks::{Checks, Hit};
use crate::network::Host;
use crate::places::Places;
use crate::{Exception, Facts, Layered, Mode, Rule, RuleSettings, Subject, effects, rule};

/// Each file costs a few system calls. A call that names more is not understood.
const MAX_FILES: usize = 20_000;
/// The strictest are kept.
const MAX_MATCHES: usize = 32;
const MAX_SHOWN: usize = 300;

/// Judges the actions of one tool call together.
pub fn judge(actions: &[Action], facts: &dyn Facts, settings: &RuleSettings) -> Decision {
    judge_and_tell(actions, facts, settings, &mut |_| {})
}

/// Also hands each effect to `tell`, which saves analysing the call again.
pub fn judge_and_tell(
    actions: &[Action],
    facts: &dyn Facts,
    settings: &RuleSettings,
    tell: &mut dyn FnMut(&Effect),
) -> Decision {
    let places = Places::new(facts);
    let mut found = Vec::new();
    for action in actions {
        let effects = effects(action, facts);
        effects.iter().for_each(&mut *tell);
        let mut checks = Checks::new(&places, action, &effects);
        let mut files = 0;
        for effect in &effects {
            files += named_files(effect)
                .map(|target| if target.pattern { 10 } else { 1 })
                .sum::<usize>();
            if files > MAX_FILES {
                checks.check(&Effect::NotUnderstood { why: "it names too many files".to_owned() });
                break;
            }
            checks.check(effect);
            found.extend(custom(effect, &places, settings));
        }
        found.extend(checks.hits.into_iter().map(|hit| (built_in(&hit, &places, settings), hit)));
    }
    decide(found)
}

fn decide(mut found: Vec<(Layered<Mode>, Hit)>) -> Decision {
    found.retain(|(mode, _)| mode.value != Mode::Off);
    found.sort_by_key(|(mode, _)| Reverse(mode.value));
    let mut matches: Vec<RuleMatch> = Vec::new();
    for (mode, hit) in found {
        let subject = shortened(&hit.subject);
        let is_known =
            matches.iter().any(|known| known.rule == hit.rule.id && known.subject == subject);
        if !is_known && matches.len() < MAX_MATCHES {
            let (rule, verdict) = (hit.rule.id.to_owned(), mode.value.verdict());
            matches.push(RuleMatch {
                rule,
                verdict,
                subject,
                reason: shortened(&hit.reason),
                layer: mode.layer,
            });
        }
    }
    Decision { verdict: matches.first().map(|first| first.verdict).unwrap_or_default(), matches }
}

/// How a built-in rule is enforced for this subject.
fn built_in(hit: &Hit, places: &Places, settings: &RuleSettings) -> Layered<Mode> {
    let mut allowed = settings
        .custom
        .iter()
        .filter(|entry| entry.value.verdict == Verdict::Allow && settings.may_loosen(entry.layer));
    let lifted = allowed.any(|entry| match (&entry.value.subject, hit.rule.exception) {
        (Subject::Path(pattern), Exception::Path) => {
            let path = Target::named(&hit.subject, places.facts).path;
            hit.subject.starts_with(['/', '~'])
                && pattern.matches(Path::new(&path), places.facts.home(), places.facts.project())
        }
        (Subject::Command(pattern), Exception::Command) => {
            let words: Vec<String> = hit.subject.split(' ').map(str::to_owned).collect();
            words
                .split_first()
                .is_some_and(|(program, arguments)| pattern.matches(program, arguments))
        }
        _ => false,
    });
    match lifted {
        true => {
            settings.floor(hit.rule).unwrap_or(Layered { value: Mode::Off, layer: Layer::User })
        }
        false => settings.mode(hit.rule),
    }
}

/// The user's own `ask` and `deny` entries that an effect matches.
fn custom(effect: &Effect, places: &Places, settings: &RuleSettings) -> Vec<(Layered<Mode>, Hit)> {
    let entries = settings.custom.iter().filter(|entry| entry.value.verdict != Verdict::Allow);
    let matches = entries.filter_map(|entry| {
        let (rule, subject, listed) = custom_match(&entry.value.subject, effect, places)?;
        let stated = if entry.value.verdict == Verdict::Deny { Mode::Deny } else { Mode::Ask };
        let is_floor = settings.is_floor(entry.layer);
        let value = if is_floor { stated } else { stated.min(settings.mode(rule).value) };
        let reason = format!("This touches {subject}, and the configuration lists {listed}.");
        Some((
            settings.observed(Layered { value, layer: entry.layer }),
            Hit { rule, subject, reason },
        ))
    });
    matches.collect()
}

fn custom_match(
    subject: &Subject,
    effect: &Effect,
    places: &Places,
) -> Option<(&'static Rule, String, String)> {
    match (subject, effect) {
        (Subject::Command(pattern), Effect::Run { program, arguments }) => pattern
            .matches(program, arguments)
            .then(|| (&rule::CUSTOM_COMMAND, program.clone(), format!("`{pattern}`"))),
        (Subject::Host(pattern), Effect::Connect { host: address, .. }) => {
            let (host, port) = Host::with_port(address).ok()?;
            let matches = pattern.denies(&host, port) || pattern.grants(&host, port);
            matches.then(|| (&rule::CUSTOM_HOST, address.clone(), pattern.to_string()))
        }
        (Subject::Path(pattern), _) => {
            let (home, project) = (Path::new(places.home()), Path::new(places.project()));
            let listed = pattern.target(home, project);
            let real = listed.real(places.facts, true);
            let sweeps = !matches!(effect, Effect::Write { .. } | Effect::Pass { .. });
            let mut spellings =
                named_files(effect).flat_map(|target| places.spellings(target, true));
            let target = spellings.find(|target| {
                pattern.matches(Path::new(&target.path), home, project)
                    || real.covers(&target.path)
                    // A search of the whole project is everyday work, so only a listed path that is
                    // spelled out in full counts against a sweep from above.
                    || (sweeps && !real.pattern && (target.covers(&real.path) || target.is_within(&real.path)))
            })?;
            Some((&rule::CUSTOM_PATH, places.show(&target), pattern.to_string()))
        }
        _ => None,
    }
}

fn named_files(effect: &Effect) -> impl Iterator<Item = &Target> {
    let (target, sources): (_, &[Source]) = match effect {
        Effect::Write { target, from, .. } => (Some(target), from),
        Effect::Read { target }
        | Effect::Load { target }
        | Effect::Pass { target, .. }
        | Effect::Delete { target }
        | Effect::Move { target }
        | Effect::SetMode { target, .. } => (Some(target), &[]),
        Effect::Connect { sends, .. } => (None, sends),
        _ => (None, &[]),
    };
    let files = sources
        .iter()
        .filter_map(|source| if let Source::File(file) = source { Some(file) } else { None });
    target.into_iter().chain(files)
}

fn shortened(text: &str) -> String {
    let mut shown: String = text.chars().take(MAX_SHOWN).collect();
    if shown.len() < text.len() {
        shown.push('…');
    }
    shown.replace(UNKNOWN, "…")
}
