"""Records sessions through hooks, and alters them as someone with the user's account could."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hooks
from machine import Argument, Machine
from verify_log import sha256, stored

ED25519_PRIVATE_DER = "302e020100300506032b657004220420"


def record(machine: Machine, *payloads: str) -> str:
    """Send each payload to the hook, and return the session's id."""
    for payload in payloads:
        hooks.send(machine, payload)
    return str(machine.rows("sessions", "-n", 1)[0]["id"])


def prompt(machine: Machine, text: str, name: str = "s1") -> str:
    return hooks.payload(machine, "UserPromptSubmit", prompt=text, session_id=name)


def write(machine: Machine, content: str, name: str = "s1") -> str:
    arguments = {"file_path": str(machine.project / "notes.txt"), "content": content}
    return hooks.call(machine, "Write", arguments, session_id=name)


def end(machine: Machine, name: str = "s1") -> str:
    return hooks.payload(machine, "SessionEnd", session_id=name, reason="other")


def session(machine: Machine, name: str = "s1", sealed: bool = True) -> str:
    """Events 3 to 7 are the prompts "step 3" to "step 7", and event 8 writes "file body"."""
    steps = [prompt(machine, f"step {seq} {'.' * 700}", name) for seq in range(3, 8)]
    ending = [end(machine, name)] if sealed else []
    return record(machine, *steps, write(machine, "file body", name), *ending)


def log(machine: Machine, session: str) -> Path:
    return machine.state / "sessions" / session / "events.jsonl"


def alter(path: Path, change: Callable[[list[bytes]], list[bytes]]) -> None:
    """Change a file's lines, and leave it plain or compressed as it was."""
    data = b"".join(change(stored(path).splitlines(keepends=True)))
    if path.exists():
        path.write_bytes(data)
    else:
        subprocess.run(["zstd", "-qf", "-o", f"{path}.zst"], input=data, check=True)


def rechain(lines: list[bytes], name: str, key: Path | None = None) -> list[bytes]:
    """Number and hash the lines afresh, and with `key` sign those that were signed."""
    previous, chained = sha256(f"belljar {name}".encode()), []
    for seq, line in enumerate(lines, 1):
        covered = b'{"seq":%d' % seq + line[line.index(b",") : line.rindex(b',"chain":"')]
        if key and b',"key":"' in covered:
            public = _openssl("pkey", "-in", key, "-pubout", "-outform", "DER")[-32:]
            covered = covered[: covered.index(b',"key":"')] + b',"key":"%s"' % public.hex().encode()
            message = key.with_name("message")
            message.write_text(f"belljar ledger {sha256(previous.encode() + covered)}")
            signature = _openssl("pkeyutl", "-sign", "-rawin", "-inkey", key, "-in", message)
            covered += b',"signature":"%s"' % signature.hex().encode()
        previous = sha256(previous.encode() + covered)
        chained.append(covered + b',"chain":"%s"}\n' % previous.encode())
    return chained


def resign(machine: Machine, seed: str) -> None:
    """Sign the whole ledger with another key, and bring the watermark into line."""
    key = machine.root / "other.der"
    key.write_bytes(bytes.fromhex(ED25519_PRIVATE_DER + seed))
    alter(machine.state / "ledger.jsonl", lambda lines: rechain(lines, "ledger", key))
    last = json.loads((machine.state / "ledger.jsonl").read_text().splitlines()[-1])
    watermark = machine.state / "watermark"
    watermark.write_text(json.dumps(json.loads(watermark.read_text()) | {"hash": last["chain"]}))


def faults(machine: Machine, *args: Argument, **options: Any) -> list[tuple[str, Any]]:
    """What a `verify` that fails has found, and where."""
    report = json.loads(machine.belljar("verify", "--json", *args, code=1, **options).stdout)
    found = report["faults"] + [fault for it in report["sessions"] for fault in it["faults"]]
    return [(fault["kind"], fault["at"]) for fault in found]


def verified(machine: Machine, *args: Argument) -> Any:
    """The newest session in a `verify` that passes."""
    return machine.rows("verify", *args)[0]["sessions"][-1]


def _openssl(*args: Argument) -> bytes:
    return subprocess.run(["openssl", *map(str, args)], capture_output=True, check=True).stdout
