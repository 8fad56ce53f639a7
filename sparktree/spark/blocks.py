"""The cached, encoded rows of a DataFrame, as something to run passes over."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from pyspark.sql import SparkSession

from sparktree.data.block import Block
from sparktree.data.copies import merge_copies, split_by_content, without_copies
from sparktree.data.encode import code_type
from sparktree.data.pieces import Keyed, TablePiece, training_pieces
from sparktree.data.profile import Profile
from sparktree.learn.count.sums import KeyedSums, RunningSum
from sparktree.spark.compat import task_slots
from sparktree.spark.passes import TASK_BYTES, Partitions

#: A counting task takes so many codes, so that its fixed cost is a small part of its time.
_CELLS_PER_TASK = 256_000_000
#: Merged rows are cut into blocks that suit NumPy and the JVM's heap.
_BLOCK_ROWS, _BLOCK_CELLS = 2**18, 16_000_000
#: Connect does not tell how many tasks run at once.
_ASSUMED_SLOTS = 8


@dataclass(frozen=True)
class Blocks:
    """Partitions whose values are `Block`s, with the profile that they were encoded by."""

    scan: Partitions
    profile: Profile

    @classmethod
    def of(cls, pieces: Partitions, profile: Profile) -> Blocks:
        """Encodes the training rows among the pieces, when a pass first asks for them."""
        return cls(pieces.map(partial(_encode_partition, profile)), profile)

    @property
    def slots(self) -> int:
        """How many tasks run at once."""
        return slots_of_session(self.scan.passes.spark)

    @property
    def row_bytes(self) -> int:
        """The bytes that a finishing task holds for one row: its codes, label, weight and node."""
        return len(self.profile.codebooks) * code_type(self.profile.codebooks).itemsize + 24

    @cached_property
    def collected(self) -> Block:
        """All the rows on the driver, in any order."""
        return Block.join(self.scan.values("Collecting"))

    def cached(self) -> Blocks:
        """Caches the blocks in fewer partitions, since codes are small and each task sends its own counts."""
        scan = self.scan.cached()
        return replace(self, scan=scan.coalesced(self._tasks) if task_slots(scan.passes.spark) else scan)

    def with_copies_merged(self) -> Blocks:
        """Shuffles the rows so that each distinct row occurs once in the whole table, with its frequency."""
        parts = self._tasks

        def deal(blocks: Iterator[Block]) -> Keyed:
            # Merged in each block first, or all of a very common row's copies would go to one task.
            return (part for block in blocks for part in split_by_content(merge_copies(block), parts))

        return replace(self, scan=self.scan.map(deal).shuffled(parts).map(_merge_partition))

    def recounted(self) -> Blocks:
        """Makes a pass to bring the profile's totals up to date, after rows were merged or held out."""

        def count(blocks: Iterator[Block]) -> Keyed:
            return ((0, np.array([len(block.labels), block.population])) for block in blocks)

        totals = self.scan.reduce("Merging copies", count, lambda _, parts: sum(parts), 0)
        return replace(self, profile=self.profile.with_rows(*map(int, totals.get(0, (0, 0)))))

    @property
    def _tasks(self) -> int:
        cells = self.profile.totals.rows * len(self.profile.codebooks)
        return self.slots * math.ceil(cells / _CELLS_PER_TASK / self.slots)


def slots_of_session(spark: SparkSession) -> int:
    """Returns how many tasks run at once, or a guess where the session does not tell."""
    return task_slots(spark) or _ASSUMED_SLOTS


def add_up(
    scan: Partitions, title: str, measure: Callable[[Iterator], Iterator[KeyedSums]], size: float = TASK_BYTES
) -> KeyedSums:
    """Sums what `measure` makes of each partition, in one pass. One sum takes about `size` bytes."""

    def task(values: Iterator) -> Keyed:
        total = RunningSum(measure(values))
        return [(0, total.result())] if total else []

    return scan.reduce(title, task, merge_histograms, size)[0]


def merge_histograms(_: int, parts: Iterator[KeyedSums]) -> KeyedSums:
    """Adds up the sums that the tasks of a pass found under one key."""
    return RunningSum(parts).result()


def _encode_partition(profile: Profile, pieces: Iterator[TablePiece]) -> Keyed:
    return ((0, profile.encode(piece)) for piece in training_pieces(pieces))


def _merge_partition(parts: Iterator[Block]) -> Keyed:
    if held := list(parts):
        merged = without_copies(Block.join(held))
        rows, block_rows = len(merged.labels), min(_BLOCK_ROWS, _BLOCK_CELLS // len(merged.codes))
        yield from (
            (0, merged.take(own)) for own in np.array_split(np.arange(rows), math.ceil(rows / block_rows))
        )
