"""`scan` beside parsing the same lockfile, and the hook on installs beside /bin/true."""

from __future__ import annotations

import json
import time

from hooks import bash
from machine import Machine
from malware import list_in_datadog, npm_lock
from timing import compare, process, scratch_machine, sized

INDEXED, LOCKED, ROUNDS = sized((2_000, 500, 5), (250_000, 5_000, 100))


def in_the_jar(machine: Machine) -> None:
    """The jar's own shell times each process, so its fork counts on both sides."""
    machine.write("install.json", bash(machine, "cd web && npm ci"))
    machine.write("other.json", bash(machine, "git status --short"))
    timer = 'while read -r work; do a=$EPOCHREALTIME; eval "$work"; echo $a $EPOCHREALTIME; done'
    with machine.start(machine.binary, "run", "--", "bash", "-ec", timer) as jar:

        def timed(work: str) -> float:
            assert jar.stdin and jar.stdout
            print(f"{work} >/dev/null", file=jar.stdin, flush=True)
            start, end = map(float, jar.stdout.readline().split())
            return end - start

        contenders = {
            "/bin/true": lambda: timed("/bin/true"),
            "no install": lambda: timed(f"{machine.binary} hook claude <other.json"),
            "a lockfile seen before": lambda: timed(f"{machine.binary} hook claude <install.json"),
        }
        compare("Hook in the jar", contenders, ROUNDS)
        jar.communicate()


def main() -> None:
    with scratch_machine() as machine:
        list_in_datadog(machine, "npm", {f"listed-{number}": None for number in range(INDEXED)})
        versions = {f"package-{number}": "1.2.3" for number in range(LOCKED)}
        machine.write("web/package.json", json.dumps({"dependencies": {"package-1": "^1.0.0"}}))
        lockfile = machine.write("web/package-lock.json", npm_lock(versions))
        assert machine.rows("scan", lockfile)[-1]["listed"] == LOCKED

        def parse() -> float:
            started = time.perf_counter()
            json.loads(lockfile.read_bytes())
            return time.perf_counter() - started

        unindexed = ("env", f"BELLJAR_HOME={machine.root / 'one'}", machine.binary)
        machine.call(*unindexed, "intel", "add", "npm:one", "--malicious", "--reason", "bench")
        contenders = {
            "json.loads, in this process": parse,
            "belljar scan, with no feed": process(machine, *unindexed, "scan", lockfile),
            "belljar scan": process(machine, machine.binary, "scan", lockfile),
        }
        compare(f"Scan: {LOCKED} packages locked, {INDEXED} indexed", contenders, ROUNDS)

        calls = {
            "three packages": "npm install -g left-pad react@18.3.1 @types/node",
            "a lockfile seen before": "cd web && npm ci",
            "a lockfile that has changed": "cd web && npm clean-install",
        }
        contenders = {"/bin/true": process(machine, "/bin/true")}
        for title, command in calls.items():
            stdin = machine.write(machine.root / title, bash(machine, command))
            contenders[title] = process(machine, machine.binary, "hook", "claude", stdin=stdin)
        on_a_changed_file = contenders.pop("a lockfile that has changed")
        compare(f"Hook on an install, {INDEXED} indexed", contenders, ROUNDS)

        def changed() -> float:
            lockfile.touch()
            return on_a_changed_file()

        contenders = {"json.loads, in this process": parse, "the hook": changed}
        compare("Hook on a lockfile that has changed", contenders, ROUNDS)
        in_the_jar(machine)


if __name__ == "__main__":
    main()
