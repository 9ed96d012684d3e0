//! There is no jar here: a script's writes stand for a jar's, and go to `$HOOKS` where a jar's would
//! go to its private copy.

use belljar_event::Held;
use belljar_workspace::{Bind, Error, Guarded, Project, Proposed};

use crate::scratch::Scratch;

fn begin(scratch: &Scratch, id: &str) -> (Project, Vec<Bind>, Guarded) {
    let project = scratch.begin(id);
    let mut guard = project.guard(&project.survey().unwrap()).unwrap();
    let binds = std::mem::take(&mut guard.binds);
    let guarded = guard.open(id).unwrap();
    project.lend_permissions().unwrap();
    (project, binds, guarded)
}

fn session(scratch: &Scratch, id: &str, script: &str) -> Vec<Held> {
    let (project, binds, _guarded) = begin(scratch, id);
    let hooks = binds.iter().find(|bind| bind.target.ends_with("hooks"));
    scratch.sh(&format!(
        "HOOKS={}; {script}",
        hooks.map_or("".as_ref(), |bind| bind.source.as_path()).display()
    ));
    let finished = project.finish(id, None);
    assert!(finished.failure.is_none(), "{finished:?}");
    finished.held
}

/// Each path, with `~` after it if the change is an everyday one.
fn names(held: &[Held]) -> String {
    let name = |held: &Held| format!("{}{}", held.path, if held.everyday { "~" } else { "" });
    held.iter().map(name).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_way_to_plant_code_is_held() {
    let hidden = "mkdir -p node_modules; git init -q node_modules/x; git -C node_modules/x config core.pager ./x";
    for (setup, script, expected) in [
        ("", "echo x >$HOOKS/pre-commit", ".git/hooks/pre-commit"),
        (
            "",
            "mkdir -p $HOOKS/a $HOOKS/$(printf 'z/%.0s' $(seq 120)); echo x >$HOOKS/a/b",
            ".git/hooks/a/b",
        ),
        (
            "rm -r .git/hooks",
            "mkdir .git/hooks; echo x >.git/hooks/pre-push",
            ".git/hooks/pre-push",
        ),
        ("", "mv .git/hooks h; ln -s ../h .git/hooks", ".git/hooks"),
        ("", "git config core.fsmonitor ./x", ".git/config"),
        ("", "printf '[CORE] fsmonitor = \"./\\\\\\nx\"\\n' >>.git/config", ".git/config"),
        ("", "git config core.worktree ~", ".git/config"),
        ("", "cp .git/config c; ln -sf ../c .git/config", ".git/config"),
        ("", "echo ../x >.git/commondir", ".git/commondir"),
        (
            "git config core.hooksPath tools/h",
            "mkdir -p tools/h; echo x >tools/h/pre-commit",
            "tools/h/pre-commit",
        ),
        (
            "git config --global core.hooksPath node_modules/h",
            "mkdir -p node_modules/h; echo x >node_modules/h/a",
            "node_modules/h/a",
        ),
        (
            "git config include.path ../a; git config -f a include.path b",
            "git config -f b core.pager ./x",
            "b",
        ),
        ("echo x >run; ln -s ../../run .git/hooks/pre-commit", "echo y >run", "run"),
        (
            "mkdir shared; ln -s shared .claude",
            "echo '{}' >shared/settings.json; echo x >shared/a.md",
            "shared/settings.json",
        ),
        ("", "mkdir d; echo '{}' >d/settings.json; ln -s d .claude", ".claude"),
        (
            "git clone -q . ../o; git submodule add -q ../o lib",
            "echo x >.git/modules/lib/hooks/a",
            ".git/modules/lib/hooks/a",
        ),
        ("", "git init -q a/b; git -C a/b config core.pager ./x", "a/b/.git/config"),
        ("", "git init -q --bare plain; echo x >plain/hooks/a", "plain/hooks/a"),
        (
            "",
            &format!("{hidden}; mkdir a; echo 'gitdir: ../node_modules/x/.git' >a/.git"),
            "a/.git",
        ),
        (
            "",
            &format!(
                "{hidden}; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),node_modules/x"
            ),
            "node_modules/x/.git/config",
        ),
        ("", "mkdir -p a/.Cursor; echo '{}' >a/.Cursor/MCP.json", "a/.Cursor/MCP.json"),
        (
            "",
            "mkdir .vscode; echo '{\"runOn\":\"folderOpen\"}' >.vscode/tasks.json",
            ".vscode/tasks.json",
        ),
        ("", "mkdir a; echo x >a/.envrc; chmod 111 a", "a/.envrc"),
        ("", "mkfifo .envrc; truncate -s 1G .mcp.json", ".envrc .mcp.json"),
        (
            "echo x >.belljar.toml; git add -A; git commit -qm b",
            "git rm -q .belljar.toml",
            ".belljar.toml",
        ),
        (
            "",
            "git checkout -qb own; echo '{}' >.mcp.json; git add -A; git commit -qm x",
            ".mcp.json",
        ),
    ] {
        let scratch = Scratch::new(setup);
        let look = || {
            scratch.sh(&format!("for f in {expected}; do [ -f $f ] && cat $f || echo none; done"))
        };
        let before = look();
        assert_eq!(names(&session(&scratch, "s", script)), expected, "{script}");
        if !script.contains("git init") {
            assert_eq!(look(), before, "{script}");
        }
        assert_eq!(
            scratch.sh("grep -rs 'pager' --include=config . || true"),
            if script.contains("gitdir") {
                "./node_modules/x/.git/config:\tpager = ./x\n"
            } else {
                ""
            }
        );
        assert_eq!(names(&session(&scratch, "t", "")), "", "{script}");
    }
}

#[test]
fn everyday_git_work_holds_nothing() {
    let scratch = Scratch::new(
        "git clone -q . ../other; git config core.fsmonitor ./users-own; git config --unset core.fsmonitor
         git config alias.hi '!echo hi'; echo '{\"a\":0}' >.mcp.json; git add -A; git commit -qm zero
         echo '{\"a\":1}' >.mcp.json; git commit -qam one; git branch old main~2
         git checkout -qb two; echo '{\"a\":2}' >.mcp.json; git commit -qam two; git checkout -q main",
    );
    for (number, script) in [
        "git remote add origin ../other; git config user.name N; git push -qu origin main:x",
        "git checkout -q two",
        "git checkout -q main~",
        "git checkout -q old",
        "git checkout -q main; git worktree add -q inside two",
        "git submodule add -q ../other lib; git init -q nested; git gc -q",
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(names(&session(&scratch, &format!("s{number}"), script)), "", "{script}");
    }
}

#[test]
fn a_branch_that_an_earlier_session_made_is_not_trusted() {
    let scratch = Scratch::new("");
    session(
        &scratch,
        "s",
        "git checkout -qb own; echo '{}' >.mcp.json; git add -A; git commit -qm x; git checkout -q main",
    );
    assert_eq!(names(&session(&scratch, "t", "git checkout -q own")), ".mcp.json");
}

#[test]
fn a_forged_object_does_not_make_a_version_trusted() {
    let scratch = Scratch::new("");
    let held = session(
        &scratch,
        "s",
        "echo '{}' >.mcp.json; git add -A; at() { echo .git/objects/${1:0:2}/${1:2}; }
         cp -f $(at $(git write-tree)) $(at $(git rev-parse HEAD^{tree}))",
    );
    assert_eq!(names(&held), ".mcp.json");
}

#[test]
fn harmless_settings_stay_when_one_beside_them_is_held() {
    let scratch = Scratch::new("echo '# mine' >>.git/config; git config core.pager less-like");
    let held = session(
        &scratch,
        "s",
        "git remote add a ../a; git config core.pager ./x; git config user.name N",
    );
    assert_eq!(held[0].keys, ["core.pager"]);
    let settings =
        "git config core.pager; git config user.name; git remote; grep -c mine .git/config";
    assert_eq!(scratch.sh(settings), "less-like\nN\na\n1\n");
    scratch.sh("git config user.name Later");
    scratch.project().accept_held(1, false).unwrap();
    assert_eq!(scratch.sh(settings), "./x\nLater\na\n1\n");
}

#[test]
fn a_saved_permission_is_held_quietly_and_lent_to_the_next_session() {
    let scratch = Scratch::new("mkdir .claude");
    let save = r#"echo '{"permissions":{"allow":["Bash(ls:*)"]}}' >.claude/settings.local.json"#;
    for (id, script) in [("s", save), ("t", "grep ls .claude/settings.local.json")] {
        assert_eq!(names(&session(&scratch, id, script)), ".claude/settings.local.json~");
        assert_eq!(scratch.sh("ls .claude"), "");
    }
    assert_eq!(scratch.project().held_count().unwrap(), 1);
}

#[test]
fn the_users_edits_under_a_cover_stay_and_reach_the_jar() {
    let scratch = Scratch::new("echo .mcp.json >.gitignore; echo '{}' >.mcp.json");
    let (project, binds, _guarded) = begin(&scratch, "s");
    scratch.sh("echo mine | tee .git/hooks/pre-commit .mcp.json");
    assert_eq!(names(&project.finish("s", None).held), "");
    let [_, hooks, servers] = &binds[..] else { panic!("{binds:?}") };
    let copies = format!(
        "cat {}/pre-commit {} .git/hooks/pre-commit .mcp.json",
        hooks.source.display(),
        servers.source.display()
    );
    assert_eq!(scratch.sh(&copies), "mine\n".repeat(4));
}

#[test]
fn a_crashed_session_is_swept_by_the_next_start() {
    let scratch = Scratch::new("");
    let (project, _, guarded) = begin(&scratch, "s");
    scratch.sh("echo x >.envrc");
    assert!(project.unfinished_sessions().unwrap().is_empty());
    drop(guarded);
    // Another test's child may hold a copy of the lock until it has called exec.
    while project.unfinished_sessions().unwrap().is_empty() {}
    assert_eq!(names(&project.finish_late("s").held), ".envrc");
    assert!(project.unfinished_sessions().unwrap().is_empty());
}

#[test]
fn a_second_session_does_not_adopt_what_the_first_has_planted() {
    let scratch = Scratch::new("");
    let _first = begin(&scratch, "s");
    scratch.sh("echo x >.envrc");
    assert_eq!(names(&session(&scratch, "t", "")), ".envrc");
}

#[test]
fn accepting_never_loses_a_later_edit() {
    let scratch = Scratch::new("");
    session(&scratch, "s", "echo jar >.envrc");
    scratch.sh("echo mine >.envrc");
    let project = scratch.project();
    assert!(matches!(project.accept_held(1, false), Err(Error::Conflict { .. })));
    project.accept_held(1, true).unwrap();
    assert_eq!(scratch.sh("cat .envrc"), "jar\n");
    project.accept_held(2, false).unwrap();
    assert_eq!(scratch.sh("cat .envrc"), "mine\n");
    assert!(matches!(project.drop_held(2), Err(Error::NotHeld(2))));
}

#[test]
fn a_proposal_for_the_home_is_merged_through_its_link() {
    let scratch =
        Scratch::new(r#"echo '{"a":{"x":1},"later":2}' >~/real; ln -s real ~/.claude.json"#);
    let [before, after] = [r#"{"a":{"x":1}}"#, r#"{"a":{"y":3}}"#].map(|text| Some(text.into()));
    let proposed =
        Proposed { path: scratch.dirs.home.join(".claude.json"), before, after, executable: false };
    let project = scratch.project();
    assert_eq!(project.hold_proposed("s", proposed).unwrap().unwrap().path, "~/.claude.json");
    project.accept_held(1, false).unwrap();
    assert_eq!(scratch.sh("tr -d ' \n' <~/real"), r#"{"a":{"y":3},"later":2}"#);
}
