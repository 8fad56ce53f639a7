"""Reads any DataFrame, by having the JVM hand over its rows as Arrow batches."""

import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparktree.core.arrays import Array
from sparktree.core.values import in_one_piece
from sparktree.data.pieces import gather
from sparktree.data.schema import TableColumn
from sparktree.data.vocabulary import positions_of
from sparktree.spark.columns import as_text, sql_type
from sparktree.spark.compat import UNMEASURED_BATCH_ROWS, tasks_for
from sparktree.spark.packing import cells_of, crossing_type, group_by_type, restored, unpack
from sparktree.spark.passes import Partitions, Passes, Receipt
from sparktree.spark.sources.schema import plainly_named
from sparktree.spark.sources.source import LongText, Source

#: The JVM copies a table that it caches several times, in every task at once. Each column has a fixed cost.
_TABLE_BYTES, _TABLE_BYTES_PER_COLUMN = 10 * 2**20, 64 * 2**10
#: A batch that is not measured may hold so many bytes of text, which is Spark's own default limit.
_UNMEASURED_TEXT_BYTES = 64 * 2**20
#: Measuring a batch costs little beside sending more columns than this.
_MOST_UNMEASURED_COLUMNS = 200


def longest_unmeasured_text(columns: Sequence[TableColumn]) -> int | None:
    """Returns the longest text with which these columns can cross in batches that the JVM does not measure.

    It is None if they cannot, because they are many, or because one is an array or a Vector of any length.
    """
    if len(columns) > _MOST_UNMEASURED_COLUMNS or any(each.container for each in columns):
        return None
    texts = sum(each.dtype == "string" for each in columns)
    return _UNMEASURED_TEXT_BYTES // UNMEASURED_BATCH_ROWS // max(texts, 1)


def read_through_jvm(
    passes: Passes, df: DataFrame, columns: Sequence[TableColumn], batch_rows: int
) -> Source:
    """Returns the columns in tables of up to about `batch_rows` rows."""
    transfer = Transfer(columns, batch_rows, passes.longest_text)
    packed = transfer.pack(plainly_named(df, columns))
    if tasks := tasks_for(packed):  # Only after packing, or every row would be copied once more.
        packed = packed.coalesce(tasks)
    return Source("through the JVM", Partitions(passes, packed, tasks, transfer.tables))


@dataclass(frozen=True)
class Transfer:
    """Packs some columns in the JVM, and unpacks them in a task."""

    columns: Sequence[TableColumn]
    batch_rows: float = math.inf
    #: A text of more bytes than this does not cross, and the task raises LongText.
    longest_text: int | None = None

    def pack(self, rows: DataFrame) -> DataFrame:
        """Returns what is to cross, given the columns as c0, c1 and so on."""
        if vectors := [f"c{at}" for at, each in enumerate(self.columns) if each.container == "vector"]:
            rows = rows.withColumns({name: F.unwrap_udt(name) for name in vectors})
        groups = enumerate(self._groups)
        return rows.selectExpr(*(f"{self._group_sql(group)} AS packed{at}" for at, group in groups))

    def tables(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table | Receipt]:
        """Yields the columns under those names again. Each table is followed by its receipt."""
        enough = max(_TABLE_BYTES, _TABLE_BYTES_PER_COLUMN * len(self.columns))
        for packed in gather((pa.Table.from_batches([batch]) for batch in batches), self.batch_rows, enough):
            table = self._unpack(packed)
            yield table
            yield Receipt(sum(map(_checksum, table.columns)))

    @cached_property
    def _groups(self) -> list[list[int]]:
        """The positions of the columns that cross together. A Vector or an array crosses alone."""
        return group_by_type([None if each.container else crossing_type(each.dtype) for each in self.columns])

    def _group_sql(self, group: list[int]) -> str:
        column = self.columns[group[0]]
        if column.container:
            return f"c{group[0]}"
        sent = [self._value_sql(f"c{at}", column.dtype) for at in group]
        return f"array({', '.join(sent)})" if len(group) > 1 else sent[0]

    def _value_sql(self, name: str, dtype: str) -> str:
        if dtype != "string":
            return f"CAST({name} AS {sql_type(crossing_type(dtype))})"
        # Text crosses as bytes, which is quicker and knows no collation.
        text, most = f"string({name})", self.longest_text
        if most is not None:  # A stand-in of one byte too many tells the task that a text was too long.
            text = f"if(octet_length({text}) > {most}, space({most + 1}), {text})"
        return f"binary({text})"

    def _encoded(self, texts: pa.ChunkedArray) -> pa.DictionaryArray:
        encoded = in_one_piece(pc.dictionary_encode(texts))
        if (pc.max(pc.binary_length(encoded.dictionary)).as_py() or 0) > (self.longest_text or math.inf):
            raise LongText("A text is too long for batches that are limited by their rows alone.")
        return encoded

    def _unpack(self, packed: pa.Table) -> pa.Table:
        cells = map(as_text, map(cells_of, self._groups, packed.columns))
        encoded = [self._encoded(each) if pa.types.is_string(each.type) else each for each in cells]
        arrays = [
            each if column.container else restored(_compact(each), column.dtype)
            for each, column in zip(unpack(self._groups, encoded), self.columns, strict=True)
        ]
        return pa.table({f"c{at}": each for at, each in enumerate(arrays)})


def _compact(values: pa.Array) -> pa.Array:
    """Shrinks a column of text to its own part of the dictionary, and to the narrowest indices."""
    if not pa.types.is_dictionary(values.type):
        return values
    indices, dictionary = values.indices, values.dictionary
    # A small dictionary is kept whole, since finding the entries that this column uses would take longer.
    if len(dictionary) > np.iinfo(np.int8).max:
        own = pc.dictionary_encode(indices)
        indices, dictionary = own.indices, dictionary.take(own.dictionary)
    narrowest = pa.from_numpy_dtype(np.min_scalar_type(-1 - len(dictionary)))
    return pa.DictionaryArray.from_arrays(indices.cast(narrowest), dictionary, safe=False)


def _checksum(column: pa.Array | pa.ChunkedArray) -> int:
    """Returns a sum over the values, which no order or partitioning of the rows changes."""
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
