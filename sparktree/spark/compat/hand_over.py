"""Makes the JVM hand rows to Python faster.

From Spark 4.0, the JVM measures the size of an Arrow batch again after each row that it adds. That can take
longer than all the rest of the hand-over. It is skipped if batches are limited by their rows alone.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from sparktree.spark.compat.plans import plan_text
from sparktree.spark.compat.session import is_connect, server_version

#: Spark's Parquet reader holds as many rows at a time, however long they are.
_BATCH_LIMITS = {
    "spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1),
    "spark.sql.execution.arrow.maxRecordsPerBatch": "4096",
}


@contextmanager
def quick_hand_over(df: DataFrame) -> Iterator[None]:
    """Limits Arrow batches by rows alone, for the jobs on `df` that this thread starts within the block.

    A limit that the user has set stays in force. A query that runs Python of its own keeps its usual batches,
    since its results may depend on them.
    """
    spark = df.sparkSession
    if server_version(spark) < (4, 0) or re.search("Python|Pandas|Arrow", plan_text(df)):
        yield
        return
    with _in_session(spark) if is_connect(spark) else _in_thread(spark):
        yield


@contextmanager
def _in_thread(spark: SparkSession) -> Iterator[None]:
    """Tasks read their settings from the thread's properties, over which Spark copies the session's own."""
    context = spark.sparkContext
    before = {key: context.getLocalProperty(key) for key in _BATCH_LIMITS}
    for key, value in _BATCH_LIMITS.items():
        context.setLocalProperty(key, before[key] or value)
    try:
        yield
    finally:
        for key, earlier in before.items():
            context.setLocalProperty(key, earlier)  # type: ignore[arg-type]


@contextmanager
def _in_session(spark: SparkSession) -> Iterator[None]:
    """A Connect client has no such properties, so it changes its session, where the platform allows that."""
    changed = []
    with suppress(PySparkException):
        if not any(spark.conf.get(key, None) for key in _BATCH_LIMITS):
            for key, value in reversed(_BATCH_LIMITS.items()):
                spark.conf.set(key, value)
                changed.append(key)
    try:
        yield
    finally:
        for key in changed:
            spark.conf.unset(key)
