//! The record. An input is either an event, which must be stored and read back with no alarm, or
//! a change to one stored file, which must not verify.

use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use belljar_event::{Event, Recorded, SessionStart};
use belljar_record::{Checks, Integrity, Session, Store, verify_bundle};
use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

const CHAIN: &str = r#","chain":""#;
const BUNDLE: &str = "bundle.tar";

/// One file of a store that holds one session.
struct Original {
    session: Session,
    events: Vec<Recorded>,
    path: PathBuf,
    bytes: Vec<u8>,
    _root: Rc<TempDir>,
}

thread_local! {
    /// Of an open session, a sealed one, and one so long that sealing compresses it.
    static ORIGINALS: Rc<[Original]> =
        [originals(1, false), originals(1, true), originals(12, true)].into_iter().flatten().collect();
}

/// Returns whether the input was an event, or changed a file.
pub fn check(input: &[u8]) -> bool {
    match input {
        [b'{', ..] => serde_json::from_slice(input).map(check_event).is_ok(),
        [file, how, high, low, count, text @ ..] => {
            let originals = ORIGINALS.with(Rc::clone);
            let original = crate::pick(&originals, *file);
            let at = usize::from(u16::from_be_bytes([*high, *low]));
            let changed = original.changed(*how, at, usize::from(*count), text);
            fs::write(&original.path, &changed).unwrap();
            original.check(&changed);
            fs::write(&original.path, &original.bytes).unwrap();
            changed != original.bytes
        }
        _ => false,
    }
}

fn check_event(event: Event) {
    let root = TempDir::new().unwrap();
    let session = Store::new(root.path()).hooked("a", "b", SessionStart::default).unwrap();
    session.append(&[event.clone(), event]).unwrap();
    assert_eq!(session.verify().unwrap().faults, []);
    let events = read(&session).expect("what was stored cannot be read");
    assert!(events.len() == 3 && events[1].event == events[2].event);
}

fn read(session: &Session) -> Option<Vec<Recorded>> {
    session.events().ok()?.collect::<Result<_, _>>().ok()
}

impl Original {
    fn changed(&self, how: u8, at: usize, count: usize, text: &[u8]) -> Vec<u8> {
        let mut lines = Vec::from_iter(self.bytes.split_inclusive(|byte| *byte == b'\n'));
        let (line, other) = (at % lines.len(), count % lines.len());
        let (before, after) = self.bytes.split_at(at % (self.bytes.len() + 1));
        match how % 4 {
            0 => lines = vec![before, text, after.get(count..).unwrap_or_default()],
            1 => lines[line] = text,
            2 => lines.insert(line, lines[other]),
            _ => lines.swap(line, other),
        }
        if how & 4 == 0 { lines.concat() } else { self.chained_anew(&lines.concat()) }
    }

    /// What a forger without the signing key can do.
    fn chained_anew(&self, bytes: &[u8]) -> Vec<u8> {
        let name = if self.is("ledger.jsonl") { "ledger" } else { self.session.id().as_str() };
        let mut hash = hex::encode(Sha256::digest(format!("belljar {name}")));
        let mut forged = String::new();
        for line in String::from_utf8_lossy(bytes).lines() {
            let covered = line.rsplit_once(CHAIN).map_or(line, |(covered, _)| covered);
            hash = hex::encode(Sha256::digest(hash + covered));
            forged += &format!("{covered}{CHAIN}{hash}\"}}\n");
        }
        forged.into_bytes()
    }

    fn check(&self, changed: &[u8]) {
        let store = self.session.store();
        if self.is(BUNDLE) {
            let checks = Checks { key: store.public_key().unwrap(), ..Checks::default() };
            let report = verify_bundle(&self.path, checks).ok().filter(|it| !it.is_tampered());
            assert!(report.is_some() || changed != self.bytes, "a false alarm");
            assert!(report.is_none_or(|it| it.sessions[0].events == self.events.len() as u64));
            return;
        }
        let events = read(&self.session);
        store.summaries().into_iter().flatten().for_each(drop);
        if !self.session.verify().is_ok_and(|it| it.integrity != Integrity::Tampered) {
            return assert_ne!(changed, self.bytes, "a false alarm");
        }
        // Marks and compressed files have bytes that mean nothing, and an open file may grow.
        if ["events.jsonl", "ledger.jsonl", "blobs"].iter().any(|name| self.is(name)) {
            assert!(changed.starts_with(&self.bytes), "{:?} verifies when changed", self.path);
        }
        if !changed.starts_with(&self.bytes) {
            assert_eq!(events.as_ref(), Some(&self.events), "{:?} verifies", self.path);
        }
    }

    fn is(&self, name: &str) -> bool {
        self.path.ends_with(name)
    }
}

fn originals(rounds: usize, is_sealed: bool) -> Vec<Original> {
    let scratch = Rc::new(TempDir::new().unwrap());
    let root = scratch.path();
    let session = Store::new(root).hooked("a", "b", SessionStart::default).unwrap();
    let batch = events().map(|event| serde_json::from_slice(&event).unwrap());
    for _ in 0..rounds {
        session.append(&batch).unwrap();
    }
    if is_sealed { session.seal() } else { session.checkpoint() }.unwrap();
    session.bundle(&[], fs::File::create(root.join(BUNDLE)).unwrap()).unwrap();
    let events = read(&session).unwrap();
    let stored = crate::files(root)
        .filter(|(path, bytes)| !path.starts_with(root.join("keys")) && !bytes.is_empty());
    let original = |(path, bytes)| Original {
        session: session.clone(),
        events: events.clone(),
        path,
        bytes,
        _root: scratch.clone(),
    };
    let originals = Vec::from_iter(stored.map(original));
    let ledger = originals.iter().find(|it| it.is("ledger.jsonl")).unwrap();
    assert_eq!(ledger.chained_anew(&ledger.bytes), ledger.bytes, "the forger is out of date");
    originals
}

fn events() -> [Vec<u8>; 4] {
    let arguments = json!({"a/b~": {"content": "c"}, "blobs": [{"name": "KEY", "value": 1.5}]});
    let actions = json!([
        {"action": "tool", "name": "a", "arguments": arguments},
        {"action": "shell", "command": "mysql --password hunter2-Value"},
    ]);
    let output = "one\ntwo\n".repeat(48);
    [
        json!({"kind": "prompt", "text": "é\n"}),
        json!({"kind": "gap", "reason": "a", "lost": 1}),
        json!({"kind": "tool_result", "call": "1", "tool": "a", "outcome": "failed", "output": output}),
        json!({"kind": "tool_call", "call": "1", "tool": "a", "cwd": "/", "actions": actions, "verdict": "allow"}),
    ]
    .map(|mut event| {
        (event["time"], event["witness"]) = (json!("2025-01-01T00:00:00Z"), json!("agent"));
        event.to_string().into_bytes()
    })
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = events().to_vec();
    for (original, file) in ORIGINALS.with(Rc::clone).iter().zip(0..) {
        seeds.extend((0..8).map(|how| vec![file, how, 0, 41, 1, b'0']));
        let lines = original.bytes.split_inclusive(|byte| *byte == b'\n').zip(0..5);
        for (line, at) in lines.filter(|(line, _)| line.starts_with(b"{")) {
            seeds.extend([1, 5].map(|how| [&[file, how, 0, at, 0], line].concat()));
        }
    }
    seeds
}
