//! Proof of theft: a made-up value in what the jar tried to send, or a stranger's credential.

use std::collections::{BTreeMap, BTreeSet};

use belljar_catalog::hosts::is_among;
use belljar_event::{Exfiltration, Outcome, Request, Severity};

use crate::finding::Hit;
use crate::lineage::Actor;
use crate::place::Place;
use crate::rule::{EXFILTRATION, FOREIGN_CREDENTIAL};
use crate::words::{brief, list, sentence};

/// How many pairs of a source and a destination are told apart, and how many the story tells.
const MOST: usize = 256;
const TOLD: usize = 3;

#[derive(Default)]
pub(crate) struct Proofs {
    /// By subject.
    proofs: BTreeMap<String, Proof>,
    hosts: BTreeSet<String>,
    pub is_partial: bool,
}

#[derive(Default)]
struct Proof {
    seq: u64,
    senders: BTreeSet<String>,
    names: BTreeSet<String>,
    summary: String,
}

impl Proofs {
    pub fn found(&mut self, seq: u64, found: &Exfiltration, actor: &Actor, place: &Place) -> Hit {
        let Exfiltration { bait, encodings, host, port, process } = found;
        let labels: Vec<_> = host.split('.').collect();
        let domain = labels[labels.len().saturating_sub(2)..].join(".");
        let (host, destination, means) = match port {
            Some(port) => (host, format!("{}:{port}", brief(host)), None),
            None => (&domain, brief(&domain), Some("in a host name".to_owned())),
        };
        let path = bait.path.as_ref().map(|path| brief(&place.shown(path)));
        let name = if path.is_some() { bait.name.clone() } else { format!("${}", bait.name) };
        let subject = format!("{} to {destination}", path.as_ref().unwrap_or(&name));

        let mut alone = Proof::default();
        let proof = if self.proofs.len() < MOST || self.proofs.contains_key(&subject) {
            self.hosts.insert(host.clone());
            self.proofs.entry(subject.clone()).or_insert_with(|| Proof { seq, ..Proof::default() })
        } else {
            &mut alone
        };
        proof.senders.extend((proof.senders.len() < MOST).then(|| actor.to_string()));
        proof.names.insert(name);
        let what = match (bait.decoy, proof.names.len()) {
            (true, _) => "the decoy's",
            (false, 1) => "the stand-in for",
            (false, _) => "the stand-ins for",
        };
        let from = path.map(|path| format!(" from {path}")).unwrap_or_default();
        let how: Vec<_> =
            means.into_iter().chain(encodings.iter().rev().map(|it| brief(it))).collect();
        let how = if how.is_empty() { String::new() } else { format!(" ({})", how.join(", ")) };
        proof.summary = sentence(format!(
            "{} tried to send {what} {}{from} to {destination}{how}.",
            list(&proof.senders),
            list(&proof.names)
        ));
        let hit = EXFILTRATION.hit(Severity::Critical, &subject, proof.summary.clone());
        Hit { is_exact: true, ..hit }.outcome(Outcome::Refused).by(process.as_ref())
    }

    /// Whether something was sent toward this host, or toward the domain that it is under.
    pub fn involve(&self, host: &str) -> bool {
        let host = host.rsplit_once(':').map_or(host, |(host, _)| host);
        self.hosts.iter().any(|known| is_among(host, &[known]))
    }

    pub fn story(&self) -> Vec<String> {
        let mut proofs: Vec<_> = self.proofs.values().collect();
        proofs.sort_by_key(|proof| proof.seq);
        let mut lines: Vec<_> = proofs.iter().take(TOLD).map(|it| it.summary.clone()).collect();
        if proofs.len() > TOLD {
            lines.push(format!("And {} more like that.", proofs.len() - TOLD));
        }
        if self.is_partial {
            lines.push("Some of what was withheld was too large to search for secrets.".to_owned());
        }
        lines
    }
}

pub(crate) fn foreign_credential(request: &Request, place: &str, actor: &Actor) -> Hit {
    let Request { host, port, method, path, process, .. } = request;
    let summary = format!(
        "{actor} tried {} {}:{port}{} with a credential that is not yours, in {}.",
        brief(method),
        brief(host),
        brief(path),
        brief(place)
    );
    let hit = FOREIGN_CREDENTIAL.hit(Severity::High, host, summary);
    hit.outcome(Outcome::Refused).by(process.as_ref())
}
