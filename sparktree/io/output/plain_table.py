"""Output to a catalog table of Parquet or ORC files.

Spark's own insert is not safe here: an overwrite deletes the old rows before it computes the new ones, and
two appends share one staging folder. So the files are published as those of any folder are. Spark fits the
rows to the table beforehand, and brings the catalog up to date afterwards.
"""

import re
from contextlib import ExitStack
from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructField, StructType

from sparktree.core.errors import SparktreeError
from sparktree.core.spec import name_some
from sparktree.io import catalog
from sparktree.io.filesystem import Place
from sparktree.io.output.base import Approval
from sparktree.io.output.journal import data_files
from sparktree.io.output.spark_files import SparkFiles
from sparktree.io.output.table import TableOutput
from sparktree.spark.columns import column
from sparktree.spark.compat import driver_jvm

#: Spark shows a CHAR or VARCHAR column as a string, and keeps its declared type under this key.
_DECLARED_TYPE = "__CHAR_VARCHAR_TYPE_STRING"


class _TableFolder(SparkFiles):
    """The folder of a table. The catalog has settled its columns, and Hive names its files in other ways."""

    _own_file = re.compile(r"([^/]+=[^/]*/)*([^/]+|[._].*)")
    _has_sample = False


class PlainTableOutput(TableOutput):
    """A Parquet or ORC table, of Spark's own kind or Hive's."""

    def check(self) -> None:
        """Refuses a table whose files cannot be changed safely."""
        if not (existing := self.existing):
            return
        self.writing.refuse_unasked(f"The table {self.name}")
        self._check_partitions(existing)
        if "Num Buckets" in existing.facts:
            raise SparktreeError(f"{self.name} is bucketed, and sparktree writes no buckets.")
        if not (files := self._files(existing)):
            raise SparktreeError(
                f"Only a program that reaches the files of {self.name} can change them safely, and a Spark "
                "Connect client does not. Use a Delta or Iceberg table, a new table, or spark-submit."
            )
        files.check()
        if existing.partitions and self._partitions_outside(files.place):
            self.spark.sql(f"MSCK REPAIR TABLE {self.name} DROP PARTITIONS")  # Drops those with no folder.
            if strays := self._partitions_outside(files.place):
                raise SparktreeError(
                    f"Refusing to write {self.name}: its partition {strays[0]} is not in {files.place}."
                )

    def _partitions_outside(self, folder: Place) -> list[str]:
        present = {name.rpartition("/")[0].lower() for name in folder.files()}
        listed = [row[0] for row in self.spark.sql(f"SHOW PARTITIONS {self.name}").collect()]
        return [name for name in listed if name.lower() not in present and not folder.child(name).exists()]

    def _files(self, table: catalog.Details) -> SparkFiles | None:
        """Returns the table's folder as an output, or None if this program cannot reach it."""
        folder = table.location
        if not folder or not (driver_jvm(self.spark) or folder.exists()):
            return None
        stored = re.findall(r"[\[ ]([\w.#]+)=([^,\]]*)", table.facts.get("Storage Properties", ""))
        stored += self.spark.sql(f"SHOW TBLPROPERTIES {self.name}").collect()
        options = {key: value for key, value in stored if re.match(rf"compression$|{self.format}\.", key)}
        writing = replace(
            self.writing,
            options={**options, **self.writing.options},
            partition_by=table.partitions,
            append=self.mode in ("new", "append"),
        )
        return _TableFolder(self.spark, folder, self.format, writing)

    def is_written(self) -> bool:
        """Tells whether the table's folder holds the append with this run id."""
        files = self._files(self.existing) if self.existing and self.writing.run_id else None
        if not (self.existing and files and files.is_written()):
            return False
        self._update_catalog(self.existing)  # The earlier job may have been killed before it did this.
        return True

    def write(self, rows: DataFrame, approve: Approval, cleanup: ExitStack) -> bool:
        """Creates the table if need be, and publishes the rows in its folder."""
        table = self.existing or self._create(rows)
        files = self._files(table)
        try:
            fitted, added = self._fitted(rows)

            def approve_and_widen(was_computed: bool) -> None:
                approve(was_computed)
                self._add_columns(added)

            if files:
                is_new = files.write(fitted, approve_and_widen, cleanup)
                self._update_catalog(table)
                return is_new
            if self.writing.run_id:
                raise SparktreeError(
                    f"A Spark Connect client cannot keep a run id with {self.name}. Use Delta or Iceberg."
                )
            approve(False)
            fitted.write.options(**self.options).insertInto(self.name)  # A new table has nothing to lose.
            return True
        except BaseException:
            if not self.existing and not (files and data_files(files.place)):
                self.spark.sql(f"DROP TABLE IF EXISTS {self.name}")
            raise

    def _create(self, rows: DataFrame) -> catalog.Details:
        mode = "error" if self.mode == "new" else "ignore"
        writer = self.spark.createDataFrame([], rows.schema).write
        writer.saveAsTable(self.name, self.format, mode, self.writing.partitions(rows.columns) or None)
        created = catalog.describe(self.spark, self.name)
        assert created is not None
        return created

    def _fitted(self, rows: DataFrame) -> tuple[DataFrame, list[StructField]]:
        """Returns the rows in the table's own columns and types, and any columns that an overwrite adds."""
        schema = self._table().schema
        lacking, added = self._compare_columns(rows)
        if lacking or (added and self.mode != "all"):
            raise SparktreeError(
                f"The table {self.name} has the columns {name_some(schema.names)}, and the new rows have "
                f"{name_some(rows.columns)}. Write the same columns, or drop the table first."
            )
        with self._explaining_misfits():
            fitted = rows.to(StructType([*schema, *added]))
            if fitted.schema.simpleString().count(":") < rows.schema.simpleString().count(":"):
                raise SparktreeError(f"A nested column of the new rows has a field that {self.name} lacks.")
        limited = {each.name: _within_length(each) for each in schema if _DECLARED_TYPE in each.metadata}
        return fitted.withColumns(limited) if limited else fitted, added

    def _update_catalog(self, table: catalog.Details) -> None:
        if table.partitions:
            self.spark.sql(f"MSCK REPAIR TABLE {self.name} SYNC PARTITIONS")
        # Spark drops or renews a table's statistics after every insert, even one of no rows. Without
        # partitions such an insert leaves an empty file, so a size alone is measured again instead.
        statistics = table.facts.get("Statistics")
        if statistics and (table.partitions or re.search(r"[1-9]\d* rows", statistics)):
            self.spark.createDataFrame([], self._table().schema).coalesce(1).write.insertInto(self.name)
        elif statistics:
            self.spark.sql(f"ANALYZE TABLE {self.name} COMPUTE STATISTICS NOSCAN")
        self.spark.catalog.refreshTable(self.name)


def _within_length(field: StructField) -> Column:
    """Applies SQL's rule for CHAR and VARCHAR: only trailing spaces may be cut off, and CHAR is padded."""
    declared, text = field.metadata[_DECLARED_TYPE], column(field.name)
    if not (parts := re.fullmatch(r"(var)?char\((\d+)\)", declared)):
        raise SparktreeError(
            f"Cannot check the lengths inside {field.name!r}, whose type is {declared}. "
            "Use a Delta or Iceberg table, or STRING inside nested types."
        )
    length = int(parts[2])
    refusal = F.raise_error(F.lit(f"A value of {field.name!r} is too long for its type, {declared}."))
    fitted = F.substring(text, 1, length) if parts[1] else F.rpad(text, length, " ")
    return F.when(F.length(F.rtrim(text)) > length, refusal).otherwise(fitted)
