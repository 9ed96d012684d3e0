"""Import, verify, search and disk use on large records, beside reading and hashing the same bytes.

scripts/isolated python3 bench/record.py [EVENTS[/SESSIONS]...]
"""

from __future__ import annotations

import json
import random
import shutil
import sys
import uuid
from collections.abc import Iterator
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

from machine import Machine
from timing import compare, process, scratch_machine, table

SIZES = ["100000/200", "100000/4000", "1000000/2000", "1000000/1"]
COMMON_WORD = "the"


class Work:
    """A made-up agent's turns. Words follow Zipf's law, so they index as prose does."""

    def __init__(self) -> None:
        self.chance = random.Random(0)
        letters = "etaoinshrdlucmfwypvbgk"
        made_up = ("".join(self.chance.choices(letters, k=3 + n % 7)) for n in range(20_000))
        self.vocabulary = [COMMON_WORD, *made_up]
        self.weights = list(accumulate(1 / rank for rank in range(1, len(self.vocabulary) + 1)))

    def words(self, count: int, separator: str = " ") -> str:
        chosen = self.chance.choices(self.vocabulary, cum_weights=self.weights, k=count)
        return separator.join(chosen)

    def call(self) -> tuple[str, dict[str, str]]:
        path = f"/home/dev/project/src/{self.words(2, '/')}.rs"
        match self.chance.choices(["Bash", "Read", "Edit", "Write"], [9, 6, 4, 1])[0]:
            case "Bash":
                return "Bash", {"command": f"cargo test {self.words(2, '::')} 2>&1 | tail -20"}
            case "Read":
                return "Read", {"file_path": path}
            case "Edit":
                old = self.words(20)
                new = f"{old} {self.words(10)}"
                return "Edit", {"file_path": path, "old_string": old, "new_string": new}
        return "Write", {"file_path": path, "content": self.words(200)}

    def turns(self) -> Iterator[dict[str, Any]]:
        while True:
            yield {"hook_event_name": "UserPromptSubmit", "prompt": self.words(30)}
            for _ in range(10):
                tool, arguments = self.call()
                call_id = f"toolu_{self.chance.randbytes(12).hex()}"
                call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": call_id}
                yield {"hook_event_name": "PreToolUse", **call}
                output = {"stdout": self.words(30)}
                yield {"hook_event_name": "PostToolUse", "tool_response": output, **call}

    def save(self, path: Path, events: int, sessions: int) -> None:
        with path.open("w") as out:
            for number in range(sessions):
                common = {"session_id": str(uuid.UUID(int=number)), "cwd": "/home/dev/project"}
                for payload in islice(self.turns(), events // sessions - 2):
                    print(json.dumps(common | payload), file=out)
                print(json.dumps(common | {"hook_event_name": "SessionEnd"}), file=out)


def allocated(*paths: Path) -> int:
    return sum(file.lstat().st_blocks * 512 for path in paths for file in [path, *path.rglob("*")])


def measure(machine: Machine, events: int, sessions: int) -> None:
    payloads, logs = machine.root / "payloads.jsonl", machine.root / "logs"
    Work().save(payloads, events, sessions)
    size = f"{events:,} events in {sessions:,} sessions"
    rounds = 5 if events <= 100_000 else 2

    def belljar(*args: str | Path) -> Any:
        return process(machine, machine.binary, *args)

    def import_afresh() -> float:
        shutil.rmtree(machine.state, ignore_errors=True)
        return float(belljar("import", "claude", payloads)())

    hashing = process(machine, "openssl", "sha256", payloads)
    imported = compare(f"Import, {size}", {"hash": hashing, "import": import_afresh}, rounds)
    recorded = sum(session["events"] for session in machine.rows("verify")[0]["sessions"])

    stored = f"find {machine.state}/sessions -type f -exec zstd -dcfq {{}} + > {logs}"
    machine.sh(stored)
    hashing = process(machine, "openssl", "sha256", logs)
    verified = compare(f"Verify, {size}", {"hash": hashing, "verify": belljar("verify")}, rounds)

    indexing = belljar("search", COMMON_WORD)()
    searches = {
        "hash": hashing,
        "a common word": belljar("search", COMMON_WORD),
        "a phrase": belljar("search", '"cargo test"'),
        "an absent word": belljar("search", "zzzz"),
        "a common word, none of a kind": belljar("search", COMMON_WORD, "--kind", "session_end"),
        "a common word, none of an agent": belljar("search", COMMON_WORD, "--agent", "codex"),
        "sessions": belljar("sessions"),
    }
    compare(f"Search, {size}", searches, rounds * 3)

    rows = [
        ["import", f"{recorded / imported['import']:,.0f}/s"],
        ["verify", f"{recorded / verified['verify']:,.0f}/s"],
        ["first search, which indexes", f"{recorded / indexing:,.0f}/s"],
        ["payload", f"{payloads.stat().st_size / recorded:.0f} B"],
        ["on disk", f"{allocated(machine.state) / recorded:.0f} B"],
        ["  of which the index", f"{allocated(machine.state / 'index') / recorded:.0f} B"],
    ]
    table(f"Per event, {size}", rows)


if __name__ == "__main__":
    for size in sys.argv[1:] or SIZES:
        events, _, sessions = size.partition("/")
        with scratch_machine() as machine:
            measure(machine, int(events), int(sessions or 1))
