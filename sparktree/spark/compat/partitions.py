"""How many partitions there are, and which rows go to which."""

import re

import numpy as np
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sparktree.core.arrays import Array
from sparktree.spark.compat.plans import plan_text
from sparktree.spark.compat.session import is_connect, server_version, task_slots

#: Of a table as Spark estimates it, which for files is their size.
_BYTES_PER_TASK = 256 * 2**20
_MOST_ROUNDS_OF_TASKS = 8
#: Where the number of slots is not known.
_ASSUMED_TASKS = 64


def tasks_for(df: DataFrame) -> int | None:
    """Returns how many tasks the DataFrame is worth, or None if the number of slots is not known."""
    spark = df.sparkSession
    if is_connect(spark):
        return task_slots(spark)
    if spark.sparkContext.getConf().get("spark.dynamicAllocation.enabled") == "true":
        return None
    estimate = int(str(df._jdf.queryExecution().optimizedPlan().stats().sizeInBytes()))
    # After a join, Spark's estimate is the product of the tables' sizes.
    return min(tasks_for_bytes(spark, estimate), _MOST_ROUNDS_OF_TASKS * (task_slots(spark) or 1))


def tasks_for_bytes(spark: SparkSession, size: int) -> int:
    """Returns how many tasks should share so many bytes: few, since each has a cost, and in whole rounds."""
    slots = task_slots(spark) or 1
    return slots * (1 + size // (slots * _BYTES_PER_TASK))


def with_usual_partitions(df: DataFrame, tasks: int | None) -> DataFrame:
    """Returns the same rows in a form that can be cached without changing what the query draws at random.

    Spark 3.5 partitions the last stage of a cached query otherwise than that of a collected one. So a
    `randomSplit` after a shuffle would draw other rows than the user sees, unless one more stage follows.
    Later versions have a setting for this, which `cached` uses.
    """
    if server_version(df.sparkSession) >= (4, 0):
        return df
    return df.repartition(tasks or _ASSUMED_TASKS) if re.search(r"\bExchange\b", plan_text(df)) else df


def partition_by_key(df: DataFrame, keys: int) -> DataFrame:
    """Gives each `key`, from 0, the partition of that number.

    Spark before 4.1 can only partition by a hash, so each key is replaced by a number that hashes there.
    """
    candidates = np.arange(40 * keys, dtype=np.uint32)
    _, chosen = np.unique(_murmur3(candidates) % keys, return_index=True)
    numbers = F.split(F.lit(",".join(map(str, chosen))), ",").cast("array<int>")
    return df.repartition(keys, F.get(numbers, F.col("key")))


def _murmur3(numbers: Array) -> Array:
    """Returns Spark's hash of each int, with its seed of 42."""

    def rotated(bits: Array, by: int) -> Array:
        return (bits << np.uint32(by)) | (bits >> np.uint32(32 - by))

    bits = rotated(numbers * np.uint32(0xCC9E2D51), 15) * np.uint32(0x1B873593)
    bits = (rotated(bits ^ np.uint32(42), 13) * np.uint32(5) + np.uint32(0xE6546B64)) ^ np.uint32(4)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        bits = (bits ^ (bits >> np.uint32(shift))) * np.uint32(factor)
    return bits.view(np.int32)
