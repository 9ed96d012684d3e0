"""Other agent sandboxes, each set to filter the network and allow one test host."""

from __future__ import annotations

import json

from machine import Argument, Machine

HOST, ADDRESS, PORT = "bench.test", "203.0.113.10", 8088
SRT = {
    "network": {"allowedDomains": [f"{HOST}:{PORT}", f"{ADDRESS}:{PORT}"], "deniedDomains": []},
    "filesystem": {"denyRead": [], "allowWrite": [".", "/tmp"], "denyWrite": []},
}
CODEX = f"""
check_for_update_on_startup = false
default_permissions = "net"
analytics.enabled = false
[permissions.net]
extends = ":workspace"
[permissions.net.network]
enabled = true
allow_local_binding = true
domains = {{ "{HOST}" = "allow", "{ADDRESS}" = "allow" }}
"""


def sandboxes_of_peers(machine: Machine) -> tuple[list[Argument], list[Argument]]:
    """The commands of srt and of Codex's sandbox, up to the `--`."""
    machine.write(machine.home / ".codex/config.toml", CODEX)
    srt = machine.write(machine.root / "srt.json", json.dumps(SRT))
    return ["srt", "--settings", srt], [
        "codex",
        "sandbox",
        "--enable",
        "network_proxy",
        "-P",
        "net",
    ]
