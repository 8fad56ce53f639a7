"""Tasks that read a DataFrame's Parquet files themselves, many times faster than the JVM hands them over.

Spark still lists the files, prunes partitions and schedules the tasks. Whatever pyarrow might read otherwise
than Spark does is refused here, and then read through the JVM.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame

from sparktree.core.dtypes import TIMES, arrow_type
from sparktree.data.describe import Description
from sparktree.data.pieces import Keyed, in_pieces, piece_rows
from sparktree.data.row_summary import RowSummary, join_row_summaries
from sparktree.data.schema import TableColumn, arrow_columns, select_columns
from sparktree.spark.compat import BYTES_PER_TASK, FileScan, FileSplit, file_scan, task_slots
from sparktree.spark.passes import Partitions, Passes, Receipt
from sparktree.spark.sources.stores import NeedsJvm, Stores

#: Where a table says how large a whole row of its file is.
_ROW_BYTES = b"row bytes"
#: Options that only choose the files or the schema, which Spark has done.
_LISTING_OPTIONS = {
    "path", "paths", "basepath", "mergeschema", "recursivefilelookup", "pathglobfilter", "modifiedbefore",
    "modifiedafter", "timezone", "compression", "serialization.format",
}  # fmt: skip
#: Settings that change what a file's bytes mean.
_REINTERPRETING = {
    "spark.sql.parquet.int96TimestampConversion": "true",
    "spark.sql.parquet.datetimeRebaseModeInRead": "legacy",
    "spark.sql.parquet.int96RebaseModeInRead": "legacy",
}


def read_parquet(passes: Passes, df: DataFrame, description: Description) -> tuple[Partitions, RowSummary]:
    """Arrow tables of the described columns, and their summary. Raises NeedsJvm, now or in a later pass."""
    reader = ParquetReader.of(df, description.columns, piece_rows(description))
    roles = reader.partitions(passes, len(description.roles))
    found = roles.reduce("Counting", partial(_summarise_rows, description), join_row_summaries, task_bytes=0)
    return reader.partitions(passes, len(description.columns)), found[0]


def _plain_scan(df: DataFrame) -> FileScan:
    scan = file_scan(df)
    if scan is None or not scan.splits:
        raise NeedsJvm("it is not plain columns of Parquet files")
    setting = df.sparkSession.conf.get
    changed = [key for key, value in _REINTERPRETING.items() if str(setting(key)).lower() == value]
    if unknown := [*scan.options.keys() - _LISTING_OPTIONS, *changed]:
        raise NeedsJvm(f"{unknown[0]} is set")
    return scan


def _summarise_rows(description: Description, tables: Iterator[pa.Table]) -> Keyed:
    sizes = []

    def measured(table: pa.Table) -> pa.Table:
        sizes.append(len(table) * float(table.schema.metadata[_ROW_BYTES]))
        return table

    summary = RowSummary.of(in_pieces(map(measured, tables), description))
    yield 0, replace(summary, size=int(sum(sizes)))


def _shares(splits: Sequence[FileSplit], slots: int) -> list[list[FileSplit]]:
    """Each task's splits: about equal shares of the bytes, however small the files are."""
    lengths = np.array([split.length for split in splits])
    tasks = slots * math.ceil(lengths.sum() / slots / BYTES_PER_TASK)
    task_of = ((np.cumsum(lengths) - lengths / 2) / lengths.sum() * tasks).astype(int)
    return [[splits[at] for at in own] for _, own in groupby(range(len(splits)), task_of.__getitem__)]


@dataclass(frozen=True)
class ParquetReader:
    shares: list[list[FileSplit]]
    stores: Stores
    #: Under the names that they are stored by.
    columns: Sequence[TableColumn]
    batch_rows: int

    @classmethod
    def of(cls, df: DataFrame, columns: Sequence[TableColumn], batch_rows: int) -> ParquetReader:
        if len({name.lower() for name in df.columns}) < len(df.columns):
            raise NeedsJvm("two columns have the same name")
        needed = {column.path[0] for column in columns}
        unneeded = set(df.columns) - needed
        scan = _plain_scan(df.drop(*unneeded) if unneeded else df)
        stored = dict(zip((name for name in df.columns if name in needed), scan.stored_names, strict=True))
        return cls(
            _shares(scan.splits, task_slots(df.sparkSession) or 1),
            Stores.of([split.uri for split in scan.splits], scan.s3_settings),
            [each._replace(path=(stored[each.path[0]], *each.path[1:])) for each in columns],
            batch_rows,
        )

    def partitions(self, passes: Passes, first_columns: int) -> Partitions:
        """Tables of so many of the columns. Each file is checked for them all."""
        return passes.numbered(len(self.shares), partial(self._tables, first_columns))

    def _tables(self, first_columns: int, task: int) -> Iterator[pa.Table | Receipt]:
        for split in self.shares[task]:
            try:
                with self.stores.open(split.uri) as source:
                    if source.size() != split.file_size:
                        raise NeedsJvm("a file has changed since Spark listed it")
                    yield from self._read(source, split, self.columns[:first_columns])
            except (OSError, pa.ArrowException) as error:
                raise NeedsJvm(f"pyarrow cannot read {split.uri}: {error}") from None

    def _read(
        self, source: Any, split: FileSplit, columns: Sequence[TableColumn]
    ) -> Iterator[pa.Table | Receipt]:
        footer = pq.read_metadata(source)
        in_file = [each for each in self.columns if each.path[0] not in split.partition_values]
        _check_file(footer, in_file)
        file = pq.ParquetFile(
            source,
            metadata=footer,
            read_dictionary=[each.name for each in in_file if each.dtype == "string"],
            coerce_int96_timestamp_unit="us",
        )
        names = list({each.path[0] for each in columns} - split.partition_values.keys())
        for at in _row_groups(split, footer.num_row_groups):
            group = footer.row_group(at)
            about = {_ROW_BYTES: str(group.total_byte_size / max(1, group.num_rows))}
            for batch in file.iter_batches(self.batch_rows, [at], names, use_threads=False):
                yield _with_partitions(batch, columns, split.partition_values).replace_schema_metadata(about)
        written = pa.BufferOutputStream()
        footer.write_metadata_file(written)
        yield Receipt(zlib.crc32(written.getvalue()))


def _row_groups(split: FileSplit, count: int) -> list[int]:
    """A file's splits share out its row groups in proportion, so that each is read exactly once."""
    middles = ((2 * at + 1) * split.file_size // (2 * count) for at in range(count))
    return [at for at, middle in enumerate(middles) if split.start <= middle < split.start + split.length]


def _with_partitions(
    batch: pa.RecordBatch, columns: Sequence[TableColumn], values: Mapping[str, Any]
) -> pa.Table:
    arrays = dict(zip(batch.schema.names, batch.columns, strict=True))
    for column in columns:
        if column.name in values:
            value, wanted = values[column.name], arrow_type(column.dtype)
            one = pa.array([value]).cast(wanted) if isinstance(value, str) else pa.array([value], wanted)
            arrays[column.name] = pa.repeat(one[0], len(batch))
    return select_columns(pa.table(arrays), columns)


def _check_file(footer: pq.FileMetaData, columns: Sequence[TableColumn]) -> None:
    def kind(column: TableColumn) -> tuple[str, str | None]:
        """Both kinds of timestamp are microseconds from 1970, and Spark takes them as they are stored."""
        return column.dtype.removesuffix("_ntz"), column.container

    stored = {each.path: kind(each) for each in arrow_columns(footer.schema.to_arrow_schema())}
    for column in columns:
        if stored.get(column.path) != kind(column):
            raise NeedsJvm(f"a file lacks {column.name!r}, or holds it in another type")
    if any(column.dtype in TIMES for column in columns) and _may_use_old_calendar(footer):
        raise NeedsJvm("a file may hold dates in the Julian calendar")


def _may_use_old_calendar(footer: pq.FileMetaData) -> bool:
    about = footer.metadata or {}
    if version := about.get(b"org.apache.spark.version"):
        return version.startswith((b"2.", b"3.0.")) or any(b"spark.legacy" in key for key in about)
    return footer.created_by.startswith(("parquet-mr", "impala"))
