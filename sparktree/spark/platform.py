"""All that differs between classic Spark and Spark Connect, and getting this package to the executors."""

import atexit
import io
import logging
import re
import shutil
import tempfile
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib import resources
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar
from weakref import WeakSet

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

log = logging.getLogger(__name__)

Value = TypeVar("Value", covariant=True)

_shipped_to: WeakSet[Any] = WeakSet()
_shipping = threading.Lock()


def is_connect(spark: SparkSession) -> bool:
    return type(spark).__module__.startswith("pyspark.sql.connect")


def task_slots(spark: SparkSession) -> int | None:
    """How many tasks run at once. Connect does not tell."""
    return None if is_connect(spark) else spark.sparkContext.defaultParallelism


class Shared(Protocol[Value]):
    @property
    def value(self) -> Value: ...


@dataclass(frozen=True)
class _InClosure(Generic[Value]):
    value: Value


def share(spark: SparkSession, value: Any) -> Shared[Any]:
    """A broadcast, or on Connect, which has none, a value that travels in the function's closure."""
    return _InClosure(value) if is_connect(spark) else spark.sparkContext.broadcast(value)


@contextmanager
def cached(df: DataFrame) -> Iterator[DataFrame]:
    """Serverless platforms refuse to cache. There, each pass computes `df` again."""
    try:
        df = df.persist()
    except PySparkException as refusal:
        log.info(
            "Caching was refused, so each pass reads the table again: %s", str(refusal).partition("\n")[0]
        )
        is_cached = False
    else:
        is_cached = True
    try:
        yield df
    finally:
        if is_cached:
            df.unpersist(blocking=True)


def ship_package(spark: SparkSession) -> None:
    """Sends this package's source to the executors, once, so that they need only NumPy and pyarrow."""
    receiver = spark if is_connect(spark) else spark.sparkContext
    with _shipping:
        if receiver not in _shipped_to:
            if is_connect(spark):
                spark.addArtifacts(_package_zip(), pyfile=True)
            else:
                spark.sparkContext.addPyFile(_package_zip())
            _shipped_to.add(receiver)


@cache
def _package_zip() -> str:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        pending = [("sparktree", resources.files("sparktree"))]
        while pending:
            name, entry = pending.pop()
            if entry.is_dir():
                pending += sorted((f"{name}/{child.name}", child) for child in entry.iterdir())
            elif "__pycache__" not in name:
                archive.writestr(zipfile.ZipInfo(name), entry.read_bytes())
    folder = tempfile.mkdtemp(prefix="sparktree-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    path = Path(folder, f"sparktree-{sha256(content.getvalue()).hexdigest()[:12]}.zip")
    path.write_bytes(content.getvalue())
    return str(path)


def explain_failure(error: BaseException) -> str | None:
    """One line for a job that failed because the executors' Python lacks a library; otherwise None."""
    lacking = re.search(
        r"No module named '(numpy|pyarrow|pandas)|(PyArrow|Pandas) >= \S+ must be", str(error)
    )
    if not lacking:
        return None
    return (
        f"The executors' Python lacks {(lacking[1] or lacking[2]).lower()}. Install numpy and pyarrow on every "
        "executor, or point spark.pyspark.python at a Python that has them."
    )


def delete_on_server(path: str) -> None:
    """What `overwrite()` does before a save on Connect, where the client cannot reach the file system."""
    from pyspark.ml.connect.readwrite import RemoteMLWriter

    RemoteMLWriter.handleOverwrite(path, True)
