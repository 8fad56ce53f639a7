"""DataFrames of (key, pickled value) rows: how NumPy arrays move between Spark's stages."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

from sparktree.core.errors import SparktreeError
from sparktree.spark.platform import explain_failure, ship_package

_SCHEMA = "key int, parcel binary"
_ARROW_SCHEMA = pa.schema([("key", pa.int32()), ("parcel", pa.binary())])

Keyed = Iterable[tuple[int, Any]]


def wrap_rows(df: DataFrame, task: Callable[[Iterable[pa.RecordBatch]], Keyed]) -> DataFrame:
    """Runs `task` on each partition of any DataFrame."""
    ship_package(df.sparkSession)
    return df.mapInArrow(lambda batches: _wrap(task(batches)), _SCHEMA)


def map_parcels(parcels: DataFrame, task: Callable[[Iterator[Any]], Keyed]) -> DataFrame:
    """Runs `task` on the values in each partition."""
    return wrap_rows(parcels, lambda batches: task(_unwrap(batches)))


def merge_parcels(parcels: DataFrame, merge: Callable[[int, Iterator[Any]], Any]) -> dict[int, Any]:
    """Merges each key's values on the executors, so that the driver gets one value per key."""

    # Spark reads these annotations, and then streams each group and does not hold it whole.
    def merge_group(
        key: tuple[pa.Scalar, ...], batches: Iterator[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        yield from _wrap([(key[0].as_py(), merge(key[0].as_py(), _unwrap(batches)))])

    return collect_parcels(parcels.groupBy("key").applyInArrow(merge_group, _SCHEMA))


def collect_parcels(parcels: DataFrame) -> dict[int, Any]:
    try:
        rows = parcels.collect()
    except PySparkException as error:
        if explanation := explain_failure(error):
            raise SparktreeError(explanation) from error
        raise
    return {key: pickle.loads(parcel) for key, parcel in rows}


def _wrap(keyed: Keyed) -> Iterator[pa.RecordBatch]:
    for key, value in keyed:
        yield pa.record_batch([[key], [pickle.dumps(value, protocol=5)]], schema=_ARROW_SCHEMA)


def _unwrap(batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
    return (pickle.loads(parcel.as_buffer()) for batch in batches for parcel in batch["parcel"])
