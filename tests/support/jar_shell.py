"""A session that stays open while a test acts on the host."""

from __future__ import annotations

from typing import Self

from machine import Argument, Machine


class JarShell:
    """A shell in the jar that runs one script at a time."""

    def __init__(self, machine: Machine, *flags: Argument) -> None:
        self.process = machine.start(machine.binary, "run", *flags, "--", "bash")
        self.run("true")

    def run(self, script: str) -> str:
        """Wait for a script, which must succeed, and return its output."""
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(f"(set -e\n{script}\n) 2>&1 </dev/null; echo \x1e$?\n")
        self.process.stdin.flush()
        output = ""
        for line in self.process.stdout:
            text, ended, status = line.partition("\x1e")
            output += text
            if ended:
                assert status == "0\n", output
                return output
        raise AssertionError(f"the session ended\n{output}\n{self.close()}")

    def close(self) -> str:
        """End the session, and return what belljar said."""
        return self.process.communicate(timeout=60)[1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.returncode is None:
            self.close()
