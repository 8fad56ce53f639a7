"""One pass over any table that a user holds. Only a Spark DataFrame needs pyspark."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import pyarrow as pa

from sparktree.core.dtypes import dtype_of
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.inputs.rows import feature_values, in_pieces
from sparktree.core.inputs.tables import is_spark_frame, named_columns, to_arrow
from sparktree.core.spec import Feature

Result = TypeVar("Result")
#: Each batch is one Arrow array for each feature that was asked for, and the number of its rows.
Batches = Iterable[tuple[Sequence[Any], int]]


class AnyTable:
    """A Spark DataFrame, or any table that `Tree.fit` takes. `columns` names the values in plain rows."""

    def __init__(self, rows: Any, columns: Sequence[str] | None = None) -> None:
        self._is_spark = is_spark_frame(rows)
        if self._is_spark and columns is not None:
            raise SparktreeError("`columns` names the values of a list of lists. A DataFrame has its own.")
        if self._is_spark and rows.isStreaming:
            raise SparktreeError("This needs a table that ends, not a streaming DataFrame.")
        self._rows: Any = rows if self._is_spark else named_columns(rows, columns)
        self.names: list[str] = rows.columns if self._is_spark else self._rows.names
        if not self.names:
            raise SparktreeError("The table has no rows.")

    def dtype(self, name: str) -> str:
        """Returns the SQL type of one of the columns."""
        if self._is_spark:
            from sparktree.spark import columns

            return columns.dtype_of(self._rows.schema[name].dataType)
        return dtype_of(to_arrow(name, self._rows.values(name)).type)

    def share(self, model: FittedModel) -> Callable[[], FittedModel]:
        """Returns a function by which a task gets the model. On Spark, the model travels as a broadcast."""
        if not self._is_spark:
            return lambda: model
        from sparktree.spark.shipping import ShippedModel

        return ShippedModel(self._rows.sparkSession, model).get

    def map(
        self,
        features: Sequence[Feature],
        task: Callable[[Batches], Iterator[list[pa.Array]]],
        types: Mapping[str, str],
    ) -> Any:
        """Makes new columns, whose SQL types are given by name, from each batch of the features' values.

        A DataFrame is returned with them added, lazily. For any other table they form an Arrow table.
        """
        if self._is_spark:
            from sparktree.spark.score import add_columns

            return add_columns(self._rows, features, task, types)
        parts = self.reduce(features, lambda batches: list(task(batches)), next)
        return pa.concat_tables(pa.table(arrays, list(types)) for arrays in parts)

    def reduce(
        self,
        features: Sequence[Feature],
        task: Callable[[Batches], Result],
        merge: Callable[[Iterator[Result]], Result],
    ) -> Result:
        """Runs `task` on the features' values in each partition, and merges the results into one."""
        if not self._is_spark:
            arrays = [feature_values(feature, self._rows) for feature in features]
            return task(in_pieces(arrays, self._rows.rows))
        from sparktree.spark.sources.features import reduce_features

        merged = reduce_features(
            self._rows, features, lambda batches: iter([(0, task(batches))]), lambda _, parts: merge(parts)
        )
        # Spark runs no task at all for some empty tables.
        return merged[0] if merged else task([])
