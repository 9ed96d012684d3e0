//! The store through its public API. Damage and crashes are in `tests/test_record.py`.

use std::os::unix::fs::PermissionsExt;
use std::{fs, thread};

use belljar_event::*;
use belljar_record::{Checks, Error, Integrity, NOT_AVAILABLE, Session, State, Store};
use serde_json::json;
use tempfile::TempDir;

fn scratch() -> (TempDir, Store) {
    let dir = TempDir::new().expect("a temporary directory");
    let store = Store::new(&dir.path().join("state"));
    (dir, store)
}

fn prompt(text: &str) -> Event {
    Event::now(Witness::Agent, Body::Prompt(Prompt { text: text.into() }))
}

fn call(action: Action) -> Event {
    Event::now(
        Witness::Agent,
        Body::ToolCall(ToolCall { actions: vec![action], ..Default::default() }),
    )
}

fn tool(arguments: serde_json::Value) -> Event {
    call(Action::Tool { server: None, name: "tool".into(), arguments })
}

fn hooked(store: &Store, name: &str) -> Session {
    store.hooked("claude", name, SessionStart::default).expect("a session")
}

/// All but the session's start.
fn read(session: &Session) -> Vec<Event> {
    session.events().expect("a log").skip(1).map(|it| it.expect("an event").event).collect()
}

fn integrity(session: &Session) -> Integrity {
    let found = session.verify().expect("a verification");
    assert_eq!(found.faults, []);
    found.integrity
}

#[test]
fn events_and_bodies_come_back_as_they_went_in_whether_open_sealed_or_resumed() {
    let (_dir, store) = scratch();
    let session = hooked(&store, "a");
    let batch = [
        prompt("line\nbreak \u{0} \"quote\" é"),
        prompt(&"long é ".repeat(2000)),
        call(Action::Edit { path: "a".into(), old: "one".into(), new: "two".repeat(3000) }),
        tool(json!({"a/b~": {"content": "body"}, "blobs": [{"field": "/x"}], "chain": "x"})),
    ];
    assert_eq!(session.append(&batch).unwrap(), 5);
    assert_eq!((read(&session), integrity(&session)), (batch.to_vec(), Integrity::Open));

    session.seal().unwrap();
    assert!(session.dir().join("blobs.zst").exists());
    assert_eq!((read(&session), integrity(&session)), (batch.to_vec(), Integrity::Whole));

    hooked(&store, "a").append(&batch).unwrap();
    assert_eq!(read(&session), [batch.clone(), batch].concat());
    assert_eq!(integrity(&session), Integrity::Open);

    let third = session.events().unwrap().without_bodies().after(2).next().unwrap().unwrap();
    let Body::Prompt(Prompt { text }) = third.event.body else { panic!("not the long prompt") };
    assert!(text.starts_with("long é") && text.ends_with(NOT_AVAILABLE) && text.len() < 300);
}

#[test]
fn no_secret_reaches_the_disk_from_any_field() {
    let (_dir, store) = scratch();
    let token = ["ghp", "_", &"aB3dE5gH7".repeat(4)].concat();
    store.teach(|redactor| redactor.learn("DB", "taught-Value-91")).unwrap();
    store.teach(|redactor| redactor.learn("WORD", "succeeded")).unwrap();
    let command = ["mysql", "--password", "argv-Value-17"].map(String::from).to_vec();
    let session = store.start(SessionStart { command, ..Default::default() }).unwrap();
    let result = json!({"kind": "tool_result", "call": "1", "tool": "x", "outcome": "succeeded"});
    session
        .append(&[
            Event::now(Witness::Agent, serde_json::from_value(result).unwrap()),
            call(Action::Write { path: "taught-Value-91".into(), content: format!("x {token}") }),
            tool(json!({&token: 1, "password": "keyed-Value-23"})),
            tool(json!([{"name": "API_TOKEN", "value": "listed-Value-29"}])),
        ])
        .unwrap();
    let stored = ["events.jsonl", "blobs"].map(|it| fs::read_to_string(session.dir().join(it)));
    let stored = stored.map(Result::unwrap).concat();
    assert!(!stored.contains("-Value-") && !stored.contains(&token), "{stored}");
    assert!(matches!(read(&session)[0].body, Body::ToolResult(_)));
    assert_eq!(integrity(&session), Integrity::Open);
}

#[test]
fn arguments_nested_past_a_parsers_limit_can_be_read_back() {
    let (_dir, store) = scratch();
    let session = hooked(&store, "a");
    session.append(&[tool((0..127).fold(json!("core"), |inner, _| json!([inner])))]).unwrap();
    assert!(format!("{:?}", read(&session)).contains("core"));
}

#[test]
fn many_writers_share_one_new_session_while_it_is_sealed_and_verified() {
    let (dir, store) = scratch();
    thread::scope(|scope| {
        for writer in 0..16 {
            let store = Store::new(&dir.path().join("state"));
            scope.spawn(move || {
                for round in 0..20 {
                    let session = hooked(&store, "../same\0");
                    session.append(&[prompt(&format!("{writer} {round}"))]).unwrap();
                    match (writer, round % 10) {
                        (0, _) => session.seal().unwrap(),
                        (1, 0) => assert!(!store.verify(&Checks::default()).unwrap().is_tampered()),
                        _ => {}
                    }
                }
            });
        }
    });
    let [session] = &store.sessions().unwrap()[..] else { panic!("not one session") };
    assert_eq!(read(session).len(), 320);
    assert!(integrity(session) <= Integrity::Open);
}

#[test]
fn a_supervisor_is_running_until_it_seals_and_crashed_if_it_goes_first() {
    let (_dir, store) = scratch();
    let state = || store.summaries().unwrap().next().unwrap().unwrap().state;
    let session = store.start(SessionStart::default()).unwrap();
    let seen = store.latest().unwrap();
    seen.seal().unwrap();
    assert_eq!(state(), State::Running);
    drop(session);
    assert_eq!((state(), integrity(&seen)), (State::Crashed, Integrity::Crashed));
    seen.seal().unwrap();
    seen.append(&[Event::now(Witness::User, Body::UserAction(UserAction::Release))]).unwrap();
    assert_eq!((state(), integrity(&seen)), (State::Crashed, Integrity::Crashed));

    let session = store.start(SessionStart::default()).unwrap();
    session.seal().unwrap();
    let seen = store.latest().unwrap();
    seen.append(&[Event::now(Witness::User, Body::UserAction(UserAction::Release))]).unwrap();
    assert_eq!(integrity(&seen), Integrity::Whole);
}

#[test]
fn half_a_line_from_a_killed_writer_is_dropped() {
    let (_dir, store) = scratch();
    let session = hooked(&store, "a");
    let log = session.dir().join("events.jsonl");
    fs::write(&log, fs::read_to_string(&log).unwrap() + r#"{"seq":2,"ti"#).unwrap();
    assert_eq!((read(&session), integrity(&session)), (vec![], Integrity::Open));
    assert_eq!(session.append(&[prompt("next")]).unwrap(), 2);
    assert_eq!(integrity(&session), Integrity::Open);
}

#[test]
fn a_session_is_found_by_either_end_of_its_id() {
    let (dir, store) = scratch();
    assert!(matches!(store.latest(), Err(Error::NoSessions)));
    let (first, second) = (hooked(&store, "a"), hooked(&store, "b"));
    assert_eq!(store.select(None).unwrap().id(), second.id());
    assert_eq!(store.find(&first.id().as_str()[13..].to_uppercase()).unwrap().id(), first.id());
    assert!(matches!(store.find("2"), Err(Error::Ambiguous { count: 2, .. })));
    assert!(matches!(store.find(""), Err(Error::NoSuchSession(_))));
    for name in ["state", "state/keys/redaction", "state/ledger.jsonl", "state/sessions"] {
        assert_eq!(fs::metadata(dir.path().join(name)).unwrap().permissions().mode() & 0o77, 0);
    }
}
