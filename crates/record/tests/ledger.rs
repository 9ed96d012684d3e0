//! Which damage to the ledger counts when one session is verified alone.
#![cfg(test)]

use std::fs;

use belljar_event::SessionStart;
use belljar_record::{Checks, Integrity, Session, Store};
use tempfile::TempDir;

fn sealed(store: &Store, name: &str) -> Session {
    let session = store.hooked("claude", name, SessionStart::default).unwrap();
    session.seal().unwrap();
    session
}

#[test]
fn no_changed_byte_of_a_sessions_start_passes_for_older_damage() {
    let root = TempDir::new().unwrap();
    let session = sealed(&Store::new(root.path()), "a");
    let path = root.path().join("ledger.jsonl");
    let sound = fs::read(&path).unwrap();
    for at in 0..sound.iter().position(|byte| *byte == b'\n').unwrap() {
        let mut damaged = sound.clone();
        damaged[at] ^= 8;
        fs::write(&path, damaged).unwrap();
        let found = session.verify();
        assert!(!found.is_ok_and(|it| it.integrity != Integrity::Tampered), "byte {at}");
    }
}

#[test]
fn older_damage_is_not_a_sessions_own_unless_it_hides_the_anchor() {
    let root = TempDir::new().unwrap();
    let store = Store::new(root.path());
    sealed(&store, "a");
    let receipt = store.receipt().unwrap();
    let session = Some(sealed(&store, "b").id().clone());
    let path = root.path().join("ledger.jsonl");
    let renumbered = fs::read_to_string(&path).unwrap().replace(r#"{"seq":2,"#, r#"{"gone":2,"#);
    fs::write(&path, renumbered).unwrap();

    let alone = Checks { session, ..Checks::default() };
    assert!(!store.verify(&alone).unwrap().is_tampered());
    assert!(store.verify(&Checks { receipts: vec![receipt], ..alone }).unwrap().is_tampered());
}
