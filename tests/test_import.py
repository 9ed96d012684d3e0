"""`belljar import`: saved hook payloads become sessions."""

import json

from hooks import PAYLOADS, bash, payload


def load(machine, lines, *, ending="\n", code=0):
    machine.write("saved.jsonl", "".join(line + ending for line in lines))
    done = machine.belljar("import", "claude", "saved.jsonl", "--json", code=code)
    return json.loads(done.stdout), done.stderr


def commands(machine):
    return [event["actions"][0]["command"] for event in machine.events("tool_call")]


def test_real_payloads_become_sealed_sessions(machine):
    lines = [json.dumps(json.loads(file.read_text())) for file in PAYLOADS.glob("claude/*.json")]
    summary, _ = load(machine, lines)
    assert (summary["recorded"], summary["unreadable"]) == (len(lines), 0)
    assert machine.events("session_start")[0]["home"] == "/home/dev"
    assert {session["state"] for session in machine.rows("sessions")} == {"sealed"}
    machine.belljar("verify")


def test_interleaved_sessions_keep_their_order(machine):
    lines = [bash(machine, f"echo {n}", session_id=f"s{n % 3}") for n in range(5000)]
    summary, _ = load(machine, lines)
    for first, session in enumerate(summary["sessions"]):
        calls = [event for event in machine.rows("events", session) if "actions" in event]
        expected = [f"echo {n}" for n in range(first, 5000, 3)]
        assert [event["actions"][0]["command"] for event in calls] == expected


def test_a_bad_line_is_named_and_can_be_fixed_without_duplicates(machine):
    first, second, third = (bash(machine, f"echo {n}") for n in range(3))
    summary, errors = load(machine, [first, second[:-9], "", third], code=1)
    assert "saved.jsonl:2: " in errors and summary["unreadable"] == 1
    assert commands(machine) == ["echo 0", "echo 2"]
    summary, _ = load(machine, ["\ufeff" + first, second, third], ending="\r\n")
    assert (summary["recorded"], summary["known"]) == (1, 2)
    assert commands(machine) == ["echo 0", "echo 2", "echo 1"]
    machine.belljar("verify")


def test_a_line_that_really_repeats_is_kept_each_time(machine):
    again = payload(machine, "UserPromptSubmit", prompt="continue")
    for times in (2, 2, 3):
        load(machine, [again] * times)
        assert len(machine.events("prompt")) == times


def test_an_imported_call_is_matched_but_never_called_refused(machine):
    load(machine, [bash(machine, "cat /home/dev/.aws/credentials", cwd="/home/dev/project")])
    (event,) = machine.events("tool_call")
    assert (event["verdict"], event["matches"][0]["rule"]) == ("allow", "credential-read")


def test_a_transcript_that_is_still_there_is_imported_once(machine):
    stop = payload(machine, "Stop", transcript_path=str(PAYLOADS / "claude/transcript.jsonl"))
    load(machine, [stop])
    assert machine.events("reasoning")
    assert load(machine, [stop])[0]["recorded"] == 0
