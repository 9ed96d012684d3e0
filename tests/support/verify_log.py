"""Verifies one session from docs/record.md alone, with none of belljar's code.

python3 verify_log.py STATE_DIRECTORY SESSION PUBLIC_KEY
"""

from __future__ import annotations

import hashlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ED25519_PUBLIC_DER = "302a300506032b6570032100"


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def require(condition: object, fault: str) -> None:
    if not condition:
        sys.exit(fault)


def stored(path: Path) -> bytes:
    if path.exists():
        return path.read_bytes()
    return subprocess.run(["zstd", "-dcq", f"{path}.zst"], capture_output=True).stdout


def chain(data: bytes, name: str) -> Iterator[tuple[str, bytes, Any]]:
    """Each line's previous hash, bytes and fields."""
    previous = sha256(f"belljar {name}".encode())
    for seq, line in enumerate(data.split(b"\n")[:-1], 1):
        fields = json.loads(line)
        digest = sha256(previous.encode() + line[: line.rindex(b',"chain":"')])
        require((fields["seq"], fields["chain"]) == (seq, digest), f"{name}: line {seq} is wrong")
        yield previous, line, fields
        previous = digest


def is_signed(key: str, message: str, signature: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "key").write_bytes(bytes.fromhex(ED25519_PUBLIC_DER + key))
        Path(scratch, "signature").write_bytes(bytes.fromhex(signature))
        Path(scratch, "message").write_text(message)
        verify = "openssl pkeyutl -verify -rawin -pubin -inkey key -sigfile signature -in message"
        return subprocess.run(verify.split(), cwd=scratch, capture_output=True).returncode == 0


def verify(state: Path, session: str, key: str) -> int:
    directory = state / "sessions" / session
    events = [fields for _, _, fields in chain(stored(directory / "events.jsonl"), session)]
    heads = {event["seq"]: event["chain"] for event in events}
    sealed = pruned = 0
    for previous, line, entry in chain((state / "ledger.jsonl").read_bytes(), "ledger"):
        if entry["entry"] != "start":
            digest = sha256(previous.encode() + line[: line.index(b',"signature":"')])
            require(is_signed(key, f"belljar ledger {digest}", entry["signature"]), "bad signature")
        if entry["session"] == session:
            seq = entry["head"]["seq"]
            require(heads.get(seq) == entry["head"]["hash"], f"event {seq} is not the signed one")
            sealed = seq if entry["entry"] in ("seal", "crash", "prune") else 0
            pruned = seq if entry["entry"] == "prune" else pruned
    require(sealed == len(events) > 0, "the log is not sealed at its last event")
    blobs = stored(directory / "blobs")
    for event in events[pruned:]:
        for blob in event.get("blobs", []):
            body = blobs[blob["at"] : blob["at"] + blob["size"]]
            require(sha256(body) == blob["sha256"], f"a blob of event {event['seq']} is wrong")
    return len(events)


if __name__ == "__main__":
    print(verify(Path(sys.argv[1]), sys.argv[2], sys.argv[3]), "events verified")
