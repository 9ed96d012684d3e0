use std::thread::sleep;
use std::time::Duration;

use belljar_event::{Change, Moment, Snapshot};
use belljar_workspace::{Cause, Error, History, Span, erase_snapshots};

use crate::scratch::{Scratch, take};

fn paths(snapshot: &Snapshot) -> Vec<(&str, Change)> {
    snapshot.files.iter().map(|file| (file.path.as_str(), file.change)).collect()
}

/// Whether the store holds this short text, which is too short to be compressed.
fn is_stored(scratch: &Scratch, text: &str) -> bool {
    !scratch.sh(&format!("grep -rl {text} ~/state || true")).is_empty()
}

fn let_the_file_clock_tick() {
    sleep(Duration::from_millis(25));
}

#[test]
fn an_event_lists_files_refs_and_commits() {
    let scratch =
        Scratch::new("echo '*.log' >.gitignore; touch gone; git add -A; git commit -qm two");
    let event = scratch.session(
        "s",
        "echo new >README; rm gone; echo x >a.log; echo all: >Makefile; git commit -qam 'Do it'",
    );
    use Change::*;
    assert_eq!(
        paths(&event),
        [("Makefile", Created), ("README", Modified), ("gone", Deleted), ("a.log", Created)]
    );
    assert!(event.files[0].build_script && event.files[3].ignored);
    assert_eq!(event.files[1].after.as_deref(), Some(&scratch.sh("sha256sum README")[..64]));
    let refs: Vec<_> =
        event.refs.iter().map(|moved| (moved.name.as_str(), moved.rewritten)).collect();
    assert_eq!(refs, [("HEAD", false), ("refs/heads/main", false)]);
    assert_eq!(event.commits.iter().map(|commit| &commit.subject).collect::<Vec<_>>(), ["Do it"]);
    assert_eq!(event.head.as_deref(), Some("main"));

    let event = scratch.session("t", "git reset -q --hard HEAD~; git gc -q");
    assert!(event.refs[1].rewritten && event.commits.is_empty());
}

#[test]
fn an_edit_that_keeps_size_and_time_is_seen_however_soon_it_follows() {
    let scratch = Scratch::new("");
    let (project, readme) = (scratch.begin("s"), scratch.root.join("README"));
    let time = readme.metadata().unwrap().modified().unwrap();
    for round in 10..60 {
        std::fs::write(&readme, format!("{round}\n")).unwrap();
        std::fs::File::open(&readme).unwrap().set_modified(time).unwrap();
        assert_eq!(paths(&take(&project, "s", Moment::Prompt)), [("README", Change::Modified)]);
    }
}

#[test]
fn unchanged_files_are_neither_read_nor_stored_again() {
    let scratch = Scratch::new("head -c 3000000 /dev/urandom >big; cp big twin");
    let_the_file_clock_tick();
    scratch.session("s", "");
    let stored = || {
        scratch.sh("cat ~/state/projects/*/snapshots/pack-* | wc -c").trim().parse::<u64>().unwrap()
    };
    let size = stored();
    assert!((3_000_000..3_100_000).contains(&size));
    let project = scratch.project();
    project
        .first_snapshot("t", &project.survey().unwrap(), &mut |read| panic!("{read:?}"))
        .unwrap();
    assert_eq!(stored(), size);
}

#[test]
fn secret_files_are_never_saved_under_any_name() {
    let scratch = Scratch::new("mkdir .kube; echo first-secret >.kube/config; echo plain-text >a");
    let event = scratch
        .session("s", "mv .kube other; ln other/config twin; echo API_TOKEN=second-secret >.env");
    assert!(event.files.iter().all(|file| file.before.is_none() && file.after.is_none()));
    assert!(
        is_stored(&scratch, "plain-text")
            && !is_stored(&scratch, "[a-z]*t-secret")
            && !is_stored(&scratch, "d-secret")
    );
}

#[test]
fn a_change_deep_in_a_dependency_directory_is_reported() {
    let scratch = Scratch::new(
        "mkdir -p node_modules/a/lib web/node_modules/b; touch node_modules/a/lib/x.js",
    );
    let_the_file_clock_tick();
    assert_eq!(scratch.session("s", "cat node_modules/a/lib/x.js").dependency_dirs, [""; 0]);
    let event = scratch.session("t", "echo 1 >node_modules/a/lib/x.js");
    assert_eq!(event.dependency_dirs, ["node_modules"]);
    assert_eq!(event.not_compared, ["node_modules", "web/node_modules"]);
}

#[test]
fn a_file_can_be_read_at_any_turn() {
    let scratch = Scratch::new("");
    let project = scratch.begin("s");
    for text in ["one", "two"] {
        take(&project, "s", Moment::Prompt);
        scratch.sh(&format!("echo {text} >README"));
    }
    take(&project, "s", Moment::Exit);
    scratch.sh("echo mine >README");
    scratch.session("t", "");
    let (history, path) =
        (History::of_session("s", &scratch.dirs).unwrap(), scratch.root.join("README"));
    for (turn, text) in [(Some(0), "hi\n"), (Some(1), "one\n"), (Some(2), "two\n"), (None, "two\n")]
    {
        let version = history.version(&path, "s", turn).unwrap().unwrap();
        assert_eq!(history.read(&version).unwrap().unwrap(), text.as_bytes());
    }
    let revisions: Vec<_> =
        history.revisions(&path).unwrap().iter().map(|one| (one.turn, one.cause)).collect();
    assert_eq!(revisions, [(1, Cause::Session), (2, Cause::Session), (0, Cause::BetweenSessions)]);
    assert!(matches!(history.changes("s", Span::Turn(3)), Err(Error::NoSuchTurn { turns: 2, .. })));
}

#[test]
fn erasing_a_session_removes_what_only_it_held() {
    let scratch = Scratch::new("echo shared-text >shared");
    scratch.session("s", "echo private-text >private");
    scratch.sh("rm private");
    scratch.session("t", "rm shared");
    assert!(erase_snapshots(&scratch.dirs, Some("s")).unwrap());
    assert!(!is_stored(&scratch, "private-text"));
    let history = History::of_session("t", &scratch.dirs).unwrap();
    let before = history.changes("t", Span::Session).unwrap().files.remove(0).before.unwrap();
    assert_eq!(history.read(&before).unwrap().unwrap(), b"shared-text\n");
    erase_snapshots(&scratch.dirs, None).unwrap();
    assert!(!is_stored(&scratch, "shared-text"));
}

#[test]
fn sessions_past_the_retention_go() {
    let scratch = Scratch::new("head -c 200000 /dev/urandom >old; echo old-text >>old");
    scratch.session("old", "rm old");
    scratch.sh(r#"sed -i 's/"time":[0-9]*/"time":1/' ~/state/projects/*/snapshots/journal"#);
    scratch.session("first", "");
    assert!(matches!(History::of_session("old", &scratch.dirs), Err(Error::NoSnapshots(_))));
    assert!(!is_stored(&scratch, "old-text"));
    for number in 0..125 {
        let id = format!("n{number}");
        scratch.begin(&id).finish(&id, Some(Duration::MAX)).snapshot.unwrap();
    }
    assert!(History::of_session("n24", &scratch.dirs).is_err());
    assert!(History::of_session("n25", &scratch.dirs).is_ok());
}

#[test]
fn a_store_cut_short_by_a_crash_heals() {
    let scratch = Scratch::new("");
    scratch.session("s", "");
    scratch.sh("cd ~/state/projects/*/snapshots; truncate -s 900 pack-0; truncate -s -5 journal");
    let event = scratch.session("t", "rm README");
    assert_eq!(paths(&event), [("README", Change::Deleted)]);
    assert!(is_stored(&scratch, "hi"));
}
