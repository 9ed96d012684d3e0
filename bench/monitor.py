"""Work that the host monitor follows and work that it does not, beside bpftrace on the same calls.

It needs root. Both tracers are confined to made-up users.
"""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from builds import make_rust_project
from machine import scratch
from monitoring import User, monitor
from packages import Registry, user_settings
from servers import Web, files
from timing import Timed, compare, process, sized
from waiting import until

Tracer = Callable[[], AbstractContextManager[object]]

# For each call, what bpftrace prints of it.
CALLS = {
    "execve": "join(args->argv)",
    "openat": 'printf("%s\\n", str(args->filename))',
    "renameat2": 'printf("%s\\n", str(args->newname))',
    **dict.fromkeys(
        ["connect", "sendto", "sendmsg", "sendmmsg", "recvfrom", "recvmsg"],
        'printf("%d\\n", args->fd)',
    ),
    **dict.fromkeys(["ptrace", "process_vm_readv"], 'printf("%d\\n", args->pid)'),
}


@contextmanager
def bpftrace(user: User) -> Iterator[None]:
    probes = [
        f"tracepoint:syscalls:sys_enter_{call} /uid == {user.uid}/ {{ {action}; }}"
        for call, action in CALLS.items()
    ]
    log = user.root / "bpftrace.log"
    with log.open("w") as out:
        tracer = subprocess.Popen(["bpftrace", "-e", "\n".join(probes)], stdout=out, stderr=out)

    def is_tracing() -> bool:
        assert tracer.poll() is None, log.read_text()
        user.call("cat", "/dev/null")
        return "/dev/null" in log.read_text()

    try:
        until(is_tracing, log.read_text)
        yield
    finally:
        tracer.terminate()
        tracer.wait()


def measure(worker: User, idle: User, title: str, script: str, rounds: int) -> None:
    work = process(worker, *worker.prefix, worker.program("code", f"set -e; {script}"))

    def under(tracer: Tracer) -> Timed:
        def timed() -> float:
            worker.sh("rm -rf target")
            with tracer():
                return work()

        return timed

    contenders = {
        "untraced": under(nullcontext),
        "belljar, following it": under(lambda: monitor(worker)),
        "bpftrace, following it": under(lambda: bpftrace(worker)),
        "belljar, following another": under(lambda: monitor(idle)),
        "bpftrace, following another": under(lambda: bpftrace(idle)),
    }
    contenders["untraced"]()
    compare(title, contenders, rounds, warm=False)
    assert worker.events("exec") and not worker.events("gap") and not idle.state.exists()


def main() -> None:
    rounds, crates, files_read = sized((1, 1, 500), (3, 10, 20_000), (11, 20, 20_000))
    root = scratch()
    root.chmod(0o755)
    try:
        worker, idle = User(root / "worker"), User(root / "idle")
        with Web(files(root / "registry")) as web:
            for path, text in user_settings(web.url).items():
                worker.write(worker.home / path, text)
            make_rust_project(worker, Registry(root / "registry", web.url), crates)
            worker.call("cargo", "fetch")
        for number in range(files_read):
            worker.write(f"tree/{number % 200}/{number}.txt", "some text\n" * 100)
        measure(worker, idle, "cargo build", "cargo build --offline", rounds)
        measure(worker, idle, f"grep -r, {files_read:,} files", "! grep -r absent tree", rounds)
        execs = files_read // 10
        measure(
            worker, idle, f"{execs:,} execs", f"for i in $(seq {execs}); do /bin/true; done", rounds
        )
    finally:
        shutil.rmtree(root)


if __name__ == "__main__":
    main()
