"""A wall clock that jumps forwards and back."""

import platform
from datetime import UTC, datetime, timedelta

import pytest
from false_clock import FalseClock
from hooks import judge, typing
from jar_shell import JarShell
from malware import npm_lock
from packages import Registry, hours_ago
from records import prompt, record, verified
from servers import Web, files

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the false clock is x86-64")

DAY = 86_400
STEAL = "cat ~/.aws/credentials"


@pytest.fixture
def machine(machine):
    machine = FalseClock(machine.root / "clock")
    yield machine
    machine.close()


def days_off(event):
    return round((datetime.fromisoformat(event["time"]) - datetime.now(UTC)) / timedelta(days=1))


def test_hooks_keep_their_order_and_their_verdicts(machine):
    days = [0, 3650, -3650, 1, 0]
    for day in days:
        machine.jump(day * DAY)
        assert (judge(machine, STEAL).verdict, judge(machine, "ls").verdict) == ("deny", "allow")
        assert verified(machine)["integrity"] == "open"
    assert [days_off(it) for it in machine.events("tool_call")[::2]] == days
    machine.jump(-DAY)
    record(machine, prompt(machine, "the latest", "s2"))
    assert machine.events("prompt")[0]["text"] == "the latest"
    machine.belljar("verify")


def test_a_jar_outlasts_jumps_and_can_be_undone(machine):
    machine.write(machine.config, '[limits]\ntime = "1h"')
    with JarShell(machine) as jar:
        for day in [400, -400, 0]:
            machine.jump(day * DAY)
            jar.run(f"/bin/echo {day} >>README.md")
    assert jar.process.returncode == 0
    assert [days_off(it) for it in machine.events("exec")[-3:]] == [400, -400, 0]
    machine.belljar("check")
    machine.jump(-DAY)
    machine.belljar("undo", "--yes")
    assert machine.sh("git status --short").stdout == ""


def test_a_pass_does_not_outlive_its_hour_when_the_clock_goes_back(machine):
    typing(machine, "y", "allow", "--once", judge(machine, STEAL).code)
    machine.jump(-DAY)
    assert judge(machine, STEAL).verdict == "deny"
    machine.jump(0)
    assert judge(machine, STEAL).verdict == "allow"


def test_a_session_in_the_past_takes_no_recent_snapshots_with_it(machine):
    for day, name in [(-40, "old"), (-20, "recent"), (-3650, "misdated"), (0, "latest")]:
        machine.jump(day * DAY)
        machine.jar(f"touch {name}")
    _, recent, old, _ = (row["id"] for row in machine.rows("sessions"))
    assert [row["path"] for row in machine.rows("diff", recent)] == ["recent"]
    assert "no snapshots" in machine.belljar("diff", old, code=2).stderr


@pytest.fixture
def download(machine):
    """A script that prints the status of a request for a version that is an hour old."""
    with Web(files(machine.root / "registry")) as web:
        Registry(machine.root / "registry", web.url).add_npm("new", {}, time=hours_ago(1))
        settings = f'allow = ["{web.authority}"]\nregistries = false'
        machine.write(machine.config, f"[network]\n{settings}")
        yield f"curl -sA npm/11 -o /dev/null -w '%{{http_code}}' {web.url}/npm/new/-/new-1.0.0.tgz"


def test_a_clock_that_is_ahead_does_not_age_a_release(machine, download):
    machine.jump(10 * DAY)
    assert machine.jar(download).stdout == "403"
    assert "version-too-new" in [it["rule"] for it in machine.findings()]


def test_a_lockfile_written_after_a_jump_back_is_not_taken_for_the_users(machine, download):
    machine.jump(DAY)
    with JarShell(machine) as jar:
        machine.jump(0)
        jar.run(f"echo '{npm_lock({'new': '1.0.0'})}' >package-lock.json")
    assert machine.jar(download).stdout == "403"
