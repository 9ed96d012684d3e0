"""`belljar install`, `uninstall`, and what `doctor` says of the hooks."""

import json

import pytest


@pytest.fixture
def user(machine):
    machine.env["PATH"] = "/usr/bin:/bin"
    machine.settings = machine.write(machine.home / ".claude/settings.json", '{"theme":"dark"}')
    return machine


def hook_checks(user):
    rows = user.belljar("doctor", "--json", code=None).stdout.splitlines()
    return [check for check in map(json.loads, rows) if check["area"] == "Hooks"]


def test_install_finds_the_users_agents_and_explains_itself_once(user):
    (user.home / ".continue").mkdir()
    first = user.belljar("install").stdout
    assert "Claude Code: hooked in ~/.claude/settings.json" in first
    assert "Continue: has no working hook" in first and "belljar run cn" in first
    assert "Nothing leaves this machine" in first
    assert not (user.home / ".codex").exists()

    installed = user.settings.read_bytes()
    assert "Nothing leaves" not in user.belljar("install").stdout
    assert user.settings.read_bytes() == installed

    user.belljar("uninstall")
    assert user.settings.read_text() == '{"theme":"dark"}'


def test_a_dry_run_shows_the_change_and_writes_nothing(user):
    assert "hook claude" in user.belljar("install", "--dry-run").stdout
    assert user.settings.read_text() == '{"theme":"dark"}'
    assert not user.state.exists()


def test_broken_settings_are_left_alone_and_the_other_agents_are_hooked(user):
    user.settings.write_text('{\n  "theme": dark\n}')
    result = user.belljar("install", "claude", "gemini", code=1)
    assert "settings.json" in result.stderr and "line 2" in result.stderr
    assert user.settings.read_text() == '{\n  "theme": dark\n}'
    assert "hook gemini" in (user.home / ".gemini/settings.json").read_text()


def test_an_unknown_agent_is_answered_with_the_known_ones(user):
    assert "claude, codex" in user.belljar("install", "clod", code=2).stderr


def test_doctor_follows_a_hook_through_its_life(user):
    def states():
        return [(check["status"], check["detail"]) for check in hook_checks(user)]

    assert states() == [("note", "not hooked outside the jar")]
    user.belljar("install")
    assert states() == [("note", "hooked, but the hook has never fired")]

    user.belljar("hook", "claude", stdin='{"hook_event_name": "Stop", "session_id": "s"}')
    [(status, detail)] = states()
    assert status == "ok" and "last fired" in detail

    off = user.write(".claude/settings.local.json", '{"disableAllHooks": true}')
    assert "disableAllHooks = true in ~/project/.claude" in user.belljar("doctor", code=1).stdout
    off.unlink()

    user.settings.write_text("{}")
    assert states()[0][0] == "problem"
    user.belljar("uninstall")
    assert states() == [("note", "not hooked outside the jar")]
