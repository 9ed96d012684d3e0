"""Every command and web page, with its peak memory, on a small and a large store and project.

Each command stands beside a baseline: other programs doing the least that its job needs.
"""

from __future__ import annotations

import json
import re
import resource
import shlex
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hooks import bash
from machine import Machine
from made_up import GITHUB_TOKEN
from malware import list_in_datadog, npm_lock
from pages import time_pages
from staging import COMMON_WORD, fill_project, save_sessions, source_file
from timing import process, scratch_machine, sized, table, weighed

TIMED_ELSEWHERE = {"ui": "among the pages below", "monitor": "by bench/monitor.py"}
# A command is run again until it has had this many rounds or seconds.
ROUNDS, SECONDS = sized((1, 0.0), (9, 0.5), (25, 5.0))


@dataclass
class Size:
    files: int
    changed: int  # by the session in the jar
    sessions: int  # of 50 events each
    long: int  # events in one more session
    locked: int
    listed: int  # as malware

    def __str__(self) -> str:
        return (
            f"{self.files:,} files, {self.changed:,} changed, {self.locked:,} packages locked, "
            f"{self.listed:,} listed, {self.sessions:,} sessions and one of {self.long:,} events"
        )


SMALL, LARGE = Size(200, 10, 5, 500, 50, 2000), Size(20_000, 2000, 2000, 100_000, 5000, 250_000)

BASELINES = {
    "start": "true",
    "git status": "git status",
    "git diff": "git diff",
    "read project": "grep -rc --exclude-dir=.git absent . || true",
    "list project": "find . -name .git -prune -o -print",
    "hash lockfile": "openssl sha256 package-lock.json",
    "hash ledger": "openssl sha256 {state}/ledger.jsonl",
    "hash jar log": "zstd -dcf {state}/sessions/{jar}/events.jsonl* | openssl sha256",
    "hash long log": "zstd -dcf {state}/sessions/{long}/events.jsonl* | openssl sha256",
    "hash all logs": "zstd -dcf {state}/sessions/*/events.jsonl* | openssl sha256",
    "hash payloads": "openssl sha256 {payloads}",
}


@dataclass
class Case:
    command: str
    baseline: str = "start"
    code: int = 0
    before: str = ":"  # a shell's command that puts back what the last round used up
    once: bool = False  # nothing can


# {long} is the long session, and {jar} the one that changed the project. The order matters.
CASES = [
    Case("--help"),
    Case("completions bash"),
    Case("init --print"),
    Case("image --print"),
    Case("apparmor --print"),
    Case("rules"),
    Case("explain 'git status && npm test'"),
    Case("hook claude"),
    Case("mcp -- cat"),
    Case("mcp held"),
    Case("trust --revoke"),
    Case("install claude", before="{belljar} uninstall claude"),
    Case("uninstall claude", before="{belljar} install claude"),
    Case("shim --no-modify-path npm", before="{belljar} shim --remove --no-modify-path"),
    Case("allow --project allowed.test"),
    Case("doctor"),
    Case("secrets", "git status"),
    Case("intel status"),
    Case("intel check npm:left-pad@1.3.0"),
    Case("vet npm ci", "hash lockfile"),
    Case("scan", "list project"),
    Case("scan --all", "list project"),
    Case("quarantine", "list project"),
    Case("sessions", "hash ledger"),
    Case("sessions --all", "hash all logs"),
    Case("events {long}", "hash long log"),
    Case("events {long} --json", "hash long log"),
    Case("show {long}", "hash long log"),
    Case("findings {long}", "hash long log"),
    Case("blast {long}", "hash long log"),
    Case("check {long}", "hash long log", code=1),
    Case("report {long}", "hash long log"),
    Case("report {long} --html", "hash long log"),
    Case("report {long} --forensic -o {root}/bundle.tar", "hash long log"),
    Case("suggest {long}", "hash long log"),
    Case("redactions {long}", "hash long log"),
    Case("rescore {long}", "hash long log"),
    Case("export {long}", "hash long log"),
    Case("export {long} --format otlp", "hash long log"),
    Case("verify {long}", "hash long log"),
    Case("show {jar}", "hash jar log"),
    Case("blast {jar}", "hash jar log"),
    Case("report {jar} --html", "git diff"),
    Case("suggest {jar}", "read project"),
    Case("diff {jar}", "git diff"),
    Case("diff {jar} --stat", "git status"),
    Case("review", "git status"),
    Case(f"file {source_file(0)}", "hash all logs"),
    Case("search --rebuild", "hash all logs"),
    Case(f"search {COMMON_WORD}"),
    Case("verify", "hash all logs"),
    Case("rescore --all", "hash all logs"),
    Case("redactions --all", "hash all logs"),
    Case("export --all", "hash all logs"),
    Case("anchor --to {root}/receipts", "hash ledger"),
    Case("anchor --off"),
    Case("prune --older-than 30d", "hash all logs"),
    Case("mark {finding} expected {long}", "hash long log"),
    Case("tick 1 {long}", "hash long log"),
    Case("undo {jar} --dry-run", "git diff"),
    Case("undo {jar} --yes", "git diff", once=True),
    Case("run -- true", "git status"),
    Case("demo"),
]
AT_THE_END = [
    Case("import claude {payloads}", "hash payloads", once=True),
    Case("prune --older-than 0s", "hash all logs", once=True),
    Case("erase {long} --yes", "hash ledger", once=True),
    Case("erase --all --yes", "hash all logs", once=True),
]
RELEASE = Case("release")


class Staged:
    def __init__(self, machine: Machine, size: Size) -> None:
        self.machine = machine
        self.fill(size)
        for events, among in [(size.sessions * 50, size.sessions), (size.long, 1)]:
            machine.belljar("import", "claude", save_sessions(machine, events, among))
        finding = machine.findings()[0]["id"]
        changed = "\n".join(source_file(number) for number in range(size.changed))
        machine.jar(
            "xargs sed -i '1i // changed'; echo true >.git/hooks/pre-commit; curl -s allowed.test",
            stdin=changed,
        )
        sessions = machine.rows("sessions")
        self.names = {
            "belljar": machine.binary,
            "root": machine.root,
            "state": machine.state,
            "long": max(sessions, key=lambda session: session["events"])["id"],
            "jar": next(session["id"] for session in sessions if session.get("jarred")),
            "finding": finding,
            "payloads": save_sessions(machine, size.long + 1, 1),
        }
        self.call = machine.write(machine.root / "call.json", bash(machine, "git status"))
        self.baselines = {name: self.baseline(script) for name, script in BASELINES.items()}

    def fill(self, size: Size) -> None:
        versions = {f"package-{number}": "1.2.3" for number in range(size.locked)}
        self.machine.write("package.json", json.dumps({"dependencies": {"package-1": "^1.0.0"}}))
        self.machine.write("package-lock.json", npm_lock(versions))
        fill_project(self.machine, size.files)
        self.machine.write(".env", f"GITHUB_TOKEN={GITHUB_TOKEN}\n")
        listed = dict.fromkeys(f"listed-{number}" for number in range(size.listed))
        list_in_datadog(self.machine, "npm", listed)

    def baseline(self, script: str) -> float:
        run = process(self.machine, "sh", "-ec", script.format_map(self.names))
        return statistics.median(run() for _ in range(3))

    def row(self, case: Case, before: Callable[[], object] | None = None) -> list[str]:
        """The first run gives the memory, and stands for all if it took long."""
        machine, script = self.machine, case.before.format_map(self.names)
        argv = [machine.binary, *shlex.split(case.command.format_map(self.names))]
        stdin = self.call if argv[1] == "hook" else Path("/dev/null")
        before = before or (lambda: machine.sh(script))
        before()
        began = cpu_seconds()
        seconds, peak = weighed(machine, *argv, stdin=stdin, code=case.code)
        samples = [(seconds, cpu_seconds() - began)]
        run = process(machine, *argv, stdin=stdin, code=case.code)
        while not case.once and len(samples) < ROUNDS and sum(it[0] for it in samples) < SECONDS:
            before()
            began = cpu_seconds()
            samples.append((run(), cpu_seconds() - began))
        wall, cpu = map(statistics.median, zip(*samples, strict=True))
        name = re.sub(r" -o \S+|\{root}/|\S*/", "", case.command).replace("{", "").replace("}", "")
        ratio = f"{wall / self.baselines[case.baseline]:.1f}x"
        times = [f"{seconds * 1000:.1f} ms" for seconds in (wall, cpu)]
        return [name, *times, f"{peak:.1f} MiB", ratio, case.baseline]

    @contextmanager
    def thief(self) -> Iterator[Callable[[], object]]:
        """A running jar, and a way to have it contained."""
        script = "while read -r _; do cat ~/.aws/credentials >/dev/null; echo taken; done"
        with self.machine.start(self.machine.binary, "run", "--", "sh", "-ec", script) as jar:

            def take() -> None:
                assert jar.stdin and jar.stdout
                print(file=jar.stdin, flush=True)
                assert jar.stdout.readline() == "taken\n"

            yield take
            jar.communicate()

    def rows(self) -> Iterator[list[str]]:
        yield ["", "time", "CPU", "peak", "ratio to", "baseline"]
        yield from map(self.row, CASES)
        with self.thief() as take:
            yield self.row(RELEASE, take)


def cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def check_that_all_are_timed(machine: Machine) -> None:
    rows = re.findall(r"^  (\w+)  |^\w[\w ]*?  +(.*)", machine.belljar("--help").stdout, re.M)
    listed = {name for described, row in rows for name in [described, *row.split(", ")] if name}
    timed = {case.command.split()[0] for case in [*CASES, RELEASE, *AT_THE_END]} - {"--help"}
    differing = listed ^ (timed | set(TIMED_ELSEWHERE))
    assert not differing, f"`belljar --help` and the commands that are timed differ by {differing}"
    for name, where in TIMED_ELSEWHERE.items():
        print(f"`belljar {name}` is timed {where}.")


def measure(machine: Machine, size: Size) -> None:
    staged = Staged(machine, size)
    baselines = [[name, f"{taken * 1000:.1f} ms"] for name, taken in staged.baselines.items()]
    table(f"Baselines, each through sh: {size}", baselines)
    table("Commands there", staged.rows())
    time_pages(machine, "of its long session", str(staged.names["long"]))
    time_pages(machine, "of its session in the jar", str(staged.names["jar"]))
    table("Commands that add or remove sessions there", map(staged.row, AT_THE_END))


def main() -> None:
    with scratch_machine() as machine:
        check_that_all_are_timed(machine)
    for size in sized([SMALL], [SMALL, LARGE]):
        with scratch_machine() as machine:
            measure(machine, size)


if __name__ == "__main__":
    main()
