"""What passes, and what does not, on a connection whose requests the gateway reads."""

import json
import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from authority import Authority, serving
from jar_shell import JarShell
from servers import Proxy, Tcp, Web, free_port

MODULES = Path(shutil.which("pnpm")).parent.parent
# Sends each word only once the one before has come back, so any buffering would stall it.
CONVERSE = """
const [url, version] = process.argv.slice(2), words = ["one", "two"], seen = {body: ""};
const headers = {te: "trailers", trailer: "x-sent", cookie: ["a=1", "b=2"]};
let request, session;
function hear(stream, finish) {
  stream.on("data", (data) => {
    seen.body += data;
    words.length ? request.write(words.shift()) : finish();
  });
  stream.on("end", () => {
    console.log(JSON.stringify({...seen, ...stream.trailers}));
    session?.close();
  });
}
if (version === "h2") {
  session = require("http2").connect(url);
  request = session.request({":method": "POST", ...headers}, {waitForTrailers: true});
  request.on("wantTrailers", () => request.sendTrailers({"x-sent": "yes"}));
  for (const event of ["response", "trailers"]) request.on(event, (it) => Object.assign(seen, it));
  hear(request, () => request.end());
} else {
  request = require("https").request(url, {method: "POST", headers, agent: false}, (response) => {
    Object.assign(seen, response.headers);
    hear(response, () => { request.addTrailers({"x-sent": "yes"}); request.end(); });
  });
  request.flushHeaders();
}
"""
SOCKET = """
const socket = new WebSocket(process.argv[2]), words = ["one", "x".repeat(1 << 20)];
socket.onmessage = ({data}) => {
  console.log(data.size ?? data);
  words.length ? socket.send(words.shift()) : socket.close(1000);
};
socket.onclose = ({code}) => console.log(code);
"""
# Sends a file over TLS, and prints the answer.
RAW = """import socket, ssl, sys
plain = socket.create_connection(("allowed.test", int(sys.argv[1])), timeout=30)
tls = ssl.create_default_context().wrap_socket(plain, server_hostname="allowed.test")
tls.sendall(open(sys.argv[2], "rb").read())
print(tls.makefile().read())
"""


@pytest.fixture
def certificate(machine):
    company = Authority(machine)
    machine.env |= {"SSL_CERT_FILE": str(company.certificate), "NODE_PATH": str(MODULES)}
    return company.issue("allowed.test", "unlisted.test")


@contextmanager
def echoing(machine, certificate, versions):
    port = free_port()
    program = Path(__file__).parent / "support/echo_server.js"
    key = certificate.with_suffix(".key")
    with serving(
        machine, ("allowed.test", port), "node", program, certificate, key, port, versions
    ):
        yield f"allowed.test:{port}"


def rule(authority):
    return "--allow-request", f"GET,POST,WEBSOCKET {authority}"


@pytest.mark.parametrize("client", ["h1", "h2"])
@pytest.mark.parametrize("server", ["h1", "h2", "both"])
def test_bodies_and_trailers_stream_both_ways_in_any_versions(machine, certificate, client, server):
    machine.write("converse.js", CONVERSE)
    with echoing(machine, certificate, server) as authority:
        script = f"timeout 60 node converse.js https://{authority} {client}"
        seen = json.loads(machine.jar(script, *rule(authority)).stdout)
    spoken = client if server == "both" else server
    assert seen["x-version"] == {"h1": "1.1", "h2": "2.0"}[spoken]
    assert (seen["body"], seen["x-last"], seen["x-cookie"]) == ("start\nonetwo", "yes", "a=1; b=2")


@pytest.mark.parametrize(("client", "server"), [("1.1", "h1"), ("2", "h1"), ("2", "h2")])
def test_large_bodies_arrive_whole_over_one_upstream_connection(
    machine, certificate, client, server
):
    data = machine.write("data", os.urandom(3 << 20)).read_bytes()
    with echoing(machine, certificate, server) as authority:
        url = f"'https://{authority}/[1-3]'"
        script = f"curl -fsS --http{client} -D - --data-binary @data -o 'out#1' {url}"
        heads = machine.jar(script, *rule(authority)).stdout
    assert re.findall(r"x-connections: (\d+)", heads) == ["1"] * 3
    assert (machine.project / "out3").read_bytes() == b"start\n" + data
    (end,) = machine.events("disconnect")
    assert all(1 < end[way] / (3 * len(data)) < 1.02 for way in ("sent", "received"))
    assert not {"cut", "withheld", "error"} & end.keys()
    assert [it["path"] for it in machine.events("request")] == ["/1", "/2", "/3"]


def test_a_websocket_passes(machine, certificate):
    machine.write("socket.js", SOCKET)
    with echoing(machine, certificate, "h1") as authority:
        out = machine.jar(f"timeout 60 node socket.js wss://{authority}", *rule(authority)).stdout
    assert out.split() == ["start", "3", str(1 << 20), "1000"]
    assert machine.events("request")[0]["status"] == 101


def test_what_a_server_could_misread_is_refused_with_the_cause(machine, certificate):
    head = "POST / HTTP/1.1\r\nHost: allowed.test\r\nConnection: close\r\n"
    chunked = "Transfer-Encoding: chunked\r\n"
    faults = [
        (f"{head}Content-Length: 5\r\n{chunked}\r\n0\r\n\r\n", "ambiguous"),
        (f"{head}Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", "ambiguous"),
        (f"{head}Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", "ambiguous"),
        (f"{head}X: {'x' * 70_000}\r\n\r\n", "longer than 64 KiB"),
        (head + "X: x\r\n" * 300 + "\r\n", "too many headers"),
        (f"{head}Host: other.test\r\n\r\n", "another host, other.test"),
        ("GET https://other.test/ HTTP/1.1\r\n\r\n", "another host, other.test"),
        ("CONNECT allowed.test:22 HTTP/1.1\r\nConnection: close\r\n\r\n", "never passed on"),
    ]
    machine.write("raw.py", RAW)
    with Web(certificate=certificate) as web, JarShell(machine, *rule(web.authority)) as jar:
        for request, cause in faults:
            machine.write("request", request)
            answer = jar.run(f"python3 raw.py {web.port} request")
            assert answer.startswith("HTTP/1.1 403") and cause in answer, request[:99]
        assert "another host" in jar.run(f"curl -s --http2 -H 'Host: other.test' {web.url}")
        many = " ".join(f"-H 'x{number}: x'" for number in range(300))
        assert "256 headers" in jar.run(f"curl -s --http2 {many} {web.url}")
        hello = f"openssl s_client -connect {web.authority} -servername other.test || true"
        assert "alert access denied" in jar.run(hello)
        jar.run(f"printf 'EHLO x\\r\\n' | socat - TCP:{web.authority} || true")
    assert web.connections == 0


@pytest.mark.parametrize(
    ("response", "outcome"),
    [
        (b"HTTP/1.0 200 OK\r\n\r\nto the end", "to the end 0"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n", r" [1-9]\d*"),
        (
            b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
            "content-length.*\n 0",
        ),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\nab", "ambiguous\n 0"),
        (
            b"HTTP/1.1 103 \r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 1\r\n"
            b"Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n",
            "ambiguous\n 0",
        ),
    ],
)
def test_a_response_looks_whole_only_if_it_was(machine, certificate, response, outcome):
    class Raw(Web):
        def respond(self, request, connection):
            connection.sendall(response)

    with Raw(certificate=certificate) as web:
        for version in "1.1", "2":
            script = f"curl -s --http{version} -w ' %{{exitcode}}' {web.url} || true"
            assert re.search(f"{outcome}$", machine.jar(script, *rule(web.authority)).stdout)


@pytest.mark.parametrize("secure", [False, True])
def test_the_users_proxy_is_still_used(machine, certificate, secure):
    with Proxy("Basic dTpw") as proxy, Web(certificate=certificate if secure else None) as web:
        url = web.url.replace("allowed", "unlisted")
        env = {"all_proxy": f"http://u:p@{proxy.authority}"}
        out = machine.jar(f"curl -sS {url}/x", *rule(f"unlisted.test:{web.port}"), env=env).stdout
    assert out == "hello\n"
    assert [it.method for it in proxy.requests] == ["CONNECT" if secure else "GET"]


def test_no_byte_written_after_a_decoy_is_opened_leaves(machine):
    program = """import os, socket, sys, time
client = socket.create_connection(("allowed.test", int(sys.argv[1])))
client.sendall(b"POST / HTTP/1.1\\r\\nContent-Length: 99\\r\\n\\r\\nbefore")
client.recv(99)
open(os.path.expanduser("~/.aws/credentials")).close()
try:
    client.sendall(b"after")
    while client.recv(99): pass
except ConnectionError:
    print("reset")
"""

    def serve(connection):
        while not server.received.endswith(b"before"):
            server.received += connection.recv(999)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n")
        server.collect(connection)

    machine.write("send.py", program)
    with Tcp(serve) as server:
        out = machine.jar(f"python3 send.py {server.port}", *rule(server.authority), code=None)
    assert out.stdout == "reset\n" and server.received.endswith(b"before")
    (end,) = machine.events("disconnect")
    assert (end["cut"], end["sent"]) == ("contained", len(server.received))
