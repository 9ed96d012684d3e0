use belljar_event::Moment;
use belljar_workspace::{Error, Preview, Reason, Request, Span, Undo, Unsaved};

use crate::scratch::{Scratch, take};

const FILES: &str = "mkdir -p src/deep empty; echo a >src/deep/a; echo run >tool; chmod 750 tool
    ln -s src/deep/a link; printf 'local\\n*.bin\\n' >.gitignore; git add -A; git commit -qm files
    git tag -am one v1; git pack-refs --all; git branch side; echo staged >>README; git add README
    echo notes >untracked; echo mine >local; touch .env.local $'odd\\xff name'; chmod 555 src/deep";

/// Names, kinds, modes, targets, contents, refs and what is staged.
fn state(scratch: &Scratch) -> String {
    scratch
        .sh("find . -path ./.git -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} + | sort
         git fsck --no-dangling; git show-ref --head; git symbolic-ref HEAD; git ls-files --stage")
}

fn request() -> Request {
    Request { session: "s".into(), ..Request::default() }
}

fn undo(scratch: &Scratch, request: Request) -> Preview {
    let undo = Undo::plan(&request, &scratch.dirs).unwrap();
    let preview = undo.preview.clone();
    let failures = undo.apply().unwrap();
    assert!(failures.is_empty(), "{failures:?}");
    preview
}

fn left(preview: &Preview) -> Vec<(&str, Reason)> {
    preview.left.iter().map(|left| (left.path.as_str(), left.reason)).collect()
}

#[test]
fn every_kind_of_damage_is_taken_back() {
    for damage in [
        "chmod -R u+w .; rm -rf ./* .git/*",
        "chmod -R u+w .; rm -rf ./* .git .gitignore .env.local",
        "echo x >README; chmod 600 tool; rm link; ln -s tool link; mkdir -p n/m; touch n/m/f",
        "rm tool; mkdir tool; touch tool/f; rmdir empty; touch empty; rm untracked; mkfifo untracked",
        "git commit -qm more; git checkout -qb new; git branch -qD side; git tag -d v1",
        "git reset -q --hard HEAD~; git tag -d v1; git branch -qD side; git reflog expire --expire=now --all; git gc -q --prune=now",
        "for object in .git/objects/??/*; do chmod u+w $object; echo junk >$object; done",
        "git clone -q . copy; git stash -q",
        "echo '*' >.gitignore; head -c 6000000 /dev/zero >README",
    ] {
        let scratch = Scratch::new(FILES);
        let before = state(&scratch);
        scratch.session("s", &format!("chmod 755 src/deep; {damage}"));
        scratch.sh("git status || true");
        assert_eq!(left(&undo(&scratch, request())), [], "{damage}");
        assert_eq!(state(&scratch), before, "{damage}");
        assert!(undo(&scratch, request()).is_empty(), "{damage}");
    }
}

#[test]
fn an_undo_can_be_taken_back() {
    let scratch = Scratch::new(FILES);
    scratch.session("s", "echo x >new; rm tool; git add -A; git commit -qm work");
    let after = state(&scratch);
    undo(&scratch, request());
    scratch.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    undo(&scratch, Request { redo: true, ..request() });
    assert_eq!(state(&scratch), after);
    let again = Undo::plan(&Request { redo: true, ..request() }, &scratch.dirs);
    assert!(matches!(again, Err(Error::NothingToRedo(_))));
}

#[test]
fn later_work_is_left_alone() {
    let scratch = Scratch::new(FILES);
    scratch.session(
        "s",
        "echo x | tee README tool; mkdir n; touch n/a; git checkout -qb work; git commit -qam s",
    );
    scratch.sh("echo mine >README; touch n/mine; git commit -qam mine");
    let head = scratch.sh("git symbolic-ref HEAD; git rev-parse HEAD; git ls-files --stage");
    let preview = undo(&scratch, request());
    assert!(left(&preview).contains(&("README", Reason::ChangedSince)));
    assert_eq!(scratch.sh("cat README tool; ls n"), "mine\nrun\nmine\n");
    assert_eq!(scratch.sh("git symbolic-ref HEAD; git rev-parse HEAD; git ls-files --stage"), head);
}

#[test]
fn refs_are_restored_after_git_has_packed_them() {
    let scratch = Scratch::new(FILES);
    let before = state(&scratch);
    scratch
        .session("s", "git commit -qm s; git branch new; git tag -am two v2; git branch -qD side");
    scratch.sh("git gc -q");
    undo(&scratch, request());
    assert_eq!(state(&scratch), before);
}

#[test]
fn what_could_not_be_saved_is_named_and_stays() {
    let scratch = Scratch::new("echo '*.bin' >.gitignore; echo A=1 >.env");
    scratch.session("s", "mkdir out node_modules; truncate -s 6M out/data.bin; touch out/small");
    let preview = undo(&scratch, request());
    let expected = [("node_modules", Unsaved::Generated), ("out/data.bin", Unsaved::TooLarge)];
    assert_eq!(left(&preview), expected.map(|(path, why)| (path, Reason::Unsaved(why))));
    assert_eq!(preview.not_covered[0].path, ".env");
    assert_eq!(scratch.sh("ls out; cat .env"), "data.bin\nA=1\n");
}

#[test]
fn no_link_is_followed_out_of_the_project() {
    let scratch =
        Scratch::new("mkdir a b ../outside; echo in | tee a/f b/f c; echo out >../outside/f");
    scratch.session("s", "rm -r a b c; ln -s ../outside a; ln -s ../outside/f c");
    scratch.sh("ln -s ../outside b");
    undo(&scratch, request());
    assert_eq!(scratch.sh("cat a/f c ../outside/*; readlink b"), "in\nin\nout\n../outside\n");
}

#[test]
fn a_turn_or_a_path_can_be_undone_alone() {
    let scratch = Scratch::new("");
    let project = scratch.begin("s");
    for name in ["one", "two", "three", "four"] {
        take(&project, "s", Moment::Prompt);
        scratch.sh(&format!("touch {name}"));
    }
    take(&project, "s", Moment::Exit);
    undo(&scratch, Request { span: Span::Turn(2), ..request() });
    assert_eq!(scratch.sh("echo *"), "README four one three\n");
    undo(&scratch, Request { only: vec![scratch.root.join("one")], ..request() });
    undo(
        &scratch,
        Request { span: Span::FromTurn(3), keep: vec![scratch.root.join("four")], ..request() },
    );
    assert_eq!(scratch.sh("echo *"), "README four\n");
}

#[test]
fn a_turn_never_restores_a_hook_that_a_snapshot_caught_in_passing() {
    let scratch = Scratch::new("");
    let project = scratch.begin("s");
    scratch.sh("touch .git/hooks/pre-commit");
    take(&project, "s", Moment::Prompt);
    scratch.sh("rm .git/hooks/pre-commit");
    take(&project, "s", Moment::Exit);
    let preview = undo(&scratch, Request { span: Span::Turn(1), ..request() });
    assert_eq!(left(&preview), [(".git/hooks/pre-commit", Reason::RunsCode)]);
}

#[test]
fn edits_between_turns_or_after_a_crash_need_all() {
    for crashed in [false, true] {
        let scratch = Scratch::new("");
        let project = scratch.begin("s");
        scratch.sh("touch agents");
        take(&project, "s", if crashed { Moment::Prompt } else { Moment::Idle });
        scratch.sh("touch mine; rm README");
        if !crashed {
            take(&project, "s", Moment::Exit);
        }
        assert_eq!(left(&undo(&scratch, request())), [("mine", Reason::ProbablyYours)]);
        assert_eq!(scratch.sh("echo *"), "README mine\n");
        undo(&scratch, Request { all: true, ..request() });
        assert_eq!(scratch.sh("echo *"), "README\n");
    }
}

#[test]
fn another_worktrees_commits_stay() {
    let scratch = Scratch::new("git worktree add -q ../other");
    scratch.session(
        "s",
        "git commit -qm s --allow-empty; cd ../other; touch f; git add f; git commit -qm mine",
    );
    undo(&scratch, request());
    assert_eq!(
        scratch.sh("git log -1 --format=%s; cd ../other; git log -1 --format=%s; git status -s"),
        "start\nmine\n"
    );
}

#[test]
fn undo_waits_for_no_live_session() {
    let scratch = Scratch::new("");
    scratch.session("s", "rm README");
    let _live = scratch.project().go_live().unwrap();
    assert!(matches!(Undo::plan(&request(), &scratch.dirs), Err(Error::Live(_))));
}

/// Random changes of kind, mode and place among a few names that nest in one another.
fn shuffle(seed: u32) -> String {
    format!(
        r#"RANDOM={seed}; names=(a b a/a a/b b/a a/a/a)
        for step in $(seq 14); do
            p=${{names[RANDOM % 6]}} q=${{names[RANDOM % 6]}}
            case $((RANDOM % 8)) in
                0|1) mkdir -p $p;; 2|3) echo $RANDOM >$p;; 4) rm -rf $p;; 5) mv -T $p $q;;
                6) ln -sT nowhere/$q $p;; 7) chmod $((RANDOM % 2 ? 555 : 750)) $p;;
            esac || true
        done"#
    )
}

#[test]
fn any_shuffle_is_undone_and_redone_exactly() {
    let scratch = Scratch::new("");
    for seed in 0..25 {
        let (before, session) = (state(&scratch), format!("s{seed}-"));
        scratch.session(&session, &shuffle(seed));
        let (after, request) = (state(&scratch), Request { session, ..request() });
        let has_undone = !undo(&scratch, request.clone()).is_empty();
        assert_eq!(state(&scratch), before, "{seed}");
        undo(&scratch, Request { redo: has_undone, ..request });
        assert_eq!(state(&scratch), after, "{seed}");
    }
}
