"""An interactive shell in a real terminal, which tmux provides."""

from __future__ import annotations

import re
from typing import Self

from machine import Machine
from waiting import until

PROMPT = "host-shell>"


class Terminal:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine

    def __enter__(self) -> Self:
        shell = ["env", f"PS1={PROMPT} ", "bash", "--norc"]
        self.tmux("new-session", "-d", "-x", "120", "-y", "50", *shell)
        self.expect(PROMPT)
        return self

    def __exit__(self, *_: object) -> None:
        self.tmux("kill-server")

    def tmux(self, *args: str) -> str:
        socket = self.machine.root / "tmux.sock"
        return self.machine.call("tmux", "-f", "/dev/null", "-S", socket, *args).stdout

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def enter(self, line: str) -> None:
        self.press("-l", line)
        self.press("Enter")

    def screen(self) -> str:
        return self.tmux("capture-pane", "-p", "-J")

    def expect(self, pattern: str) -> re.Match[str]:
        match = until(lambda: re.search(pattern, self.screen(), re.MULTILINE), self.screen)
        assert match
        return match

    def expect_prompt(self) -> None:
        """Wait until the host's shell is reading a command."""
        self.expect(rf"{PROMPT}\s*\Z")
