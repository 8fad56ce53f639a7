"""Describes a DataFrame for training."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparktree.core.errors import SparktreeError
from sparktree.data.describe import Description, describe
from sparktree.data.schema import TableColumn, zone_name
from sparktree.settings import Settings
from sparktree.spark.columns import char_lengths, table_columns, vector_size
from sparktree.spark.compat import run_job


def describe_dataframe(df: DataFrame, settings: Settings) -> Description:
    """Decides from the schema which columns are the label and the features."""
    if df.isStreaming:
        raise SparktreeError("Training needs a Spark DataFrame that is not a stream.")
    zone = zone_name(df.sparkSession.conf.get("spark.sql.session.timeZone") or "UTC")
    description = describe(list(table_columns(df.schema, zone)), settings, partial(_measure_lengths, df))
    padded = {".".join(path) for path in char_lengths(df.schema)}
    features = (replace(each, padded=True) if each.name in padded else each for each in description.features)
    return replace(description, features=tuple(features))


def plainly_named(df: DataFrame, columns: Sequence[TableColumn]) -> DataFrame:
    """Selects the columns as c0, c1 and so on, so that no later step has to mind what users call theirs.

    A CHAR column loses its padding.
    """
    position = {name: at for at, name in enumerate(df.columns)}
    numbered = df.toDF(*(f"given{at}" for at in range(len(df.columns))))
    names, nested = [], {}
    for at, (name, *fields) in enumerate(column.path for column in columns):
        names.append(f"nested{at}" if fields else f"given{position[name]}")
        if fields:
            nested[names[-1]] = reduce(
                lambda struct, field: struct.getField(field), fields, F.col(f"given{position[name]}")
            )
    with_nested = numbered.withColumns(nested) if nested else numbered
    padded = char_lengths(df.schema)
    values = (
        f"rtrim({name})" if each.path in padded else name for name, each in zip(names, columns, strict=True)
    )
    return with_nested.selectExpr(*(f"{value} AS c{at}" for at, value in enumerate(values)))


def _measure_lengths(df: DataFrame, columns: list[TableColumn]) -> list[tuple[int, int]]:
    ends = []
    for at, column in enumerate(columns):
        values = F.col(f"c{at}")
        length = vector_size(values) if column.container == "vector" else F.array_size(values)
        ends += [F.min(length), F.max(length)]
    (found,) = run_job(df.sparkSession, "Measuring", plainly_named(df, columns).agg(*ends).collect)
    return [(shortest or 0, longest or 0) for shortest, longest in zip(found[::2], found[1::2], strict=True)]
