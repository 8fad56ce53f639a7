"""The cached, encoded rows of a DataFrame, as something to run passes over."""

from __future__ import annotations

import math
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from pyspark.sql import SparkSession

from sparktree.data.block import Block
from sparktree.data.copies import merge_copies, split_by_content
from sparktree.data.encode import code_type
from sparktree.data.pieces import Keyed, TablePiece, training_pieces
from sparktree.data.profile import Profile
from sparktree.learn.count.sums import KeyedSums, RunningSum
from sparktree.spark.compat import task_slots
from sparktree.spark.passes import TASK_BYTES, Partitions

_CELLS_PER_TASK = 64_000_000
#: Merged rows are cut into blocks that suit NumPy and the JVM's heap.
_BLOCK_ROWS, _BLOCK_CELLS = 2**18, 16_000_000
#: Connect does not tell how many tasks run at once.
_ASSUMED_SLOTS = 8


@dataclass(frozen=True)
class Blocks:
    scan: Partitions
    profile: Profile

    @classmethod
    def of(cls, pieces: Partitions, profile: Profile) -> Blocks:
        # Equal plans share a cache. The token keeps another thread's fit from dropping this one's.
        return cls(pieces.map(partial(_encode_partition, profile, uuid.uuid4())), profile)

    @property
    def slots(self) -> int:
        return slots_of_session(self.scan.passes.spark)

    @property
    def row_bytes(self) -> int:
        """A row's codes, with its label, weight and node."""
        return len(self.profile.codebooks) * code_type(self.profile.codebooks).itemsize + 24

    def cached(self) -> Blocks:
        """Codes are far smaller than the table was, and each task sends its own counts, so fewer tasks do."""
        scan = self.scan.cached()
        return replace(self, scan=scan.coalesced(self._tasks) if task_slots(scan.passes.spark) else scan)

    def with_copies_merged(self) -> Blocks:
        """Each distinct row once in the whole table, with its frequency."""
        parts = self._tasks

        def deal(blocks: Iterator[Block]) -> Keyed:
            # Merged in each block first, or all of a very common row's copies would go to one task.
            return (part for block in blocks for part in split_by_content(merge_copies(block), parts))

        return replace(self, scan=self.scan.map(deal).shuffled(parts).map(_merge_partition))

    @property
    def _tasks(self) -> int:
        cells = self.profile.totals.rows * len(self.profile.codebooks)
        return self.slots * math.ceil(cells / _CELLS_PER_TASK / self.slots)


def slots_of_session(spark: SparkSession) -> int:
    return task_slots(spark) or _ASSUMED_SLOTS


def add_up(
    scan: Partitions, title: str, measure: Callable[[Iterator], Iterator[KeyedSums]], size: float = TASK_BYTES
) -> KeyedSums:
    """One pass that sums what `measure` makes of each partition. `size` is about a sum's bytes."""

    def task(values: Iterator) -> Keyed:
        total = RunningSum(measure(values))
        return [(0, total.result())] if total else []

    return scan.reduce(title, task, merge_histograms, size)[0]


def merge_histograms(_: int, parts: Iterator[KeyedSums]) -> KeyedSums:
    return RunningSum(parts).result()


def _encode_partition(profile: Profile, token: uuid.UUID, pieces: Iterator[TablePiece]) -> Keyed:
    return ((0, profile.encode(piece)) for piece in training_pieces(pieces))


def _merge_partition(parts: Iterator[Block]) -> Keyed:
    if held := list(parts):
        merged = merge_copies(Block.join(held))
        if merged.population == len(merged.labels):  # Rows without frequencies are counted faster.
            merged = merged._replace(frequencies=None)
        rows, block_rows = len(merged.labels), min(_BLOCK_ROWS, _BLOCK_CELLS // len(merged.codes))
        yield from (
            (0, merged.take(own)) for own in np.array_split(np.arange(rows), math.ceil(rows / block_rows))
        )
