"""Finds a table at a path, at a URI or in the catalog, and reads it.

Importing this module does not import pyspark, which small local files never need.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sparktree.core.errors import SparktreeError
from sparktree.io import catalog
from sparktree.io.filesystem import can_locate, locate
from sparktree.io.filesystem.hadoop import GLOB_SIGN
from sparktree.io.formats import lake_format
from sparktree.io.input.base import Source
from sparktree.io.input.local import LocalSource
from sparktree.io.options import ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def read_table(spark: SparkSession | None, data: str, reading: ReadOptions | None = None) -> Any:
    """Reads a file, a folder, a pattern such as `logs/*.csv`, a URI or a catalog table, as a DataFrame.

    With None for `spark`, it reads local files as an Arrow table, and raises `NeedsSpark` for any other.
    """
    return find_source(spark, str(data), reading or ReadOptions()).read().rows


def find_source(spark: SparkSession | None, data: str, reading: ReadOptions) -> Source:
    """Returns the table that `data` names, without reading its rows."""
    table = catalog.table_name(spark, data)
    place = None if table or (spark and not can_locate(data, spark)) else locate(data, spark)
    if place and not place.exists():
        if not GLOB_SIGN.search(data):
            raise SparktreeError(f"There is no file, folder or table {data}.")
        place = None
    lake = lake_format(place) if place else None
    if lake and reading.format not in (None, lake):
        raise SparktreeError(
            f"{data} is a {lake} table. Read as {reading.format}, it would show deleted rows."
        )
    if lake == "hudi" and reading.format is None:
        raise SparktreeError(
            f"{data} is a Hudi table. Read it by its name in a catalog, so that its log applies."
        )
    if spark is None:
        return LocalSource(data, place, lake, reading)
    from sparktree.io.input.spark import SparkSource

    return SparkSource(spark, data, table, place, lake, reading)
