"""A company's certificate authority, and servers that run as programs of their own."""

from __future__ import annotations

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from machine import Argument, Machine
from waiting import until

NEW_KEY = ("-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1")


class Authority:
    """Its `certificate` lies outside the project and the home."""

    def __init__(self, machine: Machine, name: str = "company") -> None:
        self.machine = machine
        self.certificate = machine.root / f"{name}.crt"
        self._request(self.certificate, name, "-addext", "keyUsage=critical,keyCertSign")

    def issue(self, *names: str) -> Path:
        """A server's certificate, with its key beside it."""
        certificate = self.certificate.with_name(f"{self.certificate.stem}-{names[0]}.crt")
        self._request(
            certificate,
            names[0],
            *("-CA", self.certificate, "-CAkey", self.certificate.with_suffix(".key")),
            *("-addext", "subjectAltName=" + ",".join(f"DNS:{name}" for name in names)),
            *("-addext", "basicConstraints=critical,CA:FALSE"),
        )
        return certificate

    def _request(self, out: Path, name: str, *options: Argument) -> None:
        self.machine.call(
            *("openssl", "req", "-x509", "-days", "2", "-subj", f"/CN={name}", *NEW_KEY, *options),
            *("-out", out, "-keyout", out.with_suffix(".key")),
        )


@contextmanager
def serving(machine: Machine, address: tuple[str, int], *argv: Argument) -> Iterator[None]:
    """Runs a server, from when it listens at `address`."""

    def listens() -> bool:
        assert server.poll() is None, server.communicate()
        with socket.socket() as probe:
            return probe.connect_ex(address) == 0

    with machine.start(*argv) as server:
        try:
            until(listens)
            yield
        finally:
            server.terminate()
