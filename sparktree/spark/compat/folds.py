"""Spares Spark the cache that a tuning job asks for, and that would be read only once."""

from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.sql import DataFrame

from sparktree.spark.compat.plans import file_scan, is_cache_unbuilt


@contextmanager
def without_unbuilt_cache(fold: DataFrame) -> Iterator[None]:
    """Withdraws a request to cache `fold` until the block ends, if its rows can come from their files.

    CrossValidator caches each training fold, for estimators that read it again and again. Building that cache
    takes longer than a whole grid of trees does. A cache that has been built is always used.
    """
    if not is_cache_unbuilt(fold):
        yield
        return
    level = fold.storageLevel
    fold.unpersist()
    try:
        # After a shuffle, a cached query may be partitioned otherwise than a plain one. The fold's random
        # numbers would then differ from those of its cached validation rows, and the two would overlap.
        if file_scan(fold) is None:
            fold.persist(level)
        yield
    finally:
        if not fold.is_cached:
            fold.persist(level)
