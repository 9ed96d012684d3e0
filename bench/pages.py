"""Times every web page on a store, beside the style sheet, which the server only has to send."""

from __future__ import annotations

import re
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from browser import Pages, pages
from machine import Machine
from staging import COMMON_WORD
from timing import sized, table
from waiting import until

ROUTES = Path(__file__).parents[1] / "crates/ui/src/server.rs"
ROUNDS = sized(1, 3, 9)
# What belongs to one session follows its address, and {seq} is its last event but one.
PAGES = {
    "overview": "sessions/{session}",
    "timeline": "sessions/{session}/timeline",
    "timeline, last page": "sessions/{session}/timeline?page=999999",
    "evidence beside it": "sessions/{session}/timeline?page=999999&event={seq}",
    "changes": "sessions/{session}/changes",
    "network": "sessions/{session}/network",
    "graph": "sessions/{session}/graph",
    "events, last page": "sessions/{session}/events?page=999999",
    "one event": "sessions/{session}/events/{seq}",
    "sessions": "",
    "sessions, filtered": "?severity=medium&agent=claude",
    "search": f"search?q={COMMON_WORD}",
    "activity": "search",
    "health": "health",
    "pulse": "pulse",
}


def time_pages(machine: Machine, title: str, session: str) -> None:
    served = set(re.findall(r'\("/([^"]*)", views::', ROUTES.read_text()))
    timed = {path.partition("?")[0] for path in PAGES.values()}
    assert served == timed, f"the pages that are timed differ by {served ^ timed}"
    table(f"Pages, {title}", rows(machine, session))


def rows(machine: Machine, session: str) -> Iterator[list[str]]:
    (events,) = [row["events"] for row in machine.rows("sessions") if row["id"] == session]
    yield ["", "first", "later", "size", "peak so far"]
    started = time.perf_counter()
    with pages(machine) as ui:
        yield ["start", f"{(time.perf_counter() - started) * 1000:.1f} ms"]
        yield row(ui, "style sheet (baseline)", "style.css")
        yield row(ui, "sessions, before any is read", "")
        for name, path in PAGES.items():
            if not path:
                until(lambda: ui.json("?severity=info")["pending"] == 0)
                yield ["every session read", f"{(time.perf_counter() - started) * 1000:.0f} ms"]
            yield row(ui, name, path.format(session=session, seq=events - 1))
    with pages(machine) as ui:
        yield row(ui, "sessions, after a restart", "")


def fetch(ui: Pages, path: str) -> tuple[float, int]:
    started = time.perf_counter()
    reply = ui.ask(path)
    assert reply.status == 200, reply.text
    return time.perf_counter() - started, len(reply.body)


def row(ui: Pages, name: str, path: str) -> list[str]:
    first, size = fetch(ui, path)
    later = statistics.median(fetch(ui, path)[0] for _ in range(ROUNDS))
    (peak,) = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{ui.process.pid}/status").read_text())
    times = [f"{seconds * 1000:.1f} ms" for seconds in (first, later)]
    return [name, *times, f"{size / 1024:.0f} KiB", f"{int(peak) / 1024:.1f} MiB"]
