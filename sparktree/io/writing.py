"""Writes a table so that nothing is replaced unasked, and a failure leaves the earlier result whole.

Importing this module does not import pyspark, which a command on small local files never needs.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from sparktree.core.errors import NeedsSpark, SparktreeError
from sparktree.io import catalog
from sparktree.io.filesystem import Place, can_locate, from_uri, locate
from sparktree.io.formats import LAKE_FORMATS, format_by_name, lake_format, refuse_inside_table
from sparktree.io.options import WriteOptions
from sparktree.io.output.arrow_files import ArrowFiles
from sparktree.io.output.base import Destination

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


def write_table(rows: DataFrame | pa.Table, output: str, writing: WriteOptions | None = None) -> bool:
    """Writes a DataFrame to a path, a URI or a catalog table, or an Arrow table to a local path.

    Returns False if nothing was written, because an earlier run has made this very append.
    """
    spark = None if isinstance(rows, pa.Table) else rows.sparkSession
    inputs = (from_uri(uri, spark) for uri in rows.inputFiles() if can_locate(uri, spark)) if spark else ()
    destination = find_output(spark, str(output), writing or WriteOptions(), inputs)
    with ExitStack() as cleanup:
        return not destination.is_written() and destination.write(rows, lambda _: None, cleanup)


def find_output(
    spark: SparkSession | None, text: str, writing: WriteOptions, inputs: Iterable[Place]
) -> Destination:
    """Returns the output that `text` names, after every check that can be made before the work.

    The output may not overlap the `inputs`. With no session, this raises `NeedsSpark` for an output that
    only Spark can write.
    """
    writing = _with_session_scope(spark, writing) if spark else writing
    # A bare word is a new folder, even if some table has that name.
    name = catalog.table_name(spark, text) if re.search("[.:]", text) else None
    output = _table(spark, name, writing) if spark and name else _path(spark, text, writing)
    if output.place:
        refuse_overlap(text, output.place, inputs)
        refuse_inside_table(output.place)
    output.check()
    return output


def _with_session_scope(spark: SparkSession, writing: WriteOptions) -> WriteOptions:
    """Narrows an overwrite to the partitions written, if the session is set to do so."""
    from sparktree.spark.compat import session_setting

    if not writing.overwrite or writing.overwrite_scope or writing.option("replaceWhere"):
        return writing
    scope = session_setting(spark, "spark.sql.sources.partitionOverwriteMode", "static")
    return replace(writing, options={**writing.options, "partitionOverwriteMode": scope})


def _path(spark: SparkSession | None, text: str, writing: WriteOptions) -> Destination:
    place = locate(text, spark)
    place.check_writable()
    lake = lake_format(place)
    if lake and (lake not in LAKE_FORMATS or writing.format not in (None, lake)):
        raise SparktreeError(
            f"Refusing to write {writing.format or 'parquet'} over the {lake} table {place}."
        )
    format = writing.format or lake or format_by_name(text)
    if spark is None:
        if format in LAKE_FORMATS:
            raise NeedsSpark(f"Only Spark writes {format} tables.")
        return ArrowFiles(place, format, writing)
    from sparktree.io.output.lake import LakeOutput
    from sparktree.io.output.spark_files import SparkFiles

    if format and format in LAKE_FORMATS:
        return LakeOutput(spark, place, format, writing)
    return SparkFiles(spark, place, format, writing)


def _table(spark: SparkSession, name: str, writing: WriteOptions) -> Destination:
    from sparktree.io.output.lake import LakeOutput
    from sparktree.io.output.plain_table import PlainTableOutput
    from sparktree.spark.compat import session_setting

    existing = catalog.describe(spark, name)
    default = session_setting(spark, "spark.sql.sources.default", "parquet").lower()
    format = existing.format if existing else writing.format or default
    if format not in ("parquet", "orc", *LAKE_FORMATS):
        raise SparktreeError(
            f"Cannot write {name} safely, as its format is {format}. "
            "Use a Parquet, ORC, Delta or Iceberg table."
        )
    if writing.format not in (None, format):
        raise SparktreeError(f"{name} is a {format} table, not {writing.format}.")
    return (LakeOutput if format in LAKE_FORMATS else PlainTableOutput)(
        spark, name, format, writing, existing
    )


def refuse_overlap(text: str, target: Place, inputs: Iterable[Place]) -> None:
    """Refuses a target that is one of the inputs, holds one, or lies inside one. `text` is its name."""
    exists = target.exists()
    for source in inputs:
        if source.holds(target) or (exists and target.holds(source)):
            raise SparktreeError(
                f"Refusing to write {text}: it is, holds or lies inside {source}, which this job reads."
            )
