"""Runs a command under a seccomp listener of its own, as WSL2 does with mirrored networking."""

from __future__ import annotations

import ctypes
import platform
import struct
import subprocess
import sys

SECCOMP = {"x86_64": 317, "aarch64": 277}[platform.machine()]
NO_NEW_PRIVILEGES, SET_FILTER, NEW_LISTENER = 38, 1, 8
RETURN, ALLOW = 0x06, 0x7FFF0000

libc = ctypes.CDLL(None, use_errno=True)
allow_all = ctypes.create_string_buffer(struct.pack("HBBI", RETURN, 0, 0, ALLOW))
program = struct.pack("HP", 1, ctypes.addressof(allow_all))
assert libc.prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0) == 0
assert libc.syscall(SECCOMP, SET_FILTER, NEW_LISTENER, program) >= 0, ctypes.get_errno()
# The listener counts for as long as this process holds it.
sys.exit(subprocess.call(sys.argv[1:]))
