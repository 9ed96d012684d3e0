"""Advisories, and a server that offers them as each threat feed documents that it does."""

from __future__ import annotations

import hashlib
import io
import json
import socket
import zipfile
from collections.abc import Iterable
from typing import Any

from machine import Machine
from servers import Request, Response, Web

Advisory = dict[str, Any]
EVERY_VERSION = [{"type": "SEMVER", "events": [{"introduced": "0"}]}]


def advisory(id: str, name: str, *versions: str, ecosystem: str = "npm", **fields: Any) -> Advisory:
    """In OSV's format. Without versions it condemns all."""
    which = {"versions": versions} if versions else {"ranges": EVERY_VERSION}
    affected = [{"package": {"ecosystem": ecosystem, "name": name}, **which}]
    return {"id": id, "modified": "2025-01-01T00:00:00Z", "affected": affected, **fields}


def zipped(advisories: Iterable[Advisory]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for record in advisories:
            archive.writestr(zipfile.ZipInfo(f"{record['id']}.json"), json.dumps(record), 8)
    return file.getvalue()


def load(machine: Machine, feed: str, document: Any) -> str:
    """Import one document, and return what belljar says of it."""
    file = machine.write(machine.root / "feed.json", json.dumps(document))
    return machine.belljar("intel", "import", feed, file).stdout


def verdict(machine: Machine, package: str) -> Any:
    answer = machine.belljar("intel", "check", package, "--json", code=None)
    assert answer.stdout, answer.stderr
    return json.loads(answer.stdout)["verdict"]


def outcome(machine: Machine, package: str) -> str:
    return str(verdict(machine, package)["outcome"])


class Feeds(Web):
    """Serves `files` with ETags. Each of a path's `faults` answers one request in its place."""

    def __init__(self) -> None:
        super().__init__()
        self.files: dict[str, bytes] = {"/osv/ecosystems.txt": b"Debian\nnpm\n[EMPTY]\n"}
        self.faults: dict[str, list[Response | str]] = {}
        self.osv([])
        self.datadog("npm", {"dd-npm": None})
        self.datadog("pypi", {"DD_PyPI": ["1.0"]})
        self.bumblebee({"one.json": [{"ecosystem": "go", "package": "bb", "versions": ["v1.0.0"]}]})

    def settings(self) -> str:
        names = ("osv", "datadog", "bumblebee", "socket")
        return "[intel]\n" + "".join(f'{name} = "{self.url}/{name}"\n' for name in names)

    def osv(self, advisories: list[Advisory], export: bool = True) -> None:
        """The zip is exported less often than the single records are."""
        if export:
            self.files["/osv/npm/all.zip"] = zipped(advisories)
        rows = sorted((f"{it['modified']},{it['id']}\n" for it in advisories), reverse=True)
        self.files["/osv/npm/modified_id.csv"] = "".join(rows).encode()
        for record in advisories:
            self.files[f"/osv/npm/{record['id']}.json"] = json.dumps(record).encode()

    def datadog(self, ecosystem: str, manifest: Any) -> None:
        self.files[f"/datadog/{ecosystem}/manifest.json"] = json.dumps(manifest).encode()

    def bumblebee(self, catalogs: dict[str, list[Any]]) -> None:
        listing = [{"name": "README.md", "download_url": f"{self.url}/raw/README.md"}]
        for name, entries in catalogs.items():
            body = json.dumps({"schema_version": "0.2.0", "entries": entries}).encode()
            self.files[f"/raw/{name}"] = body
            digest = hashlib.sha1(body).hexdigest()
            listing.append({"name": name, "sha": digest, "download_url": f"{self.url}/raw/{name}"})
        self.files["/bumblebee"] = json.dumps(listing).encode()

    def asked(self, prefix: str = "/") -> list[str]:
        """The paths that were asked for since the last call."""
        paths = [request.path for request in self.requests if request.path.startswith(prefix)]
        self.requests.clear()
        return paths

    def respond(self, request: Request, connection: socket.socket) -> Response | None:
        faults = self.faults.get(request.path)
        fault = faults.pop(0) if faults else None
        if isinstance(fault, Response):
            return fault
        if request.path not in self.files:
            return self.site(request) if "/socket/" in request.path else Response(status=404)
        body = self.files[request.path]
        if fault in ("cut", "stall"):
            head = f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n".encode()
            connection.sendall(head + body[: len(body) // 2])
            if fault == "stall":
                connection.recv(1)
            return None
        etag = f'"{hashlib.sha1(body).hexdigest()}"'
        if request.headers["If-None-Match"] == etag:
            return Response(status=304)
        return Response(body, headers={"ETag": etag})
