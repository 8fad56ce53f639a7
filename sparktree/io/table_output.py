"""Output to Delta and Iceberg folders, and to catalog tables."""

import re

from pyspark.sql import DataFrame, DataFrameWriter, SparkSession
from pyspark.sql import functions as F

from sparktree.core.errors import SparktreeError
from sparktree.io import catalog
from sparktree.io.filesystem import Place
from sparktree.io.formats import LAKE_FORMATS, lake_format
from sparktree.io.options import WriteOptions
from sparktree.spark.columns import column


class LakeOutput:
    """The table's own commit makes the write all or nothing."""

    def __init__(self, place: Place, format: str, writing: WriteOptions) -> None:
        self.place, self.format, self.writing = place, format, writing

    def check(self) -> None:
        place = self.place
        if lake_format(place) == self.format:
            self.writing.refuse_unasked(place)
        elif self.format == "iceberg":
            raise SparktreeError(
                "Spark creates Iceberg tables only in a catalog. Use --output table:CATALOG.DB.NAME."
            )
        elif place.exists() and (not place.is_folder() or any(place.files())):
            raise SparktreeError(f"Refusing to write {place}: it exists, and is not a Delta table.")

    def write(self, rows: DataFrame) -> None:
        writer = _writer(rows, self.format, self.writing)
        if self.writing.overwrite:
            static = {
                "overwriteSchema": "true",
                "partitionOverwriteMode": "static",
                "overwrite-mode": "static",
            }
            writer = writer.mode("overwrite").options(**static)
        elif self.writing.append:
            writer = writer.mode("append")
        writer.save(self.place.uri)


class TableOutput:
    def __init__(self, spark: SparkSession, name: str, writing: WriteOptions) -> None:
        self.spark, self.name, self.writing = spark, name, writing
        self.existing = catalog.describe(spark, name)
        self.place = self.existing.location if self.existing else None
        self.format = writing.format or (self.existing.provider if self.existing else None)

    def check(self) -> None:
        if not (existing := self.existing):
            return
        self.writing.refuse_unasked(f"The table {self.name}")
        if existing.kind == "VIEW":
            raise SparktreeError(f"{self.name} is a view. Name a table.")
        if self.format != existing.provider:
            raise SparktreeError(f"{self.name} is a {existing.provider} table, not {self.format}.")
        if self.writing.overwrite and existing.kind == "EXTERNAL" and self.format not in LAKE_FORMATS:
            raise SparktreeError(
                f"{self.name} is an external table, which Spark cannot replace safely. "
                f"Write to its folder, {self.place}, or use a managed, Delta or Iceberg table."
            )

    def write(self, rows: DataFrame) -> None:
        if not self.existing:
            _writer(rows, self.format, self.writing).saveAsTable(self.name)
        elif self.format in LAKE_FORMATS:
            self._commit(rows)
        elif self.writing.append:
            _writer(rows, self.format, self.writing, self._partitions(self.name)).mode("append").saveAsTable(
                self.name
            )
        else:
            self._swap(rows)

    def _commit(self, rows: DataFrame) -> None:
        writer = rows.writeTo(self.name).options(**self.writing.options)
        partitions = [column(name) for name in self.writing.partitions(rows.columns)]
        if self.writing.append:
            writer.append()
        elif not partitions and sorted(rows.dtypes) == sorted(self.spark.table(self.name).dtypes):
            writer.overwrite(F.lit(True))  # This keeps the table's partitioning and properties.
        else:
            writer = writer.using(str(self.format))
            for key, value in _properties(rows, self.format).items():
                writer = writer.tableProperty(key, value)
            (writer.partitionedBy(*partitions) if partitions else writer).replace()

    def _swap(self, rows: DataFrame) -> None:
        """Spark's own overwrite drops the table before it starts the job."""
        draft, earlier = (catalog.scratch_name(self.name, purpose) for purpose in ("draft", "earlier"))
        partitions = [name for name in self._partitions(self.name) if name in rows.columns]
        try:
            _writer(rows, self.format, self.writing, partitions).saveAsTable(draft)
            self._rename(self.name, earlier)
            try:
                self._rename(draft, self.name)
            except Exception as error:
                raise SparktreeError(
                    f"Could not finish writing {self.name}. The earlier result is the table {earlier}."
                ) from error
            self.spark.sql(f"DROP TABLE {earlier}")
        finally:
            self.spark.sql(f"DROP TABLE IF EXISTS {draft}")

    def _rename(self, table: str, to: str) -> None:
        self.spark.sql(f"ALTER TABLE {table} RENAME TO {to}")
        if self._partitions(to):
            # Spark's built-in catalog moves the files, and leaves the partitions pointing at the old folder.
            self.spark.sql(f"REPAIR TABLE {to} SYNC PARTITIONS")

    def _partitions(self, table: str) -> list[str]:
        return [each.name for each in self.spark.catalog.listColumns(table) if each.isPartition]


def _writer(
    rows: DataFrame, format: str | None, writing: WriteOptions, partitions: list[str] | None = None
) -> DataFrameWriter:
    writer = rows.write.options(**{**_properties(rows, format), **writing.options})
    partitions = writing.partitions(rows.columns) or partitions
    writer = writer.format(format) if format else writer
    return writer.partitionBy(*partitions) if partitions else writer


def _properties(rows: DataFrame, format: str | None) -> dict[str, str]:
    """Delta takes a name such as `probability_<=50K` only with column mapping."""
    awkward = any(re.search(r"[ ,;{}()\n\t=]", name) for name in rows.columns)
    return {"delta.columnMapping.mode": "name"} if format == "delta" and awkward else {}
