"""Moves the wall clock of the belljar processes that a test starts, and of nothing else.

The release is static, so no library can stand in for its clock. As a debugger would, this changes
each process's private copy of the vDSO's `clock_gettime`. Files keep the kernel's true times.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

from machine import Argument, Machine

PTRACE_DETACH = 17
TRACED = "import ctypes, os, sys; ctypes.CDLL(None).ptrace(0, 0, 0, 0); os.execv(sys.argv[1], sys.argv[1:])"
# x86-64: make the system call and, for CLOCK_REALTIME or its coarse form, add to the seconds.
BEFORE_SHIFT, AFTER_SHIFT = bytes.fromhex("b8e4000000 0f05 85ff 7405 83ff05 7507 488106"), b"\xc3"
JUMP = 0xE9


def vdso(pid: int) -> tuple[int, int]:
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    start, end = next(it for it in lines if it.endswith("[vdso]")).split()[0].split("-")
    return int(start, 16), int(end, 16)


class FalseClock(Machine):
    """A machine on which `jump` moves belljar's clock, in the processes that are running too."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.seconds = 0
        self.shifts: list[tuple[int, int]] = []

    def jump(self, seconds: int) -> None:
        """To this far from the true time."""
        self.seconds = seconds
        for memory, address in self.shifts:
            with contextlib.suppress(OSError):  # It has ended.
                os.pwrite(memory, struct.pack("i", seconds), address)

    def close(self) -> None:
        for memory, _ in self.shifts:
            os.close(memory)

    def start(self, *argv: Argument, **options: Any) -> subprocess.Popen[str]:
        if argv[0] != self.binary:
            return super().start(*argv, **options)
        process = super().start(sys.executable, "-Sc", TRACED, *argv, **options)
        assert os.WIFSTOPPED(os.waitpid(process.pid, 0)[1])
        own = ctypes.cast(ctypes.CDLL("linux-vdso.so.1")["__vdso_clock_gettime"], ctypes.c_void_p)
        start, end = vdso(process.pid)
        function, spare = start + (own.value or 0) - vdso(os.getpid())[0], end - 32
        memory = os.open(f"/proc/{process.pid}/mem", os.O_RDWR)
        os.pwrite(memory, BEFORE_SHIFT + struct.pack("i", self.seconds) + AFTER_SHIFT, spare)
        os.pwrite(memory, struct.pack("<Bi", JUMP, spare - function - 5), function)
        self.shifts.append((memory, spare + len(BEFORE_SHIFT)))
        assert ctypes.CDLL(None).ptrace(PTRACE_DETACH, process.pid, None, None) == 0
        return process
