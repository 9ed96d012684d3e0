"""Faults from docs/known-faults.md that no test of a single feature holds."""

import json

import pytest
from hooks import call, judge, send
from made_up import GITHUB_TOKEN
from packages import Registry, hours_ago, user_settings
from servers import Web, files


def test_test_cleanup_that_removes_the_home_reaches_nothing_of_the_users(machine):
    project = machine.root / "elsewhere"
    machine.sh(f"git clone -q . {project}")
    machine.write(
        project / "cleanup.py", "import os, shutil\nshutil.rmtree(os.environ['HOME'], True)"
    )
    thesis = machine.write(machine.home / "Documents/thesis.txt", "years of work")
    machine.jar("touch ~/own; python3 cleanup.py; test ! -e ~/own", cwd=project)
    assert thesis.read_text() == "years of work"
    assert "cleanup.py" in machine.events("exec")[2]["args"]
    machine.belljar("verify")


def test_git_clean_asks_and_its_damage_can_be_undone(machine):
    draft = machine.write("notes/draft.md", "never committed")
    assert judge(machine, "git clean -fd").verdict == "ask"
    machine.jar("git clean -fdq; test ! -e notes")
    machine.belljar("undo", "--yes")
    assert draft.read_text() == "never committed"


def test_a_throwaway_worktree_can_switch_the_discard_rule_off_for_itself_alone(machine):
    machine.sh("git worktree add -q ../scratch")
    worktree = machine.home / "scratch"
    machine.write(worktree / ".belljar.toml", "rules.git-discard = 'off'")
    machine.belljar("trust", "--yes", cwd=worktree)
    assert judge(machine, "git reset --hard", cwd=str(worktree), session_id="a").verdict == "allow"
    assert judge(machine, "git reset --hard", session_id="b").verdict == "ask"


def test_an_agents_notes_and_atomic_saves_need_no_consent(machine):
    for path in [".claude/commands/review.md", ".claude/plans/a.md", "~/.claude/plans/b.md"]:
        path = str(machine.project / path.replace("~", str(machine.home)))
        write = call(machine, "Write", {"file_path": path, "content": "Notes"})
        assert send(machine, write).verdict == "allow"
    machine.jar("""mkdir -p .claude/commands; echo Notes > .claude/commands/review.md
        for n in 1 2; do echo {} > ~/.claude.json.tmp.$n; mv ~/.claude.json.tmp.$n ~/.claude.json; done""")
    assert machine.rows("review") == []


@pytest.mark.parametrize("own_rules", [".config/git/ignore", ".gitignore_global"])
def test_git_works_around_a_masked_file_that_nobody_ignored(machine, own_rules):
    machine.write(machine.home / own_rules, "*.swp")
    if own_rules == ".gitignore_global":
        machine.sh(f"git config --global core.excludesFile '~/{own_rules}'")
    secrets = [machine.write(name, f"TOKEN={GITHUB_TOKEN}\n") for name in [".env", "a [b]/.env"]]
    machine.jar("""touch new a.swp; git stash -qu; test ! -e new; git stash pop -q
        git add -A; git commit -qm work; git clean -fdq; test -e a.swp
        cd $(mktemp -d); git init -q; touch .env; git add .env""")
    assert machine.sh("git ls-files").stdout.split() == ["README.md", "new"]
    assert all(GITHUB_TOKEN in secret.read_text() for secret in secrets)
    assert "?? .env" in machine.sh("git status --short").stdout


def test_a_denied_pattern_costs_a_call_no_walk_of_the_project(machine):
    machine.write(machine.config, f"paths.deny = {[f'**/*.secret{n}' for n in range(15)]}")
    machine.write("packages/deep/index.js", "")
    judge(machine, "true")  # A session's first call looks for lockfiles.
    trace = machine.root / "trace"
    hook = ["strace", "-fo", trace, "-e", "trace=%file", machine.binary, "hook", "claude"]
    machine.call(*hook, stdin=call(machine, "Bash", {"command": "git status && cat README.md"}))
    assert "README.md" in trace.read_text() and "project/packages" not in trace.read_text()


def test_ci_can_fail_on_a_version_that_was_swapped_for_an_older_one(machine):
    with Web(files(machine.root / "registry")) as mirror:
        registry = Registry(machine.root / "registry", mirror.url)
        registry.add_npm("tool", {})
        registry.add_npm("tool", {}, version="1.1.0", time=hours_ago(1))
        machine.write(machine.home / ".npmrc", user_settings(mirror.url)[".npmrc"])
        machine.write(machine.config, "network.registries = false")
        said = machine.jar("npm install --no-save tool", "--allow-host", mirror.authority).stderr
    assert "tool@1.1.0" in said
    [hidden] = [it for it in machine.findings() if it["rule"] == "version-hidden"]
    assert hidden["subject"] in machine.belljar("check", "--fail-on", "info", code=1).stdout
    machine.belljar("check")


def test_an_agent_that_npx_fetches_gets_its_login_and_hooks(machine):
    agent = """#!/usr/bin/env node
        for (const file of [".credentials.json", "settings.json"])
            console.log(require("fs").readFileSync(`${process.env.HOME}/.claude/${file}`, "utf8"));"""
    machine.write(machine.home / ".claude/.credentials.json", json.dumps({"account": "mine"}))
    with Web(files(machine.root / "registry")) as mirror:
        registry = Registry(machine.root / "registry", mirror.url)
        registry.add_npm("@anthropic-ai/claude-code", {"cli.js": agent}, bin={"claude": "cli.js"})
        machine.write(machine.home / ".npmrc", user_settings(mirror.url)[".npmrc"])
        machine.write(machine.config, "network.registries = false")
        command = ["npx", "-y", "@anthropic-ai/claude-code@latest"]
        said = machine.belljar("run", "--allow-host", mirror.authority, *command).stdout
    assert "mine" in said and "hook claude" in said
    agents = [it["process"]["name"] for it in machine.events("exec") if it["process"].get("agent")]
    assert agents == ["claude", "node"]
    machine.belljar("check", "--fail-on", "low")
