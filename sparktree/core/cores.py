"""Spreads NumPy work over the processor's cores, in threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import current_thread
from typing import TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREAD_NAME = "sparktree-core"


def free_cores() -> int:
    """Returns how many threads the caller may keep busy.

    Arrow counts the cores, and obeys OMP_NUM_THREADS, which Spark sets to the cores of one task. Work that
    `on_all_cores` has already spread gets one, so that threads do not multiply.
    """
    return 1 if current_thread().name.startswith(_THREAD_NAME) else pa.cpu_count()


def on_all_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Returns `work(item)` for each of the items, in their order."""
    threads = min(free_cores(), len(items))
    if threads < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads, _THREAD_NAME) as pool:
        return list(pool.map(work, items))


def row_ranges(rows: int, most: int) -> list[slice]:
    """Cuts so many rows into consecutive ranges of at most `most`."""
    return [slice(start, min(start + most, rows)) for start in range(0, rows, most)]
