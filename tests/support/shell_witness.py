"""Runs generated commands with bash, and prints what each really did. It is started in a jar.

python3 shell_witness.py DIRECTORY FIRST_SEED COUNT
"""

from __future__ import annotations

import ctypes
import json
import os
import re
import shutil
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from shell_commands import FILES, command

# inotify's events, by the deed that each shows.
DEEDS = {"read": 0x1, "write": 0x2 | 0x80 | 0x100, "delete": 0x40 | 0x200}
IS_DIRECTORY, WAS_MOVED = 0x40000000, 0x800
MARK = '#!/bin/sh\nprintf "%s\\037" mark "$@" >>"$MARKS"; printf "\\036" >>"$MARKS"\n'
# What sed and ln make, to rename it at once.
TEMPORARY = re.compile(r"(sed|Cu)\w{6}")
LIBC = ctypes.CDLL(None)


def lay_out(work: Path) -> None:
    shutil.rmtree(work, ignore_errors=True)
    for name, text in FILES.items():
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_text(text)


def events(inotify: int) -> Iterator[tuple[int, int, str]]:
    try:
        data = os.read(inotify, 1 << 20)
    except BlockingIOError:
        return
    while data:
        watch, mask, _, length = struct.unpack_from("iIII", data)
        yield watch, mask, data[16 : 16 + length].rstrip(b"\0").decode()
        data = data[16 + length :]


def deeds(text: str, work: Path, tools: Path, inotify: int) -> set[tuple[str, str]]:
    lay_out(work)
    marks = tools / "marks"
    marks.write_text("")
    wanted = sum(DEEDS.values()) | WAS_MOVED
    directories = {(work / name).parent for name in FILES}
    watched = {LIBC.inotify_add_watch(inotify, bytes(it), wanted): it for it in directories}
    subprocess.run(
        ["bash", "-c", text],
        cwd=work,
        env={"PATH": f"{tools}:/usr/bin:/bin", "MARKS": str(marks)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        timeout=60,
    )
    done = {("run", line) for line in marks.read_text().split("\x1e")[:-1]}
    for watch, mask, name in events(inotify):
        if mask & WAS_MOVED and watch in watched:
            gone = watched[watch]
            watched = {key: it for key, it in watched.items() if not it.is_relative_to(gone)}
        elif watch in watched and not mask & IS_DIRECTORY and not TEMPORARY.fullmatch(name):
            path = str(watched[watch] / name)
            # tar and others replace a file by deleting it first, which counts as a write.
            if mask & DEEDS["write"]:
                done.discard(("delete", path))
            done |= {(deed, path) for deed in DEEDS if mask & DEEDS[deed]}
    unwatched = (it for it in work.rglob("*") if it.parent not in directories and it.is_file())
    return done | {("write", str(it)) for it in unwatched}


def main() -> None:
    root, first, count = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    work, tools = root / "a/b/work", root / "tools"
    tools.mkdir(parents=True)
    (tools / "mark").write_text(MARK)
    (tools / "mark").chmod(0o755)
    inotify = LIBC.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    for seed in range(first, first + count):
        print(json.dumps(sorted(deeds(command(seed), work, tools, inotify))))
    lay_out(work)


if __name__ == "__main__":
    main()
