"""What snapshots add to a session in a large repository, beside two runs of `git status`."""

from __future__ import annotations

from staging import fill_project
from timing import compare, process, scratch_machine, sized, table

SIZES = sized([500], [20_000], [20_000, 200_000])


def measure(files: int) -> None:
    with scratch_machine() as machine:
        fill_project(machine, files)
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
        compare(f"{files:,} files: later sessions", contenders, sized(1, 15))


if __name__ == "__main__":
    for size in SIZES:
        measure(size)
