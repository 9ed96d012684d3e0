"""Importing and syncing generated advisories, and the hook once they are indexed."""

from __future__ import annotations

import time
import zipfile
from pathlib import Path

from feeds import Advisory, Feeds, advisory, outcome, zipped
from hooks import bash
from machine import Argument, Machine
from timing import compare, process, scratch_machine, sized, table, weighed

RECORDS, ROUNDS = sized((2_000, 5), (250_000, 300))


def generated(number: int) -> Advisory:
    """As in OSV's, six in ten condemn all versions, and most of the bytes are prose."""
    versions = [] if number % 10 < 6 else [f"1.{number % 7}.{patch}" for patch in range(3)]
    details = f"Report {number}: this package runs code when it is installed. " * 20
    return advisory(f"MAL-2025-{number}", f"generated-package-{number}", *versions, details=details)


def measure(machine: Machine, title: str, *args: Argument) -> list[str]:
    seconds, peak = weighed(machine, machine.binary, "intel", *args)
    return [title, f"{seconds:.2f} s", f"{peak:.0f} MiB"]


def inflate(path: Path) -> list[str]:
    started = time.perf_counter()
    with zipfile.ZipFile(path) as archive:
        assert archive.testzip() is None
    return ["inflating the zip, in Python", f"{time.perf_counter() - started:.2f} s"]


def main() -> None:
    archive = zipped(generated(number) for number in range(RECORDS))
    with scratch_machine() as machine, Feeds() as feeds:
        path = machine.write(machine.root / "all.zip", archive)
        rows = [inflate(path), measure(machine, "import", "import", "osv", path)]
        machine.belljar("intel", "forget", "osv")

        machine.write(machine.config, feeds.settings())
        machine.env["BELLJAR_OFFLINE"] = ""
        feeds.osv([advisory("MAL-2025-0", "generated-package-0")])
        feeds.files["/osv/npm/all.zip"] = archive
        rows.append(measure(machine, "first sync", "sync"))
        rows.append(measure(machine, "sync, nothing new", "sync"))
        feeds.osv([advisory("MAL-new", "new", modified="2025-02-01T00:00:00Z")], export=False)
        rows.append(measure(machine, "sync, one new record", "sync"))
        table(f"{RECORDS} advisories, {len(archive) >> 20} MiB zipped", rows)
        assert outcome(machine, "npm:new") == "block"
        assert machine.rows("intel", "status")[0]["packages"] > RECORDS

        machine.config.unlink()
        contenders = {"/bin/true": process(machine, "/bin/true")}
        for title, command in {
            "no install": "git status --short",
            "a clean package": "npm install left-pad@1.3.0",
            "a listed package": "npm install generated-package-10@1.0.0",
        }.items():
            stdin = machine.write(machine.root / title, bash(machine, command))
            contenders[title] = process(machine, machine.binary, "hook", "claude", stdin=stdin)
        compare(f"Hook, {RECORDS} packages indexed", contenders, ROUNDS)


if __name__ == "__main__":
    main()
