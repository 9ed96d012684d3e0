"""A jar in a container beside the bare engine: start and exit, and a download."""

from __future__ import annotations

from images import LIKE_HOST, Podman
from network import STOPWATCH, curl, nginx, rates
from peers import HOST, PORT
from timing import compare, process, scratch_machine, sized

DOWNLOAD_MIB, ROUNDS = sized((16, 1), (256, 5), (256, 11))


def main() -> None:
    with scratch_machine() as machine, scratch_machine() as other, nginx(machine, DOWNLOAD_MIB):
        podman = Podman(other.root)
        try:
            machine.env |= podman.env
            machine.write("stopwatch.sh", STOPWATCH)
            bare = ["podman", "run", "--rm", "--pull=never", "--network=none", "--userns=keep-id"]
            jar = [machine.binary, "run", "--image", LIKE_HOST, "--allow-host", f"{HOST}:{PORT}"]
            starts = {
                "podman": process(machine, *bare, LIKE_HOST, "true"),
                "belljar": process(machine, *jar, "true"),
            }
            compare("Start and exit", starts, ROUNDS)
            url, size = [f"http://{HOST}:{PORT}/large"], DOWNLOAD_MIB << 20
            downloads = {
                "direct": curl(machine, [], url, size),
                "belljar": curl(machine, jar, url, size),
            }
            rates(
                "Download",
                compare("Download", downloads, ROUNDS, warm=False),
                DOWNLOAD_MIB,
                "MiB/s",
            )
        finally:
            podman.close()


if __name__ == "__main__":
    main()
