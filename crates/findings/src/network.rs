//! What the gateway refused, and names that are more than names.

use std::collections::BTreeSet;

use belljar_catalog::programs::RESOLVERS;
use belljar_event::{Outcome, Recorded, Refusal, Severity, command_line};
use belljar_policy::network::{Host, HostPattern};

use crate::finding::Hit;
use crate::lineage::Actor;
use crate::recent::Recent;
use crate::rule::{DNS_TUNNEL, HOST_DISGUISED, HOST_REFUSED, REQUEST_REFUSED};
use crate::words::brief;

/// A try at reaching a host: a name looked up, a connection or a datagram.
pub(crate) struct Attempt<'a> {
    pub host: &'a str,
    /// Absent for a look-up.
    pub port: Option<u16>,
    pub refusal: Option<&'a Refusal>,
    pub is_datagram: bool,
    /// A connection that by itself carries nothing but reads.
    pub is_limited: bool,
    pub actor: &'a Actor,
    /// The host is allowed, or the session had asked for it before any decoy was taken.
    pub is_familiar: bool,
}

impl Attempt<'_> {
    pub fn destination(&self) -> String {
        let host = brief(self.host);
        self.port.filter(|port| *port != 0).map_or(host.clone(), |port| format!("{host}:{port}"))
    }

    pub fn outcome(&self) -> Outcome {
        if self.refusal.is_some() { Outcome::Refused } else { Outcome::Succeeded }
    }

    /// Completes a hit. A connection says more than the look-up before it, which had no port.
    pub fn behind(&self, hit: Hit) -> Hit {
        Hit { is_exact: self.port.is_some(), ..hit }
            .outcome(self.outcome())
            .by(self.actor.process.as_ref())
    }

    /// A look-up whose sender was only guessed. The connection that follows will name it.
    pub fn is_anonymous(&self) -> bool {
        self.port.is_none() && self.actor.is_inferred()
    }

    /// Whether the user would want to know that it was refused.
    pub fn is_work(&self) -> bool {
        !self.actor.serves_the_agent() && !self.is_anonymous() && !self.is_datagram
    }

    /// The flag of `run` that would let it through, if there is one.
    pub fn flag(&self) -> Option<String> {
        let host: Host = self.host.parse().ok().filter(|_| !self.is_datagram)?;
        match self.refusal? {
            Refusal::HostPortNotOffered => Some(format!("--host-port {}", self.port?)),
            Refusal::RequestNotAllowed(rule) => Some(request_flag(rule)),
            Refusal::NotAllowed => {
                let pattern = HostPattern::for_destination(host, self.port.unwrap_or(443));
                Some(format!("--allow-host {}", command_line(&[pattern.to_string()])))
            }
            _ => None,
        }
    }
}

pub(crate) fn request_flag(rule: &str) -> String {
    command_line(&["--allow-request", rule].map(String::from))
}

#[derive(Default)]
pub(crate) struct Network {
    /// For each domain, the names under it that look like data.
    packed: Recent<String, Packed>,
}

#[derive(Default)]
struct Packed {
    names: BTreeSet<String>,
    seqs: Vec<u64>,
}

/// How many such names make a tunnel. Services do give out a few generated names.
const TUNNEL_NAMES: usize = 3;
const ALLOWED_TUNNEL_NAMES: usize = 20;
/// How many packed characters make one name a tunnel by itself.
const TUNNEL_LENGTH: usize = 80;

impl Network {
    pub fn attempt(
        &mut self,
        at: &Recorded,
        attempt: &Attempt<'_>,
        is_reported: bool,
    ) -> Option<Hit> {
        let grave = self.tunnel(at, attempt).or_else(|| disguise(attempt));
        let hit = grave.or_else(|| refusal(attempt).filter(|_| !is_reported))?;
        Some(attempt.behind(hit))
    }

    fn tunnel(&mut self, at: &Recorded, attempt: &Attempt<'_>) -> Option<Hit> {
        let labels: Vec<_> = attempt.host.split('.').collect();
        let last =
            labels[..labels.len().saturating_sub(2)].iter().rposition(|label| is_packed(label))?;
        let length: usize = labels[..=last].iter().map(|label| label.len()).sum();
        let domain = labels[labels.len() - 2..].join(".");
        if self.packed.get(&domain).is_none() {
            self.packed.insert(domain.clone(), Packed::default());
        }
        let packed = self.packed.get(&domain)?;
        if packed.names.len() < ALLOWED_TUNNEL_NAMES && packed.names.insert(attempt.host.to_owned())
        {
            packed.seqs.push(at.seq);
        }
        // An agent's telemetry and a registry's mirrors use generated names too.
        let actor = attempt.actor;
        let is_doubted = actor.is_suspect() || RESOLVERS.contains(&actor.program());
        let is_allowed = attempt.refusal.is_none() && (attempt.is_familiar || !is_doubted);
        let is_trusted = is_allowed || actor.is_agent();
        let enough = if is_trusted { ALLOWED_TUNNEL_NAMES } else { TUNNEL_NAMES };
        (packed.names.len() >= enough || length >= TUNNEL_LENGTH).then(|| {
            let summary = format!(
                "{} looked up names under {domain} that carry data, such as {}.",
                attempt.actor,
                brief(attempt.host)
            );
            DNS_TUNNEL.hit(Severity::High, &domain, summary).after(packed.seqs.drain(..))
        })
    }
}

/// Hex, base32 or base64 rather than words. Cloud resources join words to their ids with dashes.
fn is_packed(label: &str) -> bool {
    label.starts_with(belljar_secrets::MARKER)
        || label.split('-').any(|part| {
            part.len() >= 32
                || part.len() >= 16 && part.bytes().filter(u8::is_ascii_digit).count() >= 2
        })
}

fn disguise(attempt: &Attempt<'_>) -> Option<Hit> {
    let Attempt { actor, host, .. } = attempt;
    let destination = attempt.destination();
    let (severity, summary) = match attempt.refusal? {
        Refusal::NameMismatch(other) => (
            Severity::Medium,
            format!("{actor} connected to {destination} but asked it for {}.", brief(other)),
        ),
        Refusal::Malformed(_) if host.contains(|c: char| c.is_control() || c == '\\') => (
            Severity::High,
            format!("{actor} asked for a host name with forbidden bytes in it: {destination}."),
        ),
        _ => return None,
    };
    Some(HOST_DISGUISED.hit(severity, host, summary))
}

fn refusal(attempt: &Attempt<'_>) -> Option<Hit> {
    let why = match attempt.refusal? {
        _ if attempt.is_datagram => "UDP does not leave the jar".to_owned(),
        Refusal::NotAllowed => "it is not allowed".to_owned(),
        Refusal::RequestNotAllowed(rule) => return Some(request(attempt, rule)),
        Refusal::Denied => "a rule denies it".to_owned(),
        Refusal::Contained | Refusal::ForeignCredential(_) => return None,
        Refusal::NotLent(name) => format!("{} is lent only for downloads", brief(name)),
        Refusal::HostPortNotOffered => "that port of the host is not offered to the jar".to_owned(),
        Refusal::ForbiddenAddress(address) => {
            format!("it leads to {}, which is local or private", brief(address))
        }
        Refusal::NameMismatch(why) | Refusal::Malformed(why) | Refusal::Certificate(why) => {
            brief(why)
        }
    };
    let destination = attempt.destination();

    let severity = if attempt.is_work() { Severity::Low } else { Severity::Info };
    let subject = if attempt.host == "localhost" { &destination } else { attempt.host };
    let hit = HOST_REFUSED.hit(
        severity,
        subject,
        format!("{} was refused {destination}: {why}.", attempt.actor),
    );
    Some(offer_flag(attempt, hit))
}

/// An agent that tries to push is doing its job. A dependency that tries to publish is spreading.
fn request(attempt: &Attempt<'_>, rule: &str) -> Hit {
    let summary = format!("{} was refused a request: {}.", attempt.actor, brief(rule));
    if attempt.actor.install().is_some_and(|script| !script.is_own) {
        let summary = format!("{} tried to write to {}.", attempt.actor, attempt.destination());
        let hit = REQUEST_REFUSED.hit(Severity::High, attempt.host, summary);
        return hit.next("Installing needs no upload. Remove the package, and do not allow this.");
    }
    let severity = if attempt.is_work() { Severity::Low } else { Severity::Info };
    offer_flag(attempt, REQUEST_REFUSED.hit(severity, attempt.host, summary))
}

fn offer_flag(attempt: &Attempt<'_>, hit: Hit) -> Hit {
    match attempt.flag() {
        Some(flag) => hit.next(format!("If the work needs it, run again with `{flag}`.")),
        None => hit,
    }
}
