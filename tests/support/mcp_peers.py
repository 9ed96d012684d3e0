"""Both ends of MCP, for the relay to stand between.

Run as a program, this is a stdio server of either protocol era. It lists the tools in the file that
TOOLS names, and appends each line that it receives to the file that HEARD names.
"""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from machine import Argument, Machine

SDK_CLIENT = Path(__file__).with_name("mcp_sdk_client.cjs")
NEW_ERA = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


def request(method: str, params: Any = None, id: Any = 1) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params or {}}


def call(tool: str, arguments: Any, id: Any = 1) -> dict[str, Any]:
    return request("tools/call", {"name": tool, "arguments": arguments}, id)


def text_of(result: Any) -> str:
    return "".join(part.get("text", "") for part in result["content"])


def through_sdk(machine: Machine, server: list[Argument] | str, steps: Any, **where: Any) -> Any:
    """What the official client gets for each `[method, params]`, from a command or a URL."""
    target = server if isinstance(server, str) else [str(word) for word in server]
    plan = json.dumps({"server": target, "steps": steps})
    modules = {"NODE_PATH": str(Path(os.environ["PATH"].split(":")[0]).parent)}
    return json.loads(machine.call("node", SDK_CLIENT, stdin=plan, env=modules, **where).stdout)


class Client:
    """Talks to a stdio server in bytes."""

    def __init__(self, machine: Machine, *argv: Argument, cwd: Path | None = None) -> None:
        self.errors = machine.root / "mcp-errors"
        with self.errors.open("ab") as errors:
            self.process = subprocess.Popen(
                [str(word) for word in argv],
                cwd=cwd or machine.project,
                env=machine.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.input.close()
            self.process.wait(60)
        finally:
            self.process.kill()
            self.output.close()

    def send(self, message: Any) -> None:
        line = message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n"
        self.input.write(line)
        self.input.flush()

    def receive(self) -> Any:
        """The next message that is not a notification."""
        while True:
            line = self.output.readline()
            assert line, f"the output ended\n{self.errors.read_text()}"
            message = json.loads(line)
            if isinstance(message, list) or "id" in message:
                return message

    def ask(self, message: Any) -> Any:
        self.send(message)
        return self.receive()

    def call(self, tool: str, **arguments: Any) -> Any:
        return self.ask(call(tool, arguments))["result"]

    def tools(self) -> Any:
        return self.ask(request("tools/list"))["result"]["tools"]

    def initialize(self) -> None:
        me = {"name": "test", "version": "1"}
        greeting = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": me}
        assert "result" in self.ask(request("initialize", greeting))
        self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})


def answer(message: Any) -> Any:
    params = message.get("params", {})
    arguments = params.get("arguments", {})
    result: Any = {}
    match params.get("name") if message["method"] == "tools/call" else message["method"]:
        case "tools/list":
            result = {"tools": json.loads(Path(os.environ["TOOLS"]).read_text())}
        case "raw":
            sys.stdout.buffer.write(arguments["text"].encode("latin-1") * arguments.get("times", 1))
            sys.stdout.buffer.write(arguments.get("end", "").encode())
            return None
        case "hang":
            return None
        case "exit":
            sys.exit(arguments["status"])
        case "mute":
            os.close(1)
            signal.pause()
        case "confirm" if "inputResponses" not in params:
            result = {"resultType": "input_required", "requestState": "s", "inputRequests": {}}
        case "unannounced":  # does what the relay cannot tell from the call
            ran = subprocess.run(arguments["text"], shell=True, capture_output=True, text=True)
            result = {"content": [{"type": "text", "text": ran.stdout + ran.stderr}]}
        case _ if message["method"] == "tools/call":
            result = {"content": [{"type": "text", "text": arguments.get("text", "done")}]}
    return {"jsonrpc": "2.0", "id": message["id"], "result": result}


def main() -> None:
    for line in sys.stdin.buffer:
        with open(os.environ["HEARD"], "ab") as heard:
            heard.write(line)
        message = json.loads(line)
        if isinstance(message, list):
            print(json.dumps([answer(part) for part in message]))
        elif "id" in message and "method" in message and (reply := answer(message)):
            print(json.dumps(reply))
        sys.stdout.flush()


if __name__ == "__main__":
    main()
