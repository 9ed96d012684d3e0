"""`kill -9` at random moments. Each test goes on until enough kills have found their process alive."""

import contextlib
import os
import random
import shutil
import signal
import time
from pathlib import Path

import hooks
import pytest
from feeds import Feeds, advisory, outcome
from records import end, write
from waiting import until

PROJECT = """mkdir -p src/deep sealed private; for n in $(seq $0); do echo $n >src/deep/$n; done
    echo a >sealed/a; echo b >private/b; echo tool >tool; ln -s tool link; chmod 700 private
    git add -A; git commit -qm files; git branch side; echo mine >notes; chmod 555 sealed"""
DAMAGE = {
    "wiped": "chmod -R u+w .; rm -rf ./* .git/* || true",
    "reworked": """git checkout -qb new; git branch -qD side; sed -i s/^/x/ src/deep/*; rm -r private
        rm tool; mkdir tool; touch tool/f; ln -sf notes link
        chmod 755 sealed; echo x >sealed/a; chmod 555 sealed; git add -A; git commit -qm work""",
}


class Killer:
    """Spreads kills evenly over a process's life, whose length it learns from those that miss."""

    def __init__(self, wanted):
        self.chance, self.wanted = random.Random(0), wanted
        self.lifetime, self.tries, self.landed = None, 0, 0

    def __iter__(self):
        while self.landed < self.wanted:
            assert self.tries < 20 * self.wanted, "the kills keep coming too late"
            yield self.tries
        print(f"{self.landed} of {self.tries} kills landed")

    def strike(self, process, stdin=""):
        """Whether it died, and its output. The first is left to finish."""
        began = time.monotonic()
        with process:
            process.stdin.write(stdin)
            process.stdin.close()
            if self.lifetime:
                time.sleep(self.chance.uniform(0, self.lifetime))
                process.kill()
            output, errors = process.stdout.read(), process.stderr.read()
        died = process.returncode == -signal.SIGKILL
        assert died or process.returncode == 0, output + errors
        # This settles where one in five comes too late.
        self.lifetime = (self.lifetime or time.monotonic() - began) * (1.04 if died else 0.85)
        self.tries, self.landed = self.tries + 1, self.landed + died
        return died, output


def processes_naming(text):
    found = []
    for command_line in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            found += [command_line] if text.encode() in command_line.read_bytes() else []
    return found


def contents(project):
    """Every name, mode and byte, but for git's objects, which undo never removes."""
    found = {}
    for path in project.rglob("*"):
        if ".git/objects" not in str(path) or path.name.startswith(".belljar"):
            body = os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes()
            found[str(path.relative_to(project))] = path.lstat().st_mode, body
    return found


def damaged(machine, damage, files):
    """The project before a session and after it."""
    machine.call("bash", "-ec", PROJECT, files)
    before = contents(machine.project)
    machine.jar(DAMAGE[damage])
    return before, contents(machine.project)


def finish(machine, *flags):
    """A redo that was killed as it exited has nothing left to do."""
    result = machine.belljar("undo", "--yes", *flags, code=None)
    assert result.returncode == 0 or "no undo to take back" in result.stderr, result


def test_a_killed_hook_loses_no_acknowledged_event(machine, size):
    killer, acknowledged = Killer(size(100, 1000)), set()
    for number in killer:
        name, body = f"s{number // 8}", f"{number} " * 2000
        is_end = number % 4 == 3
        payload = end(machine, name) if is_end else write(machine, body, name)
        died, output = killer.strike(machine.start(machine.binary, "hook", "claude"), payload)
        if not died and not is_end and "not in the record" not in output:
            acknowledged.add(body)
        if died:
            machine.belljar("verify")
    sessions = machine.rows("sessions", "-n", killer.tries)
    events = [it for row in sessions for it in machine.rows("events", row["id"])]
    recorded = {it["actions"][0]["content"] for it in events if it["kind"] == "tool_call"}
    assert len(acknowledged) > killer.wanted / 20 and acknowledged <= recorded


def test_a_killed_supervisor_leaves_no_process_a_sound_record_and_a_way_back(machine, size):
    machine.write("call.json", hooks.bash(machine, "echo @"))
    script = f"""(exec -a {machine.root} sleep 900) &
        for n in 1 2 3; do
            echo $0 >made-$n; echo $0 >>README.md; call=$(<call.json)
            answer=$({machine.binary} hook claude <<<"${{call/@/$0-$n}}")
            [ -n "$answer" ] || echo $0-$n
        done"""
    killer, before, acknowledged = Killer(size(12, 250)), contents(machine.project), 0
    for number in killer:
        if number % 20 == 0:
            shutil.rmtree(machine.state, ignore_errors=True)
        command = ("run", "--quiet", "--", "bash", "-ec", script, number)
        _, output = killer.strike(machine.start(machine.binary, *command))
        until(lambda: not processes_naming(str(machine.root)))
        if machine.rows("sessions"):
            machine.belljar("verify")
        if output:
            calls = {it["actions"][0]["command"] for it in machine.events("tool_call")}
            assert {f"echo {it}" for it in output.split()} <= calls
            acknowledged += len(output.split())
        if contents(machine.project) != before:
            machine.belljar("undo", "--yes")
            assert contents(machine.project) == before
    assert acknowledged


def test_a_killed_sync_leaves_the_old_index_or_the_new(machine, size):
    def publish(generation):
        lasting = [advisory(f"MAL-{number}", f"p{number}") for number in range(300)]
        feeds.osv([*lasting, advisory("MAL-new", f"osv-{generation}")])
        del feeds.files["/osv/npm/modified_id.csv"]
        feeds.datadog("npm", {"lasting": None, f"datadog-{generation}": None})

    def holds(generation):
        answers = {outcome(machine, f"npm:{feed}-{generation}") for feed in ("osv", "datadog")}
        assert len(answers) == 1, "the index mixes two syncs"
        return answers == {"block"}

    with Feeds() as feeds:
        machine.write(machine.config, feeds.settings())
        machine.env["BELLJAR_OFFLINE"], machine.refreshes_feeds = "", True
        killer, current = Killer(size(12, 250)), None
        for generation in killer:
            publish(generation)
            died, _ = killer.strike(machine.start(machine.binary, "intel", "sync"))
            if holds(generation):
                current = generation
            else:
                assert died and holds(current)
            [status] = machine.rows("intel", "status")
            assert (status["packages"], status["repaired"]) == (305, None)
            feeds.requests.clear()
        machine.belljar("intel", "sync")
    assert holds(generation) and not list(machine.state.glob("intel/.tmp*"))


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_killed_undo_or_redo_is_finished_by_the_same_command(machine, size, damage):
    before, after = damaged(machine, damage, files=40)
    killer, halfway = Killer(size(10, 125)), 0
    for number in killer:
        flags, wanted = (["--redo"], after) if number % 2 else ([], before)
        killer.strike(machine.start(machine.binary, "undo", "--yes", *flags))
        halfway += contents(machine.project) not in (before, after)
        finish(machine, *flags)
        assert contents(machine.project) == wanted
        if wanted is before:
            machine.sh("git fsck --no-dangling")
    machine.belljar("verify")
    print(f"{halfway} left the project half restored")


def undo_until(machine, call, nth, *flags):
    """Whether it was killed, just before the `nth` system call of that name."""
    strace = ("strace", "-o", os.devnull, "-e", f"inject=/^{call}:signal=KILL:when={nth}")
    status = machine.call(*strace, machine.binary, "undo", "--yes", *flags, code=None).returncode
    return status == -signal.SIGKILL


@pytest.mark.parametrize("call", ["rename", "mkdirat", "fchmod"])
def test_an_undo_can_die_at_every_step(machine, call):
    before, after = damaged(machine, "reworked", files=1)
    for nth in range(1, 100):
        died = undo_until(machine, call, nth)
        finish(machine)
        assert contents(machine.project) == before
        finish(machine, "--redo")
        assert contents(machine.project) == after
        if not died:
            break
    assert 1 < nth < 99


def test_work_after_a_killed_undo_is_kept_by_the_undo_and_the_redo(machine):
    machine.jar("touch a b; echo x >README.md; echo 1 >c")
    machine.jar("echo 2 | tee a b c README.md")
    assert undo_until(machine, "rename", 3)
    machine.sh("echo mine | tee c new")
    assert "changed since" in machine.belljar("undo", "--yes").stdout
    assert machine.sh("cat README.md a b c new").stdout == "x\nmine\nmine\n"
    machine.belljar("undo", "--redo", "--yes")
    assert machine.sh("cat README.md a b c new").stdout == "2\n2\n2\nmine\nmine\n"
