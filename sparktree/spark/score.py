"""Scores a DataFrame with one broadcast Arrow UDF over the columns that the model uses.

Where Spark can do some or all of a small tree's work faster by itself, it does (see `small_trees`).
"""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.spec import Feature
from sparktree.spark.columns import dtypes_of, feature_columns, sql_type
from sparktree.spark.compat import call_arrow, has_arrow_udf, to_vector
from sparktree.spark.native import walk_in_jvm
from sparktree.spark.outputs import Coded, check_outputs, score_batches
from sparktree.spark.packing import cells_of, crossing_type, group_by_type, restored, unpack
from sparktree.spark.shipping import ShippedModel, columns_to_send, is_hashed
from sparktree.spark.small_trees import answers_by_leaf, suits_the_jvm

#: The types whose columns cross together in arrays.
_PACKED_TYPES = ("double", "bigint", "boolean", "date", "timestamp")


def score(
    df: DataFrame, model: FittedModel, outputs: Mapping[str, str], contributions_of: Any = None
) -> DataFrame:
    """Adds a column for each of `outputs`, which maps what to add (see `output_types`) to its name. Lazy.

    `contributions_of` is the class that contributions, and an ensemble's reasons, explain.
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
    as_vectors: bool = False,
) -> DataFrame:
    """Does what `score` does, but an output may have several names.

    `finish(output, column, name)` makes each column. With `as_vectors`, the probabilities are a pyspark.ml
    Vector and not an array.
    """
    if not named:
        return df
    spark, outputs = df.sparkSession, list(dict(named))
    _check_free(df, [name for _, name in named])
    check_outputs(model, outputs, contributions_of)
    scratch = f"sparktree_{uuid.uuid4().hex}"
    by_leaf = answers_by_leaf(model, outputs, as_vectors) if has_arrow_udf(spark) else {}
    features = feature_columns(df, model.used_features)
    if by_leaf.keys() == set(outputs) and suits_the_jvm(df, model, features):
        scored, computed = walk_in_jvm(df, model, features, scratch)
    else:
        returned = [*outputs, "plain_leaf"] if by_leaf else outputs
        scored = _with_udf_results(df, model, features, returned, contributions_of, scratch)
        computed = {output: F.col(scratch)[output] for output in returned}

    def values_of(output: str) -> Column:
        choices = [F.get(by_leaf[output], computed["plain_leaf"])] if output in by_leaf else []
        if output in computed:
            is_vector = as_vectors and output == "probabilities"
            choices.append(to_vector(spark, computed[output]) if is_vector else computed[output])
        return F.coalesce(*choices)

    added = (finish(output, values_of(output), name) for output, name in named)
    return scored.select("*", *added).drop(*scored.columns[len(df.columns) :])


def _with_udf_results(
    df: DataFrame,
    model: FittedModel,
    features: list[Column],
    outputs: list[str],
    contributions_of: Any,
    name: str,
) -> DataFrame:
    """Adds helper columns, and last the UDF's struct of these outputs, under this name."""
    shipped, types = ShippedModel(df.sparkSession, model), output_types(model)
    columns = columns_to_send(model, features)
    dtypes = dtypes_of(df, columns)
    prepared, inputs, groups = _prepare(df, model, columns, dtypes, name)

    def score_task(batches: Iterator[list[pa.Array]]) -> Iterator[pa.StructArray]:
        def coded(received: list[pa.Array]) -> Coded:
            values = list(map(restored, unpack(groups, list(map(cells_of, groups, received))), dtypes))
            return shipped.encode(values, len(received[0])), values

        return score_batches(shipped.get(), map(coded, batches), outputs, contributions_of)

    returns = ", ".join(f"{output} {types[output]}" for output in outputs)
    return prepared.withColumn(name, call_arrow(df.sparkSession, score_task, inputs, returns))


def add_columns(
    df: DataFrame,
    features: Sequence[Feature],
    task: Callable[[Any], Iterator[list[pa.Array]]],
    types: Mapping[str, str],
) -> DataFrame:
    """Does `AnyTable.map` for a DataFrame. There must be two features or more."""
    _check_free(df, list(types))
    scratch, values = f"sparktree_{uuid.uuid4().hex}", feature_columns(df, features)
    dtypes = dtypes_of(df, values)

    def run(batches: Iterator[list[pa.Array]]) -> Iterator[pa.StructArray]:
        results = task((columns, len(columns[0])) for columns in batches)
        return (pa.StructArray.from_arrays(arrays, list(types)) for arrays in results)

    returns = ", ".join(f"{name} {sql_type(dtype)}" for name, dtype in types.items())
    struct = call_arrow(df.sparkSession, run, list(zip(values, dtypes, strict=True)), returns)
    return df.withColumn(scratch, struct).select("*", f"{scratch}.*").drop(scratch)


def _prepare(
    df: DataFrame, model: FittedModel, columns: list[Column], own_types: list[str], prefix: str
) -> tuple[DataFrame, list[tuple[Column, str]], list[list[int]]]:
    """Returns `df` with helper columns, the UDF's inputs with their SQL types, and each input's features.

    Spark works out a UDF's arguments in slow code, and queues every column that they mention. So hashes and
    arrays are made beforehand, as columns. The last input mentions them all a second time, which keeps Spark
    from inlining them again. It also tells a model of one leaf how many rows there are.
    """
    dtypes = list(map(crossing_type, own_types))
    columns = [
        each if sent == own else each.cast(sent)
        for each, sent, own in zip(columns, dtypes, own_types, strict=True)
    ]
    can_pack = has_arrow_udf(df.sparkSession)  # pandas would make an object of each row's array.
    groups = group_by_type([each if can_pack and each in _PACKED_TYPES else None for each in dtypes])
    inputs, early, mentions = [], {}, []
    for group in groups:
        name, values, dtype = f"{prefix}_{group[0]}", columns[group[0]], dtypes[group[0]]
        if len(group) > 1:
            early[name] = F.array(*(columns[at] for at in group))
            values, dtype = F.col(name), f"array<{dtype}>"
            mentions.append(F.size(values))
        elif is_hashed(model.used_features[group[0]]):
            early[name], values = values, F.col(name)
            mentions.append(values)
        inputs.append((values, dtype))
    mark = (F.hash(F.lit(0), *mentions), "int")
    return df.withColumns(early) if early else df, [*(inputs or [mark]), mark], groups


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
        # A single tree's leaf, or null for a row that does not simply end at one. If this is asked for, the
        # prediction and the probabilities are given only for those other rows.
        "plain_leaf": "int",
        "reason": "string",
        "contributions": "map<string,double>",
        # Null, but for one row of each task, which holds what `Drift.of_packed` needs of the task's rows.
        "traffic": "string",
    }
