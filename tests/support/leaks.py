"""Looks for a real value wherever a jar or the record could hold it."""

from __future__ import annotations

import base64
import subprocess
from pathlib import Path

from machine import Machine

ZSTD = b"\x28\xb5\x2f\xfd"

# Prints every variable, argument and small file that the jar has apart from the system's. It opens
# the decoys too, so it comes last.
DUMP = """{
    set +e; env; cat /proc/*/environ /proc/*/cmdline
    find ~ /tmp /.belljar /run -type f -size -2000k -exec cat {} +
} 2>/dev/null | tr -cd '\\n -~'"""


def assert_absent(machine: Machine, dump: str, *values: str) -> None:
    """`dump` is what DUMP printed in the latest session."""
    assert "PATH=" in dump and "aws_secret_access_key" in dump
    kept = [dump.encode(), machine.belljar("events", "--json").stdout.encode()]
    for file in filter(Path.is_file, machine.state.rglob("*")):
        kept.append(file.read_bytes())
        if kept[-1].startswith(ZSTD):
            kept.append(subprocess.check_output(["zstd", "-dc", file]))
    for value in values:
        for spelling in (value.encode()[-20:], base64.b64encode(value.encode())[:-4]):
            assert not [text for text in kept if spelling in text], value
