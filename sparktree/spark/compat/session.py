"""What a session is and can do: its version, its slots, broadcasts and caches."""

import logging
import re
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar
from weakref import WeakKeyDictionary, finalize

from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

log = logging.getLogger(__name__)

Value = TypeVar("Value", covariant=True)

_versions: WeakKeyDictionary[SparkSession, tuple[int, int]] = WeakKeyDictionary()
#: For each Spark context, the broadcasts of the models that are alive, by the models' ids.
_broadcasts: WeakKeyDictionary[Any, dict[int, Any]] = WeakKeyDictionary()
_broadcasting = threading.Lock()


def is_connect(spark: SparkSession) -> bool:
    """Tells whether this is a Spark Connect session, or a platform's subclass of one."""
    return any(each.__module__.startswith("pyspark.sql.connect") for each in type(spark).__mro__)


def driver_jvm(spark: SparkSession) -> Any | None:
    """Returns py4j's view of the driver's JVM, or None for a Connect client, which cannot reach it."""
    return None if is_connect(spark) else spark._jvm


def runs_here(spark: SparkSession) -> bool:
    """Tells whether the tasks are known to run on this machine, and so see the files that Python sees."""
    return not is_connect(spark) and re.fullmatch(r"local(\[.*\])?", spark.sparkContext.master) is not None


def session_setting(spark: SparkSession, key: str, default: str = "") -> str:
    """Returns a setting of the session, or `default` if it has no value or the platform refuses to tell.

    Serverless platforms show only a few settings. They also keep users from changing the others, so
    Spark's own default is the right `default` to give.
    """
    try:
        value = spark.conf.get(key)
    except Exception:  # Each version and platform has an error of its own for this.
        return default
    return default if value is None else str(value)


def server_version(spark: SparkSession) -> tuple[int, int]:
    """Of the Spark that runs the work, which on Connect need not be the client's."""
    if spark not in _versions:
        major, minor = spark.version.split(".")[:2]
        _versions[spark] = int(major), int(minor)
    return _versions[spark]


def task_slots(spark: SparkSession) -> int | None:
    """How many tasks run at once. Connect does not tell."""
    return None if is_connect(spark) else spark.sparkContext.defaultParallelism


class Shared(Protocol[Value]):
    @property
    def value(self) -> Value: ...


@dataclass(frozen=True)
class _InClosure(Generic[Value]):
    value: Value


def _share(spark: SparkSession, value: Any) -> Shared[Any]:
    """A broadcast, or on Connect, which has none, a value that travels in the function's closure."""
    return _InClosure(value) if is_connect(spark) else spark.sparkContext.broadcast(value)


def share_model(spark: SparkSession, model: Any, to_send: Callable[[Any], Any]) -> Shared[Any]:
    """`to_send(model)`, broadcast once for each model and session. It stays, since lazy results need it."""
    if is_connect(spark):
        return _share(spark, to_send(model))
    with _broadcasting:
        sent = _broadcasts.setdefault(spark.sparkContext, {})
        if id(model) not in sent:
            sent[id(model)] = _share(spark, to_send(model))
            finalize(model, sent.pop, id(model))
        return sent[id(model)]


@contextmanager
def shared(spark: SparkSession, value: Any) -> Iterator[Shared[Any]]:
    """A broadcast for jobs that end within the block, released with its temporary file afterwards."""
    sent: Any = _share(spark, value)
    try:
        yield sent
    finally:
        if not is_connect(spark):
            sent.destroy()


@contextmanager
def cached(df: DataFrame, level: StorageLevel = StorageLevel.MEMORY_AND_DISK_DESER) -> Iterator[DataFrame]:
    """Serverless platforms refuse to cache. There, each pass computes `df` again."""
    if is_connect(df.sparkSession) and not _can_cache(df.sparkSession):
        yield df
        return
    df = df.persist(level)
    try:
        yield df
    finally:
        df.unpersist(blocking=True)


def _can_cache(spark: SparkSession) -> bool:
    """Tries it on one row. The refusal may wait for an action, and the user's rows can fail in other ways."""
    try:
        # Equal plans share a cache, so this one is like no other.
        row = spark.range(1).selectExpr(f"'{uuid.uuid4()}'").persist()
        row.collect()
        row.unpersist()
    except PySparkException as refusal:
        reason = str(refusal).partition("\n")[0]
        log.info("Caching was refused, so each pass reads the table again: %s", reason)
        return False
    return True
