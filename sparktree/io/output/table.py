"""What all tables share: they have a definition, which a write obeys and never rebuilds."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from sparktree.core.errors import SparktreeError
from sparktree.core.spec import find_column
from sparktree.export.sql.dialects import backticked
from sparktree.io.catalog import Details
from sparktree.io.options import WriteOptions
from sparktree.io.output.base import Destination
from sparktree.spark.columns import dtype_of


class TableOutput(Destination):
    """A table that Spark's SQL knows as `name`. `existing` is None if this write will create it."""

    def __init__(
        self, spark: SparkSession, name: str, format: str, writing: WriteOptions, existing: Details | None
    ) -> None:
        super().__init__(existing.location if existing else None, format, writing)
        self.spark, self.name, self.existing = spark, name, existing

    def _table(self) -> DataFrame:
        return self.spark.table(self.name)

    def column_types(self) -> dict[str, str]:
        """Returns the types of the table's columns."""
        return {each.name: dtype_of(each.dataType) for each in self._table().schema} if self.existing else {}

    def _check_partitions(self, existing: Details) -> None:
        """Refuses columns to partition by that the table is not partitioned by."""
        # Iceberg's days(at) and bucket(8, id) go by the names of their columns.
        columns = [re.sub(r"^\w+\((?:\d+, )?(.*)\)$", r"\1", each).strip("`") for each in existing.partitions]
        asked = [find_column(name, columns) for name in self.writing.partition_by]
        if asked and not (all(asked) if self.format == "iceberg" else asked == columns):
            raise SparktreeError(
                f"{self.name} is partitioned by {', '.join(existing.partitions) or 'nothing'}, "
                f"not by {', '.join(self.writing.partition_by)}. A write does not change that."
            )

    def _compare_columns(self, rows: DataFrame) -> tuple[list[T.StructField], list[T.StructField]]:
        """Returns the columns that only the table has, and those that only the rows have."""
        schema = self._table().schema
        for each in schema:
            name = find_column(each.name, rows.columns)
            # Spark's own insert would cut the fractions off, without a word.
            has_fractions = name and isinstance(rows.schema[name].dataType, T.FractionalType)
            if has_fractions and isinstance(each.dataType, T.IntegralType):
                raise SparktreeError(
                    f"{name!r} holds whole numbers in {self.name}, and the new ones have fractions."
                )
        lacking = [each for each in schema if not find_column(each.name, rows.columns)]
        return lacking, [each for each in rows.schema if not find_column(each.name, schema.names)]

    def _add_columns(self, columns: list[T.StructField]) -> None:
        """Has the catalog add columns to the table. They are null in the rows that it holds."""
        listed = ", ".join(f"{backticked(each.name)} {_sql_type(each.dataType)}" for each in columns)
        if "${" in listed:  # Spark would fill this in before it parsed the statement.
            raise SparktreeError(f"Cannot add a column with ${{ in its name to {self.name}: {listed}.")
        if columns:
            self.spark.sql(f"ALTER TABLE {self.name} ADD COLUMNS ({listed})")

    @contextmanager
    def _explaining_misfits(self) -> Iterator[None]:
        try:
            yield
        except AnalysisException as error:
            reason = re.split(r"\n\nJVM stacktrace|;\n'?[A-Z]", str(error))[0].strip()
            raise SparktreeError(f"The rows do not fit {self.name}: {reason}") from error


def _sql_type(kind: T.DataType) -> str:
    """Spells a type for a statement. Spark's own spelling leaves the names of fields unquoted."""
    if isinstance(kind, T.StructType):
        return f"struct<{', '.join(f'{backticked(each.name)}: {_sql_type(each.dataType)}' for each in kind)}>"
    if isinstance(kind, T.MapType):
        return f"map<{_sql_type(kind.keyType)}, {_sql_type(kind.valueType)}>"
    return f"array<{_sql_type(kind.elementType)}>" if isinstance(kind, T.ArrayType) else kind.simpleString()
