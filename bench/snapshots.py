"""What snapshots add to a session in a large repository, beside two runs of `git status`.

scripts/isolated python3 bench/snapshots.py [FILES ...]
"""

from __future__ import annotations

import sys

from machine import Machine
from timing import compare, process, scratch_machine, table

SIZES = [20_000, 200_000]
FILES_PER_DIRECTORY = 20


def fill(machine: Machine, files: int) -> None:
    for number in range(files):
        directory = number // FILES_PER_DIRECTORY
        lines = "".join(f"export const v{line} = {number * line};\n" for line in range(60))
        machine.write(f"src/m{directory // 20}/d{directory}/f{number}.js", lines)
    machine.sh("git add -A && git -c gc.auto=0 commit -qm files && git gc -q")


def measure(files: int) -> None:
    with scratch_machine() as machine:
        fill(machine, files)
        run = [machine.binary, "run", "--quiet", "--"]
        status = process(machine, "git", "status")
        idle = process(machine, *run, "true")
        first = idle()
        stored = machine.sh(f"du -sm {machine.state}/projects").stdout.split()[0]
        project = machine.sh("du -sm .").stdout.split()[0]
        table(
            f"{files:,} files, {project} MiB: the first session",
            [["time", f"{first:.2f} s"], ["snapshot store", f"{stored} MiB"]],
        )
        contenders = {
            "two runs of git status": lambda: status() + status(),
            "belljar run -- true": idle,
            "belljar run, one file edited": process(machine, *run, "sh", "-c", "date +%N >notes"),
        }
        compare(f"{files:,} files: later sessions", contenders, rounds=15)


if __name__ == "__main__":
    for size in [int(word) for word in sys.argv[1:]] or SIZES:
        measure(size)
