"""Times work in turns, and watches its memory."""

import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import psutil


class Measured(NamedTuple):
    seconds: float
    #: The most resident memory of this process, the JVM and the Python workers together.
    megabytes: float
    result: Any


def in_turns(works: list[Callable[[], Any]], runs: int) -> list[Measured]:
    """Runs each work once per round, so that a slow minute slows them all. Gives median times."""
    rounds = [[_once(work) for work in works] for _ in range(runs)]
    return [
        Measured(
            statistics.median(run.seconds for run in own), max(run.megabytes for run in own), own[-1].result
        )
        for own in zip(*rounds, strict=True)
    ]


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
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)) + "\n"
