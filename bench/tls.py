"""Connections whose TLS is terminated: downloads, small requests and a streamed token's delay.

The clock runs inside each sandbox, so that its start-up is not counted.
"""

from __future__ import annotations

import json
import socket
import statistics
import time
from collections.abc import Sequence

from authority import Authority
from machine import Argument, Machine
from made_up import GITHUB_TOKEN
from network import STOPWATCH, curl, nginx, rates
from peers import ADDRESS, HOST, PORT, SRT
from servers import Request, Web
from timing import Timed, compare, scratch_machine, sized, table

STREAM_PORT = PORT + 1
PEER = "srt, terminated"
BETWEEN_TOKENS = 0.005
# Each line holds the time at which the server wrote it.
DELAYS = """import sys, time
for line in sys.stdin.buffer:
    print(time.monotonic() - float(line))
"""


class Tokens(Web):
    """Streams as many lines as the path says, as a model does."""

    def respond(self, request: Request, connection: socket.socket) -> None:
        connection.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        for _ in range(int(request.path[1:])):
            time.sleep(BETWEEN_TOKENS)
            line = b"%f\n" % time.monotonic()
            connection.sendall(b"%x\r\n%s\r\n" % (len(line), line))
        connection.sendall(b"0\r\n\r\n")


def token_delay(machine: Machine, sandbox: Sequence[Argument], tokens: int) -> Timed:
    def run() -> float:
        script = f"curl -fsSN https://{HOST}:{STREAM_PORT}/{tokens} | python3 delays.py"
        delays = machine.call(*sandbox, "sh", "-c", script).stdout.split()
        assert len(delays) == tokens, delays
        return statistics.median(map(float, delays))

    return run


def main() -> None:
    mib, requests, tokens, rounds = sized((16, 50, 50, 1), (256, 2000, 100, 5), (512, 2000, 200, 9))
    with scratch_machine() as machine:
        company = Authority(machine)
        certificate = company.issue(HOST)
        trusted = str(company.certificate)
        machine.env |= {"SSL_CERT_FILE": trusted, "NODE_EXTRA_CA_CERTS": trusted}
        machine.write("stopwatch.sh", STOPWATCH)
        machine.write("delays.py", DELAYS)
        ports = (PORT, STREAM_PORT)
        allowed = [f"{host}:{port}" for host in (HOST, ADDRESS) for port in ports]
        network = {"allowedDomains": allowed, "deniedDomains": [], "tlsTerminate": {}}
        srt = machine.write(machine.root / "srt.json", json.dumps({**SRT, "network": network}))
        rules = [f"--allow-request=GET {HOST}:{port}" for port in ports]
        # Every response from a brokered host is searched for the real value.
        machine.env["TOKEN"] = GITHUB_TOKEN
        secrets = [f"--secret=TOKEN={HOST}:{port}" for port in ports]
        sandboxes: dict[str, Sequence[Argument]] = {
            "direct": [],
            "belljar, terminated": [machine.binary, "run", *rules, "--"],
            "belljar, brokered": [machine.binary, "run", *secrets, "--"],
            PEER: ["srt", "--settings", srt, "--"],
        }
        url = f"https://{HOST}:{PORT}"
        with nginx(machine, mib, certificate):
            for title, args, size, work, unit in [
                ("Download, HTTP/1.1", ["--http1.1", f"{url}/large"], mib << 20, mib, "MiB/s"),
                ("Download, HTTP/2 offered", [f"{url}/large"], mib << 20, mib, "MiB/s"),
                ("Requests", [f"{url}/small?[1-{requests}]"], 2 * requests, requests, "a second"),
            ]:
                runs = {name: curl(machine, argv, args, size) for name, argv in sandboxes.items()}
                rates(title, compare(title, runs, rounds, slow=[PEER]), work, unit)
        with Tokens(host=HOST, port=STREAM_PORT, certificate=certificate):
            runs = {name: token_delay(machine, argv, tokens) for name, argv in sandboxes.items()}
            delays = compare("A token, from the server to curl's reader", runs, rounds, warm=False)
        direct = delays.pop("direct")
        added = [[name, f"{(delay - direct) * 1000:.2f} ms"] for name, delay in delays.items()]
        table("Delay added to a token", added)


if __name__ == "__main__":
    main()
