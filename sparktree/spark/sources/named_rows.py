"""Reads a DataFrame that has some rows of Parquet files, and perhaps computed columns.

Spark runs the query, and so decides which rows there are: it applies the filters, and Delta's or Iceberg's
deletions. But for the columns that come unchanged from the files, it hands over only each row's file and its
position there. The tasks fetch those columns with pyarrow, which is many times faster.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sparktree.core.arrays import Array
from sparktree.core.dtypes import TIMES
from sparktree.core.errors import SparktreeError
from sparktree.core.values import in_one_piece
from sparktree.data.schema import TableColumn
from sparktree.spark.columns import text_hashes
from sparktree.spark.compat import FileScan, FileSplit, tasks_for_bytes
from sparktree.spark.passes import OTHER_ROWS, Partitions, Passes, Receipt
from sparktree.spark.sources.cursor import RowCursor
from sparktree.spark.sources.jvm import Transfer
from sparktree.spark.sources.parquet import ParquetFiles, footer_checksum
from sparktree.spark.sources.schema import plainly_named
from sparktree.spark.sources.source import NeedsJvm, Source

_FILE, _POSITION = (TableColumn((f"sparktree_{name}",), "bigint") for name in ("file", "position"))


class _FileRows(NamedTuple):
    """Some rows of one file."""

    split: FileSplit
    #: The checksum of the file's footer when the rows were named.
    footer: int
    #: Each row's position in the file, in ascending order.
    positions: Array
    #: The rows' values in the columns that the JVM computed.
    computed: pa.Table


def read_named_rows(
    passes: Passes, df: DataFrame, columns: Sequence[TableColumn], scan: FileScan, files: ParquetFiles
) -> Source:
    """Returns a source in which the JVM names each row by file and position, and tasks fetch its values.

    `files` has the columns that are stored in the files. The JVM still hands over those that Spark may read
    in its own way: nested columns, times and partition columns.
    """
    partitioned = scan.splits[0].partition_values
    fetched = {
        at: column
        for at, column in files.columns.items()
        if len(column.path) == 1 and not (column.container or column.dtype in TIMES)
        if column.name not in partitioned
    }
    needed_names = {_FILE.name, _POSITION.name, *(name.partition(".")[0] for name in scan.row_names)}
    hides_names = needed_names & {name.lower() for name in df.columns}
    if not fetched or not scan.row_names or hides_names:
        raise NeedsJvm("Spark does not say where in the files its values are")

    file, position = scan.row_names
    # A hash of the file's name crosses much faster than the name.
    named = df.selectExpr("*", f"xxhash64({file}) AS {_FILE.name}", f"{position} AS {_POSITION.name}")
    by_hash = dict(
        zip(text_hashes(passes.spark, [each.name for each in scan.splits]), scan.splits, strict=True)
    )
    computed = [at for at in range(len(columns)) if at not in fetched]
    transfer = Transfer(
        [_FILE, _POSITION, *(columns[at] for at in computed)], longest_text=passes.longest_text
    )
    reader = _Reader(transfer, by_hash, replace(files, columns=fetched), computed)
    tasks = tasks_for_bytes(passes.spark, sum(split.length for split in scan.splits))
    packed = transfer.pack(plainly_named(named, transfer.columns)).coalesce(tasks)
    parts = Partitions(passes, packed, tasks, reader.parts)
    return Source("from its files, at the rows that Spark names", parts, reader.fetch)


@dataclass(frozen=True)
class _Reader:
    transfer: Transfer
    splits_by_hash: Mapping[int, FileSplit]
    files: ParquetFiles
    #: The positions of the JVM's columns among all the columns.
    computed: list[int]

    def parts(self, batches: Iterable[pa.RecordBatch]) -> Iterator[_FileRows | Receipt]:
        """Cuts what the JVM hands over into runs of ascending rows from one file."""
        for table in self.transfer.tables(batches):
            if isinstance(table, Receipt):
                yield table
                continue
            hashes, positions = (in_one_piece(each).to_numpy() for each in table.columns[:2])
            starts = 1 + np.flatnonzero((hashes[1:] != hashes[:-1]) | (positions[1:] < positions[:-1]))
            for rows in np.split(np.arange(len(table)), starts):
                if (split := self.splits_by_hash.get(int(hashes[rows[0]]))) is None:
                    raise NeedsJvm("the table has changed since Spark listed its files")
                with self.files.open(split) as file:
                    footer = footer_checksum(file)
                yield _FileRows(split, footer, positions[rows], table.drop(["c0", "c1"]).take(rows))
                yield Receipt(footer * len(rows))

    def fetch(self, parts: Iterator[_FileRows]) -> Iterator[pa.Table]:
        """Adds the stored columns to the computed ones."""
        for (split, footer), of_file in groupby(parts, attrgetter("split", "footer")):
            with self.files.open(split) as file:
                if footer_checksum(file) != footer:
                    raise SparktreeError(OTHER_ROWS)
                cursor = RowCursor(file, partial(self.files.batches, file, split))
                for part in of_file:
                    yield from self._with_computed(cursor.rows_at(part.positions), part.computed)

    def _with_computed(self, batches: Iterator[pa.RecordBatch], computed: pa.Table) -> Iterator[pa.Table]:
        done = 0
        for stored in batches:
            arrays = dict(zip(self.computed, computed.slice(done, len(stored)).columns, strict=True))
            arrays |= {at: stored[column.name] for at, column in self.files.columns.items()}
            yield pa.table({f"c{at}": arrays[at] for at in sorted(arrays)})
            done += len(stored)
