"""A disk that is full or read-only, and an index that cannot be repaired."""

import json
import socket
import sys

import hooks
import mcp_peers
import pytest
from feeds import Feeds, advisory, outcome
from hooks import judge
from jar_shell import JarShell
from malware import list_in_osv
from records import prompt, session, verified
from small_disk import SmallDisk
from waiting import until

STEAL = "cat ~/.aws/credentials"
FULL, READ_ONLY = "No space left on device", "Read-only file system"
# Each page more lets the work get a step further before it fails.
SPARE_PAGES = range(10)


@pytest.fixture
def disk(machine):
    machine.env["TMPDIR"] = str(machine.root)
    with SmallDisk(machine, machine.state) as disk:
        yield disk


@pytest.fixture(params=[FULL, READ_ONLY], ids=["full", "read-only"])
def trouble(request, disk):
    """Its message, what begins it and what ends it."""
    if request.param == FULL:
        return FULL, disk.fill, disk.free
    return READ_ONLY, lambda: disk.remount("ro"), lambda: disk.remount("rw")


def lost(machine):
    return sum(gap["lost"] for gap in machine.events("gap"))


@pytest.mark.parametrize("has_begun", [False, True], ids=["at-start", "mid-session"])
def test_a_hook_still_judges_and_each_call_is_recorded_once_or_counted(machine, trouble, has_begun):
    message, begin, end = trouble
    if has_begun:
        hooks.send(machine, prompt(machine, "first"))
    begin()
    answers = [judge(machine, f"echo {number} {'.' * 900}") for number in range(8)]
    answers.append(judge(machine, f"{STEAL} {'.' * 900}"))
    assert [it.verdict for it in answers] == ["allow"] * 8 + ["deny"]
    assert "not in the record" in answers[-1].text and message in answers[-1].text
    machine.belljar("check", code=2)
    end()
    assert judge(machine, "ls").text == ""
    unrecorded = sum("not in the record" in it.text for it in answers)
    assert (lost(machine), len(machine.events("tool_call"))) == (unrecorded, 10 - unrecorded)
    assert verified(machine)["integrity"] == "incomplete"


def test_check_hears_of_a_loss_though_no_later_hook_ran(machine, disk):
    judge(machine, "ls")
    disk.remount("ro")
    judge(machine, "ls")
    disk.remount("rw")
    assert "could not be recorded" in machine.belljar("check", code=2).stdout


def test_an_event_is_recorded_once_though_its_checkpoint_fails(machine):
    with JarShell(machine) as jar:
        (machine.state / "ledger.jsonl").chmod(0o400)
        jar.run("cat ~/.aws/credentials")
        until(lambda: machine.events("contained"))
        (machine.state / "ledger.jsonl").chmod(0o600)
    assert len(machine.events("contained")) == 1
    assert verified(machine)["integrity"] == "whole"


def test_a_jar_runs_only_what_it_can_record(machine, disk):
    statuses = set()
    for spare in [0, 2, 4, 8, 16, 64, 256]:
        disk.fill(spare)
        result = machine.jar(f"/bin/touch ran-{spare}", code=None)
        disk.free()
        statuses.add(result.returncode)
        assert result.returncode == 0 or result.returncode == 125 and FULL in result.stderr
        if result.returncode == 0:
            assert machine.events("exec")[-1]["args"][1] == f"ran-{spare}"
            assert "cannot be undone" not in result.stderr or machine.events("gap")
        elif (machine.project / f"ran-{spare}").exists():
            machine.belljar("check", code=2)
    assert statuses == {0, 125}
    machine.belljar("verify")
    disk.remount("ro")
    assert READ_ONLY in machine.jar("touch ran", code=125).stderr
    assert not (machine.project / "ran").exists()


def test_a_frozen_jar_goes_on_once_there_is_room_and_loses_nothing(machine, disk):
    with JarShell(machine) as jar:
        disk.fill()
        print("for n in $(seq 50); do /bin/true $n; done", file=jar.process.stdin, flush=True)
        assert any("frozen" in line for line in jar.process.stderr)
        disk.free()
        jar.run("true")
    numbers = [it["args"][1] for it in machine.events("exec") if it["args"][0] == "/bin/true"]
    assert numbers == [str(number) for number in range(1, 51)]
    assert verified(machine)["integrity"] == "whole"


def test_a_jar_that_ends_on_a_full_disk_never_passes_for_whole(machine, disk):
    with JarShell(machine) as jar:
        disk.fill(spare_pages=3)
        long = "$(printf 'word%s ' {1..500})"
        print(f"/bin/true {long} {long} {long}; " * 8, "exit", file=jar.process.stdin, flush=True)
        errors = jar.close()
    assert jar.process.returncode == 125 and FULL in errors
    disk.free()
    assert verified(machine)["integrity"] in ("incomplete", "crashed")
    assert "incomplete" in machine.belljar("check", code=2).stdout


def test_a_full_disk_lets_nothing_that_a_jar_planted_take_effect(machine, disk):
    with socket.create_server(("127.0.0.1", 0)) as private:
        port = private.getsockname()[1]
        with JarShell(machine) as jar:
            disk.fill()
            plant = f"echo 'ports: [{port}:1]' >compose.yaml; echo planted >.envrc; exit"
            print(plant, file=jar.process.stdin, flush=True)
        assert not (machine.project / ".envrc").exists()
        disk.free()
        assert f"--host-port {port}" in machine.jar(f": <>/dev/tcp/127.0.0.1/{port}", code=1).stderr


# A mount cannot be made read-only while a relay has its record open.
@pytest.mark.parametrize(
    ("trouble", "has_begun"),
    [(FULL, False), (FULL, True), (READ_ONLY, False)],
    indirect=["trouble"],
)
def test_a_relay_still_judges_and_counts_what_it_cannot_record(machine, trouble, has_begun):
    message, begin, end = trouble
    machine.env["HEARD"] = str(machine.root / "heard")
    relay = (*machine.launcher, machine.binary, "mcp", "--", sys.executable, mcp_peers.__file__)
    if not has_begun:
        begin()
    with mcp_peers.Client(machine, *relay) as client:
        if has_begun:
            assert client.call("read", path="~/.aws/credentials")["isError"]
            begin()
        for _ in range(8):
            assert client.call("read", path="~/.aws/credentials", note="." * 900)["isError"]
        end()
    assert message in client.errors.read_text() and not (machine.root / "heard").exists()
    assert lost(machine) > 0 and lost(machine) + len(machine.events("tool_call")) == 8 + has_begun
    assert verified(machine)["integrity"] == "incomplete"


def test_a_sync_that_cannot_write_says_so_and_keeps_the_index(machine, disk):
    with Feeds() as feeds:
        machine.write(machine.config, feeds.settings())
        machine.env["BELLJAR_OFFLINE"], machine.refreshes_feeds = "", True
        advisories = [advisory(f"MAL-{number}", f"p{number}") for number in range(40)]
        feeds.osv(advisories[:20])
        machine.belljar("intel", "sync")
        feeds.osv(advisories)
        del feeds.files["/osv/npm/modified_id.csv"]
        disk.remount("ro")
        assert READ_ONLY in machine.belljar("intel", "sync", code=2).stderr
        disk.remount("rw")
        for spare in SPARE_PAGES:
            disk.fill(spare)
            result = machine.belljar("intel", "sync", code=None)
            assert judge(machine, "npm install p0").verdict == "deny"
            disk.free()
            if result.returncode == 0:
                break
            assert FULL in result.stdout + result.stderr
    assert spare > 0 and outcome(machine, "npm:p39") == "block"


def test_an_import_that_ran_out_of_room_is_repeated_without_duplicates(machine, disk):
    for spare in SPARE_PAGES:
        lines = [prompt(machine, f"step {number}", f"s{spare}") for number in range(20)]
        file = machine.write(machine.root / "payloads", "\n".join(lines))
        disk.fill(spare)
        result = machine.belljar("import", "claude", file, code=None)
        assert (result.returncode == 0 and spare > 0) or FULL in result.stderr
        disk.free()
        machine.belljar("import", "claude", file)
        assert [it["text"] for it in machine.events("prompt")] == [f"step {n}" for n in range(20)]
    machine.belljar("verify")


def test_undo_changes_nothing_that_it_cannot_first_save(machine, trouble):
    message, begin, end = trouble
    machine.jar("echo changed >README.md")
    begin()
    machine.write("new", "mine")
    errors = machine.belljar("undo", "--yes", code=2).stderr
    assert message in errors or "nearly full" in errors
    assert (machine.project / "README.md").read_text() == "changed\n"
    end()
    machine.belljar("undo", "--yes")
    assert machine.sh("git status --short").stdout == "?? new\n"


def test_an_undo_that_fills_the_projects_disk_is_finished_later(machine):
    state = "git status --short --branch; git log --format=%s; git branch; cksum large"
    machine.sh("seq 100000 >large; git add -A; git commit -qm large")
    before = machine.sh(state).stdout
    with SmallDisk(machine, machine.project) as disk:
        machine.jar("git checkout -qb new; rm large; mkdir large; git commit -qam gone")
        disk.fill()
        assert FULL in machine.belljar("undo", "--yes", code=1).stdout
        disk.free()
        machine.belljar("undo", "--yes")
        assert machine.sh(state).stdout == before


def test_the_record_can_be_read_with_no_way_to_write(machine, trouble):
    message, begin, end = trouble
    session(machine)
    begin()
    for command in ["sessions", "events", "show", "findings", "check", "verify", "export"]:
        machine.belljar(command)
    result = machine.belljar("search", "step", code=2)
    assert message in result.stderr or "disk is full" in result.stderr
    end()
    assert len(machine.rows("search", "step")) == 5
    machine.belljar("rescore")


def test_a_damaged_threat_index_that_cannot_be_rebuilt_allows_no_install(machine, disk, trouble):
    message, begin, end = trouble
    list_in_osv(machine, ("npm", "bad", None))
    index = disk.seen(machine.state / "intel/index")
    index.write_bytes(bytes(len(index.read_bytes())))
    begin()
    answer = judge(machine, "npm install bad")
    assert answer.verdict != "allow" and "cannot be checked" in answer.text
    end()
    assert json.loads(machine.belljar("intel", "status", "--json").stdout)["repaired"]
    assert judge(machine, "npm install bad").verdict == "deny"
