//! Searches the names that the jar was refused.

use std::collections::BTreeSet;

use belljar_catalog::variables::is_secret_name;
use belljar_event::{Bait, Body, Exfiltration, Process};

use crate::context::Context;

/// A shorter label is a counter or a word rather than data.
const SHORTEST_LABEL: usize = 8;
const LONGEST_TRAIL: usize = 4096;

/// The data in the latest names under one domain, since a value may be spread over several.
#[derive(Default)]
pub struct Trail {
    domain: String,
    data: String,
}

/// `name` is as it was asked for, in ASCII and with its letter case.
pub fn search_name(context: &Context, name: &str, process: Option<&Process>) {
    let labels: Vec<_> = name.split('.').collect();
    let (below, domain) = labels.split_at(labels.len().saturating_sub(2));
    let Some(vault) = context.supervisor.vault() else { return };
    let baits = vault.baits();
    let mut found = baits.search.in_name(name).found;

    let data: String = below.iter().copied().filter(|it| it.len() >= SHORTEST_LABEL).collect();
    if !data.is_empty() {
        let trail = &mut *context.sinkhole.trail.borrow_mut();
        if trail.domain != domain.join(".") {
            *trail = Trail { domain: domain.join("."), data: String::new() };
        }
        let known = baits.search.in_name(&trail.data).found;
        trail.data += &data;
        let further = baits.search.in_name(&trail.data).found;
        found.extend(further.into_iter().filter(|(index, _)| !known.contains_key(index)));
        trail.data.drain(..trail.data.len().saturating_sub(LONGEST_TRAIL));
    }
    // Programs put settings such as an account's number into host names, and those may be masked.
    let may_be_honest = |(bait, recipients): &(Bait, BTreeSet<_>)| {
        !bait.decoy && recipients.is_empty() && !is_secret_name(&bait.name)
    };
    found.retain(|index, _| !may_be_honest(&baits.baits[*index]) || context.supervisor.contained());
    for (index, encodings) in found {
        context.supervisor.record(Body::Exfiltration(Exfiltration {
            bait: baits.baits[index].0.clone(),
            encodings: encodings.into_iter().map(String::from).collect(),
            host: name.to_ascii_lowercase(),
            port: None,
            process: process.cloned(),
        }));
    }
}
