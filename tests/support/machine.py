"""A scratch user: a home, a git project in it, and belljar."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Result = subprocess.CompletedProcess[str]
Argument = str | Path | int


def scratch() -> Path:
    # Not under /tmp, which the jar replaces and the guard treats as disposable.
    return Path(tempfile.mkdtemp(prefix="belljar-test-", dir="/var/tmp"))


class Machine:
    # In seconds. It only keeps a failure from hanging.
    patience = 200

    def __init__(self, root: Path) -> None:
        self.root = root
        self.home = root / "home"
        self.project = self.home / "project"
        self.state = self.home / ".local/state/belljar"
        self.config = self.home / ".config/belljar/config.toml"
        self.feed_journal = self.state / "intel/sync/journal-1.json"
        # Otherwise the feeds look fresh, so that a test that goes online fetches none.
        self.refreshes_feeds = False
        self.binary = os.environ["BELLJAR"]
        # What every program is started through.
        self.launcher: tuple[Argument, ...] = ()
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "BELLJAR_OFFLINE": "1",
        }
        # What `use_image` has added to that.
        self.back_end: dict[str, str] = {}
        self.tools = root / "tools/bin"
        self.write(self.home / ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
        self.write("README.md", "# project\n")
        self.sh("git init -q -b main && git add -A && git commit -qm start")

    def use_image(self, variables: Mapping[str, str], tools: Path) -> None:
        """Run jars in an image that has the directory `tools` on its PATH."""
        self.back_end, self.tools = dict(variables), tools
        self.env |= variables

    def add_tool(self, name: str, script: str) -> None:
        """Put a shell script on PATH, outside the jar and in it, in place of the test tools."""
        self.write(self.tools / name, f"#!/bin/bash\n{script}\n", 0o755)
        self.env["PATH"] = f"{self.tools}:/usr/bin:/bin"

    def write(self, path: str | Path, content: str | bytes, mode: int | None = None) -> Path:
        """Write a file. A relative path is in the project."""
        file = self.project / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        if mode is not None:
            file.chmod(mode)
        return file

    def start(
        self,
        *argv: Argument,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> subprocess.Popen[str]:
        """Start a program on the host, with pipes for its three streams."""
        env = {**self.env, **(env or {})}
        if not env.get("BELLJAR_OFFLINE") and not self.refreshes_feeds:
            now = datetime.now(UTC).isoformat()
            self.write(
                self.feed_journal, json.dumps({"attempted": now, "failures": 0, "feeds": {}})
            )
        return subprocess.Popen(
            [str(argument) for argument in (*self.launcher, *argv)],
            cwd=cwd or self.project,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def call(self, *argv: Argument, stdin: str = "", code: int | None = 0, **where: Any) -> Result:
        """Run a program on the host, and require the exit status `code` unless that is None."""
        with self.start(*argv, **where) as process:
            try:
                out, err = process.communicate(stdin, timeout=self.patience)
            finally:
                process.kill()
        assert code in (None, process.returncode), f"exit {process.returncode}\n{out}\n{err}"
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def sh(self, script: str, **options: Any) -> Result:
        return self.call("bash", "-ec", script, **options)

    def belljar(self, *args: Argument, **options: Any) -> Result:
        return self.call(self.binary, *args, **options)

    def jar(self, script: str, *flags: Argument, **options: Any) -> Result:
        """Run a shell script in the jar."""
        return self.belljar("run", *flags, "--", "bash", "-ec", script, **options)

    def jar_prefix(self, *flags: Argument) -> list[str]:
        """The words that put a command in the jar, for a caller with an environment of its own."""
        variables = [f"{name}={value}" for name, value in self.back_end.items()]
        return ["env", "BELLJAR_OFFLINE=1", *variables, self.binary, "run", *map(str, flags), "--"]

    def rows(self, *args: Argument) -> list[Any]:
        return [json.loads(line) for line in self.belljar(*args, "--json").stdout.splitlines()]

    def events(self, kind: str | None = None) -> list[Any]:
        """The latest session's events."""
        return [event for event in self.rows("events") if kind in (None, event["kind"])]

    def findings(self) -> list[Any]:
        return self.rows("findings")
