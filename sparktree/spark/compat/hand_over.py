"""Makes the JVM hand rows to Python faster.

From Spark 4.0, the JVM measures the size of an Arrow batch again after each row that it adds. That can take
longer than all the rest of the hand-over. It is skipped if batches are limited by their rows alone.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.sql import DataFrame, SparkSession

from sparktree.spark.compat.plans import plan_text
from sparktree.spark.compat.session import is_connect, server_version, session_setting

#: The rows of a batch that has no limit on its bytes.
UNMEASURED_BATCH_ROWS = 4096
_ROWS_SETTING, _DEFAULT_ROWS = "spark.sql.execution.arrow.maxRecordsPerBatch", 10_000
#: The largest integer tells Spark not to measure.
_BATCH_LIMITS = {
    "spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1),
    _ROWS_SETTING: str(UNMEASURED_BATCH_ROWS),
}


def can_skip_measuring(df: DataFrame) -> bool:
    """Tells whether `unmeasured_batches` would speed up jobs on `df`, and change nothing else.

    A Connect client could change the limits only for its whole session. A query that runs Python of its own
    must keep its usual batches, since its results may depend on them.
    """
    spark = df.sparkSession
    if is_connect(spark) or server_version(spark) < (4, 0):
        return False
    # A user who has raised or removed the limit on rows relies on the one on bytes.
    if not 0 < int(session_setting(spark, _ROWS_SETTING, str(_DEFAULT_ROWS))) <= _DEFAULT_ROWS:
        return False
    return not re.search("Python|Pandas|Arrow", plan_text(df))


@contextmanager
def unmeasured_batches(spark: SparkSession) -> Iterator[None]:
    """Limits Arrow batches by rows alone, for the jobs that this thread starts within the block.

    The caller must see to it that the rows are short. Tasks read their settings from the thread's properties,
    and Spark copies the session's own settings over those, so a limit that the user has set stays in force.
    """
    context = spark.sparkContext
    before = {key: context.getLocalProperty(key) for key in _BATCH_LIMITS}
    for key, value in _BATCH_LIMITS.items():
        context.setLocalProperty(key, before[key] or value)
    try:
        yield
    finally:
        for key, earlier in before.items():
            context.setLocalProperty(key, earlier)  # type: ignore[arg-type]
