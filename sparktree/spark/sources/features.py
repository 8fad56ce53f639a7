"""One pass over a fitted model's features, from whichever source is quickest."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparktree.core.dtypes import is_usable
from sparktree.core.spec import Feature
from sparktree.data.pieces import Keyed, Merge, in_its_type
from sparktree.spark.columns import dtypes_of, feature_columns, table_columns
from sparktree.spark.passes import Passes
from sparktree.spark.sources.choice import read_with
from sparktree.spark.sources.source import Source

#: Each batch's columns, one for each feature, and its number of rows.
Batches = Iterable[tuple[Sequence[pa.Array], int]]

_BATCH_CELLS = 2_000_000
_MERGED_ON_DRIVER = 64 * 2**20


def reduce_features(
    df: DataFrame, features: Sequence[Feature], task: Callable[[Batches], Keyed], merge: Merge
) -> dict[int, Any]:
    """Runs `task` on the features' values in each partition, and merges its results by key."""
    # Rows without any column would not reach the task.
    values = feature_columns(df, features) or [F.lit(0)]
    # A column can have a type that a tree cannot use only if the model merely asks whether it is null.
    values = [
        each if is_usable(dtype) else F.when(each.isNotNull(), True)
        for each, dtype in zip(values, dtypes_of(df, values), strict=True)
    ]
    rows = df.select(*(each.alias(f"c{at}") for at, each in enumerate(values)))
    columns, width = list(table_columns(rows.schema)), len(features)

    def on_tables(tables: Iterator[pa.Table]) -> Keyed:
        return task((list(map(in_its_type, table.columns[:width], columns)), len(table)) for table in tables)

    def run(source: Source) -> dict[int, Any]:
        return source.tables.reduce("Reading", on_tables, merge)

    with ExitStack() as resources:
        passes = Passes(df.sparkSession, resources, _MERGED_ON_DRIVER)
        return read_with(run, passes, rows, columns, _BATCH_CELLS // len(columns))
