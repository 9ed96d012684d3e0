"""Downloads and new connections from one curl, in the jar and in its peers, against nginx.

The clock runs inside each sandbox, so that its start-up is not counted.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from authority import serving
from machine import Argument, Machine
from peers import ADDRESS, HOST, PORT, sandboxes_of_peers, working
from timing import Timed, compare, scratch_machine, sized, table

DOWNLOAD_MIB, CONNECTIONS, ROUNDS = sized((16, 50, 1), (1024, 2000, 7), (1024, 2000, 15))

NGINX = f"""
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off; keepalive_requests 100000; sendfile on;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    server {{ listen {ADDRESS}:{PORT} backlog=4096; root .; location /small {{ return 200 ok; }} }}
}}
"""
# Prints the clock before and after curl, and what curl says of each transfer.
STOPWATCH = """date +%s.%N
curl -fsS -o /dev/null -w '%{size_download}\\n' "$@"
date +%s.%N
"""


@contextmanager
def nginx(machine: Machine, mib: int, certificate: Path | None = None) -> Iterator[None]:
    site = machine.root / "site"
    text = NGINX
    if certificate:
        files = (
            f"ssl_certificate {certificate}; ssl_certificate_key {certificate.with_suffix('.key')}"
        )
        text = text.replace("4096;", f"4096 ssl http2; ssl_protocols TLSv1.3; {files};")
    config = machine.write(site / "nginx.conf", text)
    with (site / "large").open("wb") as large:
        for _ in range(mib):
            large.write(bytes(1 << 20))
    with serving(machine, (ADDRESS, PORT), "nginx", "-p", site, "-c", config, "-e", "stderr"):
        yield


def rates(title: str, seconds: Mapping[str, float], work: int, unit: str) -> None:
    rows = [
        [name, f"{work / taken:.0f} {unit}", f"{seconds['direct'] / taken:.2f}x"]
        for name, taken in seconds.items()
    ]
    table(f"{title}, as a rate", rows)


def curl(machine: Machine, sandbox: Sequence[Argument], args: Sequence[str], size: int) -> Timed:
    def run() -> float:
        result = machine.call(*sandbox, "sh", "-e", "stopwatch.sh", *args)
        started, *sizes, ended = result.stdout.split()
        assert sum(map(int, sizes)) == size, result.stdout[-200:]
        return float(ended) - float(started)

    return run


def main() -> None:
    with scratch_machine() as machine, nginx(machine, DOWNLOAD_MIB):
        machine.write("stopwatch.sh", STOPWATCH)
        url = f"http://{HOST}:{PORT}"
        peers = working(machine, sandboxes_of_peers(machine), "curl", "-fsS", f"{url}/small")
        sandboxes: dict[str, Sequence[Argument]] = {
            "direct": [],
            "belljar": [machine.binary, "run", "--allow-host", f"{HOST}:{PORT}", "--"],
            **peers,
        }
        many = ["-H", "Connection: close", f"{url}/small?[1-{CONNECTIONS}]"]
        for title, args, size, work, unit in [
            ("Download", [f"{url}/large"], DOWNLOAD_MIB << 20, DOWNLOAD_MIB, "MiB/s"),
            ("New connections", many, 2 * CONNECTIONS, CONNECTIONS, "a second"),
        ]:
            contenders = {name: curl(machine, argv, args, size) for name, argv in sandboxes.items()}
            rates(title, compare(title, contenders, ROUNDS, slow=peers), work, unit)


if __name__ == "__main__":
    main()
