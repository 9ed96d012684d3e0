"""The record: reading it, catching changes to it, and keeping it through crashes."""

import json
import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import hooks
import pytest
import verify_log
from records import (
    alter,
    end,
    faults,
    log,
    prompt,
    rechain,
    record,
    resign,
    session,
    verified,
    write,
)

CHANGES = {
    "edited": (lambda it: [line.replace(b"step 4", b"step X") for line in it], "edited", [4, 4]),
    "respaced": (lambda it: [*it[:3], it[3].replace(b",", b", ", 1), *it[4:]], "edited", [4, 4]),
    "garbled": (lambda it: [*it[:3], b"\xff\n", *it[4:]], "edited", [4, 4]),
    "dropped": (lambda it: it[:3] + it[5:], "dropped", [4, 5]),
    "first dropped": (lambda it: it[1:], "dropped", [1, 1]),
    "swapped": (lambda it: [*it[:3], it[4], it[3], *it[5:]], "reordered", [4, 4]),
    "repeated": (lambda it: it[:4] + it[3:], "inserted", [4, 4]),
    "blank line": (lambda it: [*it[:3], b"\n", *it[3:]], "inserted", [4, 4]),
    "truncated": (lambda it: it[:5], "truncated", [6, None]),
    "cut mid-line": (lambda it: [*it[:5], it[5][:30]], "truncated", [6, None]),
    "emptied": (lambda it: [], "truncated", [1, None]),
}


def everything_stored(machine):
    files = [path for path in machine.state.rglob("*") if path.is_file()]
    return b"".join(
        verify_log.stored(path.with_suffix("") if path.suffix == ".zst" else path) for path in files
    )


@pytest.mark.parametrize("sealed", [True, False], ids=["sealed", "open"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_a_log_is_located_and_more_events_do_not_hide_it(machine, change, sealed):
    edit, kind, (first, last) = CHANGES[change]
    id = session(machine, sealed=sealed)
    expected = [(kind, [first, last or verified(machine)["events"]])]
    alter(log(machine, id), edit)
    assert faults(machine) == expected
    assert f"{id}: event" in machine.belljar("verify", id, code=1).stdout
    assert machine.belljar("check", id, code=None).returncode != 0
    hooks.send(machine, prompt(machine, "later"))
    hooks.send(machine, end(machine))
    assert faults(machine)[0][1][0] == first


def test_a_log_that_was_only_recompressed_or_unpacked_still_verifies(machine):
    path = log(machine, session(machine))
    alter(path, lambda lines: lines)
    assert verified(machine)["integrity"] == "whole"
    machine.call("zstd", "-dq", "--rm", f"{path}.zst")
    assert verified(machine)["integrity"] == "whole"


def test_a_rehashed_chain_disagrees_with_its_signed_head(machine):
    id = session(machine)
    events = verified(machine)["events"]
    edit = CHANGES["edited"][0]
    alter(log(machine, id), lambda lines: rechain(edit(lines), id))
    assert faults(machine) == [("rewritten", [2, events])]


def test_events_added_after_the_seal_are_not_signed_when_the_session_resumes(machine):
    id = session(machine)
    forged = verified(machine)["events"] + 1
    alter(log(machine, id), lambda lines: rechain([*lines, lines[3]], id))
    assert faults(machine) == [("unaccounted", [forged, forged])]
    hooks.send(machine, prompt(machine, "later"))
    assert ("inserted", [forged, forged]) in faults(machine)


def test_an_unsigned_entry_cannot_reopen_a_sealed_session(machine):
    session(machine)
    alter(machine.state / "ledger.jsonl", lambda lines: rechain([*lines, lines[0]], "ledger"))
    assert faults(machine)[0] == ("inserted", [3, 3])


def test_a_damaged_compressed_log_is_a_fault(machine):
    packed = log(machine, session(machine)).with_suffix(".jsonl.zst")
    packed.write_bytes(packed.read_bytes()[:200])
    assert faults(machine) == [("undecodable", [1, 1])]


@pytest.mark.parametrize("removed", [False, True])
def test_an_altered_blob_is_located_and_never_shown(machine, removed):
    blobs = log(machine, session(machine)).with_name("blobs")
    blobs.unlink() if removed else blobs.write_text("FILE BODY")
    assert faults(machine) == [("altered_blob", [8, 8])]
    assert machine.events("tool_call")[0]["actions"][0]["content"] == "[body not available]"


def test_a_deleted_session_shows_until_it_is_erased_and_spares_the_others(machine):
    kept, deleted = session(machine), session(machine, "s2")
    shutil.rmtree(log(machine, deleted).parent)
    assert faults(machine) == faults(machine, deleted) == [("deleted", None)]
    assert machine.belljar("check", code=None).returncode != 0
    assert verified(machine, kept)["integrity"] == "whole"
    machine.belljar("erase", deleted, "--yes")
    assert verified(machine)["integrity"] == "erased"


def test_one_sessions_log_cannot_stand_in_for_anothers(machine):
    first, second = (log(machine, session(machine, name)).parent for name in ("s1", "s2"))
    shutil.copytree(first, second, dirs_exist_ok=True)
    assert faults(machine)[0] == ("edited", [1, 1])
    shutil.move(second, second.with_name("200101-000000-0000"))
    assert {"unaccounted", "deleted"} <= {kind for kind, _ in faults(machine)}


def test_a_session_cut_from_the_ledger_is_a_rollback_even_after_more_sessions(machine):
    session(machine)
    shutil.rmtree(log(machine, session(machine, "s2")).parent)
    alter(machine.state / "ledger.jsonl", lambda lines: lines[:2])
    assert faults(machine) == [("rolled_back", [3, 4])]
    later = session(machine, "s3")
    assert faults(machine) == [("dropped", [3, 4])]
    assert verified(machine, later)["integrity"] == "whole"


def test_a_rehashed_ledger_fails_its_signatures(machine):
    shutil.rmtree(log(machine, session(machine)).parent)
    session(machine, "s2")
    alter(machine.state / "ledger.jsonl", lambda lines: rechain(lines[2:], "ledger"))
    (machine.state / "watermark").unlink()
    assert faults(machine) == [("rolled_back", None), ("bad_signature", [2, 2])]


def test_signing_again_with_another_key_is_caught_by_the_first_key(machine):
    session(machine)
    key = machine.rows("verify")[0]["key"]
    resign(machine, "11" * 32)
    assert faults(machine) == [("other_key", [2, 2])]
    (machine.state / "keys/signing").write_text("11" * 32)
    assert "can read the key and forge" in machine.belljar("verify").stdout
    assert faults(machine, "--key", key) == [("other_key", [2, 2])]


def test_an_independent_script_agrees_with_verify(machine):
    id = session(machine)
    record(machine, write(machine, "résumé\u2028" * 2000), end(machine))
    [report] = machine.rows("verify")
    script = ("python3", verify_log.__file__, machine.state, id, report["key"])
    assert machine.call(*script).stdout == f"{report['sessions'][0]['events']} events verified\n"
    machine.belljar("prune", "--older-than", "0s")
    machine.call(*script)
    alter(log(machine, id), lambda lines: rechain(CHANGES["edited"][0](lines), id))
    assert "is not the signed one" in machine.call(*script, code=1).stderr


def test_with_nothing_recorded_verify_cannot_tell(machine):
    assert "nothing has been recorded" in machine.belljar("verify", code=2).stderr
    assert machine.rows("sessions") == []
    session(machine)
    assert "no session matches" in machine.belljar("verify", "../..", code=2).stderr


def test_a_long_open_session_is_signed_as_it_goes(machine):
    record(machine, *(prompt(machine, f"step {number}") for number in range(29)))
    assert verified(machine)["signed"] == 0
    assert "not yet signed: 31 events" in machine.belljar("verify").stdout
    [mark] = (machine.state / "open").iterdir()
    mark.write_text(json.dumps(json.loads(mark.read_text()) | {"entered": [1, 0]}))
    record(machine, prompt(machine, "one"), prompt(machine, "two"))
    assert (verified(machine)["signed"], verified(machine)["integrity"]) == (33, "open")


def test_an_idle_session_is_sealed_by_the_next_one_and_can_resume(machine):
    idle = session(machine, sealed=False)
    os.utime(machine.state / "open" / idle, (0, time.time() - 3700))
    hooks.send(machine, prompt(machine, "other", "s2"))
    assert verified(machine, idle)["integrity"] == "whole"
    assert not log(machine, idle).exists()
    hooks.send(machine, prompt(machine, "back again"))
    assert [event["seq"] for event in machine.events()] == list(range(1, 10))
    assert verified(machine, idle)["integrity"] == "open"


def test_sixty_four_hooks_at_once_share_one_new_session(machine):
    payloads = [write(machine, f"body {number}") for number in range(64)]
    with ThreadPoolExecutor(64) as pool:
        list(pool.map(lambda payload: hooks.send(machine, payload), payloads))
    bodies = {event["actions"][0]["content"] for event in machine.events("tool_call")}
    assert bodies == {f"body {number}" for number in range(64)}
    assert len(machine.rows("sessions")) == 1
    assert verified(machine)["events"] == len(machine.events())


@pytest.mark.parametrize("call", ["mkdir", "openat", "pwrite64", "rename", "symlink", "unlink"])
def test_death_at_every_step_of_beginning_sealing_and_resuming_leaves_a_sound_record(machine, call):
    def survives(payload, nth):
        inject = f"inject=/^{call}:signal=KILL:when={nth}"
        hook = ("strace", "-o", "/dev/null", "-e", inject, machine.binary, "hook", "claude")
        status = machine.call(*hook, stdin=payload, code=None).returncode
        assert status in (0, -signal.SIGKILL)
        if status != 0:
            machine.belljar("verify")
            machine.belljar("redactions", "--all")
        return status == 0

    steps = [prompt(machine, "a " * 2000), end(machine), write(machine, "b")]
    for nth in range(1, 200):
        shutil.rmtree(machine.state, ignore_errors=True)
        record(machine, prompt(machine, "so that there is something to verify", "first"))
        survived = []
        for step in steps:
            survived.append(survives(step, nth))
            hooks.send(machine, step)
        hooks.send(machine, end(machine))
        machine.belljar("verify")
        assert machine.events("tool_call")[-1]["actions"][0]["content"] == "b"
        if all(survived):
            break
    assert 1 < nth < 199


def test_a_full_disk_is_reported_and_loses_nothing_that_was_recorded(machine):
    machine.state.mkdir(parents=True)
    machine.write(machine.root / "small", prompt(machine, "small"))
    machine.write(machine.root / "large", write(machine, "word " * 100_000))
    script = f"""
        mount -t tmpfs -o size=128k none {machine.state}
        for payload in small large small; do $0 hook claude < {machine.root}/$payload; done
        $0 verify --json >{machine.root}/report; $0 events --kind prompt >{machine.root}/prompts
    """
    result = machine.call("unshare", "-rm", "sh", "-ec", script, machine.binary)
    assert "No space left on device" in result.stdout + result.stderr
    assert not json.loads((machine.root / "report").read_text())["tampered"]
    assert len((machine.root / "prompts").read_text().splitlines()) == 2


def test_prune_drops_old_bodies_everywhere_and_the_record_still_verifies(machine):
    id = session(machine, sealed=False)
    assert machine.rows("search", "body")
    assert machine.rows("prune", "--older-than", "1d")[0]["sessions"] == []
    assert machine.rows("prune", "--older-than", "0s", "--dry-run")[0]["sessions"] == [id]
    assert b"file body" in everything_stored(machine)

    machine.belljar("prune", "--older-than", "0s")
    assert b"file body" not in everything_stored(machine)
    assert machine.rows("search", "body") == []
    assert (verified(machine)["integrity"], verified(machine)["pruned"]) == ("whole", 1)

    record(machine, write(machine, "a newer body"))
    contents = [event["actions"][0]["content"] for event in machine.events("tool_call")]
    assert contents == ["[body not available]", "a newer body"]
    log(machine, id).with_name("blobs").write_text("A NEWER BODY")
    assert faults(machine) == [("altered_blob", [9, 9])]
    assert id in machine.belljar("prune", "--older-than", "0s", code=1).stdout
    assert "such as 30d" in machine.belljar("prune", "--older-than", "30", code=2).stderr


def test_erase_leaves_a_ledger_entry_and_nothing_else(machine):
    kept = session(machine)
    erased = record(machine, prompt(machine, "zebra", "s2"), write(machine, "zebra", "s2"))
    assert machine.rows("search", "zebra")
    assert "--yes" in machine.belljar("erase", erased, code=2).stderr
    hooks.typing(machine, "n", "erase", erased, code=1)
    hooks.typing(machine, "y", "erase", erased)

    assert b"zebra" not in everything_stored(machine)
    assert machine.rows("search", "zebra") == []
    assert verified(machine)["integrity"] == "erased"
    assert machine.rows("events") == machine.rows("events", kept)
    assert record(machine, prompt(machine, "again", "s2")) not in (kept, erased)

    machine.belljar("erase", "--all", "--yes")
    assert everything_stored(machine) == b""
    session(machine)
    assert len(machine.rows("verify")[0]["sessions"]) == 1


def test_recorded_text_cannot_drive_the_terminal(machine):
    text = "needle \x1b]0;title\x07 \x9b2J \u202e\x7f\nsecond line"
    record(machine, prompt(machine, text))
    for command in (["sessions"], ["events"], ["search", "needle"], ["export"]):
        for flags in ([], ["--json"]):
            printed = machine.belljar(*command, *flags).stdout
            assert "needle" in printed and printed.replace("\n", "").isprintable()
    assert machine.events("prompt")[0]["text"] == text


def test_redactions_tell_what_went_without_showing_it(machine):
    token = "ghp" + "_" + "aB3dE5gH7" * 4
    record(machine, prompt(machine, f"use {token}"), write(machine, f"a {token} b {token}"))
    record(machine, prompt(machine, token, "s2"))
    second, first = machine.rows("redactions", "--all")
    assert (first["count"], first["events"], first["id"]) == (3, [3, 4], second["id"])
    assert second["id"] in machine.belljar("redactions").stdout
    machine.belljar("search", "use")
    assert token[4:].lower().encode() not in everything_stored(machine).lower()


def test_sessions_are_named_by_their_prompt_and_can_be_filtered(machine):
    sealed, live = session(machine), record(machine, prompt(machine, "fix the login", "s2"))
    rows = [(row["id"], row["state"], row["prompt"][:13]) for row in machine.rows("sessions")]
    assert rows == [(live, "open", "fix the login"), (sealed, "sealed", "step 3 ......")]
    assert "claude: fix the login" in machine.belljar("sessions").stdout
    assert len(machine.rows("sessions", "--agent", "claude", "--project", ".")) == 2
    assert machine.rows("sessions", "--agent", "codex") == []
    assert machine.rows("sessions", "--project", "/nowhere") == []
    assert [event["seq"] for event in machine.rows("events", sealed[-4:], "--seq", 3)] == [3]
    assert "no such event" in machine.belljar("events", "--seq", 99, code=2).stderr


def test_a_jar_is_running_until_its_supervisor_is_killed_and_then_crashed_not_tampered(machine):
    script = "/bin/echo ready; read line"
    with machine.start(machine.binary, "run", "--", "sh", "-c", script) as jar:
        try:
            assert jar.stdout.readline() == "ready\n"
            assert machine.rows("sessions")[0]["state"] == "running"
            for what in ("latest", "--all"):
                assert "still running" in machine.belljar("erase", what, "--yes", code=2).stderr
            machine.belljar("report", "--forensic", "-o", machine.root / "live.tar")
            assert verified(machine, "--bundle", machine.root / "live.tar")["integrity"] == "open"
        finally:
            jar.kill()
    assert verified(machine)["integrity"] == "crashed"
    assert machine.rows("sessions")[0]["state"] == "crashed"
    assert verified(machine)["integrity"] == "crashed"
    assert ["/bin/echo", "ready"] in [event["args"] for event in machine.events("exec")]
    assert machine.belljar("check", code=None).returncode != 0


def test_an_archive_is_not_written_through_a_link_of_its_usual_name(machine):
    machine.jar("true")
    archive = machine.project / f"belljar-{machine.rows('sessions')[0]['id']}.tar"
    archive.symlink_to(machine.write(machine.home / ".bashrc", "mine\n"))
    machine.belljar("report", "--forensic")
    assert (machine.home / ".bashrc").read_bytes() == b"mine\n"
    machine.belljar("verify", "--bundle", archive)


@pytest.mark.parametrize("removal", [["erase", "latest", "-y"], ["prune", "--older-than", "0s"]])
def test_undos_snapshots_go_with_their_session(machine, removal):
    machine.write("draft.txt", "okapi")
    machine.jar("rm draft.txt")
    assert "okapi" in machine.belljar("diff").stdout
    machine.belljar(*removal)
    machine.belljar("undo", "--yes", code=None)
    assert not (machine.project / "draft.txt").exists()
    assert b"okapi" not in everything_stored(machine)
    machine.belljar("verify")
