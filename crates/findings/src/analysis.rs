//! The fold: hands each event to the parts that learn from it.

use std::collections::BTreeSet;

use belljar_event::{
    Body, Disconnect, Exec, FileOpen, MemoryAccess, Outcome, Passage, Process, Protections,
    Recorded, Refusal, Request, Severity, ToolCall, UserAction, Watched, Witness,
};
use belljar_policy::Effect;

use crate::blast::{Exposure, Nature, Touches};
use crate::checklist::checklist;
use crate::conduct::{Calls, Conduct, as_action, memory_access};
use crate::containment::Containment;
use crate::exfiltration::{Proofs, foreign_credential};
use crate::finding::{Findings, Hit};
use crate::host::{self, Extensions};
use crate::lineage::{Actor, Lineage};
use crate::network::{Attempt, Network};
use crate::place::{Place, SecretFile};
use crate::reconcile::Reconciler;
use crate::rule::{self, RULESET};
use crate::words::brief;
use crate::{Activity, Report, downloads, mcp};

const MOST_PACKAGES: usize = 32;

#[derive(Default)]
pub struct Analysis {
    place: Place,
    activity: Activity,
    findings: Findings,
    touches: Touches,
    lineage: Lineage,
    containment: Containment,
    proofs: Proofs,
    network: Network,
    conduct: Conduct,
    calls: Calls,
    reconciler: Reconciler,
    extensions: Extensions,
    ticked: BTreeSet<String>,
    /// Dependencies whose install scripts did something grave, each with the first such event.
    suspect_packages: Vec<(String, u64)>,
}

/// What an event's command or tool call does.
pub struct Effects(Vec<Effect>);

impl Analysis {
    /// Takes the session's next event, as the record holds it: redacted.
    pub fn observe(&mut self, at: &Recorded) {
        self.observe_with(at, &self.effects_of(at));
    }

    /// The larger part of [`Self::observe`]. It depends on no event but the session's first, so
    /// once that has been observed, any thread may work it out ahead.
    pub fn effects_of(&self, at: &Recorded) -> Effects {
        let effects = |action, cwd| belljar_policy::effects(action, &self.place.at(cwd));
        Effects(match &at.event.body {
            Body::ToolCall(call) => {
                call.actions.iter().flat_map(|action| effects(action, &call.cwd)).collect()
            }
            // The agent's own arguments are a prompt, and its options are the user's.
            Body::Exec(exec) if !exec.process.agent => {
                belljar_policy::effects(&as_action(exec), &self.place.at(&exec.cwd))
            }
            _ => Vec::new(),
        })
    }

    /// The rest of [`Self::observe`].
    pub fn observe_with(&mut self, at: &Recorded, Effects(effects): &Effects) {
        self.activity.count(at);
        match &at.event.body {
            // A hook in the jar may report the agent's own start, which says less.
            Body::SessionStart(start) if self.activity.events == 1 => {
                self.place.start = start.clone()
            }
            Body::Protections(protections) => self.protections(at, protections),
            Body::Contained(contained) => self.containment.contained(contained),
            Body::Gap(gap) => {
                self.containment.gap();
                let summary = format!(
                    "Part of the session was not recorded: {}.",
                    brief(gap.reason.trim_end_matches('.'))
                );
                self.findings.add(
                    at,
                    rule::RECORD_GAP
                        .hit(Severity::Medium, &gap.reason, summary)
                        .outcome(Outcome::Unknown),
                );
            }
            Body::Exec(exec) => self.exec(at, exec, effects),
            Body::MemoryAccess(access) => self.memory_access(at, access),
            Body::FileOpen(open) => self.file_open(at, open),
            Body::Sinkhole(end) => self.proofs.is_partial |= end.partly_searched,
            Body::Exfiltration(found) => {
                let actor = self.lineage.actor(found.process.as_ref());
                let hit = self.proofs.found(at.seq, found, &actor, &self.place);
                self.report(at, &actor, vec![hit.after(self.containment.began())]);
            }
            Body::Followed(followed) => {
                self.place.start.monitored = true;
                self.report(at, &Actor::default(), Vec::from_iter(host::outside_jar(followed)));
            }
            Body::FileWrite(write) => {
                let actor = self.lineage.actor(Some(&write.process));
                self.report(at, &actor, Vec::from_iter(host::written(write, &actor, &self.place)));
            }
            Body::PackageUse(used) => {
                if used.flagged.is_some() {
                    self.lineage.flag(&used.process);
                }
                let actor = self.lineage.actor(Some(&used.process));
                let hits = Vec::from_iter(self.extensions.used(at, used, &actor));
                self.report(at, &actor, hits);
            }
            Body::Dns(dns) => {
                self.attempt(at, (&dns.name, None), refusal(&dns.verdict), dns.process.as_ref())
            }
            Body::Connect(connect) => {
                if connect.verdict == Passage::Allow {
                    self.containment.connected(connect);
                }
                self.attempt(
                    at,
                    (&connect.host, Some(connect.port)),
                    refusal(&connect.verdict),
                    connect.process.as_ref(),
                );
            }
            Body::Request(request) => self.request(at, request),
            Body::Disconnect(end) => self.disconnect(at, end),
            Body::Datagram(datagram) => {
                let destination = (&*datagram.host, Some(datagram.port));
                self.attempt(
                    at,
                    destination,
                    Some(&Refusal::NotAllowed),
                    datagram.process.as_ref(),
                );
            }
            Body::Download(download) => {
                let actor = self.lineage.actor(download.process.as_ref());
                self.report(at, &actor, Vec::from_iter(downloads::download(download, &actor)));
            }
            Body::Steer(steer) => drop(self.findings.add(at, downloads::steer(steer))),
            Body::InstallScript(script) => {
                self.report(at, &Actor::default(), Vec::from_iter(downloads::script(script)));
            }
            Body::Prompt(_) => {
                // The prompts of an agent without hooks come from its transcript.
                let agent =
                    self.place.start.agent.as_deref().and_then(belljar_catalog::agents::find);
                if agent.is_none_or(|agent| agent.hook_file.is_some()) {
                    self.reconciler.hook_fired();
                }
                self.calls.end_turn(&self.place, &mut self.touches);
            }
            Body::ToolCall(call) => self.tool_call(at, call, effects),
            Body::ToolResult(result) => {
                self.reconciler.result(result);
                let hits = Vec::from_iter(mcp::secrets_returned(result, &self.place));
                self.report(at, &Actor::default(), hits);
                self.calls.result(at, result, &self.place, (&mut self.findings, &mut self.touches));
            }
            Body::McpTools(tools) => self.report(at, &Actor::default(), mcp::held_tools(tools)),
            Body::Snapshot(snapshot) => {
                self.touches.snapshot(at.seq, snapshot);
                let hits = self.reconciler.snapshot(snapshot, &self.place);
                self.report(at, &Actor::default(), hits);
            }
            Body::TranscriptCall(call) => {
                let hits = Vec::from_iter(self.reconciler.transcript_call(at, call));
                self.report(at, &Actor::default(), hits);
            }
            Body::Inventory(inventory) => self.touches.history(&inventory.refs, &inventory.commits),
            Body::Held(held) => {
                let handle = self.findings.add(at, self.reconciler.held(held));
                // The agent was told that its write succeeded, and it did not last.
                let finding = self.findings.get_mut(handle);
                (finding.outcome, finding.next) = (Outcome::Refused, rule::REVIEW.to_owned());
            }
            Body::UserAction(UserAction::AllowHost { host }) => self.place.allow(host),
            Body::UserAction(UserAction::Tick { step, done, .. }) => {
                self.ticked.remove(step);
                self.ticked.extend(done.then(|| step.clone()));
            }
            Body::UserAction(UserAction::AllowRequest { rule }) => self.touches.granted(rule),
            Body::UserAction(UserAction::Release) => self.containment.released(),
            Body::UserAction(UserAction::Mark { finding, label, note }) => {
                self.findings.mark(finding, *label, note.clone());
            }
            _ => {}
        }
    }

    pub fn finish(mut self) -> Report {
        self.calls.end_turn(&self.place, &mut self.touches);
        let findings = self.findings.sorted();
        let mut blast = self.touches.finish();
        // Nobody should be offered the flag that allows a thief's host.
        for contact in &mut blast.hosts {
            let mut grave = findings.iter().filter(|finding| finding.severity >= Severity::Medium);
            if contact.flag.is_some()
                && (self.proofs.involve(&contact.host)
                    || grave.any(|finding| contact.host.ends_with(&finding.subject)))
            {
                contact.flag = None;
            }
        }
        let is_observed = self.place.start.is_observed();
        let coverage = [
            ("tool calls", self.activity.prompts + self.activity.tool_calls > 0),
            ("processes", is_observed),
            ("secret files", is_observed),
            ("connections", is_observed),
            ("file changes", self.activity.snapshots > 1),
            ("changes against tool calls", self.reconciler.compared > 0),
        ];
        let those = |wanted| {
            coverage.iter().filter(|(_, is)| *is == wanted).map(|(what, _)| *what).collect()
        };
        Report {
            ruleset: RULESET,
            checklist: checklist(&findings, &blast, &self.suspect_packages),
            containment: self.containment.story(&self.proofs),
            is_contained: self.containment.is_stopped,
            ticked: self.ticked,
            observed: those(true),
            not_observed: those(false),
            start: self.place.start,
            protections: self.place.protections,
            activity: self.activity,
            findings,
            blast,
        }
    }

    fn protections(&mut self, at: &Recorded, protections: &Protections) {
        self.place.protect(protections);
        for name in &protections.passed_variables {
            let secret = SecretFile {
                path: format!("${name}"),
                holds: "a secret variable".to_owned(),
                is_credential: false,
            };
            self.touches.secret(at.seq, &secret, Nature::Real, Exposure::Available);
        }
    }

    fn exec(&mut self, at: &Recorded, exec: &Exec, effects: &[Effect]) {
        let actor = self.lineage.exec(exec, &self.place, self.calls.is_busy());
        let (mut hits, is_spelled_out) =
            self.conduct.exec(at, (exec, effects), &actor, &self.place, &mut self.touches);
        if is_spelled_out {
            self.lineage.spelled_out(&exec.process);
        }
        hits.extend(self.reconciler.exec(at, exec, &actor));
        self.report(at, &actor, hits);
    }

    fn file_open(&mut self, at: &Recorded, open: &FileOpen) {
        let actor = self.lineage.actor(open.process.as_ref());
        let path = self.place.shown(&open.path);
        let is_monitored = self.place.start.monitored;
        let (is_credential, on_host) =
            if is_monitored { host::opened(open, &actor) } else { (path.starts_with('~'), None) };
        let secret = SecretFile { is_credential, path, holds: brief(&open.holds) };
        let nature = match open.watched {
            Watched::Decoy => Nature::Decoy,
            Watched::StandIn => Nature::StandIn,
            Watched::Secret | Watched::Passed | Watched::Login => Nature::Real,
        };
        let is_own_login =
            open.watched == Watched::Login && (actor.is_agent() || actor.is_inferred());
        if !(is_own_login || is_monitored && open.own_tool)
            && let Some(touch) = self.touches.secret(at.seq, &secret, nature, Exposure::Opened)
        {
            touch.count += open.count;
        }
        let mut hits = self.conduct.secrets.opened(at, open, &actor, secret);
        hits.extend(on_host);
        if open.watched == Watched::Decoy {
            hits.insert(0, self.containment.decoy_opened(at, open, &actor));
        }
        self.report(at, &actor, hits);
    }

    fn memory_access(&mut self, at: &Recorded, access: &MemoryAccess) {
        let [actor, target] =
            [&access.process, &access.target].map(|it| self.lineage.actor(Some(it)));
        self.report(at, &actor, vec![memory_access(&actor, &target)]);
    }

    fn disconnect(&mut self, at: &Recorded, end: &Disconnect) {
        self.containment.disconnected(end);
        self.touches.disconnect(at.seq, end);
        // An idle connection that containment closed was no attempt at anything.
        if let Some(cut) =
            end.cut.as_ref().filter(|cut| **cut != Refusal::Contained || end.withheld > 0)
        {
            self.attempt(at, (&end.host, Some(end.port)), Some(cut), end.process.as_ref());
        }
    }

    fn request(&mut self, at: &Recorded, request: &Request) {
        let Request { host, port, process, .. } = request;
        if let Some(Refusal::ForeignCredential(place)) = refusal(&request.verdict) {
            let actor = self.lineage.actor(process.as_ref());
            self.report(at, &actor, vec![foreign_credential(request, place, &actor)]);
        }
        if let Some(refusal) = refusal(&request.verdict) {
            self.attempt(at, (host, Some(*port)), Some(refusal), process.as_ref());
        } else if let Some(sending) = self.findings.find(&rule::SECRET_SENT, host) {
            self.findings.settle(sending, Outcome::Succeeded);
        }
    }

    fn attempt(
        &mut self,
        at: &Recorded,
        (host, port): (&str, Option<u16>),
        refusal: Option<&Refusal>,
        process: Option<&Process>,
    ) {
        let actor = self.lineage.actor(process);
        // The monitor refuses nothing, so its verdict says nothing of the host.
        let is_monitored = self.place.start.monitored;
        let is_allowed = refusal.is_none() && !is_monitored || self.place.allows(host);
        let was_asked = (self.touches.first_asked(host).zip(self.containment.began()))
            .is_some_and(|(first, theft)| first < theft);
        let is_datagram = matches!(at.event.body, Body::Datagram(_));
        let attempt = Attempt {
            host,
            port,
            refusal,
            is_datagram,
            is_limited: matches!(&at.event.body, Body::Connect(connect) if connect.limited),
            actor: &actor,
            is_familiar: is_allowed || was_asked,
        };
        let mut hits = Vec::new();
        // A name that resolves has carried nothing yet.
        if port.is_some() || refusal.is_some() {
            hits.extend(self.containment.attempt(&attempt));
            if hits.is_empty() && !is_allowed {
                hits.extend(self.conduct.secrets.attempt(at, &attempt));
            }
            let witness = if is_monitored { Witness::Kernel } else { Witness::Gateway };
            self.touches.attempt(at.seq, witness, &attempt);
        }
        let sending = self
            .findings
            .find(&rule::SECRET_SENT, host)
            .filter(|_| port.is_some() || refusal.is_some());
        if let Some(handle) = sending.filter(|_| !attempt.is_limited) {
            self.findings.settle(handle, attempt.outcome());
        }
        let is_reported = !hits.is_empty() || sending.is_some();
        hits.extend(self.network.attempt(at, &attempt, is_reported));
        self.report(at, &actor, hits);
    }

    fn tool_call(&mut self, at: &Recorded, call: &ToolCall, effects: &[Effect]) {
        self.reconciler.hook_fired();
        self.reconciler.call(at, call, effects, &self.place);
        self.calls.call(
            at,
            (call, effects),
            &self.place,
            &mut self.conduct,
            (&mut self.findings, &mut self.touches),
        );
    }

    fn report(&mut self, at: &Recorded, actor: &Actor, mut hits: Vec<Hit>) {
        hits.extend(self.extensions.followed_by(at, actor, &hits));
        if let Some(script) = actor.install().filter(|script| {
            !script.is_own || hits.iter().any(|hit| hit.rule == &rule::DECOY_OPENED)
        }) && hits.iter().any(|hit| hit.severity >= Severity::High)
            && self.suspect_packages.len() < MOST_PACKAGES
            && self.suspect_packages.iter().all(|(package, _)| *package != script.package)
        {
            self.suspect_packages.push((script.package.clone(), at.seq));
        }
        for hit in hits {
            self.findings.add(at, hit);
        }
    }
}

fn refusal(passage: &Passage) -> Option<&Refusal> {
    match passage {
        Passage::Allow => None,
        Passage::Deny { reason } => Some(reason),
    }
}
