"""Reads a DataFrame that is whole Parquet files, with no work for the JVM but to list them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from sparktree.core.dtypes import arrow_type
from sparktree.data.schema import TableColumn, select_columns
from sparktree.spark.compat import FileScan, FileSplit, tasks_for_bytes
from sparktree.spark.passes import Passes, Receipt
from sparktree.spark.sources.parquet import ParquetFiles, footer_checksum
from sparktree.spark.sources.source import Source


def read_whole_files(passes: Passes, scan: FileScan, files: ParquetFiles) -> Source:
    """Gives each task an equal share of the bytes, however small the files are."""
    lengths = np.array([split.length for split in scan.splits])
    tasks = tasks_for_bytes(passes.spark, int(lengths.sum()))
    task_of = ((np.cumsum(lengths) - lengths / 2) / lengths.sum() * tasks).astype(int)
    shares = [[scan.splits[at] for at in own] for _, own in groupby(range(len(lengths)), task_of.__getitem__)]
    parts = passes.numbered(len(shares), partial(_read_share, files, shares))
    return Source("from its files, in the tasks", parts, is_computed=False)


def _read_share(files: ParquetFiles, shares: list[list[FileSplit]], task: int) -> Iterator[Any]:
    columns = list(files.columns.values())
    for split in shares[task]:
        with files.open(split) as file:
            for group in _row_groups(split, file.num_row_groups):
                for batch in files.batches(file, split, group):
                    yield _with_partitions(batch, columns, split.partition_values)
            yield Receipt(footer_checksum(file))


def _row_groups(split: FileSplit, count: int) -> list[int]:
    """Returns the row groups, of the file's `count`, that this split reads.

    A file's splits share out its row groups in proportion, so that each is read exactly once.
    """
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
