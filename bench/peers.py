"""Other agent sandboxes, each set to filter the network and allow one test host."""

from __future__ import annotations

import json
import shutil
from collections.abc import Mapping, Sequence

from machine import Argument, Machine
from timing import skip

HOST, ADDRESS, PORT = "bench.test", "203.0.113.10", 8088
NONO = "/mnt/tools/nono/bin/nono"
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


Sandboxes = Mapping[str, Sequence[Argument]]  # each one's command, up to the program that it runs


def sandboxes_of_peers(machine: Machine) -> Sandboxes:
    machine.write(machine.home / ".codex/config.toml", CODEX)
    machine.env["NONO_NO_UPDATE_CHECK"] = "1"
    srt = machine.write(machine.root / "srt.json", json.dumps(SRT))
    codex = ["codex", "sandbox", "--enable", "network_proxy", "-P", "net"]
    sandboxes: dict[str, Sequence[Argument]] = {
        "srt": ["srt", "--settings", srt, "--"],
        "Codex": [*codex, "--"],
        "Codex, transparent": [*codex, "--transparent-tcp", "--", "env", "no_proxy=*"],
    }
    if shutil.which(NONO):
        sandboxes["nono"] = [NONO, "run", "-s", "--allow", ".", "--allow-domain", HOST, "--"]
    else:
        skip("nono", "it is not installed; `scripts/bench --install-nono` compiles it")
    return sandboxes


def working(machine: Machine, sandboxes: Sandboxes, *trial: str) -> Sandboxes:
    """Those in which a command succeeds on this machine."""
    found = {}
    for name, argv in sandboxes.items():
        result = machine.call(*argv, *trial, code=None)
        if result.returncode == 0:
            found[name] = argv
        else:
            skip(name, f"`{trial[0]}` fails in it: {' '.join(result.stderr.split())[:200]}")
    return found
