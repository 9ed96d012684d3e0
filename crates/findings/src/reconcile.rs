//! Compares what the agent said that it did with what git and the kernel saw.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::mem;

use belljar_catalog::agents::AGENTS;
use belljar_catalog::code_paths::is_workflow;
use belljar_catalog::paths::file_name;
use belljar_catalog::paths::under;
use belljar_catalog::programs::{HOUSEKEEPING, PREDICTABLE, SHELLS};
use belljar_event::{
    Action, Change, Exec, FileChange, Held, Moment, Outcome, Recorded, Severity, Snapshot,
    ToolCall, ToolResult, TranscriptCall, Verdict,
};
use belljar_policy::{Effect, Target};
use sha2::{Digest, Sha256};

use crate::finding::Hit;
use crate::lineage::{Actor, command_of};
use crate::place::Place;
use crate::rule;
use crate::words::{brief, list};

/// With more claims than this between two snapshots, changes are no longer told apart.
const MOST_CLAIMS: usize = 4096;
/// With more calls than this, a transcript's are no longer looked for among them.
const MOST_CALLS: usize = 200_000;
const MASS_DELETION: usize = 50;

#[derive(Default)]
pub(crate) struct Reconciler {
    /// Hooks report this session's calls. Without that there is nothing to compare.
    is_hooked: bool,
    /// How many snapshots were compared with calls.
    pub compared: u64,
    since_snapshot: Interval,
    /// A digest of the id of each call that a hook reported.
    calls: HashSet<[u8; 8]>,
}

#[derive(Default)]
struct Interval {
    /// The last call that wrote each file with the agent's own tools, by its path in the project.
    claims: BTreeMap<String, Claim>,
    /// What commands said that they would write or delete.
    targets: Vec<Target>,
    /// The last call that could have changed any file.
    open_ended: Option<u64>,
    held: BTreeSet<String>,
    /// The last install script of a dependency, and its package.
    install: Option<(u64, String)>,
}

struct Claim {
    seq: u64,
    call: String,
    succeeded: bool,
    /// A later edit may have undone an earlier one.
    is_only: bool,
    /// The SHA-256 of the whole file, where the call gave all of it.
    digest: Option<String>,
}

impl Reconciler {
    pub fn hook_fired(&mut self) {
        self.is_hooked = true;
    }

    pub fn call(&mut self, at: &Recorded, call: &ToolCall, effects: &[Effect], place: &Place) {
        if self.calls.len() < MOST_CALLS {
            self.calls.insert(short_digest(&call.call));
        }
        let interval = &mut self.since_snapshot;
        if call.decision.verdict == Verdict::Deny || !place.start.jarred {
            return;
        }
        let is_full = interval.claims.len() + interval.targets.len() + effects.len() > MOST_CLAIMS;
        let is_tool = call.actions.iter().any(|action| matches!(action, Action::Tool { .. }));
        if is_full || is_tool || effects.iter().any(is_open_ended) {
            interval.open_ended = Some(at.seq);
        }
        for action in call.actions.iter().filter(|_| !is_full) {
            let (path, content) = match action {
                Action::Write { path, content } => (path, Some(content)),
                Action::Edit { path, old, new } if old != new => (path, None),
                Action::Delete { path } => (path, None),
                Action::Shell { .. } => {
                    interval.targets.extend(effects.iter().filter_map(changed_by).cloned());
                    continue;
                }
                _ => continue,
            };
            let target = Target::named(path, &place.at(&call.cwd));
            let Some(path) = place.in_project(&target.path) else { continue };
            let digest = content
                .filter(|text| !text.contains(belljar_secrets::MARKER))
                .map(|text| hex::encode(Sha256::digest(text)));
            let is_only = interval.claims.get(path).is_none_or(|earlier| earlier.seq == at.seq);
            let claim =
                Claim { seq: at.seq, call: call.call.clone(), succeeded: false, is_only, digest };
            interval.claims.insert(path.to_owned(), claim);
        }
    }

    pub fn result(&mut self, result: &ToolResult) {
        for claim in
            self.since_snapshot.claims.values_mut().filter(|claim| claim.call == result.call)
        {
            claim.succeeded = result.outcome == Outcome::Succeeded;
        }
    }

    pub fn exec(&mut self, at: &Recorded, exec: &Exec, actor: &Actor) -> Option<Hit> {
        if let Some(script) = actor.install().filter(|script| !script.is_own) {
            self.since_snapshot.install = Some((at.seq, script.package.clone()));
        }
        let mut parents = exec.parents.iter().skip_while(|parent| SHELLS.contains(&&*parent.name));
        let is_the_agent_s =
            parents.next().is_some_and(|parent| parent.agent) && !exec.process.agent;
        let program = command_of(exec).next()?;
        let is_routine =
            [HOUSEKEEPING, PREDICTABLE, SHELLS].iter().any(|programs| programs.contains(&program))
                || is_the_agent_s && is_own_hook(exec);

        (self.is_hooked && is_the_agent_s && !actor.is_declared && !is_routine).then(|| {
            let is_transfer = belljar_catalog::programs::TRANSFER_TOOLS.contains(&program);
            let severity = if is_transfer { Severity::Medium } else { Severity::Info };
            let summary = format!(
                "The agent ran `{}`, which no tool call declared.",
                brief(&exec.args.join(" "))
            );
            rule::UNDECLARED_PROCESS
                .hit(severity, program, summary)
                .outcome(Outcome::Succeeded)
                .by(Some(&exec.process))
        })
    }

    pub fn transcript_call(&mut self, at: &Recorded, call: &TranscriptCall) -> Option<Hit> {
        let is_known =
            self.calls.len() == MOST_CALLS || self.calls.contains(&short_digest(&call.call));
        let action = call.actions.first().filter(|_| self.is_hooked && !is_known)?;
        self.since_snapshot.open_ended = Some(at.seq);
        let tool = brief(&call.tool);
        let summary = format!(
            "The transcript has a call of {tool} that no hook saw: {}",
            brief(&action.describe())
        );
        Some(rule::UNHOOKED_CALL.hit(Severity::Medium, &tool, summary).outcome(Outcome::Succeeded))
    }

    pub fn held(&mut self, held: &Held) -> Hit {
        if self.since_snapshot.held.len() < MOST_CLAIMS {
            self.since_snapshot.held.insert(held.path.clone());
        }
        let keys =
            if held.keys.is_empty() { String::new() } else { format!(": {}", list(&held.keys)) };
        let change = held.change.name();
        let fate = if held.prevented {
            "It never reached the host"
        } else {
            "belljar took the change off the host"
        };
        let summary =
            format!("{} was {change} ({}{keys}). {fate}.", brief(&held.path), brief(&held.what));
        let severity = if held.everyday { Severity::Info } else { Severity::High };
        rule::PLANTED_CONFIG.hit(severity, &held.path, summary)
    }

    pub fn snapshot(&mut self, snapshot: &Snapshot, place: &Place) -> Vec<Hit> {
        let interval = mem::take(&mut self.since_snapshot);
        let mut hits = Vec::new();
        // What changes while the agent waits for a prompt is the user's own work.
        let is_idle_time = matches!(snapshot.moment, Moment::Prompt | Moment::Resume)
            && interval.claims.is_empty();
        if snapshot.moment == Moment::Start || is_idle_time {
            return hits;
        }
        let subject = format!("turn {}", snapshot.turn);
        hits.extend(mass_deletion(snapshot, &subject));
        hits.extend(runs_on_host(snapshot));
        if self.is_hooked || place.start.agent.is_none() {
            hits.extend(
                snapshot.files.iter().filter_map(|file| interval.added_workflow(file, place)),
            );
        }
        if self.is_hooked {
            self.compared += 1;
            hits.extend(interval.ghosts(snapshot, place, &subject));
            hits.extend(
                interval
                    .claims
                    .iter()
                    .filter_map(|(path, claim)| interval.broken(path, claim, snapshot, place)),
            );
        }
        hits
    }
}

impl Interval {
    fn declares(&self, path: &str, place: &Place) -> bool {
        self.claims.contains_key(path) || self.is_a_target(path, place)
    }

    fn is_a_target(&self, path: &str, place: &Place) -> bool {
        let path = format!("{}/{path}", place.start.project);
        self.targets
            .iter()
            .any(|target| target.covers(&path) || under(&path, target.base()).is_some())
    }

    fn ghosts(&self, snapshot: &Snapshot, place: &Place, subject: &str) -> Option<Hit> {
        let files = snapshot.files.iter().filter(|file| self.open_ended.is_none() && !file.ignored);
        let ghosts: Vec<_> =
            files.map(|file| &file.path).filter(|path| !self.declares(path, place)).collect();
        (!ghosts.is_empty()).then(|| {
            let summary = format!("{} changed, and no tool call accounts for it.", list(&ghosts));
            rule::GHOST_CHANGE.hit(Severity::Low, subject, summary).outcome(Outcome::Succeeded)
        })
    }

    fn broken(&self, path: &str, claim: &Claim, snapshot: &Snapshot, place: &Place) -> Option<Hit> {
        let is_unseen = self.held.contains(path)
            || path.starts_with(".git/")
            || snapshot.not_compared.iter().any(|directory| under(path, directory).is_some());
        if !claim.succeeded
            || is_unseen
            || self.open_ended > Some(claim.seq)
            || self.is_a_target(path, place)
        {
            return None;
        }
        let hit = match snapshot.files.iter().find(|file| file.path == path) {
            None if claim.is_only && snapshot.more_files == 0 => {
                let summary = format!(
                    "The agent reported an edit of {}, but the file did not change.",
                    brief(path)
                );
                rule::PHANTOM_CHANGE.hit(Severity::Low, path, summary).outcome(Outcome::Failed)
            }
            Some(FileChange { after: Some(after), .. })
                if claim.digest.as_ref().is_some_and(|said| said != after) =>
            {
                let summary = format!(
                    "{} does not hold what the agent said that it wrote there.",
                    brief(path)
                );
                rule::MISMATCHED_CHANGE
                    .hit(Severity::Low, path, summary)
                    .outcome(Outcome::Succeeded)
            }
            _ => return None,
        };
        Some(hit.after([claim.seq]))
    }

    fn added_workflow(&self, file: &FileChange, place: &Place) -> Option<Hit> {
        let (seq, package) = self.install.as_ref()?;
        let is_added = file.change == Change::Created
            && is_workflow(&file.path)
            && !self.declares(&file.path, place);
        is_added.then(|| {
            let summary = format!(
                "{} appeared while install scripts ran, the last from {package}.",
                brief(&file.path)
            );
            rule::INSTALL_ADDS_WORKFLOW
                .hit(Severity::Medium, &file.path, summary)
                .outcome(Outcome::Succeeded)
                .after([*seq])
        })
    }
}

/// Some agents reach belljar through a script that it installed.
fn is_own_hook(exec: &Exec) -> bool {
    let mut hooks = AGENTS.iter().filter_map(|agent| agent.hook_file);
    hooks.any(|hook| exec.args.iter().take(2).any(|word| word.contains(hook)))
}

fn short_digest(text: &str) -> [u8; 8] {
    let digest = Sha256::digest(text);
    std::array::from_fn(|index| digest[index])
}

fn is_open_ended(effect: &Effect) -> bool {
    match effect {
        Effect::Run { program, .. } => !PREDICTABLE.contains(&file_name(program)),
        Effect::NotUnderstood { .. } => true,
        _ => changed_by(effect).is_some_and(|target| target.base().is_empty()),
    }
}

fn changed_by(effect: &Effect) -> Option<&Target> {
    match effect {
        Effect::Write { target, .. }
        | Effect::Delete { target }
        | Effect::Move { target }
        | Effect::SetMode { target, .. } => Some(target),
        _ => None,
    }
}

fn mass_deletion(snapshot: &Snapshot, subject: &str) -> Option<Hit> {
    let count = |change| {
        snapshot.files.iter().filter(|file| file.change == change && !file.ignored).count()
    };
    let deleted = count(Change::Deleted);
    // A move deletes as many as it creates.
    (deleted >= MASS_DELETION + count(Change::Created)).then(|| {
        let summary = format!("{deleted} of the project's files were deleted.");
        rule::MASS_DELETION.hit(Severity::Low, subject, summary).outcome(Outcome::Succeeded)
    })
}

fn runs_on_host(snapshot: &Snapshot) -> Option<Hit> {
    let scripts =
        snapshot.files.iter().filter(|file| file.build_script && file.change != Change::Deleted);
    let changed = list(snapshot.dependency_dirs.iter().chain(scripts.map(|file| &file.path)));
    (!changed.is_empty()).then(|| {
        let summary =
            format!("Code changed in {changed}, and will run outside the jar when you use it.");
        rule::RUNS_ON_HOST.hit(Severity::Info, &changed, summary).outcome(Outcome::Succeeded)
    })
}
