"""Tables in Spark's catalog."""

import re
import uuid
from typing import NamedTuple

from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from sparktree.core.errors import SparktreeError
from sparktree.io.filesystem import Place, can_locate, from_uri, locate
from sparktree.io.formats import format_by_name

PREFIX = "table:"
_PART = r"(?:\w+|`(?:[^`]|``)+`)"
_NAME = re.compile(rf"(?:(?P<namespace>{_PART}(?:\.{_PART})*)\.)?{_PART}")


class Details(NamedTuple):
    provider: str
    #: MANAGED, EXTERNAL or VIEW.
    kind: str
    location: Place | None


def table_name(spark: SparkSession, text: str) -> str | None:
    """The table that `text` names, or None for a path. A file of that name comes first."""
    name = _NAME.fullmatch(text.removeprefix(PREFIX))
    if text.startswith(PREFIX):
        if not name:
            raise SparktreeError(f"{text!r} is not a table name. Put a part with other signs in backticks.")
        return name[0]
    if not name or format_by_name(text) or locate(text, spark).exists():
        return None
    try:
        known = spark.catalog.databaseExists(name["namespace"]) if name["namespace"] else False
        return text if known or spark.catalog.tableExists(text) else None
    except AnalysisException:
        return None


def describe(spark: SparkSession, name: str) -> Details | None:
    if not spark.catalog.tableExists(name):
        return None
    rows = [(row[0], row[1]) for row in spark.sql(f"DESCRIBE TABLE EXTENDED {name}").collect()]
    # Columns come first, and one of them may be called Location.
    start = next((at for at, row in enumerate(rows) if row[0] == "# Detailed Table Information"), len(rows))
    facts = dict(rows[start:])
    uri = facts.get("Location")
    location = from_uri(uri, spark) if uri and can_locate(uri, spark) else None
    return Details(facts.get("Provider", "").lower(), facts.get("Type", "VIEW"), location)


def scratch_name(name: str, purpose: str) -> str:
    """An unused name in the same namespace."""
    match = _NAME.fullmatch(name)
    namespace = f"{match['namespace']}." if match and match["namespace"] else ""
    return f"{namespace}sparktree_{purpose}_{uuid.uuid4().hex[:12]}"
