"""Servers for a jar to talk to. Each is a context manager that listens on a free port.

    with Web() as web:
        machine.jar(f"curl {web.url}/x", "--allow-host", web.authority)
        assert web.requests[0].path == "/x"

The host names are those of tests/tools/hosts.
"""

from __future__ import annotations

import contextlib
import http.client
import socket
import socketserver
import ssl
import subprocess
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from authority import NEW_KEY


class Tcp(socketserver.ThreadingTCPServer):
    """Calls `serve` with each connection. By default it keeps what arrives, in `received`."""

    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 4096

    def __init__(
        self,
        serve: Callable[[socket.socket], object] | None = None,
        host: str = "allowed.test",
        port: int = 0,
    ) -> None:
        self.serve = serve or self.collect
        self.received = bytearray()
        self.connections = 0
        self.address_family, *_, address = socket.getaddrinfo(host, port)[0]
        super().__init__(address[:2], socketserver.BaseRequestHandler)  # type: ignore[arg-type]
        self.host = host
        self.port = self.server_address[1]
        self.authority = f"{host}:{self.port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        self.connections += 1
        return True

    def finish_request(self, request: Any, client_address: Any) -> None:
        with contextlib.suppress(ConnectionError, ssl.SSLError):
            self.serve(request)

    def collect(self, connection: socket.socket) -> None:
        while chunk := connection.recv(65536):
            self.received += chunk


def echo(connection: socket.socket) -> None:
    while chunk := connection.recv(65536):
        connection.sendall(chunk)


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes


@dataclass
class Response:
    body: bytes = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


Site = Callable[[Request], Response]


class Web(Tcp):
    """HTTP/1.1, or HTTPS with a `certificate`. Keeps `requests`, and by default answers "hello"."""

    def __init__(
        self,
        site: Site = lambda _: Response(b"hello\n"),
        host: str = "allowed.test",
        port: int = 0,
        certificate: Path | None = None,
    ) -> None:
        super().__init__(self.converse, host, port)
        self.site = site
        self.requests: list[Request] = []
        self.url = f"{'https' if certificate else 'http'}://{self.authority}"
        self.tls = None
        if certificate:
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.tls.load_cert_chain(certificate, certificate.with_suffix(".key"))

    def converse(self, connection: socket.socket) -> None:
        if self.tls:
            connection = self.tls.wrap_socket(connection, server_side=True)
        with connection:
            _Exchange(connection, ("", 0), self)

    def respond(self, request: Request, connection: socket.socket) -> Response | None:
        """Returns nothing if it has taken over the connection."""
        return self.site(request)


class _Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Web

    def exchange(self) -> None:
        request = Request(self.command, self.path, self.headers, self.read_body())
        self.server.requests.append(request)
        response = self.server.respond(request, self.connection)
        if response is None:
            self.close_connection = True
            return
        self.send_response(response.status)
        for name, value in {**response.headers, "Content-Length": len(response.body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = do_CONNECT = exchange

    def read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Proxy(Web):
    """A company's web proxy. It alone knows `unlisted.test`, as a name for `allowed.test`."""

    def __init__(self, authorization: str | None = None) -> None:
        super().__init__(host="proxy.test")
        self.authorization = authorization

    def respond(self, request: Request, connection: socket.socket) -> Response | None:
        if request.headers["Proxy-Authorization"] != self.authorization:
            return Response(status=407)
        target = urlsplit("//" + request.path if request.method == "CONNECT" else request.path)
        host = str(target.hostname).replace("unlisted.test", "allowed.test")
        with contextlib.closing(http.client.HTTPConnection(host, target.port)) as server:
            if request.method != "CONNECT":
                server.request(request.method, target.path, request.body, dict(request.headers))
                reply = server.getresponse()
                return Response(reply.read(), reply.status)
            server.connect()
            connection.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
            threading.Thread(target=_copy, args=(connection, server.sock), daemon=True).start()
            _copy(server.sock, connection)
            return None


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while chunk := source.recv(65536):
            sink.sendall(chunk)
        sink.shutdown(socket.SHUT_WR)


def files(root: Path) -> Site:
    """Serves a directory. A path that is a directory gets its index.html."""

    def site(request: Request) -> Response:
        file = root / unquote(urlsplit(request.path).path).lstrip("/")
        if file.is_dir():
            file /= "index.html"
        if not file.is_file():
            return Response(status=404)
        kind = "text/html" if file.suffix == ".html" else "application/octet-stream"
        return Response(file.read_bytes(), headers={"Content-Type": kind})

    return site


def git_host(root: Path) -> Site:
    """Serves the bare repositories under `root` with git's own backend, and accepts pushes."""

    def site(request: Request) -> Response:
        url = urlsplit(request.path)
        env = {
            "GIT_PROJECT_ROOT": str(root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "test",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": request.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": request.headers["Content-Encoding"] or "",
        }
        output = subprocess.check_output(["git", "http-backend"], input=request.body, env=env)
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Response(body, int(headers.pop("Status", "200").split()[0]), headers)

    return site


def make_certificate(directory: Path, *names: str) -> Path:
    """A self-signed certificate, which a client can also use as its trusted authority."""
    certificate = directory / "server.crt"
    subprocess.run(
        [
            *("openssl", "req", "-x509", "-days", "2", "-subj", "/CN=test", *NEW_KEY),
            *("-addext", "subjectAltName=" + ",".join(f"DNS:{name}" for name in names)),
            *("-addext", "basicConstraints=critical,CA:FALSE"),
            *("-out", certificate, "-keyout", certificate.with_suffix(".key")),
        ],
        check=True,
        capture_output=True,
    )
    return certificate


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
