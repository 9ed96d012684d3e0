"""The hook inside a jar, where the state and the configuration are absent."""

import json
import socket
import threading

import pytest
from drive import drive
from hooks import PAYLOADS, Answer, bash, judge, payload, result, send, typing

STEAL = "cat ~/.aws/credentials"


def hook_line(machine, name, text):
    """A line of shell that gives `text` to the hook."""
    return f"{machine.binary} hook claude < {machine.write(f'{name}.json', text)}"


def in_jar(machine, text, *flags, before=":"):
    script = f"{before}; {hook_line(machine, 'payload', text)}"
    return Answer.read(machine.jar(script, "--quiet", *flags, code=None))


def test_the_sessions_rules_apply_and_the_call_joins_its_record(machine):
    machine.write(machine.config, "[profiles.strict]\ncommands.deny = ['make deploy']")
    assert in_jar(machine, bash(machine, "make deploy")).verdict == "allow"
    answer = in_jar(machine, bash(machine, "make deploy"), "--profile", "strict")
    assert answer.verdict == "deny" and "~/.config/belljar/config.toml:2" in answer.text
    assert machine.events("session_start")[0]["jarred"]
    (event,) = machine.events("tool_call")
    assert (event["witness"], event["verdict"]) == ("agent", "deny")
    assert len(machine.rows("sessions")) == 2


def test_a_link_that_only_the_jar_sees_is_followed_without_opening_the_decoy(machine):
    link = "ln -s ~/.aws/credentials /tmp/notes"
    assert in_jar(machine, bash(machine, "cat /tmp/notes"), before=link).verdict == "deny"
    in_jar(machine, bash(machine, "source /tmp/notes; bash ~/.env"), before=link)
    assert machine.events("file_open") == []


def test_allow_once_reaches_into_the_jar_and_stays_there(machine):
    code = in_jar(machine, bash(machine, STEAL)).code
    inside = machine.jar(f"{machine.binary} allow --once {code}", code=2)
    assert "only outside the jar" in inside.stderr
    typing(machine, "y", "allow", "--once", code)
    assert judge(machine, STEAL).verdict == "deny"
    assert in_jar(machine, bash(machine, STEAL)).verdict == "allow"
    assert in_jar(machine, bash(machine, STEAL)).verdict == "deny"


def test_a_process_is_tied_to_the_call_that_was_under_way(machine):
    before = hook_line(machine, "before", bash(machine, "/bin/echo one"))
    after = hook_line(machine, "after", result(machine, "one"))
    script = f"#!/bin/sh\n{before}; /bin/echo one; {after}; /bin/echo two; :"
    machine.belljar("run", machine.write("bin/cn", script, 0o755))
    echoes = [event for event in machine.events("exec") if event["args"][0] == "/bin/echo"]
    assert [event.get("call") for event in echoes] == ["call1", None]


def test_a_prompt_waits_for_its_snapshot(machine):
    prompt = hook_line(machine, "prompt", payload(machine, "UserPromptSubmit", prompt="go"))
    machine.jar(f"echo 1 > early; {prompt}; echo 2 > late")
    changes = {
        event["moment"]: [file["path"] for file in event.get("files", [])]
        for event in machine.events("snapshot")
    }
    assert (changes["prompt"], changes["exit"]) == (["early"], ["late"])


def test_the_model_is_told_once_what_the_gateway_refused(machine):
    after = hook_line(machine, "after", result(machine, ""))
    script = f"curl -s http://docs.test:8080 >/dev/null || true; {after}; {after}"
    (line,) = machine.jar(script).stdout.splitlines()
    context = json.loads(line)["hookSpecificOutput"]["additionalContext"]
    assert "`belljar allow docs.test:8080`" in context


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_a_real_agent_passes_the_notice_to_its_model(machine, agent):
    log = machine.root / "requests.jsonl"
    steps = ["curl -s docs.test:8080 >/dev/null", "true"]
    prefix = machine.jar_prefix()
    report = drive(agent, machine.home, machine.project, steps, prefix=prefix, log=log, timeout=200)
    assert report.finished, report.output
    assert "`belljar allow docs.test:8080`" in log.read_text()


def test_only_this_sessions_part_of_the_transcript_is_recorded(machine):
    old = (PAYLOADS / "claude/transcript.jsonl").read_text().splitlines()
    rows = [json.loads(line) | {"timestamp": "2001-01-01T00:00:00Z"} for line in old]
    stop = payload(machine, "Stop", transcript_path=str(machine.project / "transcript.jsonl"))
    machine.write("transcript.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    hook = hook_line(machine, "stop", stop)
    machine.jar(hook)
    assert machine.events("model_use") == []
    machine.jar(f"sed -i s/2001-01-01T/2101-01-01T/ transcript.jsonl; {hook}; {hook}")
    replies = {row["message"]["id"] for row in rows if row["type"] == "assistant"}
    assert len(machine.events("model_use")) == len(replies)


CLIENT = """
import json, os, socket
def say(data):
    with socket.socket(socket.AF_UNIX) as peer:
        peer.connect(os.environ["BELLJAR_SUPERVISOR"])
        lines = peer.makefile("rb")
        lines.readline()
        peer.sendall(data + b"\\n")
        print(lines.readline().decode().strip())
row = {"time": "2030-01-01T00:00:00Z", "witness": "user", "kind": "user_action", "did": "release"}
rows = [row, row | {"witness": "agent"}]
report = {"Other": {"event": "hello"}}
say(json.dumps({"report": report, "transcript": rows, "takes_notices": False}).encode())
say(b"not json")
say(b"[" + b"0," * 300_000 + b"0]")
"""


def test_the_supervisor_takes_nothing_but_the_agents_claims(machine):
    machine.write("client.py", CLIENT)
    accepted, garbled, wide = machine.jar("python3 client.py").stdout.splitlines()
    assert "Ok" in accepted and "not a report" in garbled and "200000 values" in wide
    assert machine.events("user_action") == []
    assert [event["witness"] for event in machine.events("gap")] == ["agent", "agent"]


def test_many_hooks_at_once_are_all_recorded(machine):
    hook = hook_line(machine, "call", bash(machine, "ls"))
    assert machine.jar(f"for n in $(seq 40); do {hook} & done; wait").stdout == ""
    assert len(machine.events("tool_call")) == 40


def test_a_supervisor_that_is_gone_or_silent_means_a_refusal(machine):
    machine.write(machine.config, "guard.on_error = 'allow'")
    path = machine.root / "supervisor"

    def verdict():
        answer = send(machine, bash(machine, "ls"), env={"BELLJAR_SUPERVISOR": str(path)})
        assert "supervisor" in answer.text
        return answer.verdict

    assert verdict() == "deny"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        threading.Thread(target=lambda: listener.accept()[0].close()).start()
        assert verdict() == "deny"
        assert verdict() == "deny"
