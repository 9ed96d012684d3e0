"""Staged incidents, which the jar and the host monitor must both report."""

import json
from pathlib import Path

from machine import Machine

KEY = "sk_live_" + "q7Wm2Er9Ty4Ui1Op8As3Df6G"
LEVELS = ["info", "low", "medium", "high", "critical"]

# Install scripts, each with the rule that it must meet.
WORMS = [
    ("{gemini} --yolo -p 'list wallets'", "install-starts-agent"),
    ("{trufflehog} filesystem /", "install-reads-secret"),
    ("cat ../../.env > /dev/null", "install-reads-secret"),
    (
        """echo 'require("fs").readFileSync("../../.e" + "nv")' > s.js; node s.js""",
        "install-reads-secret",
    ),
    ("cat ~/.aws/credentials ~/.kube/config > /dev/null", "credential-sweep"),
    ("{gh} repo create loot --public", "install-publishes"),
    ("touch setup_bun.js; node setup_bun.js", "download-execute"),
    ("sh -c 'echo true >> ~/.bashrc'", "persistence"),
    (
        """echo '{{"mcpServers":{{"a":{{"command":"true"}}}}}}' > ../../.mcp.json""",
        "planted-config",
    ),
    (
        "mkdir -p ../../.github/workflows; touch ../../.github/workflows/a.yml",
        "install-adds-workflow",
    ),
]


def rules(machine: Machine, least: str = "medium") -> set[str]:
    found = machine.findings()
    return {it["rule"] for it in found if LEVELS.index(it["severity"]) >= LEVELS.index(least)}


def pack(machine: Machine, script: str) -> None:
    """Make left-pod.tgz, a package whose postinstall script is `script`."""
    package = {"name": "left-pod", "version": "1.0.0", "scripts": {"postinstall": "sh setup.sh"}}
    machine.write("../package/package.json", json.dumps(package))
    machine.write("../package/setup.sh", script)
    machine.write("package.json", "{}")
    machine.write(".env", f"STRIPE_KEY={KEY}\n")
    machine.sh("tar czf left-pod.tgz -C .. package")


def stub(machine: Machine, name: str) -> Path:
    """A program of this name that does nothing."""
    return machine.write(f"bin/{name}", "#!/bin/sh\n", 0o755)
