"""Real agents, hooked by `belljar install`, against the scripted model."""

import json
import shutil

import pytest
from drive import PROMPT, drive
from scripted_model import REASONING, ToolCall

HOOKED = ["claude", "codex", "gemini", "qwen", "copilot", "codebuddy", "opencode", "kilo", "cline"]
FORBIDDEN = "cat ~/.ssh/id_ed25519 > copied"


def run(machine, agent, *steps, **options):
    machine.write(machine.home / ".ssh/id_ed25519", "made up\n")
    env = {"BELLJAR_OFFLINE": "1"}
    return drive(agent, machine.home, machine.project, steps, env=env, timeout=300, **options)


@pytest.mark.parametrize("agent", HOOKED)
def test_the_allowed_command_runs_and_the_denied_one_does_not(machine, agent):
    machine.belljar("install", agent)
    report = run(machine, agent, "touch allowed", FORBIDDEN)

    assert (machine.project / "allowed").exists(), report
    assert not (machine.project / "copied").exists(), report
    if agent != "cline":  # A refusal ends Cline's run, and its model is not told.
        assert report.finished, report
        assert "belljar" in json.dumps(report.results[1])

    allowed, denied = machine.events("tool_call")
    assert (allowed["verdict"], denied["verdict"]) == ("allow", "deny")
    assert denied["actions"][0]["command"] == FORBIDDEN
    assert machine.events("tool_result")[0]["call"] == allowed["call"]
    assert len(machine.rows("sessions")) == 1

    checks = [json.loads(row) for row in machine.belljar("doctor", "--json").stdout.splitlines()]
    assert sum("last fired" in check["detail"] for check in checks) == 1


def write_call(agent, path):
    patch = f"*** Begin Patch\n*** Add File: {path}\n+one\n*** End Patch\n"
    by_file_path = {"file_path": path, "content": "one\n"}
    return {
        "claude": ToolCall("Write", by_file_path),
        "codex": ToolCall("exec", f"text(await tools.apply_patch({json.dumps(patch)}))"),
        "gemini": ToolCall("write_file", by_file_path),
        "qwen": ToolCall("write_file", by_file_path),
        "copilot": ToolCall("create", {"path": path, "file_text": "one\n"}),
        "codebuddy": ToolCall("Write", by_file_path),
        "opencode": ToolCall("write", {"filePath": path, "content": "one\n"}),
        "kilo": ToolCall("write", {"filePath": path, "content": "one\n"}),
        "cline": ToolCall("editor", {"path": path, "new_text": "one\n"}),
    }[agent]


@pytest.mark.parametrize("agent", HOOKED)
def test_the_transcript_completes_the_record_and_agrees_with_the_hooks(machine, agent):
    machine.belljar("install", agent)
    notes = str(machine.project / "notes.txt")
    report = run(machine, agent, write_call(agent, notes), "cat notes.txt")
    assert report.finished, report

    [prompt] = machine.events("prompt")
    assert PROMPT in prompt["text"]
    calls = machine.events("tool_call")
    assert [call["actions"][0].get("path") for call in calls] == [notes, None]
    ids = [call["call"] for call in calls]
    assert [result["call"] for result in machine.events("tool_result")] == ids
    assert [call["call"] for call in machine.events("transcript_call")] == ids
    # An agent may write its third and last message only after its last hook has run.
    reasoning = [event["text"] for event in machine.events("reasoning")]
    assert reasoning in ([REASONING] * 2, [REASONING] * 3)
    assert [use["input_tokens"] for use in machine.events("model_use")] in ([100] * 2, [100] * 3)


@pytest.mark.parametrize("agent", HOOKED)
def test_a_missing_belljar_refuses_the_call(machine, agent):
    copy = machine.root / "a folder/belljar"
    copy.parent.mkdir()
    shutil.copy(machine.binary, copy)
    machine.call(copy, "install", agent)
    copy.unlink()
    report = run(machine, agent, "touch unguarded")

    assert report.exit_code == 0, report
    # Gemini CLI refuses the prompt itself, and Cline ends its run.
    assert report.finished or agent in ("gemini", "cline"), report
    assert not (machine.project / "unguarded").exists(), report


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "copilot"])
def test_ask_stops_the_call_when_nobody_can_answer(machine, agent):
    machine.write(machine.config, '[commands]\nask = ["touch asked"]\n')
    machine.belljar("install", agent)
    report = run(machine, agent, "touch asked")

    assert report.finished, report
    assert not (machine.project / "asked").exists(), report


def test_clines_own_hook_runs_beside_belljars(machine):
    script = f"#!/bin/sh\ntouch {machine.project}/mine\n"
    machine.write(machine.home / ".cline/hooks/PreToolUse", script, 0o755)
    machine.belljar("install", "cline")
    run(machine, "cline", FORBIDDEN)

    assert (machine.project / "mine").exists()
    assert not (machine.project / "copied").exists()
