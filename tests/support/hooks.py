"""Plays Claude Code's side of a hook."""

from __future__ import annotations

import json
import os
import pty
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from machine import Argument, Machine, Result

PAYLOADS = Path(__file__).parents[1] / "data/hook-payloads"


@dataclass
class Answer:
    verdict: str
    text: str

    @classmethod
    def read(cls, result: Result) -> Answer:
        if result.returncode == 2:
            assert result.stdout == ""
            return cls("deny", result.stderr)
        assert result.returncode == 0, result.stderr
        said = json.loads(result.stdout or "{}")
        specific = said.get("hookSpecificOutput", {})
        text = specific.get("permissionDecisionReason") or specific.get("additionalContext")
        return cls(
            specific.get("permissionDecision", "allow"), text or said.get("systemMessage", "")
        )

    @property
    def code(self) -> str:
        """What `belljar allow --once` takes."""
        match = re.search(r"belljar allow --once (\w+)", self.text)
        assert match, self.text
        return match[1]


def payload(machine: Machine, event: str, **fields: Any) -> str:
    common = {"session_id": "s1", "cwd": str(machine.project), "hook_event_name": event}
    return json.dumps(common | fields)


def call(machine: Machine, tool: str, arguments: Any, **fields: Any) -> str:
    fields = {"tool_name": tool, "tool_input": arguments, "tool_use_id": "call1"} | fields
    return payload(machine, "PreToolUse", **fields)


def bash(machine: Machine, command: str, **fields: Any) -> str:
    return call(machine, "Bash", {"command": command}, **fields)


def result(machine: Machine, output: str, **fields: Any) -> str:
    fields = {"tool_name": "Bash", "tool_input": {}, "tool_use_id": "call1"} | fields
    return payload(machine, "PostToolUse", tool_response={"stdout": output}, **fields)


def send(machine: Machine, text: str, **options: Any) -> Answer:
    return Answer.read(machine.belljar("hook", "claude", stdin=text, code=None, **options))


def judge(machine: Machine, command: str, **fields: Any) -> Answer:
    return send(machine, bash(machine, command, **fields))


def typing(machine: Machine, reply: str, *args: Argument, code: int = 0) -> Result:
    """Run belljar with a terminal for its input, on which the user types `reply`."""
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, f"{reply}\n".encode())
        script = f'exec "$@" < {os.ttyname(terminal)}'
        return machine.call("sh", "-c", script, "sh", machine.binary, *args, code=code)
    finally:
        os.close(keyboard)
        os.close(terminal)
