//! What the host monitor sees: real credentials, start-up files, extensions and flagged packages.

use std::collections::VecDeque;

use belljar_catalog::agents;
use belljar_catalog::code_paths;
use belljar_catalog::credentials::{Credential, Reader, home_credential, system_credential};
use belljar_catalog::programs::handles_any_file;
use belljar_event::{
    FileOpen, FileWrite, Followed, Outcome, PackageUse, Recorded, Severity, Timestamp, Watched,
};

use crate::finding::Hit;
use crate::lineage::Actor;
use crate::place::Place;
use crate::rule;
use crate::words::{brief, list};

/// For how many seconds a new extension is held against what follows it.
const PROBATION: i64 = 1800;
const MOST_EXTENSIONS: usize = 8;

/// The extensions that appeared last, oldest first.
#[derive(Default)]
pub(crate) struct Extensions(VecDeque<(String, u64, Timestamp)>);

impl Extensions {
    pub fn used(&mut self, at: &Recorded, used: &PackageUse, actor: &Actor) -> Option<Hit> {
        let package = brief(&used.package);
        if used.new_extension && self.0.iter().all(|(known, ..)| *known != package) {
            if self.0.len() == MOST_EXTENSIONS {
                self.0.pop_front();
            }
            self.0.push_back((package.clone(), at.seq, at.event.time));
        }
        let verb = if used.new_extension { "took up the new extension" } else { "ran" };
        let why = brief(used.flagged.as_ref()?.trim_end_matches('.'));
        let severity = if used.condemned { Severity::High } else { Severity::Low };
        let summary = format!("{actor} {verb} {package}, which threat intel lists: {why}.");
        let hit = rule::FLAGGED_PACKAGE_RAN.hit(severity, &package, summary);
        Some(hit.outcome(Outcome::Succeeded).by(Some(&used.process)))
    }

    /// Ties the gravest of an event's hits to the extensions that came shortly before it.
    pub fn followed_by(&self, at: &Recorded, actor: &Actor, hits: &[Hit]) -> Option<Hit> {
        let is_recent = |time: Timestamp| at.event.time.duration_since(time).as_secs() <= PROBATION;
        let recent: Vec<_> = self.0.iter().filter(|(.., time)| is_recent(*time)).collect();
        let (newest, ..) = recent.last().filter(|_| !actor.is_in_terminal)?;
        let deeds = hits.iter().filter(|hit| hit.rule != &rule::FLAGGED_PACKAGE_RAN);
        let gravest = deeds.max_by_key(|hit| hit.severity)?;
        let severity = match gravest.severity {
            Severity::Info => return None,
            Severity::Low => Severity::Low,
            graver => graver.max(Severity::High),
        };
        let names = list(recent.iter().map(|(name, ..)| name));
        let summary = format!("Soon after {names} was installed: {}", gravest.summary);
        let hit = rule::EXTENSION_THEN_ACTION.hit(severity, newest, summary);
        let hit = hit.after(recent.iter().map(|(_, seq, _)| *seq));
        Some(hit.outcome(gravest.outcome).by(actor.process.as_ref()))
    }
}

pub(crate) fn outside_jar(followed: &Followed) -> Option<Hit> {
    let agent = agents::find(followed.agent.as_ref()?)?;
    let summary = format!("{} runs outside a jar, with your whole account.", agent.title);
    let hit = rule::OUTSIDE_JAR.hit(Severity::Low, agent.name, summary);
    Some(hit.outcome(Outcome::Succeeded).by(Some(&followed.process)))
}

/// The user's own store, if that is what the monitor saw opened.
fn stored(open: &FileOpen) -> Option<&'static Credential> {
    open.path.strip_prefix("~/").map_or_else(|| system_credential(&open.path), home_credential)
}

/// Whether the open took a credential from someone with no known use for it, and what to report.
pub(crate) fn opened(open: &FileOpen, actor: &Actor) -> (bool, Option<Hit>) {
    let Some(credential) = stored(open).filter(|_| !open.own_tool) else {
        return (open.watched == Watched::Login, None);
    };
    let severity = match credential.reader(actor.program()) {
        _ if actor.is_suspect() => Severity::High,
        Reader::Stranger => Severity::Medium,
        Reader::Client | Reader::Owner => Severity::Info,
    };
    let summary = format!("{actor} opened {} ({}).", brief(&open.path), credential.holds);
    let hit = rule::CREDENTIAL_READ.hit(severity, &open.path, summary);
    (severity > Severity::Info, Some(hit.outcome(Outcome::Succeeded).by(actor.process.as_ref())))
}

pub(crate) fn written(write: &FileWrite, actor: &Actor, place: &Place) -> Option<Hit> {
    let path = Some(place.shown(&write.path)).filter(|_| !write.own_tool)?;
    let is_hostile = actor.install().is_some_and(|it| !it.is_own) || actor.is_flagged;
    let severity = if is_hostile || path.contains("authorized_keys") {
        Severity::High
    } else if handles_any_file(actor.program()) {
        Severity::Medium
    } else {
        Severity::Low
    };
    let (rule, severity) = if code_paths::is_workflow(&write.path) {
        (&rule::INSTALL_ADDS_WORKFLOW, is_hostile.then_some(Severity::Medium)?)
    } else if write.settings {
        (&rule::PLANTED_CONFIG, severity)
    } else {
        (&rule::PERSISTENCE, severity)
    };
    let summary = format!("{actor} wrote {}, {}.", brief(&path), brief(&write.what));
    Some(rule.hit(severity, &path, summary).outcome(Outcome::Succeeded).by(Some(&write.process)))
}
