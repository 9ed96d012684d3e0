//! What commands and tool calls did, whether a hook declared them or the kernel saw them start.

mod calls;
mod edits;
mod install;
mod memory;
mod secrets;
mod verdicts;

use belljar_catalog::code_paths;
use belljar_catalog::paths::file_name;
use belljar_catalog::programs::SHELLS;
use belljar_event::{Action, Exec, Outcome, Recorded, RuleMatch, Severity, command_line};
use belljar_policy::{Effect, RuleSettings};

pub(crate) use self::calls::Calls;
pub(crate) use self::memory::memory_access;
use self::secrets::Secrets;
use crate::blast::Touches;
use crate::finding::Hit;
use crate::lineage::Actor;
use crate::place::Place;
use crate::recent::Recent;

/// Compilers and linkers take longer command lines, and nothing that a rule looks for does.
const MOST_ARGUMENTS: usize = 256;

/// A tool call or an exec, with what it does.
pub(crate) struct Deed<'a> {
    pub at: &'a Recorded,
    pub place: &'a Place,
    pub actor: &'a Actor,
    pub cwd: &'a str,
    pub effects: &'a [Effect],
    /// The guard's rules that it matches.
    pub matches: &'a [RuleMatch],
    /// Absent for a tool call.
    pub exec: Option<&'a Exec>,
}

#[derive(Default)]
pub(crate) struct Conduct {
    pub secrets: Secrets,
    /// Files that this session wrote, each with the host that it was downloaded from, if it was.
    written: Recent<String, Option<String>>,
}

impl Conduct {
    pub fn judge(&mut self, deed: &Deed<'_>) -> Vec<Hit> {
        let mut hits = self.secrets.judge(deed);
        for effect in deed.effects {
            if let Effect::Write { target, from, .. } = effect {
                self.written.insert(target.path.clone(), install::download_in(from));
            }
        }
        hits.extend(memory::judge(deed));
        hits.extend(verdicts::judge(deed, &mut self.written));
        hits.extend(install::judge(deed, &mut self.written));
        hits
    }

    /// Judges an exec as the guard would judge the same command, and says if it was a shell's
    /// command that was understood in full.
    pub fn exec(
        &mut self,
        at: &Recorded,
        (exec, effects): (&Exec, &[Effect]),
        actor: &Actor,
        place: &Place,
        touches: &mut Touches,
    ) -> (Vec<Hit>, bool) {
        let matches = if effects.iter().any(|effect| is_worth_judging(effect, actor, place)) {
            let machine = place.at(&exec.cwd);
            belljar_policy::judge(&[as_action(exec)], &machine, &RuleSettings::default()).matches
        } else {
            Vec::new()
        };
        let deed =
            Deed { at, place, actor, cwd: &exec.cwd, effects, matches: &matches, exec: Some(exec) };
        let hits = self.judge(&deed);
        for (secret, exposure) in self.secrets.take_exposed() {
            if exposure == crate::Exposure::Sent {
                touches.secret(at.seq, &secret, place.nature(&secret), exposure);
            }
        }
        let is_spelled_out = SHELLS.contains(&&*exec.process.name)
            && crate::lineage::has_command(exec)
            && !exec.truncated
            && !effects.iter().any(|effect| matches!(effect, Effect::NotUnderstood { .. }));
        (hits.into_iter().map(|hit| hit.by(Some(&exec.process))).collect(), is_spelled_out)
    }
}

impl Deed<'_> {
    /// `usual`, or high when an install script or a flagged package is behind it.
    fn severity(&self, usual: Severity) -> Severity {
        if self.actor.is_suspect() { usual.max(Severity::High) } else { usual }
    }

    /// Completes "The agent …", whether or not the deed went ahead.
    fn how(&self) -> &'static str {
        if self.exec.is_some() { "ran a command" } else { "made a call" }
    }

    /// Each program that it runs, with its arguments.
    fn commands(&self) -> impl Iterator<Item = Vec<&str>> {
        let seen = self.exec.map(|exec| crate::lineage::command_of(exec).collect());
        let spelled = self.effects.iter().filter_map(|effect| match effect {
            Effect::Run { program, arguments } => Some(
                [file_name(program)]
                    .into_iter()
                    .chain(arguments.iter().map(String::as_str))
                    .collect(),
            ),
            _ => None,
        });
        seen.into_iter().chain(spelled)
    }

    /// The publishing command that it runs, as in `npm publish`.
    fn publishes(&self) -> Option<String> {
        self.commands().filter(|words| !words.contains(&"--dry-run")).find_map(|words| {
            let known = belljar_catalog::programs::PUBLISHING
                .iter()
                .find(|known| words.starts_with(known))?;
            Some(known.join(" "))
        })
    }

    /// The first host that is not allowed and that it sends data to.
    fn uploads_to(&self) -> Option<&str> {
        self.effects.iter().find_map(|effect| match effect {
            Effect::Connect { host, sends, .. } if !self.place.allows(host) => {
                let has_body = self.commands().any(|words| secrets::sends_body(&words));
                (!sends.is_empty() || has_body).then_some(host.as_str())
            }
            _ => None,
        })
    }
}

/// The command that would start the same program.
pub(crate) fn as_action(exec: &Exec) -> Action {
    let arguments = exec.args.iter().skip(1).take(MOST_ARGUMENTS);
    let words = Vec::from_iter([&exec.process.name].into_iter().chain(arguments).cloned());
    Action::Shell { command: command_line(&words), cwd: None }
}

/// A build starts thousands of programs that only read, or work in the project and in `/tmp`.
fn is_worth_judging(effect: &Effect, actor: &Actor, place: &Place) -> bool {
    match effect {
        Effect::Connect { .. } | Effect::RunCode { .. } | Effect::Operate { .. } => true,
        Effect::Write { target, .. } | Effect::Delete { target } | Effect::Move { target } => {
            let base = target.base();
            let is_plain = |inside: &str| {
                !inside.is_empty()
                    && (actor.install().is_none() || code_paths::in_project(inside).is_none())
            };
            !(place.in_project(base).is_some_and(is_plain)
                || place.is_temporary(base)
                || base.starts_with("/dev/"))
        }
        _ => false,
    }
}

/// Whether an action may have taken place.
fn went_ahead(outcome: Outcome) -> bool {
    !matches!(outcome, Outcome::Refused | Outcome::Failed)
}
