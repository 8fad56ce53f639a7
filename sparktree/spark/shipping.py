"""Gets a fitted model to the executors, and its features from the JVM to Python."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from sparktree.core.arrays import Array
from sparktree.core.coding import Coder, code_columns
from sparktree.core.fitted import FITTED_KINDS, FittedModel
from sparktree.core.nodes import UNSEEN
from sparktree.core.spec import Feature
from sparktree.core.values import with_nulls_as
from sparktree.spark.columns import text_hashes
from sparktree.spark.compat import share_model

#: Spark's `xxhash64` of a null is its seed.
_HASH_OF_NULL = 42


def is_hashed(feature: Feature) -> bool:
    """Tells whether a feature is text that crosses as a 64-bit hash, at a third of the text's cost."""
    return feature.dtype == "string" and bool(feature.values)


def columns_to_send(model: FittedModel, features: list[Column]) -> list[Column]:
    """Returns the column of each used feature in the form that `ShippedModel.encode` takes."""
    columns = zip(model.used_features, features, strict=True)
    return [
        F.xxhash64(column.cast("binary")) if is_hashed(feature) else column for feature, column in columns
    ]


class ShippedModel:
    """A model as tasks get it. Copies that differ only in how they decide share one broadcast."""

    def __init__(self, spark: SparkSession, model: FittedModel) -> None:
        self._shared = share_model(spark, getattr(model, "_answers_as", model), partial(_with_coders, spark))
        self._decision = _decision_of(model)

    def get(self) -> FittedModel:
        """Returns the model, in a task. The broadcast one is best, as it keeps its tables between tasks."""
        model, _ = self._shared.value
        if _decision_of(model) == self._decision:
            return model
        costs, positive, threshold = self._decision
        return replace(model, costs=costs and np.array(costs), positive=positive, threshold=threshold)

    def encode(self, columns: Sequence[Any], rows: int) -> Array:
        """Turns the values of `columns_to_send` into codes of shape (used features, rows)."""
        _, coders = self._shared.value
        return code_columns(coders, columns, rows)


def _decision_of(model: FittedModel) -> tuple[Any, int | None, float | None]:
    return None if model.costs is None else model.costs.tolist(), model.positive, model.threshold


def _with_coders(spark: SparkSession, model: FittedModel) -> tuple[FittedModel, list[Callable[[Any], Array]]]:
    texts = [value for feature in filter(is_hashed, model.used_features) for value in feature.values]
    hashes = iter(text_hashes(spark, texts) if texts else ())
    coders: list[Callable[[Any], Array]] = [
        partial(_position_among, pa.array([_HASH_OF_NULL, *islice(hashes, len(feature.values))], pa.int64()))
        if is_hashed(feature)
        else Coder(feature)
        for feature in model.used_features
    ]
    return FITTED_KINDS[model.kind].of(model), coders


def _position_among(known: pa.Array, hashes: pa.Array) -> Array:
    """Returns each hash's code, which is its position in `known`, where a null comes first, or UNSEEN."""
    return with_nulls_as(UNSEEN, pc.index_in(hashes, known))
