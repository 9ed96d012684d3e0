"""Import, verify, search, disk use and the web pages on large records.

The floor is reading and hashing the same bytes.
"""

from __future__ import annotations

import shutil
from pathlib import Path

from machine import Machine
from pages import time_pages
from staging import COMMON_WORD, save_sessions
from timing import Timed, compare, process, scratch_machine, sized, table

# Events, and the sessions that they are in.
SIZES = sized(
    [(2000, 4)],
    [(100_000, 200), (1_000_000, 2000), (1_000_000, 1)],
    [(100_000, 200), (100_000, 4000), (50_000, 1), (1_000_000, 2000), (1_000_000, 1)],
)


def allocated(*paths: Path) -> int:
    return sum(file.lstat().st_blocks * 512 for path in paths for file in [path, *path.rglob("*")])


def measure(machine: Machine, events: int, sessions: int) -> None:
    payloads, logs = save_sessions(machine, events, sessions), machine.root / "logs"
    size = f"{events:,} events in {sessions:,} sessions"
    rounds = sized(1, 5) if events <= 100_000 else sized(1, 1, 3)

    def belljar(*args: str | Path) -> Timed:
        return process(machine, machine.binary, *args)

    def import_afresh() -> float:
        shutil.rmtree(machine.state, ignore_errors=True)
        return belljar("import", "claude", payloads)()

    hashing = process(machine, "openssl", "sha256", payloads)
    imports = {"hash": hashing, "import": import_afresh}
    imported = compare(f"Import, {size}", imports, rounds, warm=False)
    recorded = sum(session["events"] for session in machine.rows("verify")[0]["sessions"])

    stored = f"find {machine.state}/sessions -type f -exec zstd -dcfq {{}} + > {logs}"
    machine.sh(stored)
    checks = {"hash": process(machine, "openssl", "sha256", logs), "verify": belljar("verify")}
    verified = compare(f"Verify, {size}", checks, max(rounds, 3), warm=False)

    indexing = belljar("search", COMMON_WORD)()
    searches = {
        "/bin/true": process(machine, "/bin/true"),
        "a common word": belljar("search", COMMON_WORD),
        "a phrase": belljar("search", '"cargo test"'),
        "an absent word": belljar("search", "zzzz"),
        "a common word, none of a kind": belljar("search", COMMON_WORD, "--kind", "session_end"),
        "a common word, none of an agent": belljar("search", COMMON_WORD, "--agent", "codex"),
        "sessions": belljar("sessions"),
    }
    compare(f"Search, {size}", searches, sized(1, 9))

    rows = [
        ["import", f"{recorded / imported['import']:,.0f}/s"],
        ["verify", f"{recorded / verified['verify']:,.0f}/s"],
        ["first search, which indexes", f"{recorded / indexing:,.0f}/s"],
        ["payload", f"{payloads.stat().st_size / recorded:.0f} B"],
        ["on disk", f"{allocated(machine.state) / recorded:.0f} B"],
        ["  of which the index", f"{allocated(machine.state / 'index') / recorded:.0f} B"],
    ]
    table(f"Per event, {size}", rows)
    time_pages(machine, size, machine.rows("sessions", "-n", 1)[0]["id"])


if __name__ == "__main__":
    for events, sessions in SIZES:
        with scratch_machine() as machine:
            measure(machine, events, sessions)
