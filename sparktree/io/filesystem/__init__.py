"""All file-system access: local paths through Python, and other URIs through Spark's Hadoop client."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING
from urllib.parse import unquote

from sparktree.core.errors import NeedsSpark, SparktreeError
from sparktree.io.filesystem.hadoop import HadoopPlace, hadoop_conf
from sparktree.io.filesystem.local import LocalPlace
from sparktree.io.filesystem.place import Place

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_SCHEME = re.compile(r"([A-Za-z][\w+.-]+):/")


def locate(path: str | os.PathLike[str], spark: SparkSession | None) -> Place:
    """Returns the place that a user's path or URI names.

    As in Spark, a path with no scheme is on the session's default file system. With no session, it is local.
    """
    text = os.fspath(path)
    if not text:
        raise SparktreeError("A path is empty.")
    if text == "-":
        raise SparktreeError("sparktree takes no - for standard input or output. Name a file.")
    jvm = spark is not None and hasattr(spark, "_jsparkSession")
    scheme = _SCHEME.match(text)
    if not scheme and jvm:
        scheme = _SCHEME.match(hadoop_conf(spark).get("fs.defaultFS"))
    if not scheme or scheme[1] == "file":
        return LocalPlace(re.sub(r"^file:(//(localhost)?)?(?=/)", "", text))
    if spark is None:
        raise NeedsSpark(f"{text} is not on this machine's own disk.")
    if not jvm:
        raise SparktreeError(
            f"sparktree reaches {text} through Spark's JVM, which this program does not have. "
            "Use a catalog table or a local path, or run under spark-submit."
        )
    return HadoopPlace(text, spark)


def is_local(path: str | os.PathLike[str]) -> bool:
    """Tells whether a path has no scheme, or the scheme `file`."""
    scheme = _SCHEME.match(os.fspath(path))
    return not scheme or scheme[1] == "file"


def can_locate(path: str, spark: SparkSession) -> bool:
    """Tells whether `locate` can reach a path. A Spark Connect client reaches only its own disk."""
    return is_local(path) or hasattr(spark, "_jsparkSession")


def from_uri(uri: str, spark: SparkSession) -> Place:
    """Returns the place at a location that Spark reported. Such a location is percent-encoded."""
    path = unquote(uri)
    return locate(path, spark) if is_local(path) else HadoopPlace(path, spark, is_qualified=True)
