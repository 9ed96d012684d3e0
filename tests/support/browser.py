"""Real Chromium, driven through Playwright, and `belljar ui` for it to visit."""

from __future__ import annotations

import http.client
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from machine import Argument, Machine

# Of a session.
TABS = ["", "/timeline", "/changes", "/network", "/graph", "/events", "/events/1"]
FORM = "application/x-www-form-urlencoded"


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()


class Pages:
    """A running `belljar ui`. A path that begins with a slash leaves the token out."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout
        self.process = process
        self.url = process.stdout.readline().strip()
        self.port = urlsplit(self.url).port or 0
        self.token = urlsplit(self.url).path.strip("/")

    def ask(self, path: str, form: Mapping[str, Any] | None = None, **headers: str) -> Reply:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=200)
        target = path if path.startswith("/") else f"/{self.token}/{path}"
        if form is None:
            connection.request("GET", target, headers=headers)
        else:
            connection.request("POST", target, urlencode(form), {"Content-Type": FORM} | headers)
        response = connection.getresponse()
        reply = Reply(response.status, response.headers, response.read())
        connection.close()
        return reply

    def tabs(self, session: str = "latest") -> dict[str, str]:
        """Each of a session's pages, all of which must be served."""
        replies = {tab: self.ask(f"sessions/{session}{tab}") for tab in TABS}
        assert {reply.status for reply in replies.values()} == {200}
        return {tab: reply.text for tab, reply in replies.items()}

    def json(self, path: str, form: Mapping[str, Any] | None = None, status: int = 200) -> Any:
        reply = self.ask(path, form, Accept="application/json")
        assert reply.status == status, reply.text
        return json.loads(reply.body)


@contextmanager
def pages(machine: Machine, *flags: Argument, **options: Any) -> Iterator[Pages]:
    with machine.start(machine.binary, "ui", *(flags or ["--no-open"]), **options) as process:
        try:
            yield Pages(process)
        finally:
            process.terminate()


class Browser:
    """`browser.click("a")` awaits Playwright's `page.click("a")`."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def run(self, expression: str) -> Any:
        """Await JavaScript in which `page`, `axe` and `seen` are defined."""
        assert self.process.stdin and self.process.stdout
        print(json.dumps(expression), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer.get("value")

    def __getattr__(self, method: str) -> Any:
        return lambda *arguments: self.run(f"page.{method}(...{json.dumps(arguments)})")

    def press(self, key: str) -> None:
        self.run(f"page.keyboard.press({json.dumps(key)})")

    def shows(self, selector: str) -> None:
        self.run(f"page.locator({json.dumps(selector)}).first().waitFor()")

    def texts(self, selector: str) -> list[str]:
        return list(self.run(f"page.locator({json.dumps(selector)}).allInnerTexts()"))


@contextmanager
def chromium() -> Iterator[Browser]:
    modules = Path(shutil.which("playwright-core") or "playwright-core").parents[1]
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": os.environ["PATH"], "HOME": home, "NODE_PATH": str(modules)}
        argv = ["node", str(Path(__file__).with_suffix(".js"))]
        pipe = subprocess.PIPE
        with subprocess.Popen(argv, env=env, stdin=pipe, stdout=pipe, text=True) as process:
            yield Browser(process)
