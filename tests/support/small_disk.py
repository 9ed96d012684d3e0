"""A disk that a test can fill up: a tmpfs that only its own programs see."""

from __future__ import annotations

import errno
from pathlib import Path
from typing import Self

from machine import Machine


class SmallDisk:
    """Holds a copy of `directory`, in its place, for whatever `machine` starts meanwhile."""

    def __init__(self, machine: Machine, directory: Path) -> None:
        self.machine, self.directory = machine, directory
        directory.mkdir(parents=True, exist_ok=True)
        own_mounts = ("unshare", "--map-current-user", "--keep-caps", "--mount")
        self.holder = machine.start(*own_mounts, "sh", "-e", cwd=directory)
        self.tell(f"mount -t tmpfs -o size=8m none {directory}; cp -a . {directory}")
        self.ballast = self.seen(directory / "ballast")

    def __enter__(self) -> Self:
        enter = ("nsenter", "-U", "-m", "--preserve-credentials", "-t", self.holder.pid)
        self.machine.launcher = (*enter, "env", "-C", self.machine.project)
        return self

    def __exit__(self, *_: object) -> None:
        self.machine.launcher = ()
        self.holder.communicate(timeout=60)

    def seen(self, path: Path) -> Path:
        """How the test itself reaches a file there."""
        return Path(f"/proc/{self.holder.pid}/root{path}")

    def fill(self, spare_pages: int = 0) -> None:
        with self.ballast.open("ab", buffering=0) as ballast:
            try:
                while True:
                    ballast.write(bytes(1 << 20))
            except OSError as error:
                assert error.errno == errno.ENOSPC
            ballast.truncate(ballast.tell() - 4096 * spare_pages)

    def free(self) -> None:
        self.ballast.unlink()

    def remount(self, mode: str) -> None:
        self.tell(f"mount -o remount,bind,{mode} {self.directory}")

    def tell(self, script: str) -> None:
        assert self.holder.stdin and self.holder.stdout
        print(script, "; echo done", file=self.holder.stdin, flush=True)
        assert self.holder.stdout.readline() == "done\n", self.holder.communicate()
