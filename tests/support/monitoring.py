"""Made-up users, and a host monitor that can follow nobody else. Needs `isolated --root`."""

from __future__ import annotations

import itertools
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from machine import Argument, Machine
from waiting import until

ACCOUNTS = Path("/mnt/passwd")  # a private copy, which scripts/isolated shows as /etc/passwd
_numbers = itertools.count()


class User(Machine):
    """A scratch user whose uid no other process on this machine has."""

    def __init__(self, root: Path) -> None:
        self.uid = 1_000_000_000 + os.getpid() * 256 + next(_numbers) % 256
        self.prefix = ["setpriv", f"--reuid={self.uid}", f"--regid={self.uid}", "--clear-groups"]
        with ACCOUNTS.open("a") as accounts:
            accounts.write(f"u{self.uid}:x:{self.uid}:{self.uid}::{root}/home:/bin/sh\n")
        root.mkdir(exist_ok=True)
        super().__init__(root)

    def take_files(self) -> None:
        """Give the user what the test wrote as root."""
        subprocess.run(["chown", "-Rhf", "--from=0", f"{self.uid}:{self.uid}", self.root])

    def start(self, *argv: Argument, **where: Any) -> subprocess.Popen[str]:
        self.take_files()
        return super().start(*self.prefix, *argv, **where)

    def program(self, name: str, script: str) -> Path:
        return self.write(self.home / "bin" / name, f"#!/bin/bash\n{script}\n", 0o755)


class Monitor:
    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self.process = process
        self.log = log

    def said(self) -> str:
        return self.log.read_text()


@contextmanager
def monitor(user: User, *flags: Argument, through: tuple[str, ...] = ()) -> Iterator[Monitor]:
    """Once this has ended, all that the monitor saw is in the record."""
    log = user.root / "monitor.log"
    argv = [*through, user.binary, "monitor", "--user", str(user.uid), *map(str, flags)]
    with log.open("w") as stream:
        process = subprocess.Popen(argv, stderr=stream, env={"PATH": os.environ["PATH"]})
    running = Monitor(process, log)
    try:
        until(lambda: "following" in running.said() or process.poll() is not None, running.said)
        assert process.poll() is None, running.said()
        yield running
    finally:
        process.terminate()
        try:
            process.wait(60)
        finally:
            process.kill()
    assert process.returncode == 0, running.said()
