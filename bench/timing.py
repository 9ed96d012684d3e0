"""Times whole processes side by side, and prints them as ratios to a floor."""

from __future__ import annotations

import os
import random
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path

from machine import Argument, Machine

Timed = Callable[[], float]  # does the work once and returns the seconds that it took


@contextmanager
def scratch_machine() -> Iterator[Machine]:
    root = Path(tempfile.mkdtemp(prefix="belljar-bench-", dir="/var/tmp"))
    try:
        yield Machine(root)
    finally:
        shutil.rmtree(root, ignore_errors=True)


def process(machine: Machine, *argv: Argument, stdin: Path = Path(os.devnull)) -> Timed:
    """A program run in the project, from spawn to exit. It must succeed."""
    words = [str(word) for word in argv]
    program = shutil.which(words[0]) or words[0]
    log = machine.root / "bench.log"
    streams = [
        (os.POSIX_SPAWN_OPEN, 0, str(stdin), os.O_RDONLY, 0),
        (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
        (os.POSIX_SPAWN_OPEN, 2, str(log), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600),
    ]

    def run() -> float:
        with chdir(machine.project):
            started = time.perf_counter()
            _, status = os.waitpid(
                os.posix_spawn(program, words, machine.env, file_actions=streams), 0
            )
            seconds = time.perf_counter() - started
        if status != 0:
            raise RuntimeError(f"{words} failed:\n{log.read_text()[-2000:]}")
        return seconds

    return run


def compare(title: str, contenders: Mapping[str, Timed], rounds: int) -> dict[str, float]:
    """Print each contender's median over shuffled rounds, and its ratio to the first one's."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    order = list(contenders)
    for name in order:
        contenders[name]()  # warms caches
    shuffler = random.Random(0)
    for _ in range(rounds):
        shuffler.shuffle(order)
        for name in order:
            samples[name].append(contenders[name]())
    medians = {name: statistics.median(seconds) for name, seconds in samples.items()}
    floor = next(iter(medians.values()))
    rows = [
        [name, f"{median * 1000:.2f} ms", f"{median / floor:.2f}x"]
        for name, median in medians.items()
    ]
    table(f"{title} (median of {rounds})", rows)
    return medians


def table(title: str, rows: Sequence[Sequence[str]]) -> None:
    print(f"\n{title}")
    for name, *figures in rows:
        print(f"  {name:<34}" + "".join(f"{figure:>14}" for figure in figures), flush=True)
