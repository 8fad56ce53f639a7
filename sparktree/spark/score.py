"""Scores a DataFrame with one broadcast Arrow UDF over the columns that the tree uses."""

import uuid
from collections.abc import Callable, Mapping, Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedTree
from sparktree.spark.columns import as_text, feature_columns
from sparktree.spark.outputs import output_types, score_batch
from sparktree.spark.platform import share, ship_package


def score(df: DataFrame, tree: FittedTree, outputs: Mapping[str, str]) -> DataFrame:
    """Adds a column for each of `outputs`, which maps what to add (see `output_types`) to its name. Lazy."""
    return add_scores(df, tree, list(outputs.items()), lambda _, column: column)


def add_scores(
    df: DataFrame,
    tree: FittedTree,
    named: Sequence[tuple[str, str]],
    convert: Callable[[str, Column], Column],
) -> DataFrame:
    """Like `score`, but an output may have several names, and goes through `convert`."""
    if not named:
        return df
    check_free(df, [name for _, name in named])
    scores = f"scores_{uuid.uuid4().hex}"
    scored = df.withColumn(scores, _scores(df, tree, list(dict(named))))
    return scored.select(
        "*", *(convert(output, F.col(scores)[output]).alias(name) for output, name in named)
    ).drop(scores)


def check_free(df: DataFrame, names: list[str]) -> None:
    taken = {name.lower(): name for name in df.columns}
    for name in names:
        if name.lower() in taken:
            raise SparktreeError(
                f"There is already a column {taken[name.lower()]!r}, and scoring would add {name!r}. "
                "Rename it (withColumnRenamed), or give the output another name (as with predictionCol)."
            )
        taken[name.lower()] = name


def _scores(df: DataFrame, tree: FittedTree, outputs: list[str]) -> Column:
    features = tree.used_features
    columns = [
        column.cast("binary") if feature.dtype == "string" and feature.values else column
        for feature, column in zip(features, feature_columns(df, features), strict=True)
    ]
    ship_package(df.sparkSession)
    shared = share(df.sparkSession, FittedTree(tree.spec, tree.nodes, tree.smoothing, tree.costs))
    types = output_types(tree)

    @F.arrow_udf(", ".join(f"{output} {types[output]}" for output in outputs))  # type: ignore[call-overload]
    def sparktree(*arrays: pa.Array) -> pa.Array:
        fitted = shared.value
        texts = [as_text(array) for array in arrays[: len(fitted.used_features)]]
        return score_batch(fitted, fitted.encode(texts, len(arrays[0])), outputs)

    # A UDF learns the number of rows only from an argument, and a single leaf reads no column.
    return sparktree(*(columns or [F.lit(0)]))
