"""Reads chosen rows of a Parquet file by their positions."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sparktree.core.arrays import Array
from sparktree.spark.sources.source import NeedsJvm


class RowCursor:
    """Keeps its place in an open file, since a row group can only be decoded from its start.

    `read_group` gives the batches of one row group. A group that has none of the wanted rows is never read.
    """

    def __init__(self, file: pq.ParquetFile, read_group: Callable[[int], Iterator[pa.RecordBatch]]) -> None:
        sizes = [file.metadata.row_group(at).num_rows for at in range(file.num_row_groups)]
        self._bounds, self._read_group = np.cumsum([0, *sizes]), read_group
        self._group, self._batches = -1, iter(list[pa.RecordBatch]())
        #: The batch at hand, and the positions of its first row and of the row after its last.
        self._batch, self._start, self._stop = pa.record_batch([], []), 0, 0

    def rows_at(self, positions: Array) -> Iterator[pa.RecordBatch]:
        """Yields the rows at some ascending positions, in that order."""
        while len(positions):
            self._move_to(int(positions[0]))
            here, positions = np.split(positions, [np.searchsorted(positions, self._stop)])
            is_every_row = np.array_equal(here, np.arange(self._start, self._stop))
            yield self._batch if is_every_row else self._batch.take(here - self._start)

    def _move_to(self, position: int) -> None:
        if position >= self._bounds[-1]:
            raise NeedsJvm("a file has fewer rows than Spark found there")
        group = int(np.searchsorted(self._bounds, position, side="right")) - 1
        if group != self._group or position < self._start:
            self._group, self._batches = group, self._read_group(group)
            self._start = self._stop = int(self._bounds[group])
        while position >= self._stop:
            self._batch = next(self._batches)
            self._start, self._stop = self._stop, self._stop + len(self._batch)
