"""Replaces the rows of a Delta or Iceberg table that have the same keys as some new row, in one commit.

Spark's own dynamic overwrite replaces whole partitions of the table. That is too much for a daily job if a
partition, such as `months(dt)`, also holds other dates.
"""

import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparktree.core.errors import SparktreeError
from sparktree.core.spec import name_some
from sparktree.export.sql.dialects import Spark, backticked
from sparktree.spark.columns import column
from sparktree.spark.compat import cached

#: Iceberg says this if it is asked to replace some of the rows in a file.
_MIXED_FILE = "Cannot delete file where some, but not all, rows match"


def replace_by_keys(
    rows: DataFrame, keys: list[str], table: str, format: str, options: Mapping[str, str]
) -> None:
    """Writes the rows in the place of those that have the same values in the columns `keys`."""
    types = {name: dict(rows.dtypes)[name] for name in keys}
    with cached(rows):  # The rows are read once for their keys, and again to write them.
        found = rows.select(*map(_as_text, keys, types.values())).distinct().collect()
        # Delta turns the condition back into text and parses it again, and Spark then fills in ${...}.
        if format == "delta" and "${" in str(list(map(tuple, found))):
            raise SparktreeError(f"Delta cannot replace rows by a value of {name_some(keys)} that holds ${{.")
        try:
            rows.writeTo(table).options(**options).overwrite(F.expr(_has_one_of(found, types)))
        except Exception as error:
            if _MIXED_FILE not in str(error):
                raise
            if options:
                raise SparktreeError(
                    f"Some files of {table} must be rewritten, which Iceberg does with the table's own "
                    f"properties. Drop the writer option {next(iter(options))}."
                ) from None
            _merge(rows, keys, table, _has_one_of(found, types, "old."))


def _as_text(name: str, dtype: str) -> Column:
    """Returns a column as text. A timestamp gets its offset, since one hour of the year comes twice."""
    if dtype == "timestamp":
        return F.date_format(column(name), "yyyy-MM-dd HH:mm:ss.SSSSSSXXXXX")
    return column(name).cast("string")


def _has_one_of(found: Sequence[Sequence[str | None]], types: dict[str, str], qualifier: str = "") -> str:
    """Returns a SQL condition that holds where the columns of `types` have one of the found keys."""

    def is_among(name: str, values: list[str | None]) -> str:
        key = qualifier + backticked(name)
        known = ", ".join(
            f"CAST({Spark().text(each)} AS {types[name]})" for each in values if each is not None
        )
        is_known = f"{key} IN ({known})" if known else "false"
        return f"({is_known} OR {key} IS NULL)" if None in values else is_known

    # Keys that differ only in their last column share one IN, which keeps the condition short.
    last_values = defaultdict(list)
    for *others, last in found:
        last_values[tuple(others)].append(last)
    groups = [[*([each] for each in others), lasts] for others, lasts in last_values.items()]
    return " OR ".join(" AND ".join(map(is_among, types, group)) for group in groups) or "false"


def _merge(rows: DataFrame, keys: list[str], table: str, is_replaced: str) -> None:
    """Has Iceberg rewrite the files that hold both rows to replace and rows to keep."""
    # Beside the new rows, the source has one marked row for each key, which deletes the old rows.
    marks = rows.select(*map(column, keys)).distinct().withColumn("_sparktree_deletes", F.lit(True))
    view = f"sparktree_{uuid.uuid4().hex}"
    rows.unionByName(marks, allowMissingColumns=True).createTempView(view)
    same_keys = " AND ".join(f"old.{name} <=> new.{name}" for name in map(backticked, keys))
    names = list(map(backticked, rows.columns))
    try:
        rows.sparkSession.sql(f"""
            MERGE INTO {table} AS old USING {view} AS new
            ON new._sparktree_deletes AND {same_keys} AND ({is_replaced})
            WHEN MATCHED THEN DELETE
            WHEN NOT MATCHED AND new._sparktree_deletes IS NULL
            THEN INSERT ({", ".join(names)}) VALUES ({", ".join(f"new.{name}" for name in names)})""")
    finally:
        rows.sparkSession.catalog.dropTempView(view)
