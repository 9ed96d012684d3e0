"""What the jar costs: start-up, file- and exec-heavy work, and the supervisor's memory."""

from __future__ import annotations

import re
import time
from pathlib import Path

from machine import Machine
from peers import HOST, sandboxes_of_peers, working
from timing import compare, process, scratch_machine, sized, table


def start_up(machine: Machine) -> None:
    bwrap = (
        "bwrap --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --unshare-all --die-with-parent"
    )
    bare = process(machine, *bwrap.split(), "--bind", machine.project, machine.project, "true")
    jar = process(machine, machine.binary, "run", "--allow-host", HOST, "--", "true")
    compare("Start and exit, small repository", {"bwrap": bare, "belljar": jar}, sized(5, 300))
    sandboxes = working(machine, sandboxes_of_peers(machine), "true")
    peers = {name: process(machine, *argv, "true") for name, argv in sandboxes.items()}
    compare("The same, in the peers", {"bwrap": bare, **peers}, sized(1, 9, 15), warm=False)


def timed_inside(machine: Machine, title: str, work: str, rounds: int) -> None:
    """The work is timed by its own shell, as start-up has its own figure."""
    script = f'a=$EPOCHREALTIME; {work} >/dev/null; echo "$a $EPOCHREALTIME"'

    def seconds(stamps: str) -> float:
        start, end = map(float, stamps.split())
        return end - start

    contenders = {
        "outside": lambda: seconds(machine.sh(script).stdout),
        "belljar": lambda: seconds(machine.jar(script).stdout),
    }
    compare(title, contenders, rounds)


def memory(machine: Machine) -> None:
    with machine.start(machine.binary, "run", "sh", "-c", "echo ready; read line") as jar:
        assert jar.stdout
        jar.stdout.readline()
        time.sleep(1)
        helpers = Path(f"/proc/{jar.pid}/task/{jar.pid}/children").read_text().split()
        rows = [["supervisor, resident", kibibytes(jar.pid, "VmRSS")]]
        rows += [["  of that, its own", kibibytes(jar.pid, "RssAnon")]]
        rows += [["a helper process, anonymous", kibibytes(pid, "RssAnon")] for pid in helpers]
        jar.communicate("\n")
    table("Memory, idle", rows)


def kibibytes(pid: int | str, label: str) -> str:
    (size,) = re.findall(rf"{label}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return f"{size} KiB"


def main() -> None:
    with scratch_machine() as machine:
        start_up(machine)
        memory(machine)
        execs, files = sized((100, 500), (2000, 20_000))
        loop = f"for ((i = 0; i < {execs}; i++)); do /bin/true; done"
        timed_inside(machine, f"{execs:,} execs", loop, sized(1, 7, 15))
        for number in range(files):
            machine.write(f"src/{number % 200}/{number}.txt", f"line {number}\n" * 200)
        timed_inside(machine, f"grep -r, {files:,} files", "grep -rc 499 src", sized(1, 15))


if __name__ == "__main__":
    main()
