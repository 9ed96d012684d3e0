"""Times whole processes side by side, and prints them as ratios to a floor."""

from __future__ import annotations

import os
import random
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from machine import Argument, Machine, scratch

Timed = Callable[[], float]  # does the work once and returns the seconds that it took
T = TypeVar("T")


def sized(quick: T, usual: T, long: T | None = None) -> T:
    """The value for the switch that scripts/bench was given."""
    if "--quick" in sys.argv:
        return quick
    return long if "--long" in sys.argv and long is not None else usual


def skip(what: str, why: str) -> None:
    """scripts/bench repeats these lines at its end."""
    print(f"\nSkipped: {what}: {why}")


@contextmanager
def scratch_machine() -> Iterator[Machine]:
    root = scratch()
    try:
        yield Machine(root)
    finally:
        shutil.rmtree(root, ignore_errors=True)


def process(
    machine: Machine, *argv: Argument, stdin: Path = Path(os.devnull), code: int = 0
) -> Timed:
    """A program run in the project, from spawn to exit. It must exit with `code`."""
    words = [str(word) for word in argv]
    program = shutil.which(words[0]) or words[0]
    log = machine.root / "bench.log"
    streams = [
        (os.POSIX_SPAWN_OPEN, 0, str(stdin), os.O_RDONLY, 0),
        (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
        (os.POSIX_SPAWN_OPEN, 2, str(log), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600),
    ]

    def run() -> float:
        with chdir(machine.project):
            started = time.perf_counter()
            _, status = os.waitpid(
                os.posix_spawn(program, words, machine.env, file_actions=streams), 0
            )
            seconds = time.perf_counter() - started
        if (exited := os.waitstatus_to_exitcode(status)) != code:
            raise RuntimeError(f"{words} exited with {exited}:\n{log.read_text()[-2000:]}")
        return seconds

    return run


def weighed(machine: Machine, *argv: Argument, **options: Any) -> tuple[float, float]:
    """One run's seconds and peak MiB. A child's peak starts at its parent's, so GNU time asks."""
    figures = machine.root / "peak"
    seconds = process(machine, "time", "-q", "-f", "%M", "-o", figures, *argv, **options)()
    return seconds, int(figures.read_text()) / 1024


def compare(
    title: str,
    contenders: Mapping[str, Timed],
    rounds: int,
    warm: bool = True,
    slow: Collection[str] = (),
) -> dict[str, float]:
    """Print each contender's median over shuffled rounds, and its ratio to the first one's.

    With `warm`, an untimed run comes first. The `slow` contenders have none, and three rounds.
    """
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    order = list(contenders)
    for name in order:
        if warm and name not in slow:
            contenders[name]()
    shuffler = random.Random(0)
    for number in range(rounds):
        shuffler.shuffle(order)
        for name in order:
            if name not in slow or number in (0, rounds // 2, rounds - 1):
                samples[name].append(contenders[name]())
    medians = {name: statistics.median(seconds) for name, seconds in samples.items()}
    floor = next(iter(medians.values()))
    rows = [
        [name, f"{median * 1000:.2f} ms", f"{median / floor:.2f}x", f"of {len(samples[name])}"]
        for name, median in medians.items()
    ]
    table(f"{title} (medians)", rows)
    return medians


def table(title: str, rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}")
    for name, *figures in rows:
        print(f"  {name:<34}" + "".join(f" {figure:>13}" for figure in figures))
