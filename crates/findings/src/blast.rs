//! What a session touched: files, secrets, hosts and commits.

use std::collections::BTreeMap;

use belljar_event::{Change, Commit, Disconnect, RefChange, Snapshot, Witness};
use serde::Serialize;

use crate::network::{Attempt, request_flag};
use crate::place::SecretFile;

/// How many things of each kind are listed.
const MOST: usize = 5000;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Blast {
    pub files: Vec<FileTouch>,
    pub secrets: Vec<SecretTouch>,
    pub hosts: Vec<HostContact>,
    pub commits: Vec<Commit>,
    /// Refs that lost commits, through a reset, a rebase or an amendment.
    pub rewritten_refs: Vec<String>,
    /// There was more than the lists hold.
    pub truncated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FileTouch {
    pub path: String,
    pub change: Change,
    /// `git` for a change that a snapshot shows, `agent` for one that is only claimed.
    pub witness: Witness,
    /// Git ignores it. Such files come last, since caches would crowd out the work.
    pub ignored: bool,
    pub seq: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SecretTouch {
    /// A path, a variable or a command.
    pub name: String,
    pub holds: String,
    pub nature: Nature,
    pub exposure: Exposure,
    /// How often it was read.
    pub count: u64,
    pub seq: u64,
}

/// What the session found there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Nature {
    /// The jar kept the real thing out.
    Withheld,
    Decoy,
    StandIn,
    Real,
}

/// The furthest that a secret may have gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Exposure {
    /// It was passed into the jar, where any process could read it.
    Available,
    Opened,
    /// A tool call read it for the model.
    Shown,
    /// A command tried to send it.
    Sent,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct HostContact {
    pub host: String,
    /// `gateway`, or `agent` for a host that a tool call named outside the jar.
    pub witness: Witness,
    pub connections: u64,
    pub refusals: u64,
    pub sent: u64,
    pub received: u64,
    /// The flag of `run` that would allow it, unless only the agent itself or a suspect asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flag: Option<String>,
    /// A refused look-up came last. It and the connection that follows are one refusal.
    #[serde(skip)]
    was_looked_up: bool,
    pub seq: u64,
}

#[derive(Default)]
pub(crate) struct Touches {
    files: BTreeMap<String, FileTouch>,
    secrets: BTreeMap<String, SecretTouch>,
    hosts: BTreeMap<String, HostContact>,
    rest: Blast,
}

impl Touches {
    pub fn claimed_file(&mut self, seq: u64, path: &str, deleted: bool) {
        let change = if deleted { Change::Deleted } else { Change::Modified };
        let new = || FileTouch {
            path: path.to_owned(),
            change,
            witness: Witness::Agent,
            ignored: false,
            seq,
        };
        if let Some(file) = entry(&mut self.files, path, &mut self.rest.truncated, new)
            && file.witness == Witness::Agent
        {
            file.change = change;
        }
    }

    pub fn snapshot(&mut self, seq: u64, snapshot: &Snapshot) {
        for seen in &snapshot.files {
            let new = || FileTouch {
                path: seen.path.clone(),
                change: seen.change,
                witness: Witness::Git,
                ignored: seen.ignored,
                seq,
            };
            if let Some(file) = entry(&mut self.files, &seen.path, &mut self.rest.truncated, new) {
                let stays_new = (file.witness, file.change, seen.change)
                    == (Witness::Git, Change::Created, Change::Modified);
                file.change = if stays_new { Change::Created } else { seen.change };
                (file.witness, file.ignored) = (Witness::Git, seen.ignored);
            }
        }
        self.rest.truncated |= snapshot.more_files > 0;
        self.history(&snapshot.refs, &snapshot.commits);
    }

    pub fn history(&mut self, refs: &[RefChange], newest_first: &[Commit]) {
        let Blast { commits, rewritten_refs, truncated, .. } = &mut self.rest;
        commits.extend(newest_first.iter().rev().cloned());
        for moved in refs.iter().filter(|moved| moved.rewritten && moved.name != "HEAD") {
            if !rewritten_refs.contains(&moved.name) && rewritten_refs.len() < MOST {
                rewritten_refs.push(moved.name.clone());
            }
        }
        *truncated |= commits.len() > MOST;
        commits.truncate(MOST);
    }

    pub fn secret(
        &mut self,
        seq: u64,
        secret: &SecretFile,
        nature: Nature,
        exposure: Exposure,
    ) -> Option<&mut SecretTouch> {
        let (name, holds) = (&secret.path, &secret.holds);
        let new = || SecretTouch {
            name: name.clone(),
            holds: holds.clone(),
            nature,
            exposure,
            count: 0,
            seq,
        };
        let touch = entry(&mut self.secrets, name, &mut self.rest.truncated, new)?;
        touch.nature = touch.nature.max(nature);
        touch.exposure = touch.exposure.max(exposure);
        Some(touch)
    }

    pub fn claimed_host(&mut self, seq: u64, host: &str) {
        if let Some(contact) = self.host(seq, host, Witness::Agent) {
            contact.connections += 1;
        }
    }

    pub fn attempt(&mut self, seq: u64, witness: Witness, attempt: &Attempt<'_>) {
        let name = if attempt.host == "localhost" { &attempt.destination() } else { attempt.host };
        let Some(contact) = self.host(seq, name, witness) else { return };
        if attempt.refusal.is_none() {
            contact.connections += 1;
            contact.flag.take_if(|_| !attempt.is_limited);
        } else {
            contact.refusals += u64::from(!contact.was_looked_up || attempt.port.is_none());
            contact.was_looked_up = attempt.port.is_none();
            if attempt.is_work() && (contact.flag.is_none() || attempt.port.is_some()) {
                contact.flag = attempt.flag().or(contact.flag.take());
            }
        }
    }

    /// Stops offering a request rule that the user has given.
    pub fn granted(&mut self, rule: &str) {
        for contact in self.hosts.values_mut() {
            contact.flag.take_if(|flag| *flag == request_flag(rule));
        }
    }

    pub fn disconnect(&mut self, seq: u64, end: &Disconnect) {
        let name =
            if end.host == "localhost" { &format!("localhost:{}", end.port) } else { &end.host };
        if let Some(contact) = self.host(seq, name, Witness::Gateway) {
            contact.sent += end.sent;
            contact.received += end.received;
        }
    }

    /// When the session first asked for a host.
    pub fn first_asked(&self, host: &str) -> Option<u64> {
        self.hosts.get(host).map(|contact| contact.seq)
    }

    pub fn finish(self) -> Blast {
        let mut files = Vec::from_iter(self.files.into_values());
        files.sort_by_key(|file| file.ignored);
        Blast {
            files,
            secrets: self.secrets.into_values().collect(),
            hosts: self.hosts.into_values().collect(),
            ..self.rest
        }
    }

    fn host(&mut self, seq: u64, host: &str, witness: Witness) -> Option<&mut HostContact> {
        let new = || HostContact {
            host: host.to_owned(),
            witness,
            connections: 0,
            refusals: 0,
            sent: 0,
            received: 0,
            flag: None,
            was_looked_up: false,
            seq,
        };
        entry(&mut self.hosts, host, &mut self.rest.truncated, new)
    }
}

fn entry<'a, T>(
    map: &'a mut BTreeMap<String, T>,
    key: &str,
    truncated: &mut bool,
    new: impl FnOnce() -> T,
) -> Option<&'a mut T> {
    if !map.contains_key(key) {
        if map.len() == MOST {
            *truncated = true;
            return None;
        }
        map.insert(key.to_owned(), new());
    }
    map.get_mut(key)
}
