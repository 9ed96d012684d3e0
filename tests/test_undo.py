"""Snapshots, diff, undo and file, around real sessions."""

import json

import pytest
from jar_shell import JarShell
from waiting import until

STATE = """
find . -path ./.git -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} + | sort
git fsck --no-dangling; git show-ref --head; git status --short; git config --local --list
"""


@pytest.fixture
def project(machine):
    machine.write("src/app.py", "one\ntwo\n")
    machine.write("run.sh", "#!/bin/sh\n", 0o755)
    machine.write(".gitignore", "*.log\n.env\nbuild/\n")
    machine.sh("ln -s src/app.py link; git add -A; git commit -qm app; git branch side")
    machine.write("notes.txt", "untracked\n")
    machine.write("build/debug.log", "ignored\n")
    return machine


@pytest.mark.parametrize(
    "damage",
    [
        "rm -rf ./* .git/* || true",
        "rm -rf ./* .git .gitignore || true",
        "git reset -q --hard HEAD~; git branch -qD side; git clean -qfdx; git gc -q --prune=now",
        "echo x >>src/app.py; chmod -x run.sh; git checkout -qb new; git add -A; git commit -qm x",
        "chmod 0 notes.txt src/app.py src build .git/objects .",
        "mv src lib; ln -s /etc src; chmod 555 .",
    ],
)
def test_a_session_is_undone(project, damage):
    before = project.sh(STATE).stdout
    project.jar(damage)
    project.belljar("undo", "--yes")
    assert project.sh(STATE).stdout == before
    assert project.events("user_action")[-1]["did"] == "undo"
    project.belljar("verify")


def test_nothing_changes_without_yes_and_redo_takes_it_back(project):
    project.jar("rm notes.txt; echo new >new")
    after = project.sh(STATE).stdout
    refused = project.belljar("undo", code=2)
    assert "notes.txt" in refused.stdout and "--yes" in refused.stderr
    [preview] = project.rows("undo")
    assert preview["steps"] == [
        {"path": "new", "action": "remove"},
        {"path": "notes.txt", "action": "recreate"},
    ]
    assert project.sh(STATE).stdout == after
    assert "--redo" in project.belljar("undo", "--yes").stdout
    project.belljar("undo", "--redo", "--yes")
    assert project.sh(STATE).stdout == after


def test_what_is_left_and_what_is_not_covered_are_named(project):
    secret = "hunter2" + "-correct-horse"
    project.write(".env", f"API_TOKEN={secret}\n")
    project.jar("echo jar | tee notes.txt src/app.py; truncate -s 6M big.log")
    project.write("notes.txt", "mine\n")
    said = project.belljar("undo", "--yes").stdout
    assert project.sh("cat notes.txt src/app.py").stdout == "mine\none\ntwo\n"
    assert (project.project / "big.log").exists()
    for line in ["notes.txt changed since", "big.log too large", ".env a secret file"]:
        assert line in " ".join(said.split())
    project.sh(f"grep -q {secret} .env; ! grep -r {secret} {project.state}")


def test_turns_are_undone_singly_and_edits_between_them_are_set_apart(project):
    def hook(event, **payload):
        payload |= {"hook_event_name": event, "session_id": "s", "cwd": str(project.project)}
        jar.run(f"{project.binary} hook claude <<<'{json.dumps(payload)}'")

    def work(command):
        hook("PreToolUse", tool_name="Bash", tool_input={"command": command}, tool_use_id=command)
        jar.run(command)

    with JarShell(project) as jar:
        for turn in ["one", "two"]:
            hook("UserPromptSubmit", prompt=turn)
            work(f"touch {turn}")
            project.write(f"during-{turn}", "")
            hook("Stop")
            project.write(f"after-{turn}", "")
        work("touch unprompted")
    [preview] = project.rows("undo", "--turn", 1)
    assert [step["path"] for step in preview["steps"]] == ["during-one", "one"]
    said = " ".join(project.belljar("undo", "--yes").stdout.split())
    assert "Files remove one remove two remove unprompted Files that no tool call names" in said
    assert "--keep PATH remove during-one remove during-two Probably yours" in said
    left = project.sh("git ls-files --others --exclude-standard").stdout.split()
    assert left == ["after-one", "after-two", "notes.txt"]


def test_undo_refuses_while_a_session_runs_but_diff_does_not(project):
    with JarShell(project) as jar:
        jar.run("rm notes.txt")
        assert "is running" in project.belljar("undo", "--yes", code=2).stderr
        assert [row["path"] for row in project.rows("diff")] == ["notes.txt"]


def test_a_killed_session_can_be_undone(project):
    before = project.sh(STATE).stdout
    with JarShell(project) as jar:
        jar.run("echo x >notes.txt; touch new")
        jar.process.kill()
    until(lambda: project.events("snapshot")[-1]["moment"] == "exit")
    project.belljar("undo", "--yes")
    assert project.sh(STATE).stdout == before


def test_undo_does_not_guess_between_projects(project):
    other = project.home / "other"
    other.mkdir()
    project.jar("true")
    project.jar("touch made", cwd=other)
    assert "name the session" in project.belljar("undo", "--yes", code=2).stderr
    project.belljar("undo", "--yes", cwd=other)
    assert not (other / "made").exists()


def test_a_linked_worktree_is_undone_with_its_branch(project):
    project.sh("git worktree add -q ../linked side")
    linked = project.home / "linked"
    before = project.sh(STATE, cwd=linked).stdout
    project.jar("git rm -q run.sh; git commit -qm gone", cwd=linked)
    project.belljar("undo", "--yes", cwd=linked)
    assert project.sh(STATE, cwd=linked).stdout == before


def test_diff_is_a_patch_that_git_applies(project):
    project.jar(
        r"printf 'one\r\n\xe9\r\e[2J\r' >src/app.py; chmod -x run.sh; echo all: >Makefile; rm link"
        "; git add -u; git commit -qm 'Change things'"
    )
    shown = project.belljar("diff").stdout
    assert "\x1b" not in shown
    for part in ["-two", "Change things", "refs/heads/main", "Makefile  (runs when"]:
        assert part in shown
    after = project.sh("cksum src/* Makefile; ls -l run.sh | cut -c-4; ls").stdout
    project.sh(
        f"{project.binary} diff >~/patch; {project.binary} undo --yes; git apply ~/patch 2>~/log"
    )
    assert project.sh("cksum src/* Makefile; ls -l run.sh | cut -c-4; ls").stdout == after


def test_changed_dependencies_and_build_scripts_are_in_the_summary(project):
    project.write("node_modules/a/lib/index.js", "")
    said = project.jar("echo x >node_modules/a/lib/index.js; echo '{}' >package.json").stderr
    assert "node_modules" in said and "package.json" in said


def test_snapshots_are_kept_for_as_long_as_the_config_says(project):
    project.write(project.config, '[undo]\nkeep = "1s"\n')
    project.jar("touch first")
    first = project.rows("sessions")[0]["id"]
    project.jar("sleep 1.2; touch second")
    assert "no snapshots" in project.belljar("diff", first, code=2).stderr
    assert [row["path"] for row in project.rows("diff")] == ["second"]


def test_erase_removes_the_snapshots(project):
    project.jar("echo only-in-that-session >new")
    project.sh(f"rm new; grep -rq only-in-that-session {project.state}/projects")
    project.belljar("erase", project.rows("sessions")[0]["id"], "--yes")
    project.sh(f"! grep -r only-in-that-session {project.state}")


def test_file_follows_a_path_through_jarred_and_hook_only_sessions(project):
    def hook(event, **payload):
        payload |= {"hook_event_name": event, "session_id": "s", "cwd": str(project.project)}
        project.belljar("hook", "claude", stdin=json.dumps(payload))

    project.jar("echo jar >notes.txt")
    jarred = project.rows("sessions")[0]["id"]
    for old, new in [("jar", "first"), ("first", "second")]:
        hook("UserPromptSubmit", prompt="edit it")
        edit = {"file_path": "notes.txt", "old_string": old, "new_string": new}
        hook("PreToolUse", tool_name="Edit", tool_input=edit, tool_use_id=new)
        project.write("notes.txt", f"{new}\n")
    history = [(row["change"], row["witness"]) for row in project.rows("file", "notes.txt")]
    assert history == [("modified", "git"), ("edited", "agent"), ("edited", "agent")]
    for args, text in [
        (["--session", jarred, "--turn", 0], "untracked\n"),
        (["--session", jarred], "jar\n"),
        (["--turn", 1], "first\n"),
    ]:
        assert project.belljar("file", "notes.txt", *args).stdout == text
    assert "no snapshots" in project.belljar("undo", "--yes", code=2).stderr
