"""Any DataFrame's rows: handed over by the JVM once, and kept on the executors' disks as Arrow tables.

Spark's Arrow writer measures every column again after each row, so few columns cross much faster than many.
The rows therefore cross as one array per type.
"""

import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparktree.core.arrays import Array
from sparktree.core.values import in_one_piece
from sparktree.data.describe import Description
from sparktree.data.pieces import Keyed, TablePiece, gather
from sparktree.data.row_summary import RowSummary, join_row_summaries
from sparktree.data.schema import TableColumn
from sparktree.data.vocabulary import positions_of
from sparktree.spark.columns import as_text, sql_type
from sparktree.spark.compat import tasks_for
from sparktree.spark.passes import Partitions, Passes, Receipt
from sparktree.spark.sources.schema import plainly_named

_SUMMARY, _ROWS = range(2)
#: The JVM copies a stored table several times, in every task at once. Each column has a fixed cost.
_STORED_BYTES, _STORED_BYTES_PER_COLUMN = 10 * 2**20, 64 * 2**10


def read_through_jvm(
    passes: Passes, df: DataFrame, description: Description
) -> tuple[Partitions, RowSummary]:
    """Arrow tables of the described columns, and a summary of their rows."""
    transfer = _Transfer(description.columns)
    packed, tasks = transfer.pack(plainly_named(df, description.columns)), tasks_for(df)
    if tasks:  # Only after packing, or every row would be copied once more.
        packed = packed.coalesce(tasks)
    # Equal plans share a cache. The token keeps another thread's fit from dropping this one's.
    store = partial(_store, description, uuid.uuid4())
    stored = Partitions(passes, packed, tasks, transfer.tables).map(store).cached(StorageLevel.DISK_ONLY)
    found = stored.where(f"key <= {_SUMMARY}").collect("Reading", join_row_summaries)
    return stored.where(f"key != {_SUMMARY}"), found.get(_SUMMARY, RowSummary())


def _store(description: Description, token: uuid.UUID, tables: Iterator[pa.Table]) -> Keyed:
    counted = []
    for table in tables:
        counted.append(RowSummary.of([TablePiece(table, description)]))
        yield _ROWS, table
    yield _SUMMARY, RowSummary.join(counted)


@dataclass(frozen=True)
class _Transfer:
    columns: Sequence[TableColumn]

    def pack(self, rows: DataFrame) -> DataFrame:
        if vectors := [f"c{at}" for at, each in enumerate(self.columns) if each.container == "vector"]:
            rows = rows.withColumns({name: F.unwrap_udt(name) for name in vectors})
        groups = enumerate(self._groups())
        return rows.selectExpr(*(f"{self._group_sql(group)} AS packed{at}" for at, group in groups))

    def tables(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table | Receipt]:
        enough = max(_STORED_BYTES, _STORED_BYTES_PER_COLUMN * len(self.columns))
        for packed in gather((pa.Table.from_batches([batch]) for batch in batches), np.inf, enough):
            table = self._unpack(packed)
            yield table
            yield Receipt(sum(map(_checksum, table.columns)))

    def _groups(self) -> list[list[int]]:
        """The positions of the columns that cross together. A Vector or an array crosses alone."""
        groups = defaultdict(list)
        for at, column in enumerate(self.columns):
            groups[at if column.container else column.dtype].append(at)
        return list(groups.values())

    def _group_sql(self, group: list[int]) -> str:
        column = self.columns[group[0]]
        if column.container:
            return f"c{group[0]}"
        # Text crosses as bytes, which is quicker and knows no collation.
        sent = (
            "binary(string(c{}))" if column.dtype == "string" else f"CAST(c{{}} AS {sql_type(column.dtype)})"
        )
        return f"array({', '.join(map(sent.format, group))})"

    def _unpack(self, packed: pa.Table) -> pa.Table:
        columns = {}
        for group, array in zip(self._groups(), map(in_one_piece, packed.columns), strict=True):
            if self.columns[group[0]].container:
                columns[group[0]] = array
                continue
            cells = as_text(array.flatten())
            if pa.types.is_string(cells.type):
                cells = pc.dictionary_encode(cells)
            for offset, at in enumerate(group):
                columns[at] = _compact(cells.take(np.arange(offset, len(cells), len(group))))
        return pa.table({f"c{at}": columns[at] for at in sorted(columns)})


def _compact(values: pa.Array) -> pa.Array:
    """Text keeps only its own column's part of the dictionary, and the narrowest indices."""
    if not pa.types.is_dictionary(values.type):
        return values
    own = pc.dictionary_encode(values.indices)
    narrowest = pa.from_numpy_dtype(np.min_scalar_type(-1 - len(own.dictionary)))
    return pa.DictionaryArray.from_arrays(
        own.indices.cast(narrowest), values.dictionary.take(own.dictionary), safe=False
    )


def _checksum(column: pa.Array | pa.ChunkedArray) -> int:
    """A sum over the values, which no order or partitioning of the rows changes."""
    values = in_one_piece(column)
    if pa.types.is_struct(values.type):
        return sum(map(_checksum, values.flatten()))
    if hasattr(values, "value_lengths"):
        return _checksum(values.flatten())
    if pa.types.is_dictionary(values.type):
        by_position = [*map(zlib.crc32, values.dictionary.cast(pa.binary()).to_pylist()), 0]
        return int(np.array(by_position).take(positions_of(values)).sum())
    return len(values) + int(_bits(values.drop_null() if values.null_count else values).sum(dtype=np.uint64))


def _bits(values: pa.Array) -> Array:
    if pa.types.is_boolean(values.type) or not len(values):
        return values.to_numpy(zero_copy_only=False).astype(np.uint8)
    width = values.type.bit_width // 8
    stored = values.buffers()[1].slice(values.offset * width, len(values) * width)
    return np.frombuffer(stored, f"u{min(width, 8)}")
