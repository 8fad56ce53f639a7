"""Times work in turns, watches its memory, and reports both."""

import statistics
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import psutil

_SHORT_SECONDS = 20


class Measured(NamedTuple):
    """How long some work took, its peak memory, and what it returned."""

    seconds: float
    #: The most resident memory of this process, the JVM and the Python workers together.
    megabytes: float
    result: Any


def in_turns(works: list[Callable[[], Any]], runs: int) -> list[Measured]:
    """Runs each work once per round, so that a slow minute slows them all. Gives median times.

    Short work gets three rounds at least, since memory that is touched for the first time can double it.
    """
    measured: list[list[Measured]] = [[] for _ in works]
    for done in range(max(runs, 3)):
        for work, own in zip(works, measured, strict=True):
            if done < runs or own[0].seconds < _SHORT_SECONDS:
                own.append(_once(work))
    return list(map(_summed_up, measured))


def median_of(work: Callable[[], Any], runs: int) -> Measured:
    """Runs one work so many times, and gives its median time. Of two middle times it takes the lower."""
    return _summed_up([_once(work) for _ in range(runs)])


def _summed_up(runs: list[Measured]) -> Measured:
    seconds, megabytes, results = zip(*runs, strict=True)
    return Measured(statistics.median_low(seconds), max(megabytes), results[-1])


def _once(work: Callable[[], Any]) -> Measured:
    with _watching_memory() as readings:
        start = time.perf_counter()
        result = work()
        seconds = time.perf_counter() - start
    return Measured(seconds, max(readings) / 2**20, result)


@contextmanager
def _watching_memory() -> Iterator[list[int]]:
    readings, done, me = [0], threading.Event(), psutil.Process()

    def watch() -> None:
        while not done.is_set():
            with suppress(psutil.NoSuchProcess):
                readings.append(sum(each.memory_info().rss for each in (me, *me.children(recursive=True))))
            done.wait(0.5)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield readings
    finally:
        done.set()
        watcher.join()


def markdown(header: list[str], rows: list[list[str]]) -> str:
    """Returns the rows as a Markdown table."""
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)) + "\n"


class Results:
    """Prints each row as it comes, so that a run that is cut short still tells something."""

    def __init__(self) -> None:
        self._rows: list[list[str]] = []

    def add(
        self,
        name: str,
        ours: Measured,
        other: Measured | None = None,
        rival: str = "MLlib",
        quality: Sequence[float] = (),
    ) -> None:
        """Adds and prints one work's time, beside a rival's if there is one."""
        compared = ["", "", ""]
        if other:
            compared = [rival, f"{other.seconds:.2f}", f"{other.seconds / ours.seconds:.2f} ×"]
        memory = " / ".join(f"{each.megabytes / 1024:.1f}" for each in (ours, other) if each)
        self._rows.append(
            [name, f"{ours.seconds:.2f}", *compared, " / ".join(f"{each:.3f}" for each in quality), memory]
        )
        print(" | ".join(self._rows[-1]), flush=True)

    def to_markdown(self) -> str:
        """Returns all the rows as a Markdown table."""
        header = [
            "Work",
            "sparktree, s",
            "Beside",
            "Its time, s",
            "Speed",
            "Accuracy or R²",
            "Peak memory, GB",
        ]
        return markdown(header, self._rows)
