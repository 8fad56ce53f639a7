"""DataFrames of (key, pickled value) rows, by which NumPy arrays move between Spark's stages."""

import logging
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql.types import BinaryType, IntegerType, StructType

from sparktree.core.errors import SparktreeError
from sparktree.data.pieces import Keyed, Merge
from sparktree.spark.compat import explain_failure, run_job, ship_package, task_slots, tidy_worker
from sparktree.spark.scratch import pickled

log = logging.getLogger(__name__)

_SCHEMA = StructType().add("key", IntegerType()).add("pickled", BinaryType())
_ARROW_SCHEMA = pa.schema([("key", pa.int32()), ("pickled", pa.binary())])
_BATCH_BYTES = 2**20
#: Spark's default for the rows of an Arrow batch, and the bytes that each row is to stand for.
_BATCH_ROWS, _BYTES_PER_ROW = 10_000, 400
#: A task's output beyond this many bytes waits in a temporary file.
_HELD_IN_MEMORY = 128 * 2**20
#: The key of an error that a task found in the rows. Tasks' own keys are 0 or more.
_FAULT = -1


def wrap_rows(
    df: DataFrame, task: Callable[[Iterable[pa.RecordBatch]], Keyed], folder: str | None = None
) -> DataFrame:
    """Runs `task` on each partition of any DataFrame, and returns its results as (key, pickled) rows.

    Large results go to the scratch `folder`, if there is one. A SparktreeError in a task is raised by
    whoever collects the rows.
    """
    ship_package(df.sparkSession)

    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        try:
            yield from held_back(_wrap(task(batches), folder))
        except SparktreeError as fault:  # A failed task would be tried again, and print pages of Java.
            yield from _wrap([(_FAULT, fault)], None)
        tidy_worker()

    return df.mapInArrow(run, _SCHEMA)


def held_back(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yields a task's output only once the task has read all its input.

    A worker that writes megabytes while the JVM has filled its socket can stall the connection for good.
    """
    if (first := next(batches, None)) is None:
        return
    with tempfile.SpooledTemporaryFile(_HELD_IN_MEMORY) as spool:
        with pa.ipc.new_stream(spool, first.schema) as writer:
            for batch in chain([first], batches):
                writer.write_batch(batch)
        spool.seek(0)
        yield from pa.ipc.open_stream(spool)


def in_small_batches(pickles: DataFrame) -> DataFrame:
    """Follows each large value with empty rows, which end its Arrow batch.

    Spark 3.5 limits a batch by rows alone, and later Sparks send small batches faster than large ones.
    """
    padding = f"array_repeat(binary(NULL), int(least({_BATCH_ROWS}, length(pickled) DIV {_BYTES_PER_ROW})))"
    return pickles.selectExpr("key", f"explode(concat(array(pickled), {padding})) AS pickled")


def unwrap(batches: Iterable[pa.RecordBatch]) -> Keyed:
    """Yields the keys and the values in a task's batches of (key, pickled) rows."""
    for batch in batches:
        keys, pickles = batch["key"], batch["pickled"]
        for at in pickles.is_valid().to_numpy(zero_copy_only=False).nonzero()[0]:
            yield _load(keys[at].as_py(), pickles[at].as_buffer())


def merge_pickles(
    pickles: DataFrame, merge: Merge, title: str = "Reading", on_driver: bool = False
) -> dict[int, Any]:
    """Merges each key's values on the executors, so that the driver gets one value per key.

    `on_driver` spares that stage, for values that are known to be few and small.
    """
    if on_driver:
        return dict(_merged(_collect(pickles, title), merge))
    # The session's 200 shuffle partitions would cost more than the work.
    slots = task_slots(pickles.sparkSession)
    grouped = pickles.repartition(min(slots, 200), "key") if slots else pickles.repartition("key")
    merged = wrap_rows(
        in_small_batches(grouped.sortWithinPartitions("key")), lambda batches: _merged(unwrap(batches), merge)
    )
    return collect_pickles(merged, title)


def collect_pickles(pickles: DataFrame, title: str = "Reading") -> dict[int, Any]:
    """Brings the values to the driver, provided that each key has only one."""
    return dict(_collect(pickles, title))


def _collect(pickles: DataFrame, title: str) -> Keyed:
    """Runs the job, and returns its values by ascending key. Each is unpickled when it is asked for."""
    try:
        rows = run_job(pickles.sparkSession, title, pickles.collect)
    except PySparkException as error:
        if explanation := explain_failure(error):
            raise SparktreeError(explanation) from error
        raise
    log.debug("Collected %d bytes", sum(len(value) for _, value in rows))
    return (_load(key, value) for key, value in sorted(rows, key=itemgetter(0)))


def _merged(ascending: Keyed, merge: Merge) -> Keyed:
    for key, own in groupby(ascending, itemgetter(0)):
        yield key, merge(key, map(itemgetter(1), own))


def _load(key: int, stored: Any) -> tuple[int, Any]:
    value = pickle.loads(stored)
    if key == _FAULT:
        raise value
    return key, value


def _wrap(keyed: Keyed, folder: str | None) -> Iterator[pa.RecordBatch]:
    keys: list[int] = []
    pickles: list[bytes] = []
    size = 0
    for key, value in keyed:
        keys.append(key)
        pickles.append(pickled(value, folder))
        if (size := size + len(pickles[-1])) >= _BATCH_BYTES:
            yield pa.record_batch([keys, pickles], schema=_ARROW_SCHEMA)
            keys, pickles, size = [], [], 0
    if keys:
        yield pa.record_batch([keys, pickles], schema=_ARROW_SCHEMA)
