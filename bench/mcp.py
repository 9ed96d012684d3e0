"""A tool call's round trip to server-everything: direct, through bare pipes, and through the relay."""

from __future__ import annotations

import json
import time
from contextlib import ExitStack

from mcp_peers import Client, call
from timing import Timed, compare, scratch_machine, sized

SERVER = "mcp-server-everything"
BURST = 100


def round_trip(client: Client, message: str) -> Timed:
    """The mean of a burst of calls, so that all of the relay's recording falls inside it."""
    line = json.dumps(call("echo", {"message": message})).encode() + b"\n"

    def run() -> float:
        started = time.perf_counter()
        for _ in range(BURST):
            client.send(line)
            assert "isError" not in client.receive()["result"]
        return (time.perf_counter() - started) / BURST

    return run


def main() -> None:
    rounds = sized(3, 60, 200)
    messages = {"a short echo": "hello", "a 16 KiB echo": "some words, " * 1365}
    with scratch_machine() as machine:
        with ExitStack() as stack:
            commands = {
                "direct": [SERVER],
                "cat on each side": ["sh", "-c", f"cat | {SERVER} | cat"],
                "belljar": [machine.binary, "mcp", "--", SERVER],
            }
            clients = {
                name: stack.enter_context(Client(machine, *argv)) for name, argv in commands.items()
            }
            for client in clients.values():
                client.initialize()
            for title, message in messages.items():
                contenders = {name: round_trip(client, message) for name, client in clients.items()}
                compare(f"MCP: {title}", contenders, rounds)
        assert len(machine.events("tool_result")) == len(messages) * (rounds + 1) * BURST


if __name__ == "__main__":
    main()
