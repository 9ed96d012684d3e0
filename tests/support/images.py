"""Rootless Podman with a store of its own, and images imported from tarballs."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from machine import Machine, scratch
from waiting import until

# Has this machine's programs, so that any test can run in it. They are lent to it as volumes:
# importing them would take minutes.
LIKE_HOST = "localhost/like-host"
LENT = ["/usr", "/mnt"]
TOOLS = "/opt/tools"


class Podman:
    def __init__(self, root: Path) -> None:
        self.root = root
        (root / "run").mkdir(mode=0o700)
        (root / "storage.conf").write_text(
            f'[storage]\ndriver = "overlay"\nrootless_storage_path = "{root}/storage"\n'
            f'graphroot = "{root}/storage"\nrunroot = "{root}/run"\n'
        )
        engine = '[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\n'
        # Or Podman leaves a lock in each test's home.
        engine += f'[network]\nnetwork_config_dir = "{root}/networks"\n'
        # For the programs that a test adds.
        self.tools = root / "tools"
        self.tools.mkdir()
        volumes = [*(f"{path}:{path}:ro" for path in LENT), f"{self.tools}:{TOOLS}:ro"]
        (root / "plain.conf").write_text(engine)
        (root / "lending.conf").write_text(f"{engine}[containers]\nvolumes = {volumes}\n")
        self.env = {
            "XDG_RUNTIME_DIR": str(root / "run"),
            "CONTAINERS_STORAGE_CONF": str(root / "storage.conf"),
            "CONTAINERS_CONF": str(root / "lending.conf"),
            # Should Docker's client be asked too, it finds no daemon, and never this machine's.
            "DOCKER_HOST": f"unix://{root}/no-docker.sock",
        }
        self.plain_env = {**self.env, "CONTAINERS_CONF": str(root / "plain.conf")}
        links = [path for path in Path("/").iterdir() if path.is_symlink()]
        settings = [path for path in Path("/etc").rglob("*") if is_public(path)]
        files = ((path, str(path)) for path in links + settings)
        self.load(LIKE_HOST, files, PATH=f"{TOOLS}:{os.environ['PATH']}")

    def adopt(self, machine: Machine) -> None:
        """Make this machine's jars in LIKE_HOST."""
        for tool in self.tools.iterdir():
            tool.unlink()
        machine.use_image({**self.env, "BELLJAR_IMAGE": LIKE_HOST}, self.tools)

    @contextlib.contextmanager
    def service(self) -> Iterator[dict[str, str]]:
        """Variables that make `podman` the client of a service, as it is for a virtual machine."""
        socket = self.root / "run/service.sock"
        socket.unlink(missing_ok=True)
        argv = ["podman", "system", "service", "--time=0", f"unix://{socket}"]
        with subprocess.Popen(argv, env=self.own_env()) as service:
            try:
                until(socket.exists)
                yield {"CONTAINER_HOST": f"unix://{socket}"}
            finally:
                service.terminate()

    def own_env(self) -> dict[str, str]:
        return {"PATH": os.environ["PATH"], "HOME": str(self.root), **self.env}

    def call(self, *args: str | Path) -> str:
        done = subprocess.run(
            ["podman", *args], env=self.own_env(), capture_output=True, text=True, timeout=200
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def load(self, name: str, files: Iterable[tuple[Path, str]], **variables: str) -> None:
        """Import an image that holds each file under the name beside it."""
        with tarfile.open(self.root / "image.tar", "w") as archive:
            for path, inside in files:
                archive.add(path, inside, recursive=False, filter=owned_by_root)
        changes = [f"--change=ENV {name}={value}" for name, value in variables.items()]
        self.call("import", "--quiet", *changes, self.root / "image.tar", name)

    def close(self) -> None:
        self.call("rm", "--all", "--force")
        # Only in Podman's own namespace can the files of its other user ids be removed.
        unmount = f"umount {self.root}/storage/overlay; rm -rf {self.root}/storage"
        self.call("unshare", "sh", "-c", unmount)
        for pause in self.root.glob("run/libpod/tmp/pause.pid"):
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pause.read_text()), signal.SIGKILL)


def is_public(path: Path) -> bool:
    return path.is_symlink() or bool(path.stat().st_mode & 0o004) and os.access(path, os.R_OK)


def owned_by_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    return entry


def temporary_podman() -> Iterator[Podman]:
    engine = Podman(scratch())
    yield engine
    engine.close()
    shutil.rmtree(engine.root, ignore_errors=True)
