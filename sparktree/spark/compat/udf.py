"""Calls a function of Arrow arrays on columns: by `arrow_udf` from Spark 4.1, and by `pandas_udf` before."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from sparktree.core.dtypes import arrow_type, family_of, is_usable
from sparktree.spark.compat.executors import ship_package
from sparktree.spark.compat.session import is_connect, server_version

#: Takes all the batches of one task, and gives a result for each.
ArrowFunction = Callable[[Iterator[list[pa.Array]]], Iterator[pa.StructArray]]

#: pandas turns whole numbers with nulls into doubles, and may hold only the years 1677 to 2262.
_AS_WHOLE_NUMBERS: dict[str, Callable[[Column], Column]] = {
    "integer": lambda column: column,
    "boolean": lambda column: column,
    "date": F.unix_date,
    "timestamp": F.unix_micros,
}
_AS_TEXT = ("decimal", "timestamp_ntz")


def has_arrow_udf(spark: SparkSession) -> bool:
    """Tells whether both the client and the server can pass Arrow arrays to a UDF, with no pandas between."""
    return server_version(spark) >= (4, 1) and hasattr(F, "arrow_udf")


def compiles_lambdas(spark: SparkSession) -> bool:
    """Tells whether the server compiles SQL's lambda functions. Interpreted, they are slower than a UDF."""
    return server_version(spark) >= (4, 3)


def call_arrow(
    spark: SparkSession, function: ArrowFunction, inputs: Sequence[tuple[Column, str]], returns: str
) -> Column:
    """Returns a struct column with the fields that `returns` lists, made by `function`.

    `inputs` are two or more columns, each with its SQL type.
    """
    ship_package(spark)
    if has_arrow_udf(spark):

        def sparktree(batches: Iterator[tuple[pa.Array, ...]]) -> Iterator[pa.Array]:
            return function(map(list, batches))

        return F.arrow_udf(sparktree, returns)(*(column for column, _ in inputs))  # type: ignore[call-overload]
    return _call_through_pandas(function, inputs, returns)


def _call_through_pandas(
    function: ArrowFunction, inputs: Sequence[tuple[Column, str]], returns: str
) -> Column:
    import pandas as pd

    dtypes = [dtype for _, dtype in inputs]

    def receive(series: tuple[pd.Series, ...]) -> list[pa.Array]:
        sent = iter(series)
        return [_received(sent, dtype) for dtype in dtypes]

    def sparktree(batches: Iterator[tuple[pd.Series, ...]]) -> Iterator[pd.DataFrame]:
        for result in function(map(receive, batches)):
            table = pa.Table.from_arrays(result.flatten(), [field.name for field in result.type])
            yield table.to_pandas(integer_object_nulls=True, maps_as_pydicts="strict")

    sent = [part for column, dtype in inputs for part in _to_send(column, family_of(dtype))]
    return F.pandas_udf(sparktree, returns)(*sent)  # type: ignore[call-overload]


def _to_send(column: Column, family: str) -> list[Column]:
    """Returns the column in a form that passes through pandas unchanged."""
    if family in _AS_WHOLE_NUMBERS:
        return [F.coalesce(_AS_WHOLE_NUMBERS[family](column).cast("long"), F.lit(0)), column.isNull()]
    return [column.cast("string") if family in _AS_TEXT else column]


def _received(sent: Iterator[Any], dtype: str) -> pa.Array:
    """Rebuilds an Arrow array from the columns that `_to_send` made of it."""
    family = family_of(dtype)
    if family in _AS_WHOLE_NUMBERS:
        numbers = pa.array(next(sent).to_numpy(), mask=next(sent).to_numpy())
        return (numbers.cast(pa.int32()) if family == "date" else numbers).cast(arrow_type(dtype))
    if family in _AS_TEXT:
        return pa.array(next(sent), pa.string()).cast(arrow_type(dtype))
    known = pa.binary() if dtype == "binary" else arrow_type(dtype) if is_usable(dtype) else None
    return pa.array(next(sent), known)


def to_vector(spark: SparkSession, numbers: Column) -> Column:
    """Turns an array of doubles into a Vector."""
    from pyspark.ml.functions import array_to_vector  # Executors import this module, and need no pyspark.ml.
    from pyspark.ml.linalg import DenseVector, VectorUDT

    if is_connect(spark) and server_version(spark) < (4, 0):
        return F.udf(lambda values: DenseVector(values), VectorUDT())(numbers)
    return array_to_vector(numbers)
