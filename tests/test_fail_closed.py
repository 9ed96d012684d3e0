"""Whatever goes wrong in the hook, the call is refused, and a lost record changes no verdict."""

import fcntl
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from hooks import Answer, bash, call, judge, payload, send

FAIL_OPEN = "[guard]\non_error = 'allow'"


def waiting_hook(machine, agent="claude"):
    """A hook that is blocked on an input which never ends."""
    hook = machine.start(machine.binary, "hook", agent)
    while "pipe" not in Path(f"/proc/{hook.pid}/wchan").read_text():
        assert hook.poll() is None
        time.sleep(0.01)
    return hook


def answer_of(hook):
    with hook:
        hook.wait(timeout=25)
        return subprocess.CompletedProcess(
            [], hook.returncode, hook.stdout.read(), hook.stderr.read()
        )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not JSON"),
        ('{"tool_name": "Bash", "tool_input": {"comm', "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", "not in a shape"),
        ('{"something": "else"}', "not in a shape"),
        ('{"tool_name": "Bash", "tool_input": {"command": 5}}', "not in a shape"),
    ],
    ids=["empty", "cut", "deep", "array", "unknown", "misshapen"],
)
def test_unreadable_input_is_refused_with_the_cause(machine, text, cause):
    answer = send(machine, text)
    assert answer.verdict == "deny" and cause in answer.text
    assert machine.events("tool_call")[0]["matches"][0]["rule"] == "guard-error"


def test_the_refusal_is_in_the_agents_own_dialect(machine):
    for agent, field, value in [
        ("gemini", "decision", "deny"),
        ("cline", "cancel", True),
        ("hermes", "action", "block"),
    ]:
        assert json.loads(machine.belljar("hook", agent, stdin="{").stdout)[field] == value
    assert "claude, codex" in machine.belljar("hook", "nobody", code=2).stderr


def test_a_large_write_is_ordinary_and_an_endless_input_is_not(machine):
    write = call(machine, "Write", {"file_path": "data.csv", "content": "12345,678\n" * 1_000_000})
    assert send(machine, write).verdict == "allow"
    endless = machine.call("sh", "-c", '"$0" hook claude < /dev/zero', machine.binary, code=2)
    assert "limit of 64 MiB" in endless.stderr


def test_an_input_that_never_ends_meets_the_deadline(machine):
    claude, cline = waiting_hook(machine), waiting_hook(machine, "cline")
    answer = Answer.read(answer_of(claude))
    assert answer.verdict == "deny" and "deadline" in answer.text
    assert json.loads(answer_of(cline).stdout)["cancel"]


@pytest.mark.parametrize("number", [signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS])
def test_a_crash_is_a_refusal(machine, number):
    hook = waiting_hook(machine)
    hook.send_signal(number)
    answer = Answer.read(answer_of(hook))
    assert answer.verdict == "deny" and "crashed" in answer.text


@pytest.mark.parametrize("file", ["config", ".belljar.toml"])
def test_a_broken_configuration_refuses_calls_but_lets_a_turn_end(machine, file):
    machine.write(machine.config if file == "config" else file, "\n[rules]\ngit-discrad = 'off'")
    answer = judge(machine, "ls")
    assert answer.verdict == "deny"
    assert ".toml:3" in answer.text and "rules.git-discard" in answer.text
    assert "--once" not in answer.text
    assert machine.belljar("hook", "claude", stdin=payload(machine, "Stop")).stdout == ""


def test_no_home_is_a_refusal(machine):
    assert "BELLJAR_HOME" in send(machine, bash(machine, "ls"), env={"BELLJAR_HOME": "x"}).text


def test_only_the_users_own_file_can_fail_open(machine):
    machine.write(".belljar.toml", FAIL_OPEN + "\n[network]\nallow = ['a.test']")
    machine.belljar("trust", "--yes")
    assert send(machine, "{").verdict == "deny"
    machine.write(machine.config, FAIL_OPEN)
    answer = send(machine, "{")
    assert answer.verdict == "allow" and "could not judge" in answer.text
    hook = waiting_hook(machine)
    hook.send_signal(signal.SIGABRT)
    assert Answer.read(answer_of(hook)).verdict == "allow"


def test_a_broken_project_file_does_not_switch_off_a_guard_that_fails_open(machine):
    machine.write(machine.config, FAIL_OPEN)
    machine.write(".belljar.toml", "not toml")
    assert judge(machine, "cat ~/.aws/credentials").verdict == "deny"
    answer = judge(machine, "ls")
    assert answer.verdict == "allow" and ".belljar.toml:1" in answer.text


def test_an_unwritable_record_keeps_the_verdict_and_admits_the_gap(machine):
    machine.env["TMPDIR"] = str(machine.root)
    judge(machine, "ls")
    machine.sh(f"chmod -R a-w {machine.state}")
    allowed, refused = judge(machine, "ls"), judge(machine, "cat ~/.aws/credentials")
    assert (allowed.verdict, refused.verdict) == ("allow", "deny")
    assert "not in the record" in allowed.text and "Permission denied" in refused.text
    machine.sh(f"chmod -R u+w {machine.state}")
    assert judge(machine, "ls").text == ""
    kinds = [event["kind"] for event in machine.events()]
    assert kinds == ["session_start", "tool_call", "gap", "gap", "tool_call"]


def test_a_record_that_hangs_keeps_the_verdict_and_admits_the_gap(machine):
    judge(machine, "ls")
    (session,) = (machine.state / "sessions").iterdir()
    lock = os.open(session, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    answer = judge(machine, "ls")
    os.close(lock)
    assert answer.verdict == "allow" and "not in the record" in answer.text
    judge(machine, "ls")
    assert "while recording" in machine.events("gap")[0]["reason"]
