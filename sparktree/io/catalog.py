"""Tables in Spark's catalog: their names and their definitions."""

from __future__ import annotations

import re
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from sparktree.core.errors import NeedsSpark, SparktreeError
from sparktree.io.filesystem import Place, can_locate, from_uri, locate
from sparktree.io.formats import format_by_name

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

PREFIX = "table:"
_PART = r"(?:\w+|`(?:[^`]|``)+`)"
_NAME = re.compile(rf"(?:(?P<namespace>{_PART}(?:\.{_PART})*)\.)?{_PART}")


class Details(NamedTuple):
    """What the catalog says of a table."""

    #: The provider, or what a Hive table is stored as. It is `view` for a view.
    format: str
    #: The table's folder, if this program can reach it.
    location: Place | None
    #: Names of columns or, in Iceberg, expressions such as `days(at)`.
    partitions: list[str]
    #: The other lines of `DESCRIBE EXTENDED`, such as `Statistics`, by their titles.
    facts: dict[str, str]


def table_name(spark: SparkSession | None, text: str) -> str | None:
    """Returns the name of the table that `text` stands for, or None if it stands for a path.

    The table need not exist, if its namespace does. With no session, this raises `NeedsSpark` unless the
    text is plainly a path.
    """
    is_marked = text.startswith(PREFIX)
    # Spark would fill in ${...} before it parsed the name.
    name = None if "${" in text else _NAME.fullmatch(text.removeprefix(PREFIX))
    if is_marked and not name:
        raise SparktreeError(f"{text!r} is not a table name. Put a part with other signs in backticks.")
    if not name or (not is_marked and (format_by_name(text) or locate(text, spark).exists())):
        return None
    if spark is None:
        raise NeedsSpark(f"{text} may be a table in Spark's catalog.")
    from pyspark.errors import AnalysisException

    try:
        is_known = is_marked or (name["namespace"] and spark.catalog.databaseExists(name["namespace"]))
        return name[0] if is_known or spark.catalog.tableExists(text) else None
    except AnalysisException:
        return None


def describe(spark: SparkSession, name: str) -> Details | None:
    """Returns the definition of a table, or None if there is no such table."""
    if not spark.catalog.tableExists(name):
        return None
    rows = [(row[0], row[1]) for row in spark.sql(f"DESCRIBE TABLE EXTENDED {name}").collect()]
    facts = dict(_section(rows, "# Detailed Table Information"))
    uri = facts.get("Location")
    location = from_uri(uri, spark) if uri and can_locate(uri, spark) else None
    format = facts.get("Provider", "view").lower()
    if format == "hive" and (stored_as := re.search("parquet|orc", facts.get("Serde Library", ""))):
        format = stored_as[0]
    # The first section lists plain columns under a line of headings. The second lists expressions.
    partitions = [column for column, _ in _section(rows, "# Partition Information")[1:]]
    partitions += [expression for _, expression in _section(rows, "# Partitioning") if expression]
    return Details(format, location, partitions, facts)


def _section(rows: list[tuple[str, str]], title: str) -> list[tuple[str, str]]:
    """Returns the rows between a title and the next blank row."""
    start = next((at + 1 for at, row in enumerate(rows) if row[0] == title), len(rows))
    return list(takewhile(lambda row: row[0], rows[start:]))
