"""Opens Parquet files in a task, and refuses any that pyarrow might read otherwise than Spark does."""

from __future__ import annotations

import inspect
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from sparktree.core.dtypes import TIMES
from sparktree.data.schema import TableColumn, arrow_columns
from sparktree.spark.compat import FileScan, FileSplit
from sparktree.spark.sources.source import NeedsJvm
from sparktree.spark.sources.stores import Stores

_READ_BYTES = 2**16


@dataclass(frozen=True)
class ParquetFiles:
    """The files of one table, and the columns to read from them."""

    stores: Stores
    #: Under the names that they are stored by, and by their positions among all the columns that are read.
    columns: Mapping[int, TableColumn]
    field_ids: Mapping[str, int]
    batch_rows: int

    @classmethod
    def of(cls, scan: FileScan, columns: Mapping[int, TableColumn], batch_rows: int) -> ParquetFiles:
        """Raises NeedsJvm if the tasks cannot reach the files, or could not tell that one is damaged."""
        if "page_checksum_verification" not in inspect.signature(pq.ParquetFile).parameters:
            raise NeedsJvm("this pyarrow cannot verify checksums")
        stores = Stores.of([split.uri for split in scan.splits], scan.s3_settings)
        return cls(stores, columns, scan.field_ids, batch_rows)

    @contextmanager
    def open(self, split: FileSplit) -> Iterator[pq.ParquetFile]:
        """Opens the split's file. Any fault in it, now or as it is read, is raised as NeedsJvm."""
        columns, is_remote = self._in_file(split), not split.uri.startswith("file:")
        try:
            with self.stores.open(split.uri) as source:
                if source.size() != split.file_size:
                    raise NeedsJvm("a file has changed since Spark listed it")
                footer = pq.read_metadata(source)
                self._check(footer, columns)
                yield pq.ParquetFile(
                    source,
                    metadata=footer,
                    read_dictionary=[each.name for each in columns if each.dtype == "string"],
                    coerce_int96_timestamp_unit="us",
                    page_checksum_verification=True,
                    # A remote store wants few requests. From a disk, small reads spare much fresh memory.
                    pre_buffer=is_remote,
                    buffer_size=0 if is_remote else _READ_BYTES,
                )
        except (OSError, pa.ArrowException) as error:
            raise NeedsJvm(f"pyarrow cannot read {split.uri}: {error}") from None

    def batches(self, file: pq.ParquetFile, split: FileSplit, group: int) -> Iterator[pa.RecordBatch]:
        """Reads one row group of the open file."""
        names = list({each.path[0] for each in self._in_file(split)})
        return file.iter_batches(self.batch_rows, [group], names, use_threads=False)

    def _in_file(self, split: FileSplit) -> list[TableColumn]:
        return [each for each in self.columns.values() if each.path[0] not in split.partition_values]

    def _check(self, footer: pq.FileMetaData, columns: list[TableColumn]) -> None:
        def kind(column: TableColumn) -> tuple[str, str | None]:
            """Returns a column's type, with both kinds of timestamp as one.

            Both kinds of timestamp are microseconds from 1970, and Spark takes them as they are stored.
            """
            return column.dtype.removesuffix("_ntz"), column.container

        schema = footer.schema.to_arrow_schema()
        stored = {each.path: kind(each) for each in arrow_columns(schema)}
        ids = {field.name: int((field.metadata or {}).get(b"PARQUET:field_id", -1)) for field in schema}
        for column in columns:
            if stored.get(column.path) != kind(column):
                raise NeedsJvm(f"a file lacks {column.name!r}, or holds it in another type")
            if self.field_ids and ids[column.name] != self.field_ids[column.name]:
                raise NeedsJvm(f"a file holds another column under the name {column.name!r}")
        if any(column.dtype in TIMES for column in columns) and _may_use_old_calendar(footer):
            raise NeedsJvm("a file may hold dates in the Julian calendar")


def footer_checksum(file: pq.ParquetFile) -> int:
    """Returns a checksum of the file's footer, which changes with the sizes and statistics of its pages."""
    written = pa.BufferOutputStream()
    file.metadata.write_metadata_file(written)
    return zlib.crc32(written.getvalue())


def _may_use_old_calendar(footer: pq.FileMetaData) -> bool:
    about = footer.metadata or {}
    if version := about.get(b"org.apache.spark.version"):
        return version.startswith((b"2.", b"3.0.")) or any(b"spark.legacy" in key for key in about)
    return footer.created_by.startswith(("parquet-mr", "impala"))
