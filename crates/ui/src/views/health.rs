//! What protects this machine, who holds the record, what is stored where, and how to remove it.

use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, ensure};
use askama::Template;
use axum::response::Response;
use belljar_export::anchor::Anchor;
use belljar_record::{Checks, Integrity, SessionId, Store};
use serde::{Deserialize, Serialize};

use crate::links::Links;
use crate::visit::Visit;
use crate::words;

const MOST_FAULTS: usize = 50;

/// In the state directory: each place, what it holds, and the command that removes it.
const PLACES: [(&str, &str, &str); 5] = [
    (
        "sessions",
        "Prompts, commands, paths, addresses and edits with their verdicts, and the agent's stated \
         reasoning. Secrets are redacted first. Tools' output is only a hash, unless \
         `record.outputs` is set.",
        "`belljar erase SESSION`, or `belljar prune` for the bodies alone",
    ),
    (
        "projects",
        "Snapshots for undo, held changes, and each project's home in the jar. These are not \
         redacted, and are never exported.",
        "`belljar erase` removes a session's snapshots, which also expire after `undo.keep`",
    ),
    (
        "index",
        "Words from the sessions, for search, and a few lines on each for the list.",
        "Goes with any erasure, and is made again from what is left",
    ),
    (
        "ledger.jsonl",
        "Sessions' ids, times and signed hashes. Nothing of what they did.",
        "`belljar erase --all`",
    ),
    ("keys", "The keys that sign the ledger and fingerprint secrets.", "`belljar erase --all`"),
];

#[derive(Template, Serialize)]
#[template(path = "health.html")]
struct Health<'a> {
    #[serde(skip)]
    links: &'a Links,
    checks: Vec<Check>,
    key: Option<String>,
    anchor: Option<Anchored>,
    /// Only when the address asks for it, since it reads everything.
    verified: Option<Verified>,
    state: String,
    config: String,
    stored: Vec<Stored>,
}

/// A line of `belljar doctor --json`.
#[derive(Serialize, Deserialize)]
struct Check {
    area: String,
    subject: String,
    status: String,
    detail: String,
    fix: Option<String>,
}

#[derive(Serialize)]
struct Anchored {
    target: String,
    entry: u64,
    failure: Option<String>,
}

#[derive(Serialize)]
struct Verified {
    sessions: u64,
    events: u64,
    tampered: bool,
    /// Each with its session, unless it is the ledger's.
    faults: Vec<(Option<SessionId>, String)>,
    /// How many are intact, but crashed or have a gap.
    incomplete: u64,
}

#[derive(Serialize)]
struct Stored {
    name: &'static str,
    holds: &'static str,
    removal: &'static str,
    bytes: u64,
}

pub fn page(visit: &Visit) -> anyhow::Result<Response> {
    let (dirs, store) = (&visit.app.dirs, &visit.app.store);
    let stored = PLACES.map(|(name, holds, removal)| Stored {
        name,
        holds,
        removal,
        bytes: size(&dirs.state.join(name)),
    });
    let view = Health {
        links: &visit.links,
        checks: doctor()?,
        key: store.public_key()?.map(|key| key.to_string()),
        anchor: Anchor::chosen(dirs)?.map(|it| Anchored {
            target: it.target.to_string(),
            entry: it.receipt.ledger.seq,
            failure: it.failure,
        }),
        verified: visit.params().text("verify").map(|_| verify(store)).transpose()?,
        state: dirs.display(&dirs.state),
        config: dirs.display(&belljar_guard::config::user_file(dirs)),
        stored: stored.into(),
    };
    visit.show("Health and privacy", None, &view)
}

impl Health<'_> {
    fn areas(&self) -> impl Iterator<Item = &[Check]> {
        self.checks.chunk_by(|one, next| one.area == next.area)
    }

    fn problems(&self) -> u64 {
        self.checks.iter().filter(|check| check.status == "problem").count() as u64
    }
}

/// In a process of its own: it tries to build a jar, which one with threads cannot.
fn doctor() -> anyhow::Result<Vec<Check>> {
    let mut doctor = belljar_sys::child::myself()?;
    let said = doctor.args(["doctor", "--json"]).stdin(Stdio::null()).output();
    let said = said.context("cannot run `belljar doctor`")?;
    ensure!(!said.stdout.is_empty(), "{}", String::from_utf8_lossy(&said.stderr).trim());
    Ok(serde_json::Deserializer::from_slice(&said.stdout).into_iter().collect::<Result<_, _>>()?)
}

fn verify(store: &Store) -> anyhow::Result<Verified> {
    let report = store.verify(&Checks::default())?;
    let sessions = report.sessions.iter().filter(|it| it.integrity != Integrity::Erased);
    let own =
        sessions.clone().flat_map(|it| it.faults.iter().map(|fault| (Some(&it.session), fault)));
    let faults = report.faults.iter().map(|fault| (None, fault)).chain(own).take(MOST_FAULTS);
    let is_incomplete = |it| matches!(it, Integrity::Incomplete | Integrity::Crashed);
    Ok(Verified {
        sessions: sessions.clone().count() as u64,
        events: sessions.clone().map(|it| it.events).sum(),
        tampered: report.is_tampered(),
        faults: faults.map(|(session, fault)| (session.cloned(), fault.to_string())).collect(),
        incomplete: sessions.filter(|it| is_incomplete(it.integrity)).count() as u64,
    })
}

/// Follows no link: jars write beneath some of these.
fn size(path: &Path) -> u64 {
    let files = walkdir::WalkDir::new(path).into_iter().flatten().flat_map(|it| it.metadata());
    files.filter(|file| file.is_file()).map(|file| file.len()).sum()
}
