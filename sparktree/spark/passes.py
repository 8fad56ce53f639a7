"""Passes over a table's partitions, with proof that each pass saw the same rows.

Whatever reads the table leaves a receipt, a checksum of what it read. Receipts travel through every cache and
shuffle to the driver. If Spark computes a lost partition again and gets other rows, their sum changes.
"""

from __future__ import annotations

import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession

from sparktree.core.errors import SparktreeError
from sparktree.data.pieces import Keyed, Merge
from sparktree.spark.compat import cached, partition_by_key, shared
from sparktree.spark.exchange import in_small_batches, merge_pickles, unwrap, wrap_rows
from sparktree.spark.scratch import pickled

#: Takes the values of one partition, and yields results under the keys that they are merged by.
Task = Callable[[Iterator[Any]], Keyed]

#: What a task is taken to yield, where nothing better is known.
TASK_BYTES = 16 * 2**20
OTHER_ROWS = (
    "The table gave other rows when it was read again: its files changed, or it is "
    "nondeterministic and its cache was lost or refused. Write it out, and train on that."
)
_RECEIPT = -2
#: pyspark broadcasts a larger function by itself, and never releases it.
_LARGEST_CLOSURE = 500_000
#: The driver merges the results of so few tasks itself.
_FEW_TASKS = 8


class Receipt(NamedTuple):
    """A checksum of some rows. The receipts of all the rows add up alike however the rows are partitioned."""

    checksum: int


@dataclass
class Passes:
    """What all the passes over one table share."""

    spark: SparkSession
    #: Caches and broadcasts, which are released when the fit ends.
    resources: ExitStack
    #: The bytes that one pass may bring to the driver.
    budget: int
    #: The scratch folder, if the driver and the tasks share a disk.
    folder: str | None = None
    #: The most bytes of one text that the JVM may hand over, or None if it limits its batches itself.
    longest_text: int | None = None
    #: The sum of the first pass's receipts.
    checksum: int | None = None

    def verify(self, receipt: Receipt) -> None:
        """Refuses a pass that saw other rows than the passes before it."""
        if self.checksum not in (None, receipt.checksum):
            raise SparktreeError(OTHER_ROWS)
        self.checksum = receipt.checksum

    def sendable(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Returns the same function in a form that is small to send, and that is released with the fit."""
        stored = pickled(function, self.folder)
        if len(stored) <= _LARGEST_CLOSURE:
            return lambda *arguments: pickle.loads(stored)(*arguments)
        sent = self.resources.enter_context(shared(self.spark, stored))
        return lambda *arguments: pickle.loads(sent.value)(*arguments)

    def numbered(self, tasks: int, read: Callable[[int], Iterator[Any]]) -> Partitions:
        """Returns so many partitions, each of the values that `read` gives for its number."""

        def read_own(batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
            return (value for batch in batches for at in batch["id"].to_pylist() for value in read(at))

        return Partitions(self, self.spark.range(0, tasks, 1, tasks), tasks, read_own)


def _unpickle(batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
    return (value for _, value in unwrap(batches))


@dataclass(frozen=True)
class Partitions:
    """Python values in a DataFrame's partitions. Only `reduce`, `values` and `collect` start a job."""

    passes: Passes
    df: DataFrame
    #: The most partitions that there can be, where that is known.
    tasks: int | None
    #: Turns a partition's rows into its values and receipts.
    read: Callable[[Iterable[pa.RecordBatch]], Iterator[Any]] = _unpickle

    def map(self, task: Task) -> Partitions:
        """Returns the values that `task` yields, ready to be cached or shuffled."""
        return self._map(task, self.passes.folder)

    def through(self, convert: Callable[[Iterator[Any]], Iterable[Any]]) -> Partitions:
        """Returns the values as `convert` changes them, inside whichever task reads them."""
        read = self.read

        def read_converted(batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
            receipts: list[Receipt] = []
            yield from convert(_set_aside(read(batches), receipts))
            yield from receipts

        return replace(self, read=read_converted)

    def where(self, condition: str) -> Partitions:
        """Keeps the values whose `key` meets a SQL condition, and every receipt and error."""
        return replace(self, df=self.df.where(f"key < 0 OR {condition}"))

    def cached(self, level: StorageLevel = StorageLevel.MEMORY_AND_DISK_DESER) -> Partitions:
        """Keeps the values on the executors from their first use until the fit ends."""
        return replace(self, df=self.passes.resources.enter_context(cached(self.df, level)))

    def coalesced(self, tasks: int) -> Partitions:
        """Joins partitions, without a shuffle, until there are at most so many."""
        return replace(self, df=self.df.coalesce(tasks), tasks=min(tasks, self.tasks or tasks))

    def shuffled(self, keys: int) -> Partitions:
        """Moves each key's values to a partition of their own."""
        return replace(self, df=partition_by_key(self.df, keys), tasks=keys)

    def reduce(self, title: str, task: Task, merge: Merge, task_bytes: float = TASK_BYTES) -> dict[int, Any]:
        """Runs `task` on each partition, and merges by key. One task yields about `task_bytes` at most."""
        return self._map(task, None).collect(title, merge, self.is_little(task_bytes))

    def is_little(self, task_bytes: float) -> bool:
        """Tells whether the driver had better merge results of this size itself, and spare a shuffle."""
        return self.tasks is not None and self.tasks <= min(
            _FEW_TASKS, self.passes.budget / (task_bytes or 1)
        )

    def values(self, title: str) -> list[Any]:
        """Brings all the values to the driver. Those that are stored as they are need no Python task."""
        stored = self if self.read is _unpickle else self.map(lambda own: ((0, value) for value in own))
        by_key = stored.collect(title, lambda _, parts: list(parts))
        return [value for own in by_key.values() for value in own]

    def collect(self, title: str, merge: Merge, on_driver: bool = True) -> dict[int, Any]:
        """Merges each key's values, in partitions that `map` made, and checks the receipts."""

        def merge_or_add(key: int, parts: Iterator[Any]) -> Any:
            return _add_receipts(parts) if key == _RECEIPT else merge(key, parts)

        merged = merge_pickles(self.df, merge_or_add, title, on_driver)
        self.passes.verify(merged.pop(_RECEIPT, Receipt(0)))
        return merged

    def _map(self, task: Task, folder: str | None) -> Partitions:
        # Equal plans share a cache. The token keeps another thread's fit from dropping this one's.
        read, token = self.read, uuid.uuid4()

        def run(batches: Iterable[pa.RecordBatch], _: uuid.UUID = token) -> Keyed:
            receipts: list[Receipt] = []
            yield from task(_set_aside(read(batches), receipts))
            yield _RECEIPT, _add_receipts(receipts)

        holds_large_values = "pickled" in self.df.columns and self.passes.folder is None
        rows = in_small_batches(self.df) if holds_large_values else self.df
        return Partitions(self.passes, wrap_rows(rows, self.passes.sendable(run), folder), self.tasks)


def _set_aside(values: Iterator[Any], receipts: list[Receipt]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, Receipt):
            receipts.append(value)
        else:
            yield value


def _add_receipts(receipts: Iterable[Receipt]) -> Receipt:
    return Receipt(sum(receipt.checksum for receipt in receipts) % 2**64)
