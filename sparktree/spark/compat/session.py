"""What a session is and can do: its version, its slots, broadcasts and caches."""

import logging
import re
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar
from weakref import WeakKeyDictionary, finalize

from pyspark import SparkFiles, StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

log = logging.getLogger(__name__)

Value = TypeVar("Value", covariant=True)

_LOCAL_MASTER = re.compile(r"local(\[.*\])?")
_KEEP_PARTITIONING = "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning"
#: For each Spark context, the broadcasts of the models that are alive, by the models' ids.
_broadcasts: WeakKeyDictionary[Any, dict[int, Any]] = WeakKeyDictionary()
_broadcasting, _caching = threading.Lock(), threading.Lock()


def _once_per_session(find: Callable[[SparkSession], Value]) -> Callable[[SparkSession], Value]:
    known: WeakKeyDictionary[SparkSession, Value] = WeakKeyDictionary()

    @wraps(find)
    def remembered(spark: SparkSession) -> Value:
        if spark not in known:
            known[spark] = find(spark)
        return known[spark]

    return remembered


def is_connect(spark: SparkSession) -> bool:
    """Tells whether this is a Spark Connect session, or a platform's subclass of one."""
    return any(each.__module__.startswith("pyspark.sql.connect") for each in type(spark).__mro__)


def driver_jvm(spark: SparkSession) -> Any | None:
    """Returns py4j's view of the driver's JVM, or None for a Connect client, which cannot reach it."""
    return None if is_connect(spark) else spark._jvm


def runs_here(spark: SparkSession) -> bool:
    """Tells whether the tasks are known to run on this machine, and so see the files that Python sees."""
    return not is_connect(spark) and _LOCAL_MASTER.fullmatch(str(spark.sparkContext.master)) is not None


def shared_disk(spark: SparkSession) -> str | None:
    """Returns a folder that this process and every task can write to, or None if none is known."""
    # Given no default, a Connect server would log an error for a setting that nobody has set.
    with suppress(PySparkException):
        if str(spark.conf.get("spark.io.encryption.enabled", "false")).lower() == "true":
            return None  # The user wants all that Spark spills to be encrypted, and these files would not be.
    if runs_here(spark):
        return SparkFiles.getRootDirectory()  # Spark deletes this folder even if Python is killed.
    return tempfile.gettempdir() if is_connect(spark) and _server_runs_here(spark) else None


@_once_per_session
def _server_runs_here(spark: SparkSession) -> bool:
    """Tells whether a Connect server runs its tasks in one place, from which they reach this user's files."""
    if _local_server_slots(spark) is None:
        return False
    with tempfile.TemporaryDirectory() as folder:
        # A folder of this kind lets in no other user, and a file of this kind lets no other user read it.
        def leave_a_file(_: Any) -> Iterator[Any]:
            with suppress(OSError), tempfile.NamedTemporaryFile(dir=folder, delete=False):
                pass
            return iter(())

        # A Python that is unfit to run tasks is reported by the first real pass.
        with suppress(PySparkException):
            spark.range(0, 1, 1, 1).mapInArrow(leave_a_file, "id long").collect()
        return any(each.stat().st_uid == Path(folder).stat().st_uid for each in Path(folder).iterdir())


@_once_per_session
def _local_server_slots(spark: SparkSession) -> int | None:
    """Counts the slots of a Connect server in local mode. Those of any other may change from job to job."""
    if not _LOCAL_MASTER.fullmatch(session_setting(spark, "spark.master")):
        return None
    partitions = spark.range(2**12).selectExpr("spark_partition_id() AS id")
    return partitions.selectExpr("max(id) + 1").collect()[0][0]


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


@_once_per_session
def server_version(spark: SparkSession) -> tuple[int, int]:
    """Returns the version of the Spark that runs the work, which on Connect need not be the client's."""
    major, minor = spark.version.split(".")[:2]
    return int(major), int(minor)


def task_slots(spark: SparkSession) -> int | None:
    """Returns how many tasks run at once, or None for a Connect server that does not tell."""
    return _local_server_slots(spark) if is_connect(spark) else spark.sparkContext.defaultParallelism


class Shared(Protocol[Value]):
    """A value that tasks can read, such as a broadcast."""

    @property
    def value(self) -> Value:
        """The value itself."""


@dataclass(frozen=True)
class _InClosure(Generic[Value]):
    value: Value


def _share(spark: SparkSession, value: Any) -> Shared[Any]:
    """Broadcasts a value. Connect has no broadcasts, so there it travels in the function's closure."""
    return _InClosure(value) if is_connect(spark) else spark.sparkContext.broadcast(value)


def share_model(spark: SparkSession, model: Any, to_send: Callable[[Any], Any]) -> Shared[Any]:
    """Broadcasts `to_send(model)`, once per model and session. It stays, since lazy results need it."""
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
    """Broadcasts a value for jobs that end within the block, and then releases it and its temporary file."""
    sent: Any = _share(spark, value)
    try:
        yield sent
    finally:
        if not is_connect(spark):
            sent.destroy()


@contextmanager
def cached(df: DataFrame, level: StorageLevel = StorageLevel.MEMORY_AND_DISK_DESER) -> Iterator[DataFrame]:
    """Caches `df` until the block ends. Serverless platforms refuse, so there each pass computes it again."""
    if is_connect(df.sparkSession) and not _can_cache(df.sparkSession):
        yield df
        return
    with _caching, _usual_partitions(df.sparkSession):
        df = df.persist(level)
    try:
        yield df
    finally:
        df.unpersist(blocking=True)


@contextmanager
def _usual_partitions(spark: SparkSession) -> Iterator[None]:
    """Makes Spark partition a query that is being cached as it partitions one that is collected.

    Otherwise `randomSplit`, `sample` or `rand` after a shuffle would draw other rows for training than they
    show the user, and test rows would be trained on.
    """
    before = session_setting(spark, _KEEP_PARTITIONING)
    if before.lower() != "false":
        yield
        return
    spark.conf.set(_KEEP_PARTITIONING, "true")
    try:
        yield
    finally:
        spark.conf.set(_KEEP_PARTITIONING, before)


def _can_cache(spark: SparkSession) -> bool:
    """Tells whether the platform allows caching, by caching one row of its own and collecting it.

    The refusal may come only with an action, and an action on the user's rows could fail for other reasons.
    """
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
