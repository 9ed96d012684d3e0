"""What every command owes its user, whatever happens to its output."""

import os
import subprocess

from hooks import typing
from malware import list_in_osv


def unread(machine, *args):
    """The exit status when nobody reads either stream, as after `2>&1 | head`."""
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        streams = {"stdin": subprocess.DEVNULL, "stdout": closed, "stderr": closed}
        argv = [machine.binary, *args]
        return subprocess.run(argv, cwd=machine.project, env=machine.env, **streams).returncode


def test_a_closed_pipe_changes_no_exit_status(machine):
    assert unread(machine, "run", "sh", "-c", "exit 7") == 7
    assert unread(machine, "run", "no-such-program") == 127
    assert unread(machine, "show", "no-such-session") == 2
    for listing in ["events", "show", "sessions", "export", "rules", "--help"]:
        assert unread(machine, listing) == 0
    assert unread(machine, "image", "--print") == 0
    list_in_osv(machine, ("npm", "paint", None))
    assert unread(machine, "intel", "check", "npm:paint") == 1
    machine.write(machine.config, "no_such_key = 1")
    assert unread(machine, "doctor") == 1


def test_a_closed_pipe_stops_no_action(machine):
    machine.jar("touch made; echo true > .envrc; echo {} > .mcp.json")
    assert unread(machine, "review", "--drop") == 0
    assert machine.rows("review") == []
    assert unread(machine, "undo", "--yes") == 0
    assert not (machine.project / "made").exists()
    assert unread(machine, "shim", "claude", "codex") == 0
    assert "claude, codex" in machine.belljar("shim").stdout
    assert unread(machine, "uninstall", "--all", "--delete-data") == 0
    assert not machine.state.exists()


def test_a_no_changes_nothing_and_exits_with_1(machine):
    machine.jar("touch made")
    for command in [["undo"], ["erase", "latest"]]:
        assert "Nothing was changed" in typing(machine, "n", *command, code=1).stderr
    assert (machine.project / "made").exists() and machine.events()


def test_show_lists_the_work_before_the_caches_and_counts_a_refusal_once(machine):
    machine.write(machine.config, "network.registries = false")
    machine.write(".gitignore", ".cache\n")
    machine.jar("mkdir .cache; touch .cache/{1..9} work; curl -s other.test")
    [blast] = machine.rows("blast")
    assert blast["files"][0]["path"] == "work" and len(blast["files"]) == 10
    assert [(host["host"], host["refusals"]) for host in blast["hosts"]] == [("other.test", 1)]
