"""Adds up a DataFrame's rows in one pass. Each task totals its own rows, and the totals are then merged."""

from collections.abc import Callable, Iterator
from typing import Any

from pyspark.sql import Column, DataFrame

from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.spec import Feature, Label
from sparktree.metrics.scan import Accumulator, OutcomeColumns, Scan, scan
from sparktree.spark.columns import dtype_of
from sparktree.spark.exchange import Keyed, merge_pickles, wrap_rows
from sparktree.spark.shipping import ShippedModel
from sparktree.spark.sources.features import Batches, reduce_features


def scan_dataframe(
    model: FittedModel, df: DataFrame, outcomes: OutcomeColumns, totals: Callable[[Any], Accumulator] | None
) -> Scan:
    """Runs `metrics.scan.scan` on every partition of the DataFrame, and returns the merged result."""
    features = [*outcome_features(df, outcomes, model.spec.label), *model.used_features]
    shipped = ShippedModel(df.sparkSession, model)

    def total_rows(batches: Batches) -> Keyed:
        yield 0, scan(shipped.get(), outcomes, totals, batches)

    return reduce_features(df, features, total_rows, _merge).get(0) or scan(model, outcomes, totals, [])


def outcome_features(df: DataFrame, outcomes: OutcomeColumns, label: Label) -> list[Feature]:
    """Finds the label, frequency and weight columns in the DataFrame, and describes them as features."""
    if df.isStreaming:
        raise SparktreeError("This needs a table that ends, not a streaming DataFrame.")
    return outcomes.features(label, df.columns, lambda name: dtype_of(df.schema[name].dataType))


def total_columns(df: DataFrame, columns: list[Column], task: Callable[[Any], Keyed]) -> Any:
    """Runs `task` on batches of the columns, and returns its merged totals, or None if no task ran."""
    rows = df.select(*(each.alias(f"c{at}") for at, each in enumerate(columns)))
    return merge_pickles(wrap_rows(rows, task), _merge).get(0)


def _merge(_: int, parts: Iterator[Any]) -> Any:
    total = next(parts)
    for part in parts:
        total.merge(part)
    return total
