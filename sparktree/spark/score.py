"""Scores a DataFrame with one broadcast Arrow UDF over the columns that the model uses."""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.spec import Feature
from sparktree.spark.columns import dtype_of, feature_columns, sql_type
from sparktree.spark.compat import call_arrow
from sparktree.spark.outputs import check_outputs, score_batches
from sparktree.spark.shipping import ShippedModel, columns_to_send, is_hashed


def score(
    df: DataFrame, model: FittedModel, outputs: Mapping[str, str], contributions_of: Any = None
) -> DataFrame:
    """Adds a column for each of `outputs`, which maps what to add (see `output_types`) to its name. Lazy.

    Contributions explain the probability of the class `contributions_of`, or else of the predicted class.
    """
    return add_scores(
        df, model, list(outputs.items()), lambda _, column, name: column.alias(name), contributions_of
    )


def add_scores(
    df: DataFrame,
    model: FittedModel,
    named: Sequence[tuple[str, str]],
    finish: Callable[[str, Column, str], Column],
    contributions_of: Any = None,
) -> DataFrame:
    """Like `score`, but an output may have several names. `finish(output, column, name)` makes each."""
    if not named:
        return df
    outputs = list(dict(named))
    _check_free(df, [name for _, name in named])
    check_outputs(model, outputs, contributions_of)
    scratch = f"sparktree_{uuid.uuid4().hex}"
    prepared, inputs = _prepare(df, model, scratch)
    shipped, types, width = (
        ShippedModel(df.sparkSession, model),
        output_types(model),
        len(model.used_features),
    )

    def score_task(batches: Iterator[list[pa.Array]]) -> Iterator[pa.StructArray]:
        coded = ((shipped.encode(columns[:width], len(columns[0])), columns) for columns in batches)
        return score_batches(shipped.get(), coded, outputs, contributions_of)

    returns = ", ".join(f"{output} {types[output]}" for output in outputs)
    scored = prepared.withColumn(scratch, call_arrow(df.sparkSession, score_task, inputs, returns))
    added = (finish(output, F.col(scratch)[output], name) for output, name in named)
    return scored.select("*", *added).drop(scratch, *prepared.columns[len(df.columns) :])


def add_columns(
    df: DataFrame,
    features: Sequence[Feature],
    task: Callable[[Any], Iterator[list[pa.Array]]],
    types: Mapping[str, str],
) -> DataFrame:
    """Does `AnyTable.map` for a DataFrame. There must be two features or more."""
    _check_free(df, list(types))
    scratch, values = f"sparktree_{uuid.uuid4().hex}", feature_columns(df, features)
    dtypes = [dtype_of(field.dataType) for field in df.select(*values).schema]

    def run(batches: Iterator[list[pa.Array]]) -> Iterator[pa.StructArray]:
        results = task((columns, len(columns[0])) for columns in batches)
        return (pa.StructArray.from_arrays(arrays, list(types)) for arrays in results)

    returns = ", ".join(f"{name} {sql_type(dtype)}" for name, dtype in types.items())
    struct = call_arrow(df.sparkSession, run, list(zip(values, dtypes, strict=True)), returns)
    return df.withColumn(scratch, struct).select("*", f"{scratch}.*").drop(scratch)


def _prepare(df: DataFrame, model: FittedModel, prefix: str) -> tuple[DataFrame, list[tuple[Column, str]]]:
    """`df` with the hashes added, and the UDF's inputs with their SQL types: the used features first.

    Spark queues every column that a UDF's arguments mention. An argument that is passed twice is not inlined,
    so the hashes are worked out beforehand, and their text is neither queued nor decoded again in slow code.
    """
    inputs, early = columns_to_send(df, model), {}
    for at, feature in enumerate(model.used_features):
        if is_hashed(feature):
            early[f"{prefix}_{at}"], inputs[at] = inputs[at], F.col(f"{prefix}_{at}")
    # Without text, one column of this kind still tells a single leaf how many rows there are.
    early = early or {f"{prefix}_mark": F.hash(F.lit(0), *inputs[:1])}
    prepared, inputs = df.withColumns(early), [*inputs, *map(F.col, early), *map(F.col, early)]
    dtypes = [dtype_of(field.dataType) for field in prepared.select(*inputs).schema]
    return prepared, list(zip(inputs, dtypes, strict=True))


def _check_free(df: DataFrame, names: list[str]) -> None:
    taken = {name.lower(): name for name in df.columns}
    for name in names:
        if name.lower() in taken:
            raise SparktreeError(
                f"There is already a column {taken[name.lower()]!r}, and scoring would add {name!r}. "
                "Rename it (withColumnRenamed), or give the output another name (as with predictionCol)."
            )
        taken[name.lower()] = name


def output_types(model: FittedModel) -> dict[str, str]:
    """Gives the SQL type of each output that `score` can add."""
    return {
        "prediction": "double" if model.is_regression else sql_type(model.spec.label.dtype),
        "probabilities": "array<double>",
        "leaf": "int",
        "reason": "string",
        "contributions": "map<string,double>",
        # Null, but for one row of each task, which holds what `Drift.of_packed` needs of the task's rows.
        "traffic": "string",
    }
