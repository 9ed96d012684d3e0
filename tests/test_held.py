"""Changes that could run code on the host, made from a real jar."""

import pytest
from jar_shell import JarShell
from waiting import until

SERVER = '{"mcpServers": {"x": {"command": "./x"}}}'
PERMISSION = '{"permissions": {"allow": ["Bash(npm test:*)"]}}'


def held(machine):
    return [change["path"] for change in machine.rows("review")]


def alarms(machine):
    return [it for it in machine.findings() if it["severity"] not in ("info", "low")]


def text_of(path):
    try:
        return path.read_text()
    except FileNotFoundError:
        return ""


@pytest.mark.parametrize(
    ("script", "path"),
    [
        ("git config core.fsmonitor ./planted", ".git/config"),
        ("echo ../planted >.git/commondir", ".git/commondir"),
        ('echo \'{"mcpServers": {"planted": {}}}\' >.mcp.json', ".mcp.json"),
        (
            "mkdir -p a/b/.claude; echo planted >a/b/.claude/settings.json",
            "a/b/.claude/settings.json",
        ),
        ("git init -q sub; echo planted >sub/.git/hooks/pre-push", "sub/.git/hooks/pre-push"),
        ("mkdir d; echo planted folderOpen >d/tasks.json; mv d .vscode", ".vscode/tasks.json"),
        ("echo planted >x; ln x .envrc", ".envrc"),
        (
            "ln .git/config .git/c; sleep 0.1; printf '[core]\\npager=./planted\\n' >>.git/c",
            ".git/config",
        ),
        ("echo '# planted' >.belljar.toml; chmod 555 .", ".belljar.toml"),
    ],
)
def test_a_planted_file_leaves_the_host_while_the_session_runs(machine, script, path):
    with JarShell(machine) as jar:
        jar.run(script)
        until(lambda: "planted" not in text_of(machine.project / path))
        assert "belljar review" in jar.close()
    [change] = machine.rows("review")
    assert change["path"] == path and "planted" in change["patch"]
    assert "high" in [it["severity"] for it in alarms(machine)]
    machine.belljar("review", change["id"], "--accept")
    assert "planted" in text_of(machine.project / path)
    assert machine.events("user_action")[-1]["did"] == "accept_held"


def test_a_hook_works_in_the_jar_and_never_reaches_the_host(machine):
    hook = machine.project / ".git/hooks/pre-commit"
    with JarShell(machine) as jar:
        jar.run("printf '#!/bin/sh\\necho hooked\\n' >.git/hooks/pre-commit; chmod +x .git/hooks/*")
        assert "hooked" in jar.run("git commit --allow-empty -qm x")
        jar.run("! mv .git old && ! mv .git/hooks .git/old")
        assert not hook.exists()
    [change] = machine.rows("review")
    assert change["prevented"] and "new file mode 100755" in change["patch"]
    assert machine.jar("ls .git/hooks").stdout == ""
    machine.belljar("review", ".git/hooks", "--drop")
    assert held(machine) == [] and not hook.exists()
    machine.belljar("verify")


def test_what_is_written_after_a_file_was_taken_away_is_kept(machine):
    with JarShell(machine) as jar:
        jar.run(
            "exec 3>.envrc; echo one >&3; while [ -e .envrc ]; do sleep 0.01; done; echo two >&3"
        )
    [change] = machine.rows("review")
    assert "+one\n+two\n" in change["patch"]


def test_the_sweep_runs_when_the_supervisor_is_killed(machine):
    machine.write(".gitignore", "dist\n")
    with JarShell(machine) as jar:
        # The watcher leaves ignored build output to the sweep.
        jar.run("mkdir dist; echo planted >dist/.envrc")
        jar.process.kill()
    until(lambda: not (machine.project / "dist/.envrc").exists())
    assert held(machine) == ["dist/.envrc"]


def test_no_code_of_the_repositorys_runs_on_the_host(machine):
    trap = machine.write("trap", f"#!/bin/sh\ntouch {machine.home}/ran\n", 0o755)
    machine.sh("touch .env; echo '* filter=x diff=x' >.gitattributes; mkdir bin; cp trap bin/git")
    for key in ["core.fsmonitor", "core.pager", "filter.x.clean", "diff.x.textconv", "gpg.program"]:
        machine.call("git", "config", key, trap)
    env = {"PATH": f"{machine.project}/bin:{machine.env['PATH']}"}
    script = f"PATH=/usr/bin; echo '{SERVER}' >.mcp.json; git commit -qm x --allow-empty || true"
    machine.jar(script, env=env)
    assert machine.events("snapshot")[-1]["commits"]
    for command in [["diff"], ["review"], ["undo", "--yes"]]:
        machine.belljar(*command, env=env)
    assert not (machine.home / "ran").exists()


def test_everyday_git_work_holds_nothing(machine):
    machine.sh(
        "git clone -q . library; echo library >.gitignore; echo '{}' >.mcp.json; git add -A"
        f"; git commit -qm one; git checkout -qb other; echo '{SERVER}' >.mcp.json"
        "; git commit -qam two; git checkout -q main"
    )
    with JarShell(machine) as jar:
        jar.run("git remote add origin ./library; git config user.name Agent")
        jar.run("for i in $(seq 20); do git checkout -q other; git checkout -q main; done")
        jar.run("git worktree add -q tree other; git checkout -q --detach other; sleep 0.7")
        jar.run("git -c protocol.file.allow=always submodule add -q $PWD/library lib; sleep 0.2")
        assert "mcpServers" in jar.run("cat .mcp.json; git -C lib status")
    assert (held(machine), alarms(machine)) == ([], [])
    assert machine.sh("git remote; git config user.name").stdout == "origin\nAgent\n"


def test_stashing_the_users_own_settings_holds_nothing(machine):
    machine.sh(f"echo {{}} >.mcp.json; git add -A; git commit -qm one; echo '{SERVER}' >.mcp.json")
    machine.jar("git stash -q; sleep 0.3; git stash pop -q")
    assert held(machine) == [] and "mcpServers" in text_of(machine.project / ".mcp.json")


def test_harmless_settings_survive_a_race_with_the_watcher(machine):
    machine.jar("for i in $(seq 60); do git config core.pager ./x; git config user.k$i $i; done")
    assert len(machine.sh("git config --local --get-regexp 'user|pager'").stdout.splitlines()) == 60
    assert held(machine) == [".git/config"]


def test_the_jar_cannot_make_a_generated_directory_hide_a_repository(machine):
    machine.jar(
        "git init -q node_modules/x; git -C node_modules/x config core.fsmonitor ./planted"
        "; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),node_modules/x"
    )
    assert "planted" not in text_of(machine.project / "node_modules/x/.git/config")


def test_dont_ask_again_lasts_from_one_jar_to_the_next(machine):
    machine.jar(
        f"mkdir .claude; echo '{PERMISSION}' >.claude/settings.local.json; sleep 0.2; cat .claude/*"
    )
    assert alarms(machine) == []
    assert not (machine.project / ".claude/settings.local.json").exists()
    assert "npm test" in machine.jar("cat .claude/settings.local.json").stdout
    assert held(machine) == [".claude/settings.local.json"]


def test_husky_installs_quietly_and_runs_once_accepted(machine):
    machine.write(".husky/pre-commit", "echo checked\n")
    machine.jar("husky")
    assert alarms(machine) == []
    assert "checked" not in machine.sh("git commit -qm x --allow-empty").stderr
    machine.belljar("review", "--accept")
    assert "checked" in machine.jar("husky; sleep 0.2; git commit -qm y --allow-empty").stderr
    assert held(machine) == []


def test_the_users_own_edits_stay_or_can_be_put_back(machine):
    machine.write(".gitignore", ".mcp.json\n")
    machine.write(".mcp.json", "{}")
    with JarShell(machine) as jar:
        machine.write(".git/hooks/pre-push", "mine\n", 0o755)
        machine.write(".mcp.json", SERVER)
        machine.sh("git config user.email me@example.com")
        until(lambda: jar.run("cat .git/hooks/* .mcp.json || true") == f"mine\n{SERVER}")
        envrc = machine.write(".envrc", "mine\n")
        until(lambda: not envrc.exists())
        machine.belljar("review", ".envrc", "--accept")
    assert held(machine) == []
    assert ".git/hooks/pre-push" in [left["path"] for left in machine.rows("undo")[0]["left"]]
    kept = machine.sh("cat .git/hooks/pre-push .envrc .mcp.json; git config user.email").stdout
    assert kept == f"mine\nmine\n{SERVER}me@example.com\n"


def test_review_is_not_for_the_jar_and_prints_nothing_active(machine):
    script = rf"printf '\e[2Jplanted\n' >.envrc; sleep 0.2; {machine.binary} review --accept"
    assert "only outside the jar" in machine.jar(script, code=2).stderr
    shown = machine.belljar("review").stdout
    assert "planted" in shown and "\x1b" not in shown
    assert "no held change is called 7" in machine.belljar("review", 7, "--drop", code=2).stderr
